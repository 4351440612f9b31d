"""YAML files of records, which are read as those of JSON are."""

from collections.abc import Iterator

import yaml

from ..problems import DataError, quote
from ..text_files import MAX_TEXT, read_text
from .contract import Claim, Entry, Format, ReadOptions, Records, Sample
from .json_files import record_entries
from .rasa import rasa_entries


def _plain(node: yaml.Node, seen: set[int], source: str) -> object:
    """Every scalar stays text, so that Norway's `NO` is no boolean."""
    if id(node) in seen:
        raise DataError(source, node.start_mark.line + 1, "an alias repeats this, without limit; write it out.")
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        return {str(_plain(key, seen, source)): _plain(value, seen, source) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, seen, source) for item in node.value]
    is_number = node.tag.endswith(":int") and node.value.isdecimal() and str(int(node.value[:9])) == node.value
    return None if node.tag.endswith(":null") else int(node.value) if is_number else node.value


def _records(roots: list[yaml.Node], source: str) -> Records:
    seen: set[int] = set()
    for root in roots:
        for node in root.value if isinstance(root, yaml.SequenceNode) else [root]:
            yield node.start_mark.line + 1, _plain(node, seen, source)


def _read(path: str, options: ReadOptions) -> Iterator[Entry]:
    try:  # As nodes, which know their lines.
        roots = list(yaml.compose_all(read_text(path, options.encoding, MAX_TEXT), yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", -1) + 1
        raise DataError(path, line, f"bad YAML ({quote(getattr(error, 'problem', 'too deep'))}); mend it.") from None
    keys = (key.value for root in roots[:1] if isinstance(root, yaml.MappingNode) for key, _ in root.value)
    if options.format == "rasa" or any(str(key).lower() == "nlu" for key in keys):
        return rasa_entries(roots[0] if roots else None, path, options)
    return record_entries(_records(roots, path), path, options, "yaml")


def _has_nlu(sample: Sample) -> Claim:
    return Claim.SURE if any(line.rstrip() == "nlu:" for line in sample.lines) and sample.options.tagged else Claim.NONE


FORMATS = [Format("yaml", _read, (".yml", ".yaml")), Format("rasa", _read, recognises=_has_nlu)]
