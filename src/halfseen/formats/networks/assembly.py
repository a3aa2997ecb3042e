"""The part of reading that all formats share: nodes are declared in one place and defined in another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod

import numpy as np

from halfseen.arrays import Floats
from halfseen.errors import InputError, counted, suggestion
from halfseen.formats.networks.checks import check_distinct, check_family
from halfseen.formats.networks.description import MOST_ENTRIES, Description, Node, States, table_shape

MOST_ENTRIES_IN_ALL = 2 * MOST_ENTRIES


@dataclass(frozen=True)
class Definition:
    """A node's parents, and how to read its probabilities once the states of all nodes are known."""

    line: int
    name: str
    parents: tuple[str, ...]
    complete: Callable[[Node, States], Node]


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Put the line in front of any error that does not name one yet."""
    try:
        yield
    except InputError as error:
        if str(error).startswith("line "):
            raise
        raise InputError(f"line {line}: {error}") from None


def unsupported(line: int | None, name: str, kind: str) -> InputError:
    return InputError(
        f"line {line}: {name!r} is a node of the kind {kind!r}, and only discrete chance nodes can be read. "
        "Remove it, or make it one, in the program that wrote the file."
    )


def assembled(name: str, declared: Sequence[Node], definitions: Sequence[Definition]) -> Description:
    check_distinct([node.name for node in declared], "The network has the node")
    states = {node.name: node.states for node in declared}
    defined: dict[str, Node] = {}
    entries = 0
    for definition in definitions:
        with at_line(definition.line):
            if definition.name in defined:
                raise InputError(f"{definition.name!r} is given probabilities twice. Remove one set.")
            node = defined[definition.name] = _defined(definition, states)
            entries += 0 if node.table is None else node.table.size
            if entries > MOST_ENTRIES_IN_ALL:
                raise InputError(
                    f"The tables are beyond the limit of {MOST_ENTRIES_IN_ALL:,} entries in all."
                )
    for node in declared:
        if node.name not in defined:
            raise InputError(f"{node.name!r} is declared but has no probabilities. Is the file cut short?")
    return Description(name, tuple(defined[node.name] for node in declared))


def _defined(definition: Definition, states: States) -> Node:
    if definition.name not in states:
        raise InputError(f"{definition.name!r} is not a declared node. {suggestion(definition.name, states)}")
    node = Node(definition.name, states[definition.name], definition.parents)
    check_family(node, states)
    for name in (node.name, *node.parents):
        if not states[name]:
            raise InputError(f"{name!r} has no states. List them where it is declared.")
    return definition.complete(node, states)


def table_in(text: str, node: Node, states: States) -> Floats:
    """A node's whole table, with its own state running fastest."""
    return numbers(text, table_shape(node, states), f"The table of {node.name!r}")


def numbers(text: str, shape: tuple[int, ...], subject: str) -> Floats:
    """Numbers set apart by spaces or commas, as an array of the shape that the states call for."""
    words = text.replace(",", " ").split()
    if len(words) != prod(shape):
        raise InputError(
            f"{subject} has {counted(len(words), 'number')}, but the states call for {prod(shape):,}."
        )
    try:
        return np.fromiter(map(float, words), np.float64, len(words)).reshape(shape)
    except ValueError as error:
        word = str(error).partition(": ")[2][:40]
        raise InputError(f"{subject} holds {word}, which is not a number.") from None
