"""XMLBIF 0.3, as JavaBayes, Weka, pyAgrum and pgmpy write it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from halfseen.formats.networks.assembly import Definition, assembled, table_in, unsupported
from halfseen.formats.networks.description import Description, Node, States, full_table
from halfseen.formats.networks.markup import Element, add, line_of, only, written
from halfseen.formats.networks.syntax import written_rows

_KEEP_SPACES = {"xml:space": "preserve"}


def read(root: Element) -> Description:
    network = only(root, "network")
    declared = [_variable(element) for element in network.findall("variable")]
    definitions = [_definition(element) for element in network.findall("definition")]
    return assembled(network.findtext("name", "").strip(), declared, definitions)


def _name(element: Element) -> str:
    text = element.text or ""
    return text if _KEEP_SPACES.items() <= element.attrib.items() else text.strip()


def _variable(element: Element) -> Node:
    name, kind = _name(only(element, "name")), element.get("type", "nature").lower()
    if kind not in ("nature", "chance", "discrete"):
        raise unsupported(line_of(element), name, kind)
    return Node(name, tuple(map(_name, element.findall("outcome"))))


def _definition(element: Element) -> Definition:
    parents = tuple(map(_name, element.findall("given")))
    return Definition(line_of(element), _name(only(element, "for")), parents, partial(_with_table, element))


def _with_table(element: Element, node: Node, states: States) -> Node:
    if element.find("table") is None:
        return node
    return replace(node, table=table_in(only(element, "table").text or "", node, states))


def write(description: Description) -> Iterator[str]:
    root = Element("BIF", VERSION="0.3")
    network = add(root, "NETWORK")
    add(network, "NAME", description.name or "unknown")
    for node in description.nodes:
        variable = add(network, "VARIABLE", TYPE="nature")
        _add_names(variable, "NAME", node.name)
        _add_names(variable, "OUTCOME", *map(str, node.states))
    for node in description.nodes:
        definition = add(network, "DEFINITION")
        _add_names(definition, "FOR", node.name)
        _add_names(definition, "GIVEN", *node.parents)
        add(definition, "TABLE", " ".join(written_rows(full_table(node))))
    return written(root)


def _add_names(parent: Element, tag: str, *names: str) -> None:
    for name in names:
        add(parent, tag, name, **({} if name == name.strip() else _KEEP_SPACES))
