"""Equal rows as one weighted pattern."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.data.sources import Block, Source
from halfseen.data.table import block_bounds

_MOST_POOLED = 1 << 20

Weighted = tuple[Ints, Floats]
"""Codes, columns × rows, and the rows' weights."""


def collapse(codes: Ints, weights: Floats | None) -> Weighted:
    """The patterns come in an order that does not depend on that of the rows. Those without weight go."""
    hashes = np.zeros(codes.shape[1], np.uint64)
    for column in codes.view(f"u{codes.itemsize}"):
        hashes += column
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    order = np.argsort(hashes)
    codes = codes.take(order, axis=1)
    weights = np.ones(len(order)) if weights is None else weights[order]
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = (codes[:, 1:] != codes[:, :-1]).any(axis=0)
    if not is_new.all():
        codes, weights = codes.compress(is_new, axis=1), np.add.reduceat(weights, np.flatnonzero(is_new))
    return only(weights > 0, codes, weights)


def only(kept: np.ndarray, codes: Ints, weights: Floats) -> Weighted:
    return (codes, weights) if kept.all() else (codes.compress(kept, axis=1), weights[kept])


def pooled(
    blocks: Source[Block], unpack: Callable[[Block], Weighted], n_patterns: float, n_rows: float
) -> list[Weighted] | None:
    """Patterns recur across blocks. If few are left of them, they are brought together, wherever the rows were.

    `n_patterns` counts those of each block.
    """
    share = (
        0.5 if n_rows <= 2 * _MOST_POOLED else 0.99
    )  # in a long table a few repeats in a block promise many
    if len(blocks) == 1 or n_patterns > max(share * n_rows, 4096):
        return None
    pool = blocks.sum(partial(_pool_of, unpack)).collapsed()
    if not pool.parts:
        return None
    ((codes, weights),) = pool.parts
    return [
        (codes[:, start:stop], weights[start:stop]) for start, stop in block_bounds(len(weights), len(codes))
    ]


@dataclass(frozen=True)
class _Pool:
    parts: tuple[Weighted, ...] = ()
    """Empty, once there have been too many patterns."""
    size: int = 0

    def __add__(self, other: "_Pool") -> "_Pool":
        if not (self.parts and other.parts):
            return _Pool()
        pool = _Pool((*self.parts, *other.parts), self.size + other.size)
        return pool.collapsed() if pool.size > 2 * _MOST_POOLED else pool

    def collapsed(self) -> "_Pool":
        if not self.parts:
            return self
        all_codes, all_weights = zip(*self.parts, strict=True)
        codes, weights = collapse(np.hstack(all_codes), np.concatenate(all_weights))
        return _Pool(((codes, weights),), len(weights)) if len(weights) <= _MOST_POOLED else _Pool()


def _pool_of(unpack: Callable[[Block], Weighted], block: Block) -> _Pool:
    patterns = unpack(block)
    return _Pool((patterns,), len(patterns[1]))
