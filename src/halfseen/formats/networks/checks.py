"""What makes a description a Bayesian network, wherever it came from."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from halfseen.arrays import Bools, Floats, Value
from halfseen.errors import InputError, listing, note, suggestion
from halfseen.formats.networks.description import Description, Node, NoisyMax, States

_EXACT = 1e-14  # rows this near to 1 keep their bits, so that writing and reading change nothing
_SLIGHT = 1e-4
_MOST_ROUNDING = 0.025


def checked(description: Description) -> Description:
    """The network with its rounded rows scaled to add up to 1, or an error that names its first fault."""
    if not description.nodes:
        raise InputError("The network has no nodes.")
    check_distinct([node.name for node in description.nodes], "The network has the node")
    states = description.states()
    for node in description.nodes:
        check_family(node, states)
    description.parents_first()
    return replace(description, nodes=tuple(_with_checked_rows(node, states) for node in description.nodes))


def check_distinct(names: Sequence[Value], subject: str) -> None:
    if len(set(map(str, names))) < len(names):
        [(name, times)] = Counter(map(str, names)).most_common(1)
        raise InputError(f"{subject} {name!r} {times} times. Remove or rename all but one.")


def check_family(node: Node, states: States) -> None:
    """The node's states and parents are distinct, and its parents exist."""
    check_distinct(node.states, f"{node.name!r} has the state")
    check_distinct(node.parents, f"{node.name!r} has the parent")
    for parent in node.parents:
        if parent not in states:
            raise InputError(
                f"{node.name!r} has the parent {parent!r}, which is not a node. {suggestion(parent, states)}"
            )


def row_name(node: Node, states: States, row: Iterable[int]) -> str:
    """A row of a table for a message: 'C' given A = yes, B = no."""
    given = (f"{parent} = {states[parent][state]}" for parent, state in zip(node.parents, row, strict=True))
    return f"{node.name!r} given {listing(given, show=str)}" if node.parents else repr(node.name)


def _with_checked_rows(node: Node, states: States) -> Node:
    if node.table is None and node.noisy is None:
        return node
    for name in (node.name, *node.parents):
        if not states[name]:
            raise InputError(f"{name!r} has no states. List them, so that the probabilities have a meaning.")
    if node.noisy is not None:
        if node.table is not None:
            raise InputError(f"{node.name!r} has both a table and a noisy-MAX. Give it one of the two.")
        return replace(node, noisy=_checked_noisy(node, node.noisy, states))
    shape = tuple(len(states[name]) for name in (*node.parents, node.name))
    table = _shaped(node.table, shape, f"The table of {node.name!r}")
    return replace(node, table=_checked_rows(table, lambda row: row_name(node, states, row)))


def _checked_noisy(node: Node, noisy: NoisyMax, states: States) -> NoisyMax:
    if sorted(noisy.ranking) != list(range(len(node.states))):
        raise InputError(f"The noisy node {node.name!r} must rank each of its states once.")
    if not len(noisy.links) == len(noisy.off) == len(node.parents):
        raise InputError(f"The noisy node {node.name!r} needs one link and one off state for each parent.")
    links = tuple(
        _checked_link(replace(node, parents=(parent,)), link, off, noisy.ranking[0], states)
        for parent, link, off in zip(node.parents, noisy.links, noisy.off, strict=True)
    )
    leak = _shaped(noisy.leak, (len(node.states),), f"The leak of {node.name!r}")
    return replace(noisy, links=links, leak=_checked_rows(leak, lambda _: f"the leak of {node.name!r}"))


def _checked_link(pair: Node, link: Floats, off: int, lowest: int, states: States) -> Floats:
    """`pair` is the noisy node with this link's parent alone."""
    subject = f"The link from {pair.parents[0]!r} to {pair.name!r}"
    link = _shaped(link, (len(states[pair.parents[0]]), len(pair.states)), subject)
    link = _checked_rows(link, lambda row: row_name(pair, states, row))
    if not 0 <= off < len(link) or link[off, lowest] < 1 - _EXACT:
        raise InputError(f"{subject} must give {pair.states[lowest]!r} for certain when the parent is off.")
    return link


def _shaped(values: object, shape: tuple[int, ...], subject: str) -> Floats:
    array = np.ascontiguousarray(values, dtype=np.float64)
    if array.shape != shape:
        raise InputError(f"{subject} has the shape {array.shape}, but the states call for {shape}.")
    return array


def _checked_rows(table: Floats, name: Callable[[Iterable[int]], str]) -> Floats:
    """The last axis must hold probabilities that add up to 1, but for rounding."""
    if table.min() >= 0 and table.max() <= 1 and np.abs(table.sum(axis=-1) - 1).max() <= _EXACT:
        return table.copy()
    proper = (table >= 0) & (table <= 1 + _SLIGHT)
    if not proper.all():
        *row, state = np.argwhere(~proper)[0]
        value = table[(*row, state)]
        raise InputError(f"A probability of {name(row)} is {value:g}. It must be between 0 and 1.")
    totals = table.sum(axis=-1, keepdims=True)
    gaps = np.abs(totals - 1)
    if gaps.max() > _SLIGHT:
        wrong = ~_is_rounding(table, gaps)
        *row, _ = np.argwhere(wrong if wrong.any() else gaps == gaps.max())[0]
        finding = f"The probabilities of {name(row)} add up to {totals[(*row, 0)]:.6g}"
        if wrong.any():
            raise InputError(f"{finding}, not 1: {listing(table[tuple(row)].tolist())}. Correct that row.")
        note(f"{finding}. Rounded rows such as this were scaled to add up to 1.")
    return scaled_rows(table)


def scaled_rows(weights: Floats) -> Floats:
    totals = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(np.abs(totals - 1) > _EXACT, totals, 1.0)


def _is_rounding(table: Floats, gaps: Floats) -> Bools:
    """Whether each row's gap can come from the digits it is given to: 0.33 0.33 0.33, but not 0.3 0.6."""
    explained = gaps <= _SLIGHT
    for digits in (2, 3, 4):
        is_short = (np.abs(table - table.round(digits)) < _EXACT).all(axis=-1, keepdims=True)
        explained |= is_short & (gaps < min(table.shape[-1] * 0.499 * 10.0**-digits, _MOST_ROUNDING))
    return explained
