"""UIMA's XMI, which INCEpTION exports, through dkpro-cassis. Each feature of each span layer is an annotation layer."""

import io
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from ..column_names import find_name
from ..extractors.contract import refusing_damage, require
from ..marks import Mark
from ..problems import MissingLayer
from ..text_files import MAX_XML, is_file, read_bytes, suffix_of
from .contract import Entry, ReadOptions
from .offsets import Texts

_CAS = "http:///uima/cas.ecore"
_ENTITIES = "NamedEntity.value"


def type_system_of(path: str) -> str | None:
    """The file that describes a project's own layers. It lies beside the export."""
    beside = str(Path(path).with_name("TypeSystem.xml"))
    return beside if suffix_of(path) == ".xmi" and is_file(beside) else None


@cache
def _usual_types() -> Any:  # noqa: ANN401
    return require("cassis", "uima").load_dkpro_core_typesystem()


def _layers(cas: Any) -> dict[str, list[Mark]]:  # noqa: ANN401
    """Those of named entities, and the project's own. A span with no value has its layer's name as its type."""
    layers: dict[str, list[Mark]] = {}
    for span in cas.select("uima.tcas.Annotation"):
        name = span.type.name
        if ".ner.type." in name or not name.startswith(("de.tudarmstadt.", "org.dkpro.", "uima.", "org.apache.")):
            layer = "NamedEntity" if ".ner.type." in name else span.type.short_name
            values = {one.name: span.get(one.name) for one in span.type.all_features}
            strings = {feature: value for feature, value in values.items() if isinstance(value, str) and value.strip()}
            if "Governor" not in values:  # A relation has that.
                for feature, value in (strings or {"value": span.type.short_name}).items():
                    layers.setdefault(f"{layer}.{feature}", []).append(Mark(span.begin, span.end, value.strip(), 1))
    return layers


def _with_a_view(root: Element, content: bytes) -> bytes:
    """cassis finds only the annotations that a view lists, and some programs write none."""
    spans = [one for one in root if one.get("begin")]
    if not spans or root.find(f"{{{_CAS}}}View") is not None:
        return content
    members = " ".join(one.get("{http://www.omg.org/XMI}id", "") for one in spans)
    view = Element(f"{{{_CAS}}}View", sofa=spans[0].get("sofa", ""), members=members)
    start, end, rest = content.rpartition(b"</")
    return start + tostring(view) + end + rest


def uima_entries(root: Element, content: bytes, path: str, options: ReadOptions) -> Iterator[Entry]:
    cassis = require("cassis", "uima")
    described = type_system_of(path)
    with refusing_damage(path, "XMI file"):
        types = cassis.load_typesystem(io.BytesIO(read_bytes(described, MAX_XML))) if described else _usual_types()
        cas = cassis.load_cas_from_xmi(io.BytesIO(_with_a_view(root, content)), types, lenient=True)
        layers = _layers(cas)
    if not described and b"/custom.ecore" in content and options.tagged and not layers:
        raise MissingLayer(path, None, "its layers are the project's own; put the export's TypeSystem.xml beside it.")
    wanted = str(options.tag_column or _ENTITIES)
    by_part = {part: name for name in reversed(layers) for part in (name, *name.split("."))}
    name = find_name(by_part, [wanted])
    layer = by_part[name] if name else next(iter(layers), wanted) if options.tag_column is None else wanted
    entry = Texts(path, options, "uima").entry(cas.sofa_string or "", layers or {layer: []}, 1, layer)
    yield replace(entry, id=Path(path).stem, doubtful=not layers)
