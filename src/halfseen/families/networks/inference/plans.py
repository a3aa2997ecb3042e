"""Two ways to cover a table with programs, and the choice between them by estimated cost.

The whole plan treats a variable as unseen if any row lacks it, and runs one program on all rows with full
lanes. The plan by rows compiles each component that occurs: far smaller programs, but many.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from halfseen.arrays import Bools, Floats, Ints
from halfseen.compiled.lanes import WIDTH
from halfseen.errors import InputError, listing
from halfseen.families.networks.inference.compiler import Program, compile_program
from halfseen.families.networks.inference.components import BLANK, MIXED, SEEN, find_components
from halfseen.families.networks.inference.factors import Factors, Structure
from halfseen.graphs.elimination import HOPELESS, Sets, elimination_orders

MEMORY_LIMIT = 1.5
"""GiB for the tables of one program."""

_MOST_ENTRIES = 2**29  # positions in the arena have 31 bits
_MOST_VARIABLES = 50_000  # in one component: ordering takes memory and time in their square
_NARROW_BYTES, _WIDE_BYTES = 8 + 16, 8 + 16 * WIDTH
_CACHED_ENTRIES = 8192  # beyond this, a lone row runs faster narrow
_SAMPLE = 24

# Nanoseconds, measured. Only their ratios matter.
_PER_PRODUCT, _PER_STEP, _PER_COMPILED_STEP, _PER_SEEN_FACTOR = 2.0, 25.0, 150.0, 5.0


class TooWide(InputError):
    """Exact inference would need more memory than is allowed."""


class Plan(NamedTuple):
    program: Program
    members: Sets
    """The rows that each component is run on."""
    narrows: Bools
    seen: Ints
    """The factors that rows may show in full."""

    @property
    def arena_size(self) -> int:
        return int((self.program.entries * np.where(self.narrows, 2, 2 * WIDTH)).max(initial=0))

    @property
    def n_bytes(self) -> int:
        return self.program.steps.nbytes + self.program.axes.nbytes + self.members.items.nbytes


class Planner(NamedTuple):
    """Makes plans for one kind of question."""

    structure: Structure
    graph: Factors
    wanted: Bools
    """Factors that always take part."""
    kept: Bools
    """Variables that are never left out as barren."""
    early: Bools
    """Variables that are eliminated before all others."""
    memory_limit: float
    repeats: int
    """How often a plan is likely to be run."""

    def cheaper(self, codes: Ints) -> Plan:
        try:
            whole = self.whole(codes)
        except TooWide:
            if len(codes) == 1:
                raise
            self.by_rows(_sample(codes))  # so that a hopeless table is refused at once
            return self.by_rows(codes)
        cost = self._cost(whole)
        least = (
            _PER_SEEN_FACTOR * codes.size + _PER_COMPILED_STEP * np.count_nonzero(codes < 0) / self.repeats
        )
        if cost <= least or ((codes < 0) == (codes[0] < 0)).all():
            return whole
        sample = _sample(codes)
        try:
            trial = self.by_rows(sample)
            if self._cost(trial, compiled=True) * len(codes) / len(sample) >= cost:
                return whole
            return trial if len(sample) == len(codes) else self.by_rows(codes)
        except TooWide:
            return whole

    def whole(self, codes: Ints) -> Plan:
        pattern = np.where(codes.min(axis=0) >= 0, SEEN, np.where(codes.max(axis=0) >= 0, MIXED, BLANK))
        unseen = np.maximum.reduceat(pattern[self.graph.scopes.items], self.graph.scopes.starts[:-1])
        return self._plan(pattern.astype(np.int8)[None], len(codes), self.wanted & (unseen == SEEN))

    def by_rows(self, codes: Ints) -> Plan:
        return self._plan((codes < 0).view(np.int8), 1, self.wanted)

    def _plan(self, patterns: Ints, rows_each: int, seen: Bools) -> Plan:
        variables, factors, members = find_components(self.graph, patterns, self.kept, self.wanted)
        if rows_each > 1:
            members = Sets(members.starts * rows_each, np.tile(np.arange(rows_each), len(members.items)))
        if np.diff(variables.starts).max(initial=0) > _MOST_VARIABLES:
            raise TooWide(
                f"More than {_MOST_VARIABLES:,} unseen nodes and noisy links hang together, which is beyond "
                "the limit. Give more evidence, or ask about fewer nodes."
            )
        n_rows = np.diff(members.starts)
        uses = np.ceil(n_rows / WIDTH) * self.repeats
        orders = elimination_orders(self.graph.cards, self.graph.scopes, variables, factors, self.early, uses)
        if orders.costs.max(initial=0) > HOPELESS:
            cards = self.graph.cards[orders.largest]
            raise self._refusal(orders.largest, _size(cards) / cards.max())
        program = compile_program(self.graph, orders, factors, self.early)
        most = program.entries.max(initial=0)
        if most > self._room(_NARROW_BYTES):
            raise self._refusal(orders.largest, most)
        lone = (n_rows <= 2) & (program.entries > _CACHED_ENTRIES)
        return Plan(
            program, members, lone | (program.entries > self._room(_WIDE_BYTES)), np.flatnonzero(seen)
        )

    def _room(self, bytes_each: int) -> float:
        return min(self.memory_limit * 2**30 / bytes_each, _MOST_ENTRIES * _NARROW_BYTES / bytes_each)

    def _cost(self, plan: Plan, compiled: bool = False) -> float:
        n_rows, n_steps = np.diff(plan.members.starts), np.diff(plan.program.starts)
        rounds: Floats = np.where(plan.narrows, n_rows, np.ceil(n_rows / WIDTH))
        compiling = compiled * _PER_COMPILED_STEP * n_steps.sum() / self.repeats
        seen = _PER_SEEN_FACTOR * len(plan.seen) * (plan.members.items.max(initial=0) + 1)
        return float(rounds @ (_PER_PRODUCT * plan.program.products + _PER_STEP * n_steps) + compiling + seen)

    def _refusal(self, clique: Ints, entries: float) -> TooWide:
        names = list(dict.fromkeys(self.structure.node_of(variable) for variable in clique))
        return TooWide(
            f"Exact inference here needs at least {entries * _NARROW_BYTES / 2**30:,.3g} GiB of memory, and the "
            f"limit is {self.memory_limit:g} GiB. Its largest clique has {_size(self.graph.cards[clique]):,.3g} "
            f"entries and joins {listing(names, most=12)}. Give more evidence, ask about fewer nodes, remove "
            "arrows, or raise memory_limit (--memory-limit)."
        )


def _sample(codes: Ints) -> Ints:
    return codes[:: -(-len(codes) // _SAMPLE)]


def _size(cards: Ints) -> float:
    return float(min(prod(cards.tolist()), 10**300))
