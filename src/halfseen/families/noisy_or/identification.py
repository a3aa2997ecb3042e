"""Whether other strengths would fit the training rows just as well."""

from functools import partial

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.data.sources import Source
from halfseen.families.noisy_or import kernels
from halfseen.families.noisy_or.cases import Cases, Counts

_MOST_COMPARED = 200
_LEVEL = 1e-4  # a slope, as a share of the count that it must balance


def is_identified(totals: Counts, has_leak: bool, slopes: Floats, blocks: Source[Cases]) -> bool:
    """At the optimum, the columns whose slope is level must be independent in the rows that show the outcome.

    Where they are many, or there are blanks, it is only checked that they do not outnumber those rows.
    """
    n = totals.n_inputs
    absent = totals.by_outcome[0, : n + 1]
    is_level = np.abs(slopes[: n + 1] - absent) < _LEVEL * absent
    is_level[n] &= has_leak
    size = int(is_level.sum())
    if size > _MOST_COMPARED or totals.has_blanks:
        return size <= blocks.sum(_n_shown)
    pairs = blocks.sum(partial(_pairs, np.where(is_level, is_level.cumsum() - 1, -1), size))
    lengths = np.sqrt(pairs.diagonal())
    return bool((np.linalg.eigvalsh(pairs / np.outer(lengths, lengths)) > 1e-11).all())


def _n_shown(block: Cases) -> int:
    return len(block.starts) - 1


def _pairs(places: Ints, size: int, block: Cases) -> Floats:
    pairs = np.zeros((size, size))
    kernels.count_pairs(block.starts, block.indices, places, np.empty(size + 1, np.int64), pairs)
    return pairs
