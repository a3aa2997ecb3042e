"""Whether K classes can be told apart at all by items with these numbers of categories."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

_MOST_TESTED_PARAMETERS = 2500


def count_parameters(sizes: Sequence[int], n_classes: int) -> int:
    return n_classes - 1 + n_classes * sum(size - 1 for size in sizes)


@lru_cache(maxsize=256)
def is_identified(sizes: tuple[int, ...], n_classes: int) -> bool:
    """Whether the Jacobian of all patterns' probabilities has full rank at a random point."""
    if n_classes == 1 or _meets_kruskal(sizes, n_classes):
        return True
    # K classes span at most K dimensions of any item, so further categories change nothing.
    sizes = tuple(min(size, n_classes) for size in sizes if size > 1)
    n_parameters = count_parameters(sizes, n_classes)
    if len(sizes) < 3 or n_parameters >= min(math.prod(sizes), _MOST_TESTED_PARAMETERS):
        return False
    return _rank(sizes, n_classes, n_parameters + 20) == n_parameters + 1  # one more, for the overall scale


def _meets_kruskal(sizes: Sequence[int], n_classes: int) -> bool:
    """The sufficient condition of Allman, Matias and Rhodes (2009), on three groups of items."""
    patterns = [1, 1, 1]
    for size in sorted(sizes, reverse=True):
        patterns[patterns.index(min(patterns))] = min(n_classes, size * min(patterns))
    return sum(patterns) >= 2 * n_classes + 2


def _rank(sizes: Sequence[int], n_classes: int, n_probes: int) -> int:
    """The patterns are too many to list, so each row of the Jacobian is a random combination of them all."""
    rng = np.random.default_rng(0)
    probes = [rng.normal(size=(n_probes, size)) for size in sizes]
    factors = np.array([probe @ rng.normal(size=(probe.shape[1], n_classes)) for probe in probes])
    others = factors.prod(axis=0) / factors
    jacobian = np.hstack(
        [
            (other[:, :, None] * probe[:, None]).reshape(n_probes, -1)
            for other, probe in zip(others, probes, strict=True)
        ]
    )
    jacobian /= np.linalg.norm(jacobian, axis=1, keepdims=True)
    jacobian /= np.linalg.norm(jacobian, axis=0)
    return int(np.linalg.matrix_rank(jacobian, rtol=1e-11))
