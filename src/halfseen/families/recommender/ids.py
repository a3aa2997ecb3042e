"""The IDs of users or items, and the way from a table's cells to their numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.arrays import Ints, Value
from halfseen.data.labelled import Labelled
from halfseen.data.table import Piece
from halfseen.errors import InputError
from halfseen.families.recommender.histories import Codes
from halfseen.formats.spelling import plain

UNKNOWN = -1
MOST_IDS = 1 << 30
_MOST_GAPS = 1 << 20  # numbers that span no more than this, beyond eight times their count, index a table
_MERGED_AT = 1 << 21


@dataclass(frozen=True)
class Cells:
    """The IDs in one column of a piece: `values[at]`, or the values as they stand. Int64 or String."""

    values: pl.Series
    at: Ints | None = None

    @classmethod
    def of(cls, piece: Piece, name: str) -> "Cells":
        column = piece.column(name)
        if isinstance(column, Labelled):
            column = column.compacted()
            cells, blanks = cls(pl.Series(column.labels, dtype=pl.String), column.codes), column.codes < 0
        else:
            cells = cls(as_ids(column))
            blanks = cells.values.is_null().to_numpy() if cells.values.has_nulls() else np.False_
        if blanks.any():
            raise InputError(
                f"{piece.place(int(blanks.argmax()), name)}: the ID is blank. Fill it in or remove the row; if a "
                "spelling such as NA is an ID, pass it to --keep."
            )
        return cells

    def series(self) -> pl.Series:
        return self.values if self.at is None else self.values.gather(self.at)

    def counted(self) -> "Counted":
        if self.at is None:
            return _added_up(self.values, None)
        return self.values, np.bincount(self.at, minlength=len(self.values))


Counted = tuple[pl.Series, Ints]
"""IDs, and how many ratings each has."""


def as_ids(column: pl.Series) -> pl.Series:
    """Whole numbers of any type as Int64, and all else as text."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"Column {column.name!r} holds {column.dtype}. Give IDs as numbers or text.")
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if not ((column == column.floor()) & (column.abs() <= 2**53)).all():
            return pl.Series([None if cell is None else str(plain(cell)) for cell in column], dtype=pl.String)
    if column.dtype.is_numeric() and not column.dtype.is_decimal():
        numbers = column.cast(pl.Int64, strict=False)
        if numbers.null_count() == column.null_count():
            return numbers
    return column.cast(pl.String)


@dataclass(frozen=True)
class Ids:
    """Either whole numbers, ascending, or texts."""

    numbers: NDArray[np.int64] | None = None
    texts: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.numbers is None:
            is_valid = self.texts is not None and len(set(self.texts)) == len(self.texts)
        else:
            is_valid = self.numbers.ndim == 1 and bool((self.numbers[1:] > self.numbers[:-1]).all())
        if not (is_valid and 0 < len(self) < MOST_IDS):
            raise InputError(f"The IDs must be all different, at least one, and fewer than {MOST_IDS:,}.")

    @classmethod
    def named(cls, names: Iterable[str]) -> "Ids":
        """In this order. The names 0, 1, 2... of a table without a header are numbers."""
        texts = tuple(names)
        numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 19]
        is_numbered = tuple(map(str, sorted(numbers))) == texts
        return cls(np.array(numbers, dtype=np.int64)) if is_numbered else cls(texts=texts)

    def __len__(self) -> int:
        return len(self.numbers if self.numbers is not None else self.texts or ())

    @cached_property
    def series(self) -> pl.Series:
        return pl.Series(self.texts, dtype=pl.String) if self.numbers is None else pl.Series(self.numbers)

    def codes(self, cells: Cells) -> Codes:
        """Each cell's position among the IDs, or UNKNOWN. The number 7 and the text "7" are the same ID."""
        codes = self._text_codes(cells.values) if self.numbers is None else self._number_codes(cells.values)
        return codes if cells.at is None else codes[cells.at]

    def code_of(self, value: Value) -> int:
        return int(self.codes(Cells(pl.Series([str(plain(value))])))[0])

    def _text_codes(self, values: pl.Series) -> Codes:
        found = values.cast(pl.String).cast(self._enum, strict=False).to_physical()
        return found.cast(pl.Int32).fill_null(UNKNOWN).to_numpy(writable=True)

    def _number_codes(self, values: pl.Series) -> Codes:
        assert self.numbers is not None
        if values.dtype == pl.String:
            numbers = values.cast(pl.Int64, strict=False)
            is_number = (numbers.cast(pl.String) == values).fill_null(False).to_numpy()
            return np.where(is_number, self._number_codes(numbers.fill_null(0)), np.int32(UNKNOWN))
        wanted = values.to_numpy()
        if self._table is not None:
            return self._table.take(wanted - (self.numbers[0] - 1), mode="clip")
        codes = self.numbers.searchsorted(wanted).astype(np.int32)
        return np.where(self.numbers.take(codes, mode="clip") == wanted, codes, np.int32(UNKNOWN))

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.series)

    @cached_property
    def _table(self) -> Codes | None:
        """The codes by number, with UNKNOWN at both ends."""
        assert self.numbers is not None
        low, high = int(self.numbers[0]), int(self.numbers[-1])
        if high - low > _MOST_GAPS + 8 * len(self) or abs(low) > 2**62:
            return None
        table = np.full(high - low + 3, UNKNOWN, np.int32)
        table[self.numbers - (low - 1)] = np.arange(len(self))
        return table


class Census:
    """The IDs of all pieces, merged now and then so that memory follows their number."""

    def __init__(self) -> None:
        self.parts: list[Counted] = []
        self.waiting = 0

    def add(self, part: Counted) -> None:
        self.parts.append(part)
        self.waiting += len(part[1])
        if self.waiting > _MERGED_AT + len(self.parts[0][1]):
            self.parts, self.waiting = [self._merged()], 0

    def ids(self) -> tuple[Ids, Ints]:
        """In sorted order, with their numbers of ratings."""
        values, counts = self._merged()
        order = values.arg_sort().to_numpy()
        values = values.gather(order)
        ids = (
            Ids(texts=tuple(values.to_list()))
            if values.dtype == pl.String
            else Ids(values.to_numpy(writable=True))
        )
        return ids, counts[order]

    def _merged(self) -> Counted:
        values, counts = zip(*self.parts, strict=True)
        if any(part.dtype == pl.String for part in values):
            values = tuple(part.cast(pl.String) for part in values)
        return _added_up(pl.concat(values), np.concatenate(counts))


def _added_up(values: pl.Series, counts: Ints | None) -> Counted:
    """The distinct values with their totals. Numbers that lie close together need no hashing."""
    if values.dtype == pl.Int64 and len(values):
        numbers = values.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 8 * len(numbers):
            times = np.bincount(numbers - low)
            found = np.flatnonzero(times > 0)
            totals = times if counts is None else np.bincount(numbers - low, counts)
            return pl.Series(found + low), totals[found].astype(np.int64)
    frame = pl.DataFrame({"id": values, "n": np.ones(len(values), np.int64) if counts is None else counts})
    frame = frame.group_by("id").sum()
    return frame["id"].alias(""), frame["n"].to_numpy()
