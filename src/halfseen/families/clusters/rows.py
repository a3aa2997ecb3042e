"""A training table made ready for a search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from halfseen.arrays import Bools, Floats, Ints
from halfseen.data.items import ID_NAME, Selection
from halfseen.data.table import Piece, Table
from halfseen.data.tally import BLANK
from halfseen.errors import InputError, listing, note
from halfseen.families.clusters.kernels import Cells
from halfseen.families.clusters.roles import choose_items
from halfseen.families.clusters.ruler import Ruler, check_distances, numbers_in, quantity
from halfseen.families.clusters.space import Space

_LOPSIDED = 0.99  # of the summed squares of the ranges, in one column
_DIAGONAL_ROUNDING = 1e-6


@dataclass(frozen=True)
class Rows:
    ruler: Ruler
    space: Space
    """Every row of the table."""
    numbers: Floats
    """Rows × quantities, as they were written."""
    codes: Ints
    """Categories × rows."""
    is_answered: Bools

    @classmethod
    def of(cls, table: Table, metric: str, selection: Selection, numeric: Sequence[str] = ()) -> "Rows":
        if metric == "precomputed":
            return _of_matrix(table, selection)
        items, ids, settled = choose_items(table, metric, selection, numeric)
        spans = (0.0,) * sum(item.cuts is not None for item in items)
        ruler = Ruler(items, ids, table.missing, settled, spans)
        parts = zip(*table.pieces.gather(partial(_read, ruler)), strict=True)
        numbers, codes, weights = (_joined(arrays) for arrays in parts)
        counted = numbers if weights.all() else numbers[weights > 0]
        low, high = (extreme.reduce(counted, axis=0) for extreme in (np.fmin, np.fmax))
        ruler = replace(ruler, spans=tuple(np.nan_to_num(high - low).tolist()))
        cells, is_blank = ruler.cells(numbers, codes.T), np.isnan(numbers)
        rule = ruler.rule(bool(is_blank.any() or (codes == BLANK).any()))
        is_answered = np.ones(len(weights), bool)
        if rule.has_blanks:
            is_answered = ~is_blank.all(axis=1) | cells.words.any(axis=1)
            means, variances = _moments(cells.numbers, ~is_blank, weights)
            rule = rule._replace(means=means, variances=variances)
        if metric == "auto" and settled == "euclidean":
            _note_lopsided(ruler)
        space = Space(rule, cells, np.arange(len(weights)), weights, table.pieces.threads)
        return cls(ruler, space, numbers, codes.T, is_answered)

    def centred_on(self, medoids: Ints) -> tuple[Ruler, Floats]:
        """The ruler for new rows, and these rows' quantities."""
        return self.ruler, self.numbers[medoids]


def _read(ruler: Ruler, piece: Piece) -> tuple[Floats, Ints, Floats]:
    return ruler.numbers(piece), ruler.encode(piece).codes.T, piece.row_weights()


def _joined(arrays: Sequence[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _moments(numbers: Floats, is_seen: Bools, weights: Floats) -> tuple[Floats, Floats]:
    def mean(values: Floats) -> Floats:
        return weights @ np.where(is_seen, values, 0.0) / np.maximum(weights @ is_seen, 1e-300)

    means = mean(numbers)
    return means, mean(np.square(numbers - means))


def _note_lopsided(ruler: Ruler) -> None:
    squares = np.square(ruler.spans)
    if np.count_nonzero(squares) > 1 and squares.max() > _LOPSIDED * squares.sum():
        note(
            f"Euclidean distance is ruled by {ruler.quantities[squares.argmax()]!r}, whose range is much the "
            "widest. With --metric gower every column has the same weight."
        )


def _of_matrix(table: Table, selection: Selection) -> Rows:
    names = selection.chosen(table)
    ids = next(table.pieces.gather(partial(_names_of_rows, names)))
    names = [name for name in names if name not in ids]
    matrix, weights = (
        _joined(part) for part in zip(*table.pieces.gather(partial(_given, names)), strict=True)
    )
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"Precomputed distances must be square, with a column for each row, but {table.origin} has shape "
            f"{matrix.shape}. Its columns are {listing(names, 4)}."
        )
    matrix = np.require(matrix, np.float32 if matrix.dtype == np.float32 else np.float64, "C")
    largest = check_distances(matrix, names, threads=table.pieces.threads)
    if len(off := np.flatnonzero(matrix.diagonal() > _DIAGONAL_ROUNDING * largest)):
        raise InputError(
            f"Row {off[0] + 1:,} is at {matrix[off[0], off[0]]:g} from itself. Give distances, not similarities, "
            "with the columns in the order of the rows."
        )
    ruler = Ruler((), tuple(ids), table.missing, "precomputed")
    cells = Cells(matrix, np.empty((0, 0), np.uint64))
    space = Space(ruler.rule(False), cells, np.arange(len(matrix)), weights, table.pieces.threads)
    return _Matrix(
        ruler, space, matrix, np.empty((0, len(matrix)), np.int8), np.ones(len(matrix), bool), names
    )


@dataclass(frozen=True)
class _Matrix(Rows):
    names: Sequence[str]

    def centred_on(self, medoids: Ints) -> tuple[Ruler, Floats]:
        """New rows need only their distances to the medoids."""
        items = tuple(quantity(self.names[medoid]) for medoid in medoids)
        between = self.numbers[np.ix_(medoids, medoids)].astype(np.float64)
        return replace(self.ruler, items=items, spans=(0.0,) * len(items)), between


def _names_of_rows(names: Sequence[str], piece: Piece) -> list[str]:
    """A matrix in a file often names its rows in its first column."""
    is_named = not isinstance(piece.cells, np.ndarray) and (
        ID_NAME.fullmatch(names[0]) or not piece.series(names[0]).dtype.is_numeric()
    )
    return [names[0]] if is_named else []


def _given(names: Sequence[str], piece: Piece) -> tuple[Floats, Floats]:
    is_whole = isinstance(piece.cells, np.ndarray) and len(names) == len(piece.names)
    return piece.cells if is_whole else numbers_in(piece, list(names)), piece.row_weights()  # type: ignore[return-value]
