"""Respondents drawn from a model."""

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.compiled.jit import exact_kernel


def draw_categories(rng: np.random.Generator, chances: Floats) -> Ints:
    """One for each column of categories × rows."""
    return (rng.random(chances.shape[1]) >= chances[:-1].cumsum(axis=0)).sum(axis=0)


def draw_answers(rng: np.random.Generator, probs: Floats, first_cells: Ints, classes: Ints) -> Ints:
    """Items × rows, for rows of these classes."""
    chances = rng.random((len(first_cells) - 1, len(classes)))
    return _answers_at(chances, np.array(probs, order="C"), first_cells, classes.astype(np.int64))


@exact_kernel
def _answers_at(chances: Floats, probs: Floats, first_cells: Ints, classes: Ints) -> Ints:
    codes = np.zeros(chances.shape, np.int16)
    below = np.empty(len(probs))
    for item in range(len(codes)):
        below[:] = 0.0
        for cell in range(first_cells[item], first_cells[item + 1] - 1):
            for k in range(len(below)):
                below[k] += probs[k, cell]
            for row in range(len(classes)):
                codes[item, row] += chances[item, row] >= below[np.uint64(classes[row])]
    return codes
