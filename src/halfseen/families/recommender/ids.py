"""The IDs of users or items, and the way from a table's cells to their numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count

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
            cells = cls(pl.Series(column.labels, dtype=pl.String), column.codes)
            blanks = np.flatnonzero(column.codes < 0).tolist()
        else:
            cells = cls(as_ids(column))
            blanks = cells.values.is_null().arg_true().to_list() if cells.values.has_nulls() else []
        if blanks:
            raise InputError(
                f"{piece.place(blanks[0], name)}: the ID is blank. Fill it in or remove the row; if a "
                "spelling such as NA is an ID, pass it to --keep."
            )
        return cells

    def series(self) -> pl.Series:
        return self.values if self.at is None else self.values.gather(self.at)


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
        seed, hashes, owners = self._hashes
        texts = values.cast(pl.String)
        codes = owners.take(hashes.searchsorted(texts.hash(seed).to_numpy()), mode="clip")
        return np.where((self.series.gather(codes) == texts).to_numpy(), codes, np.int32(UNKNOWN))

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
    def _hashes(self) -> tuple[int, NDArray[np.uint64], Codes]:
        """A seed under which the texts' hashes differ, those in order, and whose they are.

        A cast to an Enum would be simpler, but takes time for every ID at each call.
        """
        seed = next(seed for seed in count() if self.series.hash(seed).n_unique() == len(self))
        hashes = self.series.hash(seed).to_numpy()
        return seed, np.sort(hashes), hashes.argsort().astype(np.int32)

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
        self.parts: list[pl.Series] = []
        self.waiting = 0

    def add(self, cells: pl.Series) -> None:
        self.parts.append(cells)
        self.waiting += len(cells)
        if self.waiting > _MERGED_AT + len(self.parts[0]):
            self.parts, self.waiting = [self._merged()], 0

    def ids(self) -> Ids:
        """In sorted order."""
        values = self._merged()
        if values.dtype == pl.String:
            return Ids(texts=tuple(values.sort().to_list()))
        return Ids(np.sort(values.to_numpy()))

    def _merged(self) -> pl.Series:
        is_text = any(part.dtype == pl.String for part in self.parts)
        return distinct(pl.concat([part.cast(pl.String) for part in self.parts] if is_text else self.parts))


def distinct(values: pl.Series) -> pl.Series:
    """Numbers that lie close together need no hashing."""
    if values.dtype == pl.Int64 and len(values):
        numbers = values.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 32 * len(numbers):
            is_present = np.zeros(high - low + 1, bool)
            is_present[numbers - low] = True
            return pl.Series(np.flatnonzero(is_present) + low)
    return values.unique()
