"""XML for the two formats that use it. Entities are refused, so none is ever expanded or fetched."""

import re
from collections.abc import Iterator
from typing import NoReturn
from xml.etree import ElementTree
from xml.parsers import expat

from halfseen.errors import InputError

Element = ElementTree.Element
_LINE = " line"  # no attribute of a file can have this name
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def root_of(text: str) -> Element:
    """The document with its tags and attribute names in lower case, since programs differ in that."""
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    document = text.lstrip()
    lines_skipped = text.count("\n", 0, len(text) - len(document))

    def start(tag: str, attributes: dict[str, str]) -> None:
        lowered = {key.lower(): value for key, value in attributes.items()}
        builder.start(tag.lower(), lowered | {_LINE: str(parser.CurrentLineNumber + lines_skipped)})

    def refuse(name: str, *_: object) -> NoReturn:
        line = parser.CurrentLineNumber + lines_skipped
        raise InputError(
            f"line {line}: The XML entity {name!r} is not expanded. Write its text in its place."
        )

    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        raise InputError(
            f"line {error.lineno + lines_skipped}: The XML is faulty: {expat.ErrorString(error.code)}. "
            "Is the file cut short, or is there a bare < or & in a name?"
        ) from None
    return builder.close()


def line_of(element: Element) -> int:
    return int(element.attrib[_LINE])


def only(parent: Element, tag: str) -> Element:
    found = parent.findall(tag)
    if len(found) != 1:
        raise InputError(f"line {line_of(parent)}: <{parent.tag}> must hold one <{tag}>, not {len(found)}.")
    return found[0]


def add(parent: Element, tag: str, text: str | None = None, **attributes: str) -> Element:
    for value in (text or "", *attributes.values()):
        if _NOT_IN_XML.search(value):
            raise InputError(
                f"XML cannot hold the control character in {value!r}. Write a .bif file instead."
            )
    element = ElementTree.SubElement(parent, tag, attributes)
    element.text = text
    return element


def written(root: Element) -> Iterator[str]:
    ElementTree.indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield ElementTree.tostring(root, encoding="unicode")
    yield "\n"
