"""Random graphs of binary nodes 0, 1, 2..., and their independences by enumeration."""

from itertools import combinations

import networkx as nx
import numpy as np


def random_graph(rng, n_nodes, directed):
    graph = nx.empty_graph(n_nodes, nx.DiGraph if directed else nx.Graph)
    density = rng.uniform(0.1, 0.55)
    pairs = combinations(rng.permutation(n_nodes).tolist(), 2)
    graph.add_edges_from(pair for pair in pairs if rng.random() < density)
    return graph


def random_question(rng, graph):
    nodes = rng.permutation(len(graph)).tolist()
    first, second, given = {nodes[0]}, {nodes[1]}, set()
    for node in nodes[2:]:
        [first, second, given, set()][rng.choice(4, p=[0.08, 0.08, 0.34, 0.5])].add(node)
    return first, second, given


def random_joint(rng, graph):
    def table(nodes):
        return rng.uniform(0.05, 1, [2 if node in nodes else 1 for node in range(len(graph))])

    joint = np.ones((2,) * len(graph))
    if graph.is_directed():
        for node in graph:
            weights = table([node, *graph.predecessors(node)])
            joint *= weights / weights.sum(node, keepdims=True)
    else:
        for edge in graph.edges:
            joint *= table(edge)
    return joint / joint.sum()


def is_independent(joint, first, second, given):
    def margin(*sets):
        return joint.sum(tuple(set(range(joint.ndim)).difference(*sets)), keepdims=True)

    ratio = margin(first, second, given) * margin(given) / (margin(first, given) * margin(second, given))
    return bool(np.abs(ratio - 1).max() < 1e-12)
