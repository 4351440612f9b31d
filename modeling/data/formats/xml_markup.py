"""Spans in any XML: elements around names, as in TEI and ENAMEX, or elements with offsets into a text beside them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from ..column_names import find_name
from ..marks import Mark
from ..problems import NoAnnotations
from .contract import Entry, ReadOptions
from .inline import span_type, without_spaces
from .offsets import Texts
from .span_fields import TEXT_FIELDS
from .span_shapes import as_marks

_NAME = "xml"
_NAMES = re.compile(r"\w*Name|name|rs|ENAMEX|NUMEX|TIMEX3?|(?i:ne|entity|phi|per(son)?|loc|org|gpe|misc)")
_TEI_SPANS = {"date", "time", "measure", "num", "settlement", "country", "region", "district", "address", "title"}
_TEI_TYPED = ("name", "rs")  # The others' `type` is only a finer kind.
_TEI_APART = {"teiHeader", "standOff", "fw"}  # Nobody annotates them as text.
_TEI_OUT_OF_LINE = {*_TEI_APART, "note", "del"}
_NO_ENTITIES = {"Token", "SpaceToken", "Sentence", "Split", "paragraph"}  # GATE's own annotations.
_WORDS = ("w", "pc", "token")


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _attributes(element: Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items() if key != "_line"}


def _line(element: Element) -> int:
    return int(element.attrib["_line"])


def _stand_off(element: Element) -> list[Mark]:
    """Its offsets are attributes or child elements. With no other type, it has its own name."""
    fields = {local_name(child): child.text or "" for child in element if not len(child)} if len(element) < 20 else {}
    fields |= _attributes(element)
    marks = as_marks(fields, _line(element)) if span_type("x", fields) != "x" else []
    marks = marks or as_marks(fields | {"label": local_name(element)}, _line(element))
    return [mark for mark in marks if mark.type not in _NO_ENTITIES]


def _own_text(element: Element) -> str | None:
    children = {local_name(child): child for child in element}
    if name := find_name(children, [*TEXT_FIELDS, "TextWithNodes", "originalText"]):
        is_text = all(not (one.text or "").strip() for one in children[name])
        return "".join(children[name].itertext()) if is_text else None
    return element.get("text")


def _texts_with_spans(element: Element) -> Iterator[tuple[Element, str, list[Mark]]]:
    text = _own_text(element)
    if text is None or not text.strip():
        yield from (one for child in element for one in _texts_with_spans(child))
    else:
        yield element, text, [mark for one in element.iter() if one is not element for mark in _stand_off(one)]


def stand_off_entries(root: Element, path: str, options: ReadOptions) -> list[Entry]:
    """Read texts whose spans stand apart from them. The list is empty if there are none."""
    found = list(_texts_with_spans(root))
    texts = Texts(path, options, _NAME)
    if not any(marks for _, _, marks in found):
        return []
    read = texts.entry_by_value if options.tagged else lambda text, marks, values, line: texts.entry(text, [], line)
    return [replace(read(text, marks, [], _line(one)), id=one.get("id")) for one, text, marks in found]


def _has_text(element: Element) -> bool:
    return any((text or "").strip() for text in (element.text, *(child.tail for child in element)))


class _Markup:
    def __init__(self, root: Element, tagged: bool) -> None:
        self.left_out = {"del", *(_TEI_APART if tagged else ())}
        self.is_tei = local_name(root).upper().startswith("TEI")
        amid_text = {local_name(child) for element in root.iter() if _has_text(element) for child in element}
        self.span_names = _TEI_SPANS if self.is_tei else amid_text

    def type_of(self, element: Element) -> str | None:
        name = local_name(element)
        if not (name in self.span_names or _NAMES.fullmatch(name)):
            return None
        return name if self.is_tei and name not in _TEI_TYPED else span_type(name, _attributes(element))

    def blocks(self, element: Element) -> Iterator[Element]:
        """The outermost elements that hold running text, each followed by its notes."""
        if self.is_tei and local_name(element) in self.left_out:
            return
        if _has_text(element) or any(self.type_of(child) or local_name(child) in _WORDS for child in element):
            yield element
            yield from (block for note in self._out_of_line(element) for block in self.blocks(note))
        else:
            yield from (block for child in element for block in self.blocks(child))

    def _out_of_line(self, element: Element) -> Iterator[Element]:
        for child in element if self.is_tei else ():
            yield from [child] if local_name(child) in _TEI_OUT_OF_LINE else self._out_of_line(child)

    def text_and_marks(self, block: Element) -> tuple[str, list[Mark]]:
        """Each run of white space becomes one space, since files are indented."""
        parts = [" "]
        marks = []
        length = 0

        def add(text: str | None) -> None:
            nonlocal length
            if spaced := re.sub(r"\s+", " ", text or "").removeprefix(" " * parts[-1].endswith(" ")):
                parts.append(spaced)
                length += len(spaced)

        def visit(element: Element) -> None:
            start = length
            name = local_name(element)
            add(" " * (name in ("lb", "br", "p", "note") and element.get("break") != "no"))
            add(element.text)
            for child in element:
                if not (self.is_tei and local_name(child) in _TEI_OUT_OF_LINE):
                    visit(child)
                elif local_name(child) == "note" and (child.tail or " ")[0].isalnum():
                    add(" ")
                add(child.tail)
            if element is not block and length > start and (kind := self.type_of(element)):
                marks.append(Mark(start, length, kind, _line(element)))
            add(" " * (name in (*_WORDS, "note") and element.get("join") != "right" and element.tail is None))

        visit(block)
        text = "".join(parts[1:])
        return text.rstrip(), [without_spaces(mark, text) for mark in reversed(marks)]


def marked_entries(root: Element, path: str, options: ReadOptions) -> list[Entry]:
    """For training, an element that never has a span, such as a document's number, is no text."""
    markup = _Markup(root, options.tagged)
    texts = Texts(path, options, _NAME)
    blocks = [(block, *markup.text_and_marks(block)) for block in markup.blocks(root)]
    annotated = Counter(block.tag for block, _, marks in blocks if marks and (markup.is_tei or _has_text(block)))
    if options.tagged and not annotated and options.empty_texts != "keep":
        problem = "no element marks a span in its text, by lying around it or by offsets; see docs/data.md."
        raise NoAnnotations(path, None, problem)
    entries = []
    for block, text, marks in blocks:
        entry = texts.entry(text, marks, _line(block))
        is_text = not options.tagged or not annotated or block.tag in annotated
        entries.append(entry if is_text else replace(entry, left_out=f"<{local_name(block)}> never has a span"))
    return entries
