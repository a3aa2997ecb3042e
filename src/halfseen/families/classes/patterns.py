"""Rows as the kernel wants them: packed, and for fitting collapsed into weighted answer patterns."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.compiled.lanes import WIDTH
from halfseen.data.coding import Coding
from halfseen.data.patterns import collapse, only, pooled
from halfseen.data.sources import Memory, Source
from halfseen.data.tally import Tally
from halfseen.families.classes.kernels import NOTHING, Packing, pack, sweep

_ENTRY_COST = 1.8  # of building and emptying one table entry, in look-ups
_SLOW_ENTRIES = 100_000  # tables with this many in all have left the near caches, and look-ups cost double


@dataclass(frozen=True)
class Rows:
    """A block for the kernel. It is padded to a multiple of eight rows with blank rows of weight 0."""

    codes: Ints
    """(rows / 8) × groups × 8."""
    weights: Floats
    """1 × rows."""
    n_rows: int

    @classmethod
    def of(cls, packed: Ints, weights: Floats | None = None) -> "Rows":
        n_groups, n_rows = packed.shape
        padded = np.zeros((n_groups, -(-n_rows // WIDTH) * WIDTH), np.uint16)
        padded[:, :n_rows] = packed
        padded_weights = np.zeros((1, padded.shape[1]))
        padded_weights[0, :n_rows] = 1.0 if weights is None else weights
        octets = padded.reshape(n_groups, padded.shape[1] // WIDTH, WIDTH).swapaxes(0, 1)
        return cls(np.ascontiguousarray(octets), padded_weights, n_rows)

    def __len__(self) -> int:
        return self.n_rows

    @property
    def w(self) -> Floats:
        """The weights without padding."""
        return self.weights[0, : self.n_rows]

    def infer(
        self, params: Floats, n_classes: int, packing: Packing, log_shares: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Under one run's parameters, the posteriors (rows × classes) and each row's log-likelihood.

        `log_shares`, classes × rows, gives each row shares of its own.
        """
        row_logs = NOTHING
        if log_shares is not None:
            params = np.concatenate([np.ones(n_classes), params[n_classes:]])
            row_logs = np.zeros((n_classes, self.weights.shape[1]))
            row_logs[:, : self.n_rows] = log_shares
        posterior, scores = np.empty((n_classes, self.weights.shape[1])), np.empty((1, self.weights.shape[1]))
        run = params[np.newaxis]
        sweep(run, n_classes, packing, self.codes, self.weights, row_logs, NOTHING, posterior, scores)
        return posterior[:, : self.n_rows].T, scores[0, : self.n_rows]

    def packed(self) -> Ints:
        return self.codes.swapaxes(0, 1).reshape(self.codes.shape[1], self.weights.shape[1])[:, : self.n_rows]


@dataclass(frozen=True)
class Patterns:
    """A training table."""

    packing: Packing
    blocks: Source[Rows]
    n_patterns: int
    n_rows: float
    """The total weight of the rows that have an answer."""
    n_unanswered: float


def as_patterns(coding: Coding, tallies: Source[Tally]) -> Patterns:
    n_rows, weight = tallies.sum(_size_of_tally).tolist()
    packing = packing_for(coding.sizes, min(int(n_rows) // len(tallies), math.prod(coding.sizes.tolist())))
    blocks = tallies.map(partial(_collapse_tally, coding, packing))
    n_patterns, answered = blocks.sum(_size_of_block).tolist()
    if together := pooled(blocks, _unpadded, n_patterns, n_rows):
        blocks = Memory([Rows.of(*block) for block in together], blocks.threads)
        n_patterns = blocks.sum(len)
    n_unanswered = 0.0 if math.isclose(weight, answered, rel_tol=1e-12) else round(weight - answered, 6)
    return Patterns(packing, blocks, int(n_patterns), answered, n_unanswered)


def posteriors(
    params: Floats, n_classes: int, sizes: Ints, codes: Ints, log_shares: Floats | None = None
) -> tuple[Floats, Floats]:
    """`Rows.infer` on codes that are not packed yet (items × rows)."""
    packing = packing_for(sizes, codes.shape[1])
    return Rows.of(pack(codes, packing)).infer(params, n_classes, packing, log_shares)


def packing_for(sizes: Ints, n_rows: int) -> Packing:
    """The grouping that makes a pass over a block of this many rows cheapest."""
    return _packing(tuple(sizes.tolist()), 1 << int(n_rows).bit_length() >> 1)


@lru_cache(maxsize=32)
def _packing(sizes: tuple[int, ...], n_rows: int) -> Packing:
    def cost(packing: Packing) -> float:
        n_entries, n_groups = packing.first_entries[-1], len(packing.first_entries) - 1
        return n_rows * n_groups * (1 + n_entries / _SLOW_ENTRIES) + _ENTRY_COST * n_entries

    return min((grouped(sizes, most) for most in (1, 9, 16, 27, 36, 64, 81, 128, 256, 512, 729)), key=cost)


def grouped(sizes: tuple[int, ...], most_entries: int) -> Packing:
    first_items: list[int] = []
    entries: list[int] = []
    for item, size in enumerate(sizes):
        if not entries or entries[-1] * (size + 1) > most_entries:
            first_items.append(item)
            entries.append(1)
        entries[-1] *= size + 1
    return Packing(np.cumsum([0, *sizes]), np.array([*first_items, len(sizes)]), np.cumsum([0, *entries]))


def _collapse_tally(coding: Coding, packing: Packing, tallied: Tally) -> Rows:
    """A row without any answer adds nothing to the likelihood, and goes."""
    packed, weights = collapse(pack(coding.recode(tallied).codes, packing), tallied.weights)
    return Rows.of(*only(np.asarray(packed.any(axis=0)), packed, weights))


def _unpadded(rows: Rows) -> tuple[Ints, Floats]:
    return rows.packed(), rows.w


def _size_of_tally(tallied: Tally) -> Floats:
    weight = tallied.n_rows if tallied.weights is None else tallied.weights.sum()
    return np.array([tallied.n_rows, weight], float)


def _size_of_block(rows: Rows) -> Floats:
    return np.array([rows.n_rows, rows.weights.sum()])
