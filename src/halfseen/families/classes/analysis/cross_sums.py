"""Sums of products over the rows, by pairs of codes: the one pass behind information and residuals."""

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.compiled import lanes
from halfseen.compiled.jit import exact_kernel
from halfseen.compiled.lanes import WIDTH

_TILE = 128


def by_pairs(cells: Ints, n_cells: int, a: Floats, b: Floats, products: tuple[Ints, ...]) -> Floats:
    """Products × cells × cells: the sum of `a[i] * b[j]`, for each (i, j), over the rows that have both cells."""
    sums = _sums(cells, n_cells + 1, cells, n_cells, a, b, products, is_square=True)[:, :-1]
    sums = sums + sums.swapaxes(1, 2)
    np.einsum("qaa->qa", sums)[...] /= 2
    return sums


def by_groups(groups: Ints, n_groups: int, cells: Ints, n_cells: int, a: Floats, b: Floats) -> Floats:
    """len(a) × len(b) × groups × cells: the sum of `a[i] * b[j]` over the rows of a group that have a cell."""
    products = np.divmod(np.arange(len(a) * len(b)), len(b))
    sums = _sums(groups.astype(np.uint32)[np.newaxis], n_groups, cells, n_cells, a, b, products)
    return sums.reshape(len(a), len(b), n_groups, n_cells)


def by_cells(cells: Ints, n_cells: int, a: Floats, b: Floats) -> Floats:
    """len(a) × len(b) × cells."""
    return by_groups(np.zeros(cells.shape[1], np.uint32), 1, cells, n_cells, a, b)[:, :, 0]


def _sums(
    left: Ints,
    n_left: int,
    right: Ints,
    n_right: int,
    a: Floats,
    b: Floats,
    products: tuple[Ints, ...],
    is_square: bool = False,
) -> Floats:
    n_products = len(products[0])
    n_vectors = -(-n_products // WIDTH)
    a, b = (np.require(factor, np.float64, ["C", "W"]) for factor in (a, b))
    flat = _accumulate(left, n_left, right, n_right + 1, a, b, np.array(products), is_square)
    sums = flat.reshape(n_vectors, n_left, n_right + 1, WIDTH)[:, :, :-1].transpose(0, 3, 1, 2)
    return sums.reshape(n_vectors * WIDTH, n_left, n_right)[:n_products]


@exact_kernel
def _accumulate(
    left: Ints, n_left: int, right: Ints, n_right: int, a: Floats, b: Floats, products: Ints, is_square: bool
) -> Floats:
    """(Products / 8) × left codes × right codes × 8. Of a square, only the pairs of items i ≤ j."""
    n_vectors, n_rows = -(-products.shape[1] // WIDTH), right.shape[1]
    sums = lanes.aligned_zeros(n_vectors * n_left * n_right * WIDTH)
    values = lanes.aligned_zeros(n_vectors * _TILE * WIDTH)
    entries = np.zeros(_TILE, np.uint32)
    for first in range(0, n_rows, _TILE):
        size = min(_TILE, n_rows - first)
        for q in range(products.shape[1]):
            one, other = a[products[0, q], first:], b[products[1, q], first:]
            lane = values[q // WIDTH * _TILE * WIDTH + q % WIDTH :]
            for row in range(_TILE):
                lane[row * WIDTH] = one[row] * other[row] if row < size else 0.0
        for i in range(len(left)):
            lefts = left[i, first:]
            for j in range(i if is_square else 0, len(right)):
                rights = right[j, first:]
                for row in range(size):
                    entries[row] = lefts[row] * n_right + rights[row]
                for vector in range(n_vectors):
                    for row in range(0, size, WIDTH):
                        square = lanes.load_square(values, (vector * _TILE + row) * WIDTH, WIDTH)
                        lanes.add_to_entries(square, sums, vector * n_left * n_right, entries, row)
    return sums
