from dataclasses import replace
from itertools import product
from math import prod

import numpy as np
import pytest

from halfseen.errors import InputError
from halfseen.formats.networks.checks import checked
from halfseen.formats.networks.description import Description, Node, full_table
from tests.formats.networks.samples import random_noisy

COIN = Node("A", ("h", "t"), (), np.array([0.5, 0.5]))
NOISY = random_noisy(np.random.default_rng(0), [2], 2)


def with_row(*row):
    table = np.array([np.eye(len(row))[0], row])
    return checked(Description("", (COIN, Node("B", tuple(range(len(row))), ("A",), table))))


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_table_equals_the_enumeration_of_all_draws(seed):
    noisy = random_noisy(np.random.default_rng(seed), [2, 3, 2], 3)
    expected = np.zeros((2, 3, 2, 3))
    for given in np.ndindex(2, 3, 2):
        rows = [noisy.leak, *(link[state] for link, state in zip(noisy.links, given, strict=True))]
        for draws in product(range(3), repeat=4):
            highest = max(draws, key=noisy.ranking.index)
            expected[(*given, highest)] += prod(row[draw] for row, draw in zip(rows, draws, strict=True))
    assert full_table(Node("Y", (0, 1, 2), tuple("ABC"), noisy=noisy)) == pytest.approx(expected, abs=1e-15)


def test_a_wide_noisy_node_is_not_expanded():
    noisy = random_noisy(np.random.default_rng(0), [2] * 100, 2)
    with pytest.raises(InputError, match=r"'Y' and its 100 parents.*\.xdsl"):
        full_table(Node("Y", (0, 1), tuple(map(str, range(100))), noisy=noisy))


@pytest.mark.parametrize("row", [(0.33, 0.33, 0.33), (0.167,) * 6, (0.3333333, 0.6666666)])
def test_rounded_rows_are_scaled(row):
    assert with_row(*row).nodes[1].table[1] == pytest.approx(np.array(row) / sum(row), abs=1e-15)


@pytest.mark.parametrize("row", [(0.3, 0.6), (0.25, 0.74), (0.5, 0.495), (0, 0), (1.5, -0.5), (np.nan, 1)])
def test_other_rows_are_named(row):
    with pytest.raises(InputError, match="'B' given A = t"):
        with_row(*row)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ((), "no nodes"),
        ((COIN, COIN), "node 'A' 2 times"),
        ((Node("A", (1, "1")),), "state '1' 2 times"),
        ((COIN, Node("B", parents=("A", "A"))), "parent 'A' 2 times"),
        ((COIN, Node("B", parents=("a",))), "parent 'a', which is not a node. Did you mean 'A'"),
        (
            (Node("A", parents=("C",)), Node("B", parents=("A",)), Node("C", parents=("B",))),
            "A -> B -> C -> A",
        ),
        ((replace(COIN, table=np.ones(3) / 3),), r"shape \(3,\)"),
        ((COIN, Node("B", (0, 1), ("A",), noisy=replace(NOISY, ranking=(0, 0)))), "rank each"),
        ((COIN, Node("B", (0, 1), ("A",), noisy=replace(NOISY, off=(1 - NOISY.off[0],)))), "parent is off"),
    ],
)
def test_faults_are_named(nodes, message):
    with pytest.raises(InputError, match=message):
        checked(Description("", nodes))
