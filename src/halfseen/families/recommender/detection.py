"""Which layout a table has, and which columns hold what."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import polars as pl

from halfseen.arrays import Value
from halfseen.data.table import Piece, Table
from halfseen.errors import InputError, check_choice, counted, listing, note
from halfseen.families.recommender.layout import Layout, Long, Wide
from halfseen.families.recommender.verdicts import VERDICTS, as_rating

Shape = Literal["long", "wide"]

_PEOPLE = "user customer member person viewer listener reader rater respondent reviewer"
_THINGS = "item movie film product book song track video article game isbn asin sku title"
_OPINIONS = "liked like likes rating ratings stars score vote label y value"
_USERS, _ITEMS = (
    [stem + ending for ending in ("id", "", "s", "name", "title") for stem in stems.split()]
    for stems in (_PEOPLE, _THINGS)
)
_RATINGS = [
    before + stem for stem in _OPINIONS.split() for before in ("", "is", "user", "star", *_THINGS.split())
]
_ROW_NAMES = ("id", "uid", "row", "rownames", "name")
_WHEN = re.compile(r"(?i)time|date|_at$")
_MOST_UNNAMED_LONG = 4  # columns: user, item, rating and a time
_MOST_STARS = 10
_SPELLINGS = 50  # of ratings, in one column
_SHAPES = (
    "Give a row for each rating, and name its columns with --columns USER,ITEM,RATING (in Python, fit(pairs, "
    "liked)); or give a row for each user and a column for each item."
)


def find_layout(
    table: Table, names: Sequence[str], shape: Shape | None = None, in_order: bool = False
) -> Layout:
    """The layout of these columns. `in_order` says that a long table's are user, item and rating, in that order."""
    if shape is not None:
        check_choice("layout", shape, ("long", "wide"), ", or None")
    if shape != "wide" and _begins_with_rating_ids(table, names):
        names = names[1:]
    user, item = _named(names, _USERS), _named(names, _ITEMS)
    if shape == "long" or (shape is None and _is_long(table, names, user, item)):
        by_name = not in_order or (user and item)
        return _long(table, names, *((user, item) if by_name else (None, None)))
    if user is None or not _any(table, user, _holds_more_than_verdicts):
        user = _named(names[:1], [*_USERS, *_ROW_NAMES])
    if user is None and names and _any(table, names[0], _holds_ids) and not _any(table, names[0], _repeats):
        user = names[0]
    if not (items := tuple(name for name in names if name != user)):
        raise InputError(f"There are no ratings in {table.origin}. {_SHAPES}")
    if shape is None and (
        (user and _any(table, user, _repeats)) or any(_any(table, name, _holds_ids) for name in items[:2])
    ):
        raise InputError(
            f"It is not clear what the columns of {table.origin} hold ({listing(names, 6)}). {_SHAPES} If it is the "
            "latter already, say --layout wide (layout='wide' in Python)."
        )
    return Wide(user, items)


def note_layout(table: Table, layout: Layout) -> None:
    """Say how the table was understood, unless its header says so."""
    if isinstance(layout, Wide):
        if layout.user is not None:
            note(f"Read {layout.user!r} as the user, and {counted(len(layout.items), 'column')} as items.")
    elif layout.rating and not (len(table.names) == 3 and _named([layout.user], _USERS)):
        note(
            f"Read {layout.user!r} as the user, {layout.item!r} as the item and {layout.rating!r} as the rating."
        )


def id_columns(*others: str) -> dict[str, tuple[Value, ...]]:
    """For `Reading.known`: the customary names of IDs and these, among which a 9 or a 99 is no code for a blank."""
    endings = ("", "id", "Id", "ID", "_id", "_ID", "-ID", " id", " ID")
    stems = [
        cased(stem) for stem in f"{_PEOPLE} {_THINGS}".split() for cased in (str.lower, str.title, str.upper)
    ]
    return dict.fromkeys([*(stem + ending for stem in stems for ending in endings), *others], ())


def pair_by_name(names: Sequence[str]) -> tuple[str, str]:
    """Two columns as user and item: in their order, unless their names say otherwise."""
    first, second = names
    return (second, first) if _named([first], _ITEMS) or _named([second], _USERS) else (first, second)


def _begins_with_rating_ids(table: Table, names: Sequence[str]) -> bool:
    """As a saved index or a `review_id` does, before the users and items."""
    return (
        len(names) > 3
        and not _named(names[:1], [*_USERS, *_ITEMS])
        and all(_any(table, name, _holds_ids) for name in names[:3])
        and not _any(table, names[0], _repeats)
    )


def _is_long(table: Table, names: Sequence[str], user: str | None, item: str | None) -> bool:
    is_narrow = 2 <= len(names) <= _MOST_UNNAMED_LONG
    if user and item:
        return is_narrow or _any(table, item, _holds_ids) or _is_varied_and_repeats(table, user, item)
    if not is_narrow:
        return False
    return (
        bool(_named(names, _RATINGS))
        or _any(table, names[1], _holds_ids)
        or _is_varied_and_repeats(table, *names[:2])
    )


def _is_varied_and_repeats(table: Table, user: str, item: str) -> bool:
    is_varied = any(_any(table, name, _holds_more_than_verdicts) for name in (user, item))
    return is_varied and _any(table, user, _repeats)


def _long(table: Table, names: Sequence[str], user: str | None, item: str | None) -> Long:
    rating = _named(names, _RATINGS) if user or item else None
    rest = [name for name in names if name not in (user, item, rating)]
    if len(rest) < (user is None) + (item is None):
        raise InputError(f"There are no columns of both users and items in {table.origin}. {_SHAPES}")
    user, item = user or rest.pop(0), item or rest.pop(0)
    return Long(user, item, rating or next((name for name in rest if not _WHEN.search(name)), None))


def _named(names: Sequence[str], wanted: Sequence[str]) -> str | None:
    """The column with the earliest of these names, in any spelling such as `userId` or `Book-Rating`."""
    plain = {re.sub(r"[\W_]+", "", name).lower(): name for name in reversed(names)}
    return next((plain[name] for name in wanted if name in plain), None)


def _any(table: Table, name: str, test: Callable[[pl.Series], bool]) -> bool:
    return any(table.pieces.gather(partial(_test_column, name, test)))


def _test_column(name: str, test: Callable[[pl.Series], bool], piece: Piece) -> bool:
    cells = piece.series(name).drop_nulls()
    return test(cells.drop_nans() if cells.dtype.is_float() else cells)


def _repeats(cells: pl.Series) -> bool:
    return cells.n_unique() < len(cells)


def _holds_more_than_verdicts(cells: pl.Series) -> bool:
    return not set(_some_ratings(cells)) <= VERDICTS


def _holds_ids(cells: pl.Series) -> bool:
    """Numbers beyond any scale of stars, or mostly words that are no ratings."""
    ratings = _some_ratings(cells)
    return 2 * ratings.count(None) > len(ratings) or any((rating or 0) > _MOST_STARS for rating in ratings)


def _some_ratings(cells: pl.Series) -> list[float | None]:
    distinct = cells.unique(maintain_order=True).head(_SPELLINGS).to_list()
    return [as_rating(cell) if isinstance(cell, Value) else None for cell in distinct]
