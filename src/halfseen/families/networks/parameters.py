"""A network's probabilities as one vector, made of rows that each sum to one."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod

import numpy as np

from halfseen.arrays import Floats, Value
from halfseen.formats.networks.description import Description, Node


def blocks_of(node: Node) -> tuple[Floats, ...]:
    """The node's table; or for a noisy node, a link for each parent and then the leak."""
    if node.noisy is not None:
        return (*node.noisy.links, node.noisy.leak)
    assert node.table is not None
    return (node.table,)


def with_blocks(node: Node, blocks: list[Floats]) -> Node:
    if node.noisy is None:
        return replace(node, table=blocks[0])
    return replace(node, noisy=replace(node.noisy, links=tuple(blocks[:-1]), leak=blocks[-1]))


def table_shape(node: Node, states: Mapping[str, tuple[Value, ...]]) -> tuple[int, ...]:
    return tuple(len(states[name]) for name in (*node.parents, node.name))


def as_vector(network: Description) -> Floats:
    return np.concatenate([block.ravel() for node in network.nodes for block in blocks_of(node)], dtype=float)


def split(network: Description, vector: Floats) -> list[list[Floats]]:
    """For each node, the parts of a vector that stand where its blocks do, in their shapes."""
    parts, at = [], 0
    for node in network.nodes:
        parts.append([])
        for block in blocks_of(node):
            parts[-1].append(vector[at : at + block.size].reshape(block.shape))
            at += block.size
    return parts


def with_vector(network: Description, vector: Floats) -> Description:
    return replace(network, nodes=tuple(map(with_blocks, network.nodes, split(network, vector))))
