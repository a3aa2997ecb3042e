"""Where to draw the nodes and edges of an acyclic graph: in layers, with few crossings and short edges."""

from bisect import bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from halfseen.arrays import Floats

Pair = tuple[int, int]
_VISITS = 400_000  # of places, in the search for an order: about half a second
_SWEEPS = 8


@dataclass(frozen=True)
class Layers:
    """Places 0 to n_nodes − 1 are the nodes. The others are where an edge passes through a layer."""

    n_nodes: int
    rows: list[list[int]]
    routes: list[list[int]]
    """For each edge, its places from start to end."""

    def steps(self) -> list[Pair]:
        return [step for route in self.routes for step in pairwise(route)]


def layered(n_nodes: int, edges: Sequence[Pair]) -> Layers:
    """Every edge goes to a later layer."""
    ones = dict.fromkeys(edges, 1.0)
    depths = _closest(n_nodes, ones, ones).round().astype(int).tolist()
    routes = []
    for start, end in edges:
        between = range(depths[start] + 1, depths[end])
        routes.append([start, *range(len(depths), len(depths) + len(between)), end])
        depths += between
    return Layers(n_nodes, _Ordering(depths, routes).best(), routes)


def positions(layers: Layers, breadths: Sequence[float]) -> Floats:
    """The centre of each place along its layer, given the room that each takes."""
    apart = {(a, b): (breadths[a] + breadths[b]) / 2 for row in layers.rows for a, b in pairwise(row)}
    # Long edges weigh most, which keeps them straight.
    pulls = {step: 1.0 + 2 * (min(step) >= layers.n_nodes) for step in layers.steps()}
    # Many positions are equally good, and a solver returns a lopsided one. Their mean is balanced.
    leftmost = _closest(len(breadths), pulls, apart)
    rightmost = -_closest(len(breadths), pulls, {(b, a): room for (a, b), room in apart.items()})
    centres = (leftmost + rightmost) / 2
    return centres - (centres - np.array(breadths) / 2).min()


def _closest(size: int, pulls: dict[Pair, float], apart: dict[Pair, float]) -> Floats:
    """The x ≥ 0 of least Σ pull · |x[b] − x[a]|, and then least, that has x[b] − x[a] ≥ apart."""
    pulled, separated = _differences(size, list(pulls)), _differences(size, list(apart))
    lengths = sparse.eye_array(len(pulls))
    constraints = sparse.block_array([[pulled, -lengths], [-pulled, -lengths], [-separated, None]])
    bounds = np.concatenate([np.zeros(2 * len(pulls)), -np.array(list(apart.values()))])
    costs = np.concatenate([np.full(size, 0.5 / size), list(pulls.values())])
    return linprog(costs, A_ub=constraints, b_ub=bounds).x[:size]


def _differences(size: int, pairs: list[Pair]) -> sparse.csr_array:
    entries = (np.tile([-1.0, 1.0], len(pairs)), np.array(pairs, int).ravel(), 2 * np.arange(len(pairs) + 1))
    return sparse.csr_array(entries, shape=(len(pairs), size))


class _Ordering:
    """The order within each layer: sweeps that sort by the mean of the neighbours, from several starts."""

    def __init__(self, depths: list[int], routes: list[list[int]]) -> None:
        self.depths = depths
        self.above: list[list[int]] = [[] for _ in depths]
        self.below: list[list[int]] = [[] for _ in depths]
        for start, end in (step for route in routes for step in pairwise(route)):
            self.below[start].append(end)
            self.above[end].append(start)
        self.rank = [0] * len(depths)
        self.rows: list[list[int]] = []

    def best(self) -> list[list[int]]:
        random, places = Random(0), list(range(len(self.depths)))
        fewest, best = np.inf, self.rows
        for _ in range(np.clip(_VISITS // (5 * _SWEEPS * len(places)), 1, 30)):
            self._start(places)
            for sweep in range(_SWEEPS):
                if (crossings := self._crossings()) < fewest:
                    fewest, best = crossings, [row.copy() for row in self.rows]
                if fewest == 0:
                    return best
                self._sweep(downward=sweep % 2 == 0)
            random.shuffle(places)
        return best

    def _start(self, places: list[int]) -> None:
        """Depth first, so that trees and separate parts start with no crossing."""
        self.rows = [[] for _ in range(max(self.depths) + 1)]
        seen, waiting = set(), places[::-1]
        while waiting:
            if (place := waiting.pop()) not in seen:
                seen.add(place)
                self.rank[place] = len(self.rows[self.depths[place]])
                self.rows[self.depths[place]].append(place)
                waiting += reversed(self.below[place] + self.above[place])

    def _sweep(self, downward: bool) -> None:
        neighbours = self.above if downward else self.below
        for row in self.rows if downward else self.rows[::-1]:
            means = {
                p: sum(self.rank[n] for n in neighbours[p]) / len(neighbours[p]) for p in row if neighbours[p]
            }
            moved = iter(sorted(means, key=means.__getitem__))
            row[:] = [next(moved) if place in means else place for place in row]
            self._renumber(row)
        for row in self.rows * 2:
            for left in range(len(row) - 1):
                if self._gain_of_swap(row[left], row[left + 1]) >= downward:  # ties move on every other sweep
                    row[left], row[left + 1] = row[left + 1], row[left]
            self._renumber(row)

    def _renumber(self, row: list[int]) -> None:
        for rank, place in enumerate(row):
            self.rank[place] = rank

    def _gain_of_swap(self, left: int, right: int) -> int:
        rank = self.rank
        return sum(
            (rank[a] > rank[b]) - (rank[a] < rank[b])
            for side in (self.above, self.below)
            for a in side[left]
            for b in side[right]
        )

    def _crossings(self) -> int:
        crossings = 0
        for row in self.rows:
            ends: list[int] = []
            for end in (end for place in row for end in sorted(self.rank[n] for n in self.below[place])):
                crossings += len(ends) - bisect_right(ends, end)
                insort(ends, end)
        return crossings
