"""The types that `--types` names, beside those that the data has."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ...data.documents import Coverage, Document
from ...data.type_lists import plain_name
from ..options.flags import DataFlags


def _key(name: str) -> str:
    return "".join(plain_name(name).split()).replace("isation", "ization")


def named_types(data: DataFlags, known: Collection[str]) -> dict[str, str]:
    """Return each type's description under the data's own name for it: `person` is the data's `PER`, if it has that."""
    own = {_key(kind): kind for kind in known}
    found = {}
    for name, description in data.described_types().items():
        kind = name if name in known else own.get(_key(name), name)
        if kind in found:
            raise ValueError(f"--types has two names for {kind}; keep one.")
        found[kind] = description or name * (plain_name(name) != plain_name(kind))
    return found


def silent_about(documents: Sequence[Document], types: Mapping[str, str], marked: Collection[str]) -> list[Document]:
    """Data that has no span of a named type says nothing about it, so it neither teaches nor judges that type."""
    if set(types) <= set(marked):
        return list(documents)

    def covering(coverage: Coverage | None) -> Coverage:
        own = coverage or Coverage()
        return own._replace(types=frozenset(marked) if own.types is None else own.types)

    return [
        replace(one, sentences=[replace(own, coverage=covering(own.coverage)) for own in one.sentences])
        for one in documents
    ]
