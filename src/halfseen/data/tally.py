"""The one pass over raw cells: a piece's columns become small integers, each with its own list of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.arrays import Floats, Ints, Value
from halfseen.compiled.jit import kernel
from halfseen.data.labelled import Labelled, labelled_together
from halfseen.data.table import Piece
from halfseen.errors import InputError
from halfseen.formats.spelling import plain

BLANK = -1
_SMALL = 127  # whole numbers up to this size, and this many of them, take the quick way
_TILE = 256
_NUMBERED = np.array([*range(_SMALL), np.nan], np.float32)  # each code as a number, and BLANK as NaN


@dataclass(frozen=True)
class Distinct:
    """What one column of one piece holds."""

    values: Sequence[Value] | NDArray[Any] | pl.Series
    """In the order of their codes. Many values stay in an array, since they may be IDs or measurements."""
    counts: Ints
    order: Sequence[Value] | None = None
    """The order of categories that the column declares."""

    def listed(self) -> list[Value]:
        if isinstance(self.values, Sequence):
            return list(self.values)
        return [plain(value) for value in np.asarray(self.values).tolist()]


@dataclass(frozen=True)
class Tally:
    names: tuple[str, ...]
    codes: Sequence[Ints]
    """For each column, each row's position in that column's values, or BLANK."""
    columns: Sequence[Distinct]
    n_rows: int
    first_row: int
    weights: Floats | None


def tally(names: Sequence[str], piece: Piece) -> Tally:
    numbers, labels = _as_numbers(names, piece)
    codes = np.empty(numbers.shape, np.int8)
    values = np.empty((len(names), _SMALL), np.int64)
    counts = np.zeros((len(names), _SMALL + 1), np.int64)
    sizes = _tally_small(numbers, codes, values, counts).tolist()
    all_codes: list[Ints] = list(codes)
    columns = []
    for j, (name, size) in enumerate(zip(names, sizes, strict=True)):
        if size < 0:
            all_codes[j], column = _tally_any(piece, name)
        elif name in labels:
            found = [labels[name][0][value] for value in values[j, :size].tolist()]
            column = Distinct(found, counts[j, 1 : size + 1], labels[name][1])
        else:
            column = Distinct(values[j, :size].tolist(), counts[j, 1 : size + 1])
        columns.append(column)
    return Tally(tuple(names), all_codes, columns, len(piece), piece.first_row, piece.weights)


_Labels = dict[str, tuple[Sequence[Value], Sequence[Value] | None]]


def _as_numbers(names: Sequence[str], piece: Piece) -> tuple[NDArray[Any], _Labels]:
    """Columns × rows, and for columns that are not numbers the meaning of each number and any declared order."""
    if isinstance(piece.cells, np.ndarray):
        if tuple(names) == piece.names:
            return piece.cells.T, {}
        position = {name: j for j, name in enumerate(piece.names)}
        if all(name in position for name in names):
            return piece.cells.T[[position[name] for name in names]], {}
    if (whole := _integer_columns(names, piece)) is not None:
        return whole.cast(pl.Float32).to_numpy(order="fortran", writable=True).T, {}
    numbers = np.empty((len(names), len(piece)), np.float32)
    labels: _Labels = {}
    for row, (name, column) in zip(numbers, _columns(names, piece), strict=True):
        if isinstance(column, Labelled):
            few = column if len(column.labels) <= _SMALL else column.compacted()
            labels[name] = (few.labels, column.labels if column.is_ordered else None)
            row[:] = _NUMBERED[few.codes] if len(few.labels) <= _SMALL else np.inf
        elif column.dtype == pl.Boolean or column.dtype.is_integer():
            if column.dtype == pl.Boolean:
                labels[name] = ([False, True], None)
            row[:] = column.cast(pl.Float32).to_numpy()
        else:
            exact = column.cast(pl.Float64).to_numpy()
            row[:] = np.where(np.floor(exact) < exact, np.inf, exact.clip(-2 * _SMALL, 2 * _SMALL))
    return numbers, labels


def _integer_columns(names: Sequence[str], piece: Piece) -> pl.DataFrame | None:
    """Where the columns are all codes, one call converts them."""
    if not isinstance(piece.cells, pl.DataFrame) or piece.beside is not None or len(names) < 2:
        return None
    chosen = piece.cells if tuple(names) == piece.names == tuple(piece.cells.columns) else piece.frame(names)
    return chosen if all(dtype.is_integer() for dtype in chosen.dtypes) else None


def _columns(names: Sequence[str], piece: Piece) -> list[tuple[str, Labelled | pl.Series]]:
    """What is left as a series holds numbers or booleans."""
    columns, texts = [piece.column(name) for name in names], {}
    for name, column in zip(names, columns, strict=True):
        if isinstance(column, pl.Series) and not (
            (dtype := column.dtype).is_numeric() or dtype == pl.Boolean
        ):
            texts[name] = column if dtype in (pl.Enum, pl.String) else _as_text(column)
    labelled = labelled_together(texts.values())
    return [(name, labelled.get(name, column)) for name, column in zip(names, columns, strict=True)]


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(
            f"Column {column.name!r} holds {column.dtype}, not answers. Leave it out (--ignore)."
        )
    return column.cast(pl.String)


def _tally_any(piece: Piece, name: str) -> tuple[Ints, Distinct]:
    column = piece.series(name)
    order = column.dtype.categories.to_list() if isinstance(column.dtype, pl.Enum) else None
    if not column.dtype.is_numeric():
        column = _as_text(column)
        found = column.drop_nulls().unique(maintain_order=True)
        codes = (
            column.cast(pl.Enum(found)).to_physical().cast(pl.Int32).fill_null(BLANK).to_numpy(writable=True)
        )
        return codes, Distinct(found, np.bincount(codes + 1, minlength=len(found) + 1)[1:], order)
    if not column.dtype.is_integer():
        column = column.cast(pl.Float64).fill_nan(None)
        if len(infinite := column.is_infinite().arg_true()):
            raise InputError(f"{piece.place(infinite[0], name)}: infinity is no answer. Use NaN for a blank.")
    values, answers, counts = np.unique(
        column.drop_nulls().to_numpy(), return_inverse=True, return_counts=True
    )
    codes = np.full(len(column), BLANK, np.int32)
    codes[column.is_not_null().to_numpy()] = answers
    return codes, Distinct(values, counts)


@kernel
def _tally_small(numbers: NDArray[Any], codes: Ints, values: Ints, counts: Ints) -> Ints:
    """Code each column by first appearance. Gives its number of values, or −1 if they are not all small."""
    n_columns, n_rows = numbers.shape
    sizes = np.zeros(n_columns, np.int64)
    slots = np.zeros((n_columns, 2 * _SMALL + 2), np.uint8)  # a value's code + 1; slot 0 is NaN's
    for first in range(0, n_rows, _TILE):
        for j in range(n_columns):
            if sizes[j] < 0:
                continue
            for row in range(np.uint64(first), np.uint64(min(first + _TILE, n_rows))):
                number = numbers[j, row]
                is_answer = number == number
                shifted = np.float64(number) + (_SMALL + 1) if is_answer else 0.0
                slot = np.uint8(np.int64(min(max(shifted, 0.0), 2.0 * _SMALL + 1)))
                code = slots[j, slot]
                if (slot != shifted) | ((code == 0) & is_answer):
                    if slot != shifted or slot == 0 or sizes[j] == _SMALL:
                        sizes[j] = -1
                        break
                    values[j, sizes[j]] = np.int64(slot) - (_SMALL + 1)
                    sizes[j] += 1
                    code = slots[j, slot] = np.uint8(sizes[j])
                codes[j, row] = code - 1
                counts[j, code] += 1
    return sizes
