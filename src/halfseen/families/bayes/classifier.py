"""What the naive Bayes results share: how they read new rows, and how much of them is worked on at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from halfseen.arrays import Floats
from halfseen.data.files import open_table
from halfseen.data.labels import Label
from halfseen.data.sparse import SparseRows, SparseTable
from halfseen.data.sparse_files import open_svmlight
from halfseen.data.table import Piece, Table
from halfseen.em.search import Record
from halfseen.em.settings import Settings
from halfseen.errors import InputError
from halfseen.families.bayes.features import Features
from halfseen.families.result import reading_for
from halfseen.formats.output import PathLike
from halfseen.formats.tables import Reading

_CELLS_AT_ONCE = 1 << 18
FLOOR = 1e-15
"""In a log-loss, the least probability of a true label."""


def read_rows(
    features: Features, labels: Sequence[Label], path: PathLike, reading: Reading, n_jobs: int | None
) -> Table:
    if features.names is None and features.is_matrix:
        remedy = "The model was fitted to sparse rows, and needs them in that format."
        return _aligned(features, open_svmlight(path, reading.encoding, n_jobs, remedy))
    reading = reading_for(features.coding, reading)
    codes = {label.name: (*label.classes, *{label.unlabelled} - {None}) for label in labels}
    numeric = (*reading.numeric, *(features.columns if features.is_matrix else ()))
    columns = (*(reading.columns or ()), *features.columns)
    known: Any = {**reading.known, **codes}
    return open_table(
        path, replace(reading, text=features.text, columns=columns, numeric=numeric, known=known), n_jobs
    )


def _aligned(features: Features, table: SparseTable) -> Table:
    """A matrix numbers its columns from 0, and the file that it was read from may have begun at 1."""
    if features.first_index == 0 and table.first_index == 1 and table.width == features.width + 1:
        raise InputError(
            f"The model numbers its features from 0 to {features.width - 1}, and {table.origin} from 1 to "
            f"{features.width}. Read the training file with halfseen.read_svmlight, "
            "which keeps index j in column j, and fit again."
        )
    return table


def in_slices(work: Callable[[SparseRows], Any], rows: SparseRows, n_classes: int) -> Any:
    """The results for a few rows at a time, joined, so that a table of rows × classes stays in the cache."""
    step = max(1, _CELLS_AT_ONCE // n_classes)
    if len(rows) <= step:
        return work(rows)
    return np.concatenate([work(rows[first : first + step]) for first in range(0, len(rows), step)])


def settled_record(settings: Settings, log_likelihood: float) -> Record:
    """Where nothing is unseen, EM stays where it starts."""
    return Record(
        settings, np.full(1 + (settings.max_iter if settings.tol is None else 1), log_likelihood), True
    )


def weights_of(piece: Piece) -> Floats:
    return np.ones(len(piece)) if piece.weights is None else piece.weights


def summed_scores(totals: Iterator[Floats], origin: str) -> list[float]:
    """The pieces' totals added up. The first is the weight of the rows that have a label."""
    sums = np.sum(list(totals), axis=0)
    if not sums[0]:
        raise InputError(f"There is nothing to score: no row of {origin} has a label.")
    return sums.tolist()
