"""XML: parsed safely, and handed to the reader of BioC, of UIMA, of stand-off spans or of spans marked in the text."""

import codecs
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from ..problems import DataError
from ..text_files import MAX_XML, read_bytes
from .bioc import bioc_entries
from .contract import Claim, Entry, Format, ReadOptions, Sample
from .uima import type_system_of, uima_entries
from .xml_markup import local_name, marked_entries, stand_off_entries

_DEEPEST = 200


def _parsed(content: bytes, path: str) -> Element:
    """Each element has the number of its line, as the attribute `_line`."""

    def with_line(tag: str, attributes: dict[str, str]) -> Element:
        return Element(tag, attributes, _line=str(parser.parser.CurrentLineNumber))

    parser = DefusedXMLParser(target=TreeBuilder(with_line))
    try:
        parser.feed(content)
        root = parser.close()
    except DefusedXmlException:
        raise DataError(path, None, "it declares XML entities, which can grow without limit; expand them.") from None
    except (ParseError, ValueError, LookupError) as error:
        fix = "export it again, or give --format inline if each line is a text with its tags"
        raise DataError(path, None, f"bad XML ({error}); {fix}.") from None
    level = [root]
    for _ in range(_DEEPEST):
        level = [child for element in level for child in element]
    if level:
        raise DataError(path, None, f"its elements are nested over the limit of {_DEEPEST} deep; flatten them.")
    return root


def _read(path: str, options: ReadOptions) -> Iterator[Entry]:
    content = read_bytes(path, MAX_XML).removeprefix(codecs.BOM_UTF8).lstrip()
    root = _parsed(content, path)
    if root.tag == "collection" and (options.format == "bioc" or root.find("document/passage") is not None):
        return bioc_entries(root, path, options)
    if local_name(root) == "XMI":
        return uima_entries(root, content, path, options)
    return iter(stand_off_entries(root, path, options) or marked_entries(root, path, options))


def _is_xml(sample: Sample) -> Claim:
    start = "".join(sample.lines[:5]).lstrip()
    return Claim.SURE if start.startswith(("<?xml", "<collection", "<TEI")) else Claim.NONE


FORMATS = [
    Format("xml", _read, (".xml", ".xmi", ".tei", ".bioc"), _is_xml, by_suffix_alone=True, partner=type_system_of),
    Format("bioc", _read),
]
