"""Chordality with its reasons, in linear time, which NetworkX does not offer. Nodes are 0, 1, 2..."""

from collections import deque
from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import combinations

Adjacency = Sequence[set[int]]
Edge = tuple[int, int]

MOST_ADDED_EDGES = 1_000_000
_STEPS, _STEPS_FOR_EACH = 10_000_000, 20  # allowed in all, and for each node and each end of an edge


def directed_or_cycle(neighbours: Adjacency) -> dict[int, list[int]] | list[int]:
    """Each node's parents in a directed graph with the same independences, or else a chordless cycle.

    Maximum cardinality search: the graph is chordal if each node's earlier neighbours are all joined.
    """
    parents: dict[int, list[int]] = {}
    for node, earlier in _cardinality_search(neighbours):
        # The latest of them has passed this test, so those joined to it are joined to each other.
        if len(earlier) > 1 and not neighbours[earlier[-1]].issuperset(earlier[:-1]):
            return _cycle_through(node, neighbours, {other: rank for rank, other in enumerate(parents)})
        parents[node] = earlier
    return parents


def _cardinality_search(neighbours: Adjacency) -> Iterator[tuple[int, list[int]]]:
    """Take a node with the most neighbours taken. It comes with those, in the order of their taking."""
    earlier: list[list[int]] = [[] for _ in neighbours]
    is_taken = [False] * len(neighbours)
    by_count = [deque(sorted(range(len(neighbours)), key=lambda node: -len(neighbours[node])))]
    while by_count:
        if not by_count[-1]:
            by_count.pop()
        elif not is_taken[node := by_count[-1].popleft()]:
            is_taken[node] = True
            yield node, earlier[node]
            for other in sorted(neighbours[node]):
                if not is_taken[other]:
                    earlier[other].append(node)
                    if len(earlier[other]) == len(by_count):
                        by_count.append(deque())
                    by_count[len(earlier[other])].append(other)


def _cycle_through(node: int, neighbours: Adjacency, ranks: dict[int, int]) -> list[int]:
    """The ranked nodes are chordal and with `node` are not, so a chordless cycle passes through it.

    The rest of that cycle joins two of its neighbours, which no edge joins, through nodes that are not.
    """
    rim = neighbours[node] & ranks.keys()
    unseen = ranks.keys() - rim
    for start in ranks:
        if start in unseen:
            part = _reached(start, neighbours, unseen)
            unseen.difference_update(part)
            touched = {other for member in part for other in neighbours[member] & rim}
            latest = max(touched, key=ranks.__getitem__, default=node)
            if apart := touched - neighbours[latest] - {latest}:
                came_from = _reached(latest, neighbours, set(part))
                last = next(member for member in came_from if not neighbours[member].isdisjoint(apart))
                cycle = [node, min(neighbours[last] & apart), last]
                while cycle[-1] != latest:
                    cycle.append(came_from[cycle[-1]])
                return cycle
    raise AssertionError("A graph that fails the test of chordality has a chordless cycle.")


def _reached(start: int, neighbours: Adjacency, within: set[int]) -> dict[int, int]:
    """The nodes reached, nearest first, each with the one before it."""
    came_from, queue = {start: start}, [start]
    for node in queue:
        for other in neighbours[node] & within:
            if other not in came_from:
                came_from[other] = node
                queue.append(other)
    return came_from


def chords(neighbours: Adjacency) -> list[Edge] | None:
    """Edges that make the graph chordal, or None if they are too many to find in linear time."""
    steps = _STEPS + _STEPS_FOR_EACH * sum(len(near) + 1 for near in neighbours)
    added = _added_by_elimination([set(near) for near in neighbours], steps)
    if added is None:
        return None
    filled = [set(near) for near in neighbours]
    for one, other in added:
        filled[one].add(other)
        filled[other].add(one)
    return sorted(_without_spares(added, filled, steps))


def _added_by_elimination(remaining: list[set[int]], steps: int) -> list[Edge] | None:
    """Remove a node with the fewest neighbours and join those, until no node is left."""
    added: list[Edge] = []
    queue = [(len(near), node) for node, near in enumerate(remaining)]
    heapify(queue)
    while queue:
        count, node = heappop(queue)
        near = remaining[node]
        if count != len(near):
            continue
        steps -= count**2
        if steps < 0 or len(added) > MOST_ADDED_EDGES:
            return None
        remaining[node] = set()
        for one in near:
            new = near - remaining[one] - {one}
            added += [(one, other) for other in new if one < other]
            remaining[one] |= new
            remaining[one].remove(node)
            heappush(queue, (len(remaining[one]), one))
    return added


def _without_spares(added: list[Edge], filled: list[set[int]], steps: int) -> list[Edge]:
    """A chordal graph stays so without an edge if the common neighbours of its ends are all joined."""
    while True:
        needed: list[Edge] = []
        for place, (one, other) in enumerate(reversed(added)):
            common = filled[one] & filled[other]
            steps -= min(len(filled[one]), len(filled[other])) + len(common) ** 2
            if steps < 0:
                return added[: len(added) - place] + needed
            if all(b in filled[a] for a, b in combinations(common, 2)):
                filled[one].remove(other)
                filled[other].remove(one)
            else:
                needed.append((one, other))
        if len(needed) == len(added):
            return added
        added = needed[::-1]
