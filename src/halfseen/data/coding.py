"""A model's items and categories, and the way from any table to their integer codes and back."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from halfseen.arrays import Floats, Ints, Value
from halfseen.data.bins import Cuts, binned
from halfseen.data.sources import Outcome
from halfseen.data.table import Piece, Table
from halfseen.data.tally import BLANK, Tally, look_up, tally
from halfseen.errors import InputError, counted, listing, note
from halfseen.formats.spelling import answer_key, matching_names

_FEW_ROWS = 4096


@dataclass(frozen=True)
class Item:
    name: str
    categories: tuple[Value, ...]
    cuts: Cuts | None = None
    """Of a measurement, whose categories are then the labels of its bins."""
    alias: str | None = None
    """Its column in the training file, where a file of titles has given it another name."""

    def __post_init__(self) -> None:
        if not self.categories or len(self._exact) < len(self.categories):
            raise InputError(f"The categories of {self.name!r} must be at least one, and all different.")
        if self.cuts is not None and len(self.cuts) + 1 != len(self.categories):
            raise InputError(f"{self.name!r} must have one category more than it has cuts.")

    def code_of(self, value: Value) -> int:
        """The category that is this value, else the only one that is another spelling of it, else BLANK."""
        code = self._exact.get(value)
        return self._respelled.get(answer_key(value), BLANK) if code is None else code

    def series(self, codes: Ints) -> pl.Series:
        """The categories with these codes, and null for BLANK."""
        return self._cells[pl.Series(np.minimum(codes.astype(np.uint32), len(self.categories)))]

    @cached_property
    def _cells(self) -> pl.Series:
        return pl.Series(self.name, [*self.categories, None], strict=False)

    @cached_property
    def _exact(self) -> dict[Value, int]:
        return {value: code for code, value in enumerate(self.categories)}

    @cached_property
    def _respelled(self) -> dict[Value, int]:
        keys = [answer_key(value) for value in self.categories]
        shared = Counter(keys)
        return {key: code for code, key in enumerate(keys) if shared[key] == 1}


@dataclass(frozen=True)
class Unknown:
    """A value that is none of its item's categories."""

    item: Item
    value: Value
    count: int
    row: int
    """Its first row in the whole table, from 0."""


@dataclass(frozen=True)
class Coded:
    """A piece as integers."""

    codes: Ints
    """Items × rows, BLANK for a blank cell, an unknown value or a lacking column. int8, or int16 if need be."""
    weights: Floats | None
    first_row: int
    unknown: tuple[Unknown, ...]


@dataclass(frozen=True)
class Coding:
    items: tuple[Item, ...]
    id_columns: tuple[str, ...] = ()
    """Left out of the model, and carried into predictions."""
    missing: tuple[str, ...] = ()
    """The extra missing codes of the training file."""

    def __post_init__(self) -> None:
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f"More than one item is named {listing(repeated)}. Give each a name of its own.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.items)

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(item.categories) for item in self.items], dtype=np.int64)

    def bins(self) -> dict[str, int]:
        """The measurements, as an estimator's parameter names them."""
        return {item.name: len(item.categories) for item in self.items if item.cuts}

    def columns_in(self, names: Sequence[str]) -> dict[str, str]:
        """For each item that these columns include, by its name or else by its alias, its column."""
        found = matching_names(self.names, names)
        if len(found) < len(self.names):
            aliased = {i.alias: i.name for i in self.items if i.alias is not None and i.name not in found}
            taken = set(found.values())
            by_alias = matching_names(aliased, (name for name in names if name not in taken))
            found |= {aliased[alias]: column for alias, column in by_alias.items()}
        return found

    def titled(self, titles: Mapping[str, str]) -> "Coding":
        """With these names for the items, by column."""
        items = tuple(replace(item, name=titles[item.name], alias=item.name) for item in self.items)
        return replace(self, items=items)

    def encode(self, piece: Piece) -> Coded:
        columns = self.columns_in(piece.names)
        cuts = {columns[i.name]: i.cuts for i in self.items if i.cuts is not None and i.name in columns}
        return self.recode(tally(list(columns.values()), binned(cuts, piece)), list(columns))

    def recode(self, tallied: Tally, names: Sequence[str] | None = None) -> Coded:
        """From a piece's own codes to the model's. `names` says which item each tallied column is."""
        position = {name: j for j, name in enumerate(tallied.names if names is None else names)}
        dtype = np.int8 if self.sizes.max(initial=0) <= np.iinfo(np.int8).max else np.int16
        codes = np.empty((len(self.items), tallied.n_rows), dtype)
        unknown = []
        for item, item_codes in zip(self.items, codes, strict=True):
            if item.name not in position:
                item_codes[:] = BLANK
                continue
            own_codes, column = tallied.codes[position[item.name]], tallied.columns[position[item.name]]
            values = column.listed()
            lookup = [item.code_of(value) for value in values]
            look_up(np.array([*lookup, BLANK], dtype), own_codes, item_codes)
            if BLANK in lookup:
                first_rows = np.unique(own_codes, return_index=True)[1][-len(values) :] + tallied.first_row
                unknown += [
                    Unknown(item, value, int(count), int(row))
                    for value, code, count, row in zip(values, lookup, column.counts, first_rows, strict=True)
                    if code == BLANK
                ]
        return Coded(codes, tallied.weights, tallied.first_row, tuple(unknown))

    def apply(
        self, table: Table, function: Callable[[Piece, Coded], Outcome], optional: Collection[str] = ()
    ) -> Iterator[Outcome]:
        """Run a function over new rows, in order.

        What the model had to treat as missing goes into notes, unless it is an `optional` column.
        """
        return self.apply_encoded(table, partial(self._apply_to, function), optional)

    def apply_encoded(
        self,
        table: Table,
        function: Callable[[Piece], tuple[Outcome, tuple[Unknown, ...]]],
        optional: Collection[str] = (),
    ) -> Iterator[Outcome]:
        """As `apply`, for a function that encodes a piece itself, and also gives the values that it did not know."""
        found = self.columns_in(table.names)
        refuse_shifted([item.alias or item.name for item in self.items], table, optional)
        if not found:
            raise InputError(
                f"No column of {table.origin} ({listing(table.names, 4)}) is one of the model's "
                f"({listing(self.names, 4)}). Columns are matched by name: check the header."
            )
        if lacking := [name for name in self.names if name not in found and name not in optional]:
            note(f"Treated as missing, because {table.origin} has no such column: {listing(lacking)}.")
        unseen: Counter[str] = Counter()
        for outcome, unknown in table.pieces.gather(function):
            for cell in unknown:
                unseen[f"{cell.value!r} in {cell.item.name!r}"] += cell.count
            yield outcome
        if unseen:
            cells = counted(unseen.total(), "cell")
            note(f"Treated as missing, because never seen in training: {cells} ({listing(unseen, 5, str)}).")

    def _apply_to(
        self, function: Callable[[Piece, Coded], Outcome], piece: Piece
    ) -> tuple[Outcome, tuple[Unknown, ...]]:
        coded = self.encode(piece)
        return function(piece, coded), coded.unknown

    def decode(self, codes: Ints) -> pl.DataFrame:
        """The table with these codes (items × rows)."""
        return pl.DataFrame(dict(zip(self.names, map(self._decoder(codes), range(len(codes))), strict=True)))

    def _decoder(self, codes: Ints) -> Callable[[int], pl.Series]:
        """Gives an item's cells. A call to Polars costs as much as thousands, so like items of few rows share one."""
        n_rows, columns = codes.shape[1], dict[int, pl.Series]()
        if n_rows >= _FEW_ROWS:
            return lambda j: self.items[j].series(codes[j])
        for places in self._alike:
            cells = self.items[places[0]].series(codes[places].ravel())
            columns |= {j: cells.slice(order * n_rows, n_rows) for order, j in enumerate(places)}
        return columns.__getitem__

    @cached_property
    def _alike(self) -> list[list[int]]:
        places = defaultdict(list)
        for j, item in enumerate(self.items):
            places[repr(item.categories)].append(j)  # 1, 1.0 and True are equal, but not in a table
        return list(places.values())

    def fill(self, piece: Piece, codes: Ints, certainty: Floats | None = None) -> pl.DataFrame:
        """The piece with its blank cells and lacking items taken from `codes`. No other cell changes.

        `certainty`, shaped like `codes`, adds a column for each item with the probabilities of what was filled in.
        """
        frame, columns = piece.frame(), self.columns_in(piece.names)
        filled = {column.name: column for column in frame}
        probabilities, fillings, answers_to = {}, [], self._decoder(codes)
        for j, item in enumerate(self.items):
            name = columns.get(item.name, item.name)
            column = filled[name] if name in filled else pl.Series(name).extend_constant(None, len(frame))
            if column.dtype.is_float() and not isinstance(piece.cells, np.ndarray):
                column = column.fill_nan(None)
            filled[name] = column
            if column.has_nulls():
                fillings.append(_filled(column, item, codes[j], answers_to(j)).alias(name))
            if certainty is not None:
                probabilities[f"{name}_probability"] = np.where(column.is_null(), certainty[j], np.nan)
        filled |= pl.select(fillings).to_dict()
        return append_columns(pl.DataFrame(list(filled.values())), probabilities)

    def with_ids(self, piece: Piece, columns: Mapping[str, object]) -> pl.DataFrame:
        """Predictions, after those ID columns that the piece has."""
        found = matching_names(self.id_columns, piece.names)
        ids = [piece.series(found[name]) for name in dict.fromkeys(self.id_columns) if name in found]
        return append_columns(pl.DataFrame(ids), columns)


def refuse_shifted(columns: Sequence[str], table: Table, optional: Collection[str] = ()) -> None:
    """Without a header, a table that leaves out the label or the ID has other numbers for the columns after it."""
    own, present = set(columns), set(table.names)
    if own <= present or not all(map(str.isdecimal, columns)):
        return
    is_numbered = table.names == tuple(map(str, range(len(table.names))))
    lacking = [name for name in columns if name not in present and name not in optional]
    if is_numbered and lacking and (unused := [name for name in table.names if name not in own]):
        raise InputError(
            f"The columns of {table.origin} go by position, from 0, and it has no column {listing(lacking, 4)}. "
            f"If it leaves out column {listing(unused, 4)} of the training table, the others have moved: "
            "put that back, blank if need be. Else add the lacking columns, blank too."
        )


def free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def append_columns(frame: pl.DataFrame, columns: Mapping[str, object]) -> pl.DataFrame:
    """Add our columns to a user's. Ours gain underscores until their names are free."""
    named = {column.name: column for column in frame}
    for name, values in columns.items():
        name = free_name(name, named)
        named[name] = pl.Series(name, values, nan_to_null=True)  # type: ignore[arg-type]
    return pl.DataFrame(list(named.values()))


def _in_type_of(column: pl.Series, item: Item) -> Item | None:
    """Network files spell states as text, but a column that has 1 for "1" or true for "True" keeps its type."""
    keys = [answer_key(value) for value in item.categories]
    if not isinstance(item.categories[0], str) or len(set(keys)) < len(keys):
        return None
    if column.dtype == pl.Boolean and set(keys) <= {"true", "false"}:
        return Item(column.name, tuple(key == "true" for key in keys))
    is_numeric = column.dtype.is_numeric() and not any(isinstance(key, str) for key in keys)
    return Item(column.name, tuple(keys)) if is_numeric else None


def _filled(column: pl.Series, item: Item, codes: Ints, answers: pl.Series) -> pl.Expr:
    """`answers` are the item's categories with these `codes`."""
    if column.null_count() == len(column):
        return pl.lit(answers)
    if isinstance(column.dtype, pl.Enum) and set(item.categories) <= set(column.dtype.categories):
        answers = answers.cast(column.dtype)
    elif (respelled := _in_type_of(column, item)) is not None:
        answers = respelled.series(codes)
    elif column.dtype != answers.dtype and not (column.dtype.is_numeric() and answers.dtype.is_numeric()):
        column, answers = column.cast(pl.String), answers.cast(pl.String)
    return pl.lit(column).fill_null(pl.lit(answers))
