"""A column of text as numbers, if all of it is numbers in one convention."""

from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from halfseen.formats.tables.inquiry import Cells, Held, Inquiry, Part, Stretch, settle

_WHOLE = "(?:0|[1-9][0-9]*)"
_EXPONENT = "(?:[eE][+-]?[0-9]{1,2}|[eE][+-][0-9]{3})?"
_PLAIN = rf"^[+-]?(?:{_WHOLE}(?:[.,][0-9]+|\.)?|\.[0-9]+){_EXPONENT}$"
_FRACTION_OR_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_BEYOND_FLOAT = r"^[+-]?[0-9]{16,}$"
# Signs between the thousands, each with the decimal marks that go with it.
_GROUPINGS = {",": r"\.", r"\.": ",", "[ '’\u00a0\u202f]": "[.,]"}
_GLANCE = 200


class Numbers(NamedTuple):
    cells: Cells
    are_whole: bool


def as_numbers(cells: pl.Series) -> pl.Series | None:
    """`numbers_in` one series."""
    stretch = Stretch(cells.to_frame(), 0, 0)
    (numbers,) = settle(Held([stretch]), [numbers_in(Cells())])
    return None if numbers is None else numbers.cells(stretch.parts[0])


def numbers_in(cells: Cells) -> Inquiry[Numbers | None]:
    """Integers or floats. None for codes such as 0110, and for IDs that are too long for a number."""
    looks = yield from cells.each(_look)
    if any(look.has_words for look in looks):
        return None
    if not all(look.is_plain for look in looks):
        cells = yield from _ungrouped(cells.then(_replaced, "−", "-"))
        looks = yield from cells.each(_look)
        if not all(look.is_plain for look in looks):
            return None
    if not any(look.n_marked for look in looks):
        return Numbers(cells.then(pl.Series.cast, pl.Int64), True)
    if any(look.is_beyond_float for look in looks):
        return None
    if all(look.may_be_thousands for look in looks):
        return (yield from _fractions_or_thousands(cells, sum(look.n_marked for look in looks)))
    return (yield from _floats(cells))


def whole_if_possible(floats: Cells) -> Inquiry[Numbers]:
    are_whole = all((yield from floats.each(_are_whole)))
    return Numbers(floats.then(pl.Series.cast, pl.Int64) if are_whole else floats, are_whole)


class Measured(NamedTuple):
    cells: Cells
    """As floats, and null where they are no numbers."""
    unread: list[str]
    """The spellings that are no numbers."""
    extremes: list[tuple[float, ...]]
    """Of each piece."""


def measurements_in(cells: Cells) -> Inquiry[Measured | None]:
    """A short cut past `numbers_in`: with four decimals, cells are neither codes, IDs nor thousands."""
    if not any((yield from cells.each(_has_fine_fractions))):
        return None
    floats = cells.then(_floats_or_nulls)
    unread, extremes = zip(*(yield partial(_unread_and_extremes, cells, floats)), strict=True)
    return Measured(floats, sorted(set(chain(*unread))), list(extremes))


def extremes_of(numbers: pl.Series) -> tuple[Any, ...]:
    return () if (lowest := numbers.min()) is None else (lowest, numbers.max())


def _has_fine_fractions(cells: pl.Series) -> bool:
    return cells.head(_GLANCE).str.contains(r"^-?[0-9]{1,11}\.[0-9]{3,}[1-9]$").sum() > _GLANCE / 10


def _floats_or_nulls(cells: pl.Series) -> pl.Series:
    floats = cells.cast(pl.Float64, strict=False)
    return floats if _are_finite(floats) else floats.set(~floats.is_finite().fill_null(True), None)


def _unread_and_extremes(cells: Cells, floats: Cells, part: Part) -> tuple[list[str], tuple[float, ...]]:
    unread = cells(part).filter(floats(part).is_null()).drop_nulls().unique()
    return unread.head(_GLANCE).to_list(), extremes_of(floats(part))


class _Look(NamedTuple):
    has_words: bool = False
    is_plain: bool = False
    n_marked: int = 0
    """The cells that are no integers."""
    is_beyond_float: bool = False
    may_be_thousands: bool = True


def _look(cells: pl.Series) -> _Look:
    if cells.head(_GLANCE).str.contains(r"[^0-9eE+−.,'’\s-]").any():
        return _Look(has_words=True)
    if not cells.str.contains(_PLAIN).all():
        return _Look()
    n_marked = cells.cast(pl.Int64, strict=False).null_count() - cells.null_count()
    is_long = (cells.str.len_bytes() >= 16).any() and cells.str.contains(_BEYOND_FLOAT).any()
    is_doubtful = not n_marked or all(
        _marked(some).str.contains(_FRACTION_OR_THOUSANDS).all() for some in (cells.head(_GLANCE), cells)
    )
    return _Look(False, True, n_marked, is_long, is_doubtful)


def _marked(cells: pl.Series) -> pl.Series:
    return cells.filter(cells.cast(pl.Int64, strict=False).is_null()).drop_nulls()


def _are_whole(floats: pl.Series) -> bool:
    return (floats == floats.floor()).all() and (floats.abs() < 2**53).all()


def _floats(cells: Cells) -> Inquiry[Numbers | None]:
    floats = cells.then(_as_floats)
    return (yield from whole_if_possible(floats)) if all((yield from floats.each(_are_finite))) else None


def _as_floats(cells: pl.Series) -> pl.Series:
    floats = cells.cast(pl.Float64, strict=False)
    return _replaced(cells, ",", ".").cast(pl.Float64) if floats.null_count() > cells.null_count() else floats


def _are_finite(floats: pl.Series) -> bool:
    return floats.is_finite().all()


def _replaced(cells: pl.Series, pattern: str, sign: str) -> pl.Series:
    return cells.str.replace_all(pattern, sign)


def _ungrouped(cells: Cells) -> Inquiry[Cells]:
    fitting = yield from cells.each(_groupings)
    for group in _GROUPINGS:
        if all(group in own for own in fitting):
            return cells.then(_replaced, group, "").then(_replaced, ",", ".")
    return cells


def _groupings(cells: pl.Series) -> list[str]:
    return [
        group
        for group, mark in _GROUPINGS.items()
        if cells.str.contains(
            rf"^[+-]?(?:{_WHOLE}|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)(?:{mark}[0-9]+)?$"
        ).all()
    ]


def _fractions_or_thousands(cells: Cells, n_marked: int) -> Inquiry[Numbers | None]:
    """Cells such as 1,200 or 1.200. They stay text if the whole numbers beside them do not settle it."""
    from_10, from_100, from_1000, zeros, commas = map(sum, zip(*(yield from cells.each(_clues)), strict=True))
    if from_1000:
        return (yield from _floats(cells))
    if from_10 and zeros:  # whatever writes 419 without decimals would not write 1.200 for 1.2
        return Numbers(cells.then(_replaced, "[.,]", "").then(pl.Series.cast, pl.Int64), True)
    return None if commas or from_100 > n_marked / 2 else (yield from _floats(cells))


def _clues(cells: pl.Series) -> list[int]:
    sizes, marked = cells.cast(pl.Int64, strict=False).abs(), _marked(cells)
    tests = (sizes >= 10, sizes >= 100, sizes >= 1000, marked.str.ends_with("0"), marked.str.contains(","))
    return [int(test.sum()) for test in tests]
