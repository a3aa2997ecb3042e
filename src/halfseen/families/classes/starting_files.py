"""The small files that may come with a table: its columns' titles, and starting values."""

from collections.abc import Sequence

import numpy as np

from halfseen.arrays import Floats
from halfseen.data.coding import Coding
from halfseen.errors import InputError, counted
from halfseen.formats.output import PathLike
from halfseen.formats.tables import read_lines, read_numbers


def read_titles(path: PathLike, columns: Sequence[str], others: Sequence[str] = ()) -> dict[str, str]:
    """The file may leave out the `others`, which are not items."""
    titles = read_lines(path)
    if len(titles) != len(columns):
        columns = [name for name in columns if name not in others]
    if len(titles) != len(columns):
        found, wanted = counted(len(titles), "title"), counted(len(columns), "column")
        raise InputError(f"{path} has {found}, but the table has {wanted}. Give one title a line for each.")
    return dict(zip(columns, titles, strict=True))


def read_starting_values(
    shares_path: PathLike, probs_path: PathLike, coding: Coding
) -> tuple[Floats, list[Floats]]:
    shares, probs, sizes = read_numbers(shares_path).ravel(), read_numbers(probs_path), coding.sizes
    if probs.shape == (sizes.sum(), len(shares)):
        return shares, np.hsplit(probs.T, sizes.cumsum()[:-1])
    if probs.shape == (len(sizes), len(shares)) and sizes.max() == 2:
        pairs = zip(probs, sizes, strict=True)
        return shares, [
            np.column_stack([1 - p, p]) if size == 2 else np.ones((len(p), 1)) for p, size in pairs
        ]
    raise InputError(
        f"{probs_path} has {counted(len(probs), 'row')} of {probs.shape[1]}. It needs a column for each of the "
        f"{len(shares)} shares in {shares_path}, and a row for each of the {sizes.sum()} answers, or for each "
        f"of the {len(sizes)} items if none has more than two answers."
    )
