"""Decide how each column of a table is tidied, and say what that changes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import polars as pl

from halfseen.errors import counted, listing, note
from halfseen.formats.spelling import MISSING_KEYS
from halfseen.formats.tables.census import Census, take_census
from halfseen.formats.tables.doubts import Doubt, may_hold_code, refuse_doubts, suspect_codes
from halfseen.formats.tables.inquiry import Cells, Inquiry, Part, Stretch, Stretches, settle
from halfseen.formats.tables.numerals import (
    Numbers,
    extremes_of,
    measurements_in,
    numbers_in,
    whole_if_possible,
)
from halfseen.formats.tables.reading import Reading, Treatment
from halfseen.formats.tables.tidy import Changes, Rule, decide

_LONGEST_MARKER = max(map(len, MISSING_KEYS))
_ENDS = 200

_Verdict = tuple[Rule | Cells, Changes]


@dataclass(frozen=True)
class Tidying:
    """What becomes of each column. Every stretch comes out with the same types."""

    ways: dict[str, Rule | Cells]

    def __call__(self, stretch: Stretch) -> pl.DataFrame:
        columns, by_rule = {}, []
        for place, ((name, way), part) in enumerate(zip(self.ways.items(), stretch.parts, strict=True)):
            if isinstance(way, Rule):
                by_rule.append(way.applied(pl.nth(place), part).alias(name))
            else:
                columns[name] = way(part)
        columns |= stretch.cells.select(by_rule).to_dict() if by_rule else {}
        return pl.DataFrame({name: columns[name] for name in self.ways})


def tidying_of(stretches: Stretches, name: str, reading: Reading, ordered: Collection[str]) -> Tidying:
    """`ordered` names the Enum columns whose order the file declares."""
    rule_for = cache(decide)  # the items of a wide table mostly share their answers
    treatments = reading.treatments(dict.fromkeys(next(stretches.gather(attrgetter("cells.columns")))))
    inquiries = [_tidied(treatment, rule_for, column in ordered) for column, treatment in treatments.items()]
    verdicts = dict(zip(treatments, settle(stretches, inquiries), strict=True))
    changes = {column: change for column, (_, change) in verdicts.items()}
    refuse_doubts(name, {column: change.doubts for column, change in changes.items()})
    _note_changes(name, {column: change for column, change in changes.items() if treatments[column].used})
    return Tidying({column: way for column, (way, _) in verdicts.items()})


class _Glance(NamedTuple):
    dtype: pl.DataType
    filled: int
    spellings: tuple[str, ...] | None
    """None of numbers."""
    extremes: tuple[Any, ...]


def _glance(part: Part) -> _Glance:
    if part.dtype.is_numeric():
        return _Glance(part.dtype, part.filled, None, extremes_of(part.cells))
    return _Glance(part.dtype, part.filled, part.spellings, ())


def _tidied(
    treatment: Treatment, rule_for: Callable[[Census, Treatment], Rule], is_ordered: bool
) -> Inquiry[_Verdict]:
    text = Cells().then(pl.Series.cast, pl.String)
    if treatment.text:
        return text.then(_without, ("",)), Changes()
    glances: Sequence[_Glance] = yield _glance
    spellings: Sequence[Any] = [glance.spellings for glance in glances]
    if all(own is None for own in spellings):
        return (yield from _tidied_typed(glances, treatment))
    if None in spellings:
        spellings = yield attrgetter("spellings")
    census = yield from take_census(spellings, sum(glance.filled for glance in glances))
    if census is None:
        measured = yield from _tidied_measurements(text, treatment)
        return measured or (yield from _tidied_names(text, treatment))
    rule = rule_for(census, treatment)
    return rule.in_order(chain(*spellings)) if is_ordered else rule, rule.changes


def _tidied_typed(glances: Sequence[_Glance], treatment: Treatment) -> Inquiry[_Verdict]:
    """A column that every piece holds as numbers, if not in the same type."""
    cells, (dtype, *others) = Cells(), dict.fromkeys(glance.dtype for glance in glances)
    if others:
        empties = [pl.DataFrame(schema={"": each}) for each in (dtype, *others)]
        dtype = pl.concat(empties, how="vertical_relaxed").dtypes[0]
    dtype = pl.Int64() if treatment.numeric and dtype in (pl.Int8, pl.Int16) else dtype
    if others or dtype != glances[0].dtype:
        cells = cells.then(pl.Series.cast, dtype)
    extremes = [glance.extremes for glance in glances] if dtype.is_integer() else None
    return (yield from _tidied_numbers(Numbers(cells, dtype.is_integer()), treatment, extremes))


def _tidied_numbers(
    numbers: Numbers, treatment: Treatment, extremes: Sequence[tuple[Any, ...]] | None = None
) -> Inquiry[_Verdict]:
    """`extremes` are those of each piece, if they are known. Floats then have no NaN, and some fraction."""
    cells = numbers.cells
    codes = tuple(sorted(c for c in treatment.missing if not isinstance(c, str) and abs(c) < 2**53))
    if codes and (codes := tuple(sorted(set(chain(*(yield from cells.each(_found, codes))))))):
        cells, extremes = cells.then(_blanked, codes), None
    if not numbers.are_whole and extremes is None:
        cells = (yield from whole_if_possible(cells.then(pl.Series.fill_nan, None))).cells
    doubts: tuple[Doubt, ...] = ()
    if treatment.used and treatment.known is None:
        ends = list(chain(*(extremes or (yield from cells.each(extremes_of)))))
        if ends and may_hold_code(min(ends), max(ends)):
            doubts = yield from _doubts_among_numbers(cells, treatment)
    return cells, Changes(tuple(map(str, codes)), (), doubts)


def _found(numbers: pl.Series, codes: tuple[float, ...]) -> list[float]:
    return [code for code in codes if (numbers.cast(pl.Float64) == code).any()]


def _blanked(numbers: pl.Series, codes: tuple[float, ...]) -> pl.Series:
    return numbers.set(numbers.cast(pl.Float64).is_in(list(map(float, codes))).fill_null(False), None)


def _doubts_among_numbers(cells: Cells, treatment: Treatment) -> Inquiry[tuple[Doubt, ...]]:
    by_piece, counts = zip(*(yield from cells.each(_ends)), strict=True)
    ends = _ends(pl.concat(by_piece))[0].to_list()
    codes = [
        str(code)
        for code in suspect_codes(ends, sum(counts), treatment.numeric)
        if code not in treatment.keep
    ]
    if not codes or (yield from _are_distinct(cells.then(pl.Series.drop_nulls))):
        return ()
    return (Doubt(tuple(codes)),)


def _ends(numbers: pl.Series) -> tuple[pl.Series, int]:
    """The lowest and highest values, and the number of cells that are filled."""
    values = numbers.unique().drop_nulls().sort()
    return pl.concat([values.head(_ENDS), values.tail(_ENDS)]), numbers.count()


def _are_distinct(cells: Cells) -> Inquiry[bool]:
    """Only a column that repeats nothing within any piece is brought together, as hashes."""
    if not all(by_piece := (yield from cells.each(_has_no_repeat))):
        return False
    return len(by_piece) == 1 or _has_no_repeat(pl.concat((yield from cells.each(pl.Series.hash))))


def _has_no_repeat(cells: pl.Series) -> bool:
    return cells.n_unique() == len(cells)


def _tidied_measurements(written: Cells, treatment: Treatment) -> Inquiry[_Verdict | None]:
    if treatment.known or (measured := (yield from measurements_in(written))) is None:
        return None
    markers = decide(Census(tuple(measured.unread), 0), replace(treatment, used=True))
    if any(value is not None for value in markers.values.values()):
        return None
    way, changes = yield from _tidied_numbers(Numbers(measured.cells, False), treatment, measured.extremes)
    return way, replace(changes, blanked=markers.changes.blanked + changes.blanked)


def _tidied_names(written: Cells, treatment: Treatment) -> Inquiry[_Verdict]:
    """A column with many distinct cells: its blanks and its numbers are recognised, but nothing is merged."""
    cells = written.then(_stripped)
    markers = sorted(set(chain(*(yield from cells.each(_markers, treatment.missing)))))
    rule = decide(Census(tuple(markers), 0), replace(treatment, used=True))
    if blanks := tuple(spelling for spelling, value in rule.values.items() if value is None):
        cells = cells.then(_without, blanks)
    declares_text = any(isinstance(category, str) for category in treatment.known or ())
    numbers = None if declares_text else (yield from numbers_in(cells))
    if numbers is not None and (treatment.numeric or not (yield from _merges_ids(cells, numbers))):
        way, changes = yield from _tidied_numbers(numbers, treatment)
        return way, replace(changes, blanked=rule.changes.blanked + changes.blanked)
    return (cells, rule.changes) if treatment.used else (written, Changes())


def _stripped(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars()


def _without(cells: pl.Series, blanks: tuple[str, ...]) -> pl.Series:
    return cells.replace(list(blanks), None)


def _markers(cells: pl.Series, missing: Collection[object]) -> list[str]:
    short = cells if missing else cells.filter(cells.str.len_bytes() <= _LONGEST_MARKER)
    spellings = [*MISSING_KEYS, *(f"{key}{stop}" for key in missing for stop in ("", "."))]
    return short.filter(short.str.to_lowercase().is_in(spellings)).unique().to_list()


def _merges_ids(cells: Cells, numbers: Numbers) -> Inquiry[bool]:
    """Persons 1.1 and 1.10 of household 1 are not the same number."""
    if numbers.are_whole or not any((yield from cells.each(_has_final_zero))):
        return False
    return (yield from _are_distinct(cells)) and not (yield from _are_distinct(numbers.cells))


def _has_final_zero(cells: pl.Series) -> bool:
    return cells.str.ends_with("0").any()


def _note_changes(name: str, changes: dict[str, Changes]) -> None:
    def places(columns: list[str]) -> str:
        return listing(columns) if len(columns) <= 3 else counted(len(columns), "column")

    if columns := [column for column, change in changes.items() if change.blanked]:
        codes = dict.fromkeys(code for column in columns for code in changes[column].blanked)
        note(f"{name}: read {listing(codes)} as missing in {places(columns)}.")
    if columns := [column for column, change in changes.items() if change.merged]:
        pairs = dict.fromkeys(
            f"{old!r} as {new!r}" for column in columns for old, new in changes[column].merged
        )
        note(f"{name}: read {listing(pairs, 4, str)} in {places(columns)}.")
