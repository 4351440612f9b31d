"""Spans marked in the text, as `<author> A. Cau. </author>`, `<ENAMEX TYPE="PER">…</ENAMEX>` or `[PER : Mara Voss]`.

Such a text is a line of a file, or a field of a record.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice

from ..column_names import find_name
from ..documents import Sentence
from ..marks import Mark
from ..problems import DataError
from ..text_files import check_text, read_lines
from .contract import Claim, Entry, Format, ReadOptions, Record, Records, Sample
from .json_files import SAMPLE_RECORDS
from .span_fields import as_record, identified, labels_field, nested_fields
from .span_shapes import key_with

_ATTRIBUTE = re.compile(r"""\s+([\w:.-]+)=("[^"<>]*"|'[^'<>]*'|[\w.-]+)""")
_TAG = re.compile(
    rf"<(?P<slash>/?)(?P<name>[^\W\d][\w.-]{{0,80}})(?P<attributes>(?:{_ATTRIBUTE.pattern})*+)\s*(?P<empty>/?)>"
)
_BRACKET = re.compile(r"\[\s?([^\W\d][\w.-]{0,80})\s++:\s++([^\[\]]+)\]")
_TYPED = re.compile(r"<(ENAMEX|NUMEX|TIMEX3?)\s[^<>]*TYPE=", re.IGNORECASE)
# Elements that lay a text out, and mark no entity.
_LAYOUT = re.compile(
    "abbr|b|big|blockquote|body|br|button|c|cb|center|code|dd|del|div|doc|dt|em|emph|emphasis|font|foreign|gap|h[1-6]|"
    "head|hi|html|i|img|ins|kbd|label|lb|li|link|literal|option|p|para|pb|pc|pre|q|quote|ref|s|samp|script|seg|"
    "sentence|small|strong|style|sub|sup|td|text|th|tr|tt|u|ul|var|w|xref",
    re.IGNORECASE,
)
_NEVER_A_TYPE = re.compile("b|br|doc|em|hi|i|p|s|sentence|strong|sub|sup|text|u", re.IGNORECASE)


def span_type(name: str, attributes: Mapping[str, str]) -> str | None:
    """That of an element: its attribute for a type, or else its name. None if it only lays the text out."""
    key = key_with(attributes, ("type", "label", "category", "class", "tag"))
    if _LAYOUT.fullmatch(name) or "href" in attributes or (name.lower() == "span" and key in (None, "class")):
        return None
    return (attributes[key].strip() if key else "") or name


def _unescaped(text: str) -> str:
    return re.sub(r"&(?:amp|lt|gt|quot);", lambda match: html.unescape(match[0]), text)


def _without_tags(marked: str, source: str, line: int) -> tuple[str, list[Mark]]:
    parts = []
    length = 0
    done = 0
    opened: list[tuple[str, str | None, int]] = []
    marks: list[Mark] = []
    for tag in _TAG.finditer(marked):
        parts.append(_unescaped(marked[done : tag.start()]))
        length = length + len(parts[-1])
        done = tag.end()
        name = tag["name"]
        kind = span_type(name, {key: value.strip("'\"") for key, value in _ATTRIBUTE.findall(tag["attributes"])})
        if tag["empty"] or _NEVER_A_TYPE.fullmatch(name):
            continue
        kind = kind if tag["attributes"] else name  # In a file of its own, <code> or <label> may well be a type.
        if not tag["slash"]:
            opened.append((name, kind, length))
        elif opened and opened[-1][0].casefold() == name.casefold():
            _, kind, start = opened.pop()
            marks += [Mark(start, length, kind, line)] if kind else []
        else:
            problem = f"close <{opened[-1][0]}> first" if opened else "open it, or remove it"
            raise DataError(source, line, f"</{name}> closes nothing; {problem}.")
    if opened:
        raise DataError(source, line, f"<{opened[-1][0]}> is never closed; close it on the same line.")
    return "".join(parts) + _unescaped(marked[done:]), marks


def _without_brackets(marked: str, line: int) -> tuple[str, list[Mark]]:
    marks = []
    removed = 0
    for match in _BRACKET.finditer(marked):
        start = match.start() - removed
        marks.append(Mark(start, start + len(match[2]), match[1], line))
        removed += len(match[0]) - len(match[2])
    return _BRACKET.sub(r"\2", marked), marks


def without_spaces(mark: Mark, text: str) -> Mark:
    """Spaces inside the markup are only layout."""
    inner = text[mark.start : mark.end]
    start = mark.start + len(inner) - len(inner.lstrip())
    return mark._replace(start=start, end=start + len(inner.strip()))


def _entry(marked: str, source: str, line: int, options: ReadOptions) -> Entry:
    check_text(marked, source, line)
    text, marks = _without_brackets(marked, line) if _BRACKET.search(marked) else _without_tags(marked, source, line)
    between = re.split("<[^<>]*>", marked)[1:-1]  # Tags that stand apart show a text that is already cut into words.
    apart = bool(between) and all(part == "" or (part[0] + part[-1]).isspace() for part in between)
    rule = options.word_rule or ("spaces" if apart else "standard")
    marks = [without_spaces(mark, text) for mark in marks]
    return Entry(Sentence.from_text(text, marks, rule, source, line, keep_apart=True), "inline")


def read_inline(path: str, options: ReadOptions) -> Iterator[Entry]:
    for number, line in read_lines(path, options.encoding):
        if line.strip() and not _TAG.fullmatch(line.strip()):  # A tag alone, such as <DOC>, parts texts.
            yield _entry(line.rstrip("\n"), path, number, options)


def has_markup(text: object) -> bool:
    if not isinstance(text, str):
        return False
    tags = list(islice(_TAG.finditer(text), 50))
    opened = {
        tag["name"].casefold()
        for tag in tags
        if not tag["slash"] and span_type(tag["name"], dict(_ATTRIBUTE.findall(tag["attributes"])))
    }
    return any(tag["slash"] and tag["name"].casefold() in opened for tag in tags) or bool(_BRACKET.search(text))


def _has_markup(sample: Sample) -> Claim:
    """A program or a manual may have a line of it by chance."""
    lines = [line for line in sample.lines if not _TAG.fullmatch(line.strip())]
    enough = 4 * sum(map(has_markup, lines)) >= len(lines) > 0 or any(map(_TYPED.search, lines))
    return Claim.SHAPE if enough and sample.options.tagged else Claim.NONE


def _claims(record: object) -> Claim:
    if not isinstance(record, dict) or not any(map(has_markup, record.values())):
        return Claim.NONE
    fields = nested_fields(record)
    labels = labels_field(fields, ReadOptions())
    has_tags = any(isinstance(own, list) and own for own in record.values())
    return Claim.NONE if has_tags or (labels and not isinstance(fields[labels], str)) else Claim.LOOSE


def _marked_field(records: list[Record], options: ReadOptions) -> str:
    counts = Counter(key for record in records for key, value in record.items() if has_markup(value))
    asked = [str(one) for one in (options.tag_column, options.word_column) if one is not None]
    return find_name(counts, asked) or max(counts, key=lambda key: counts[key], default="text")


def _read_records(records: Records, source: str, options: ReadOptions) -> Iterator[Entry]:
    sample = list(islice(records, SAMPLE_RECORDS))
    key = _marked_field([as_record(value, source, line) for line, value in sample], options)
    for line, value in chain(sample, records):
        record = as_record(value, source, line)
        if not isinstance(record.get(key), str):
            raise DataError(source, line, f"it has no text in {key!r}, where the other records have theirs.")
        yield identified(_entry(record[key], source, line, options), record, key)


FORMATS = [
    Format(
        "inline",
        read_inline,
        recognises=_has_markup,
        claims_record=_claims,
        read_records=_read_records,
        only_annotated=True,
    )
]
