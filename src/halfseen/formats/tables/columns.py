"""Tidy a table, given in pieces, column by column, and say what was changed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache

import polars as pl

from halfseen.errors import counted, listing, note
from halfseen.formats.spelling import MISSING_KEYS
from halfseen.formats.tables.census import Census, Part, take_census
from halfseen.formats.tables.doubts import Doubt, may_hold_code, refuse_doubts, suspect_codes
from halfseen.formats.tables.numerals import as_numbers, whole_if_possible
from halfseen.formats.tables.reading import Reading, Treatment
from halfseen.formats.tables.tidy import Changes, decide

_LONGEST_MARKER = max(map(len, MISSING_KEYS))


def tidied(
    pieces: Sequence[pl.DataFrame], name: str, reading: Reading, ordered: Collection[str]
) -> pl.DataFrame:
    """`ordered` names the Enum columns whose order the file declares."""
    rule_for = cache(decide)  # the items of a wide table mostly share their answers
    treatments = reading.treatments(dict.fromkeys(pieces[0].columns))
    columns: dict[str, pl.Series] = {}
    changes: dict[str, Changes] = {}
    by_rule: list[list[pl.Expr]] = [[] for _ in pieces]
    for place, ((column, treatment), *cells) in enumerate(zip(treatments.items(), *pieces, strict=True)):
        parts = list(map(Part, cells))
        if treatment.text:
            columns[column] = _joined_as_text(parts).replace("", None)
        elif all(part.dtype.is_numeric() for part in parts):
            columns[column], changes[column] = _tidied_numbers(_joined_as_numbers(parts), treatment)
        elif (census := take_census(parts)) is None:
            columns[column], changes[column] = _tidied_names(_joined_as_text(parts), treatment)
        else:
            rule = rule_for(census, treatment)
            rule = rule.in_order(parts[0].spellings) if column in ordered else rule
            changes[column] = rule.changes
            for expressions, part in zip(by_rule, parts, strict=True):
                expressions.append(rule.applied(pl.nth(place), part).alias(column))
    refuse_doubts(name, {column: change.doubts for column, change in changes.items()})
    _note_changes(name, {column: change for column, change in changes.items() if treatments[column].used})
    columns |= pl.concat(map(pl.DataFrame.select, pieces, by_rule)).to_dict()
    return pl.DataFrame({column: columns[column] for column in treatments})


def _joined_as_text(parts: list[Part]) -> pl.Series:
    return pl.concat([part.cells.cast(pl.String) for part in parts])


def _joined_as_numbers(parts: list[Part]) -> pl.Series:
    if len(parts) == 1:
        return parts[0].cells
    return pl.concat([part.cells.to_frame() for part in parts], how="vertical_relaxed").to_series()


def _tidied_numbers(cells: pl.Series, treatment: Treatment) -> tuple[pl.Series, Changes]:
    blanked = []
    for code in sorted(code for code in treatment.missing if not isinstance(code, str) and abs(code) < 2**53):
        if (is_code := cells.cast(pl.Float64) == code).any():
            cells = cells.set(is_code.fill_null(False), None)
            blanked.append(str(code))
    if cells.dtype.is_float():
        cells = whole_if_possible(cells.fill_nan(None))
    elif treatment.numeric and cells.dtype in (pl.Int8, pl.Int16):
        cells = cells.cast(pl.Int64)
    return cells, Changes(tuple(blanked), (), _doubts_among_numbers(cells, treatment))


def _doubts_among_numbers(cells: pl.Series, treatment: Treatment) -> tuple[Doubt, ...]:
    filled = len(cells) - cells.null_count()
    if not treatment.used or treatment.known is not None or not filled:
        return ()
    if not may_hold_code(cells.min(), cells.max()):  # type: ignore[arg-type]
        return ()
    values = cells.unique().drop_nulls().sort()
    if len(values) == filled:
        return ()
    ends = [*values.head(200), *values.tail(200)]
    codes = [
        str(code) for code in suspect_codes(ends, filled, treatment.numeric) if code not in treatment.keep
    ]
    return (Doubt(tuple(codes)),) if codes else ()


def _tidied_names(written: pl.Series, treatment: Treatment) -> tuple[pl.Series, Changes]:
    """A column with many distinct cells: its blanks and its numbers are recognised, but nothing is merged."""
    cells = written.str.strip_chars()
    short = cells if treatment.missing else cells.filter(cells.str.len_bytes() <= _LONGEST_MARKER)
    markers = short.filter(short.str.to_lowercase().is_in([*MISSING_KEYS, *map(str, treatment.missing)]))
    rule = decide(Census(tuple(markers.unique().sort()), 0), replace(treatment, used=True))
    blanks = [spelling for spelling, value in rule.values.items() if value is None]
    cells = cells.replace(blanks, None) if blanks else cells
    declares_text = any(isinstance(category, str) for category in treatment.known or ())
    numbers = None if declares_text else as_numbers(cells)
    if numbers is not None and (treatment.numeric or not _merges_ids(cells, numbers)):
        numbers, changes = _tidied_numbers(numbers, treatment)
        return numbers, replace(changes, blanked=rule.changes.blanked + changes.blanked)
    return (cells, rule.changes) if treatment.used else (written, Changes())


def _merges_ids(cells: pl.Series, numbers: pl.Series) -> bool:
    """Persons 1.1 and 1.10 of household 1 are not the same number."""
    if numbers.dtype.is_integer() or not cells.str.ends_with("0").any():
        return False
    return numbers.n_unique() < len(cells) == cells.n_unique()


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
