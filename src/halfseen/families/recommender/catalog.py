"""The items by ID and by title."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from halfseen.arrays import Ints, Value
from halfseen.errors import InputError, counted, listing, note, suggestion
from halfseen.families.recommender.histories import Codes
from halfseen.families.recommender.ids import UNKNOWN, Cells, Ids
from halfseen.formats.spelling import plain, plain_letters

Titles = Mapping[Value, str] | Sequence[str]
"""By ID, or one for each item: a wide table's columns in their order, or the items numbered from 0 or from 1."""


@dataclass(frozen=True)
class Catalog:
    ids: Ids
    titles: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.titles is not None and len(self.titles) != len(self.ids):
            raise InputError("The titles do not suit the items.")

    @classmethod
    def titled(cls, ids: Ids, titles: Titles, are_columns: bool, origin: str = "titles") -> "Catalog":
        if not hasattr(titles, "keys"):
            return cls(ids, _in_order(ids, list(map(str, titles)), are_columns, origin))
        by_id = {str(plain(key)): str(title) for key, title in dict(titles).items()}
        names = ids.series.cast(pl.String).to_list()
        if are_columns and names[0] == "0" and "0" not in by_id and str(len(names)) in by_id:
            names = [str(place + 1) for place in range(len(names))]  # the file counts the columns from 1
        untitled = [name for name in names if not by_id.get(name)]
        if len(untitled) == len(names):
            raise InputError(f"No ID in {origin} ({listing(by_id, 3)}) is an item's ({listing(names, 3)}).")
        if untitled:
            note(f"Going by their IDs, for want of a title in {origin}: {listing(untitled, 5)}.")
        return cls(ids, tuple(by_id.get(name) or name for name in names))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def names(self) -> pl.Series:
        """What a reader calls each item."""
        return (
            self.ids.series.cast(pl.String)
            if self.titles is None
            else pl.Series(self.titles, dtype=pl.String)
        )

    @property
    def column(self) -> str:
        """The one of `columns` that has the names."""
        return "item" if self.titles is None else "title"

    def columns(self, items: Ints) -> dict[str, pl.Series]:
        columns = {"item": self.ids.series.gather(items)}
        return columns if self.titles is None else {**columns, "title": self.names.gather(items)}

    def codes(self, cells: Cells) -> Codes:
        """By ID, or else by a title that only one item has."""
        codes = self.ids.codes(cells)
        if self.titles is not None and (codes == UNKNOWN).any() and cells.values.dtype == pl.String:
            unique, owners = self._unique_titles
            codes = np.where(codes == UNKNOWN, owners[unique.codes(cells)], codes)
        return codes

    def find(self, name: Value) -> int:
        """The item that a person means: text is first a title, and case, spaces and underscores may differ."""
        text = str(plain(name))
        alike = self._by_key.get(_key(text), []) if isinstance(name, str) else []
        same = [item for item in alike if self.names[item] == text]
        if not same and (code := self.ids.code_of(text)) != UNKNOWN:
            return code
        if len(found := same or alike) == 1:
            return found[0]
        if found:
            ids = listing(self.ids.series.gather(found))
            raise InputError(f"More than one item is called {text!r}. Give its ID, one of: {ids}.")
        containing = [self.names[items[0]] for key, items in self._by_key.items() if _key(text) in key]
        hint = f"Did you mean {listing(containing, 5)}?" if containing else suggestion(text, self.names)
        raise InputError(f"There is no item {text!r}. {hint}")

    def knows(self, name: str) -> bool:
        return _key(name) in self._by_key or self.ids.code_of(name) != UNKNOWN

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        by_key: dict[str, list[int]] = {}
        for item, name in enumerate(self.names.to_list()):
            by_key.setdefault(_key(name), []).append(item)
        return by_key

    @cached_property
    def _unique_titles(self) -> tuple[Ids, Codes]:
        owners = self.names.is_first_distinct().arg_true().to_numpy()
        is_shared = self.names.is_duplicated().to_numpy()[owners]
        codes = np.append(np.where(is_shared, UNKNOWN, owners.astype(np.int32)), np.int32(UNKNOWN))
        return Ids(texts=tuple(self.names.gather(owners))), codes


def _key(name: str) -> str:
    return " ".join(plain_letters(name).casefold().replace("_", " ").split())


def _in_order(ids: Ids, titles: list[str], are_columns: bool, origin: str) -> tuple[str, ...]:
    numbers = ids.numbers
    if are_columns and len(titles) == len(ids):
        return tuple(titles)
    if not are_columns and numbers is not None:
        # Only an item at one end of the list shows whether the numbers begin at 0 or at 1.
        first = 0 if numbers[0] == 0 else 1 if numbers[-1] == len(titles) else None
        if first is not None and first <= numbers[0] and numbers[-1] < first + len(titles):
            return tuple(titles[number - first] for number in numbers.tolist())
    raise InputError(
        f"There are {counted(len(titles), 'title')} in {origin}, which do not go with the "
        f"{counted(len(ids), 'item')} ({listing(ids.series, 3)}). Give one title a line for each column or "
        "numbered item, or on each line an item's ID, a comma and its title (in Python, a dictionary)."
    )
