"""Equal rows as one weighted pattern."""

from collections.abc import Iterable

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.data.table import block_bounds

_MOST_MERGED = 1 << 20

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


def is_worth_merging(n_blocks: int, n_patterns: float, n_rows: float) -> bool:
    """Patterns recur across blocks. Few enough of them are brought together, wherever the rows were."""
    return n_blocks > 1 and n_patterns <= min(_MOST_MERGED, max(n_rows / 2, 4096))


def merged(blocks: Iterable[Weighted]) -> list[Weighted]:
    all_codes, all_weights = zip(*blocks, strict=True)
    codes, weights = collapse(np.hstack(all_codes), np.concatenate(all_weights))
    return [
        (codes[:, start:stop], weights[start:stop]) for start, stop in block_bounds(len(weights), len(codes))
    ]
