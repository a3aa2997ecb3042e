"""Respondents drawn from a model."""

from itertools import pairwise

import numpy as np

from halfseen.arrays import Floats, Ints


def draw_categories(rng: np.random.Generator, chances: Floats) -> Ints:
    """One for each column of categories × rows."""
    return (rng.random(chances.shape[1]) >= chances[:-1].cumsum(axis=0)).sum(axis=0)


def draw_answers(rng: np.random.Generator, probs: Floats, first_cells: Ints, classes: Ints) -> Ints:
    """Items × rows, for rows of these classes."""
    codes = np.zeros((len(first_cells) - 1, len(classes)), np.int16)
    for item_codes, (first, stop) in zip(codes, pairwise(first_cells.tolist()), strict=True):
        chance = rng.random(len(classes))
        for below in probs[:, first : stop - 1].cumsum(axis=1).T:
            item_codes += chance >= below[classes]
    return codes
