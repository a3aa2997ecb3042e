"""Random networks, and answers to questions about them by listing every combination of states."""

from itertools import product

import numpy as np
import polars as pl

import halfseen as hs
from halfseen.families.networks.specification import arguments_of
from halfseen.formats.networks.description import Description, Node, NoisyMax


def random_rows(random, shape, zeros=0.0):
    weights = random.gamma(1.0, size=shape) * (random.random(shape) >= zeros)
    weights[..., random.integers(shape[-1])] += 0.05
    return weights / weights.sum(axis=-1, keepdims=True)


def random_noisy(random, parent_cards, card):
    ranking = tuple(random.permutation(card).tolist())
    off = tuple(int(random.integers(size)) for size in parent_cards)
    links = tuple(random_rows(random, (size, card)) for size in parent_cards)
    for link, state in zip(links, off, strict=True):
        link[state] = np.eye(card)[ranking[0]]
    return NoisyMax(links, off, random_rows(random, (card,)), ranking)


def random_network(seed, n_nodes=None, zeros=0.2, noisy=0.3):
    """Up to seven nodes of one to three states, not listed parents first."""
    random = np.random.default_rng(seed)
    cards = random.choice([1, 2, 2, 2, 3, 3], n_nodes or random.integers(1, 8)).tolist()
    nodes = []
    for number, card in enumerate(cards):
        parents = random.permutation(number)[: random.integers(4)].tolist()
        family = (f"n{number}", tuple("abc"[:card]), tuple(f"n{parent}" for parent in parents))
        sizes = [cards[parent] for parent in parents]
        if random.random() < noisy:
            nodes.append(Node(*family, noisy=random_noisy(random, sizes, card)))
        else:
            nodes.append(Node(*family, table=random_rows(random, (*sizes, card), zeros)))
    return Description("random", tuple(nodes[number] for number in random.permutation(len(nodes))))


def random_codes(network, n_rows, seed, blank=0.4):
    """Possible rows, with one column hidden or full now and then."""
    random, table = np.random.default_rng(seed), joint(network)
    drawn = random.choice(table.size, n_rows, p=table.ravel())
    codes = np.stack(np.unravel_index(drawn, table.shape), axis=1)
    rates = random.choice([0, blank, blank, blank, 1], table.ndim)
    return np.where(random.random(codes.shape) < rates, -1, codes)


def draws_of(node):
    """For a noisy node: its parents' states, what each and the leak draw, the node's state, the chance."""
    rule = node.noisy
    for given in product(*(range(len(link)) for link in rule.links)):
        rows = [*(link[state] for link, state in zip(rule.links, given, strict=True)), rule.leak]
        for draws in product(range(len(node.states)), repeat=len(rows)):
            chance = np.prod([row[draw] for row, draw in zip(rows, draws, strict=True)])
            yield given, draws, max(draws, key=rule.ranking.index), chance


def table_of(node):
    if node.noisy is None:
        return node.table
    table = np.zeros((*(len(link) for link in node.noisy.links), len(node.states)))
    for given, _, state, chance in draws_of(node):
        table[(*given, state)] += chance
    return table


def family_of(network, node):
    names = [other.name for other in network.nodes]
    return [names.index(name) for name in (*node.parents, node.name)]


def joint(network):
    operands = [part for node in network.nodes for part in (table_of(node), family_of(network, node))]
    return np.einsum(*operands, range(len(network.nodes)))


def matching(table, row):
    """The joint table, with zeros where it disagrees with the row."""
    index = tuple(slice(None) if code < 0 else code for code in row)
    kept = np.zeros_like(table)
    kept[index] = table[index]
    return kept


def marginal(table, axes):
    return np.einsum(table, range(table.ndim), list(axes)) / table.sum()


def expected_counts(network, codes, weights):
    """In the order of the vector of parameters."""
    table = joint(network)
    posteriors = sum(
        weight * matching(table, row) / matching(table, row).sum()
        for row, weight in zip(codes, weights, strict=True)
    )
    blocks = []
    for node in network.nodes:
        family = np.einsum(posteriors, range(table.ndim), family_of(network, node))
        blocks += [family] if node.noisy is None else _noisy_counts(node, family)
    return np.concatenate([block.ravel() for block in blocks])


def _noisy_counts(node, family):
    table, leak = table_of(node), np.zeros_like(node.noisy.leak)
    links = [np.zeros_like(link) for link in node.noisy.links]
    for given, draws, state, chance in draws_of(node):
        share = chance and family[(*given, state)] * chance / table[(*given, state)]
        leak[draws[-1]] += share
        for link, parent_state, draw in zip(links, given, draws, strict=False):
            link[parent_state, draw] += share
    return [*links, leak]


def chain(length):
    random = np.random.default_rng(0)
    families = [(f"n{i}", tuple(f"n{j}" for j in range(max(i - 4, 0), i))) for i in range(length)]
    nodes = (
        Node(name, (0, 1, 2), given, random_rows(random, (3,) * (len(given) + 1))) for name, given in families
    )
    return Description("chain", tuple(nodes))


def estimator_of(network, **options):
    return hs.BayesianNetwork(**arguments_of(network), **options)


def frame_of(network, codes):
    columns = zip(network.nodes, codes.T, strict=True)
    return pl.DataFrame([pl.Series(node.name, [*node.states, None]).gather(own) for node, own in columns])


def patchy(net, n_rows, blank=0.2):
    random = np.random.default_rng(1)  # not the stream that draws the rows
    return pl.DataFrame(
        [own.scatter(np.flatnonzero(random.random(n_rows) < blank), None) for own in net.sample(n_rows)]
    )
