"""Networks to write and read back."""

import numpy as np

from halfseen.formats.networks.checks import checked
from halfseen.formats.networks.description import Description, Node, NoisyMax, full_table

ENDINGS = [".bif", ".bifxml", ".net", ".xdsl"]


def random_network(seed, names="ABCDE", states=("low", "mid", "high"), noisy=False):
    rng, nodes = np.random.default_rng(seed), []
    for name in names:
        own = tuple(states[: rng.integers(2, len(states) + 1)]) if nodes else tuple(states)
        parents = [nodes[place] for place in rng.permutation(len(nodes))[:3]]
        given = tuple(parent.name for parent in parents)
        sizes = [len(parent.states) for parent in parents]
        if noisy and parents and len(nodes) % 2:
            nodes.append(Node(name, own, given, noisy=random_noisy(rng, sizes, len(own))))
        else:
            nodes.append(Node(name, own, given, rng.dirichlet(np.full(len(own), 0.2), sizes)))
    return checked(Description("sample", tuple(nodes[::-1])))


def random_noisy(rng, sizes, n_states):
    ranking = tuple(rng.permutation(n_states).tolist())
    links = tuple(rng.dirichlet(np.ones(n_states), size) for size in sizes)
    off = tuple(int(rng.integers(size)) for size in sizes)
    for link, state in zip(links, off, strict=True):
        link[state] = np.eye(n_states)[ranking[0]]
    return NoisyMax(links, off, rng.dirichlet(np.ones(n_states)), ranking)


def entries(description):
    """Every probability by the names of its node and states, whatever their order."""
    states, found = description.states(), {}
    for node in description.nodes:
        family = (*node.parents, node.name)
        for places, chance in np.ndenumerate(full_table(node)):
            given = frozenset((name, states[name][place]) for name, place in zip(family, places, strict=True))
            found[node.name, given] = chance
    return found
