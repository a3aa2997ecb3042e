"""What the cells of a column become: blanks, numbers, or answers in one spelling each."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from halfseen.arrays import Value
from halfseen.formats.spelling import MISSING_KEYS, answer_key, natural_order, plain_letters
from halfseen.formats.tables import doubts
from halfseen.formats.tables.cells import enum_of, integer_type
from halfseen.formats.tables.census import Census
from halfseen.formats.tables.doubts import Doubt
from halfseen.formats.tables.inquiry import Part
from halfseen.formats.tables.numerals import as_numbers
from halfseen.formats.tables.reading import Treatment

_FEWEST_IDS = 10
_MOST_ANSWERS = 100


@dataclass(frozen=True)
class Changes:
    blanked: tuple[str, ...] = ()
    merged: tuple[tuple[str, str], ...] = ()
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class Rule:
    """The value of each spelling in a column that has few."""

    values: dict[str, Value | None]
    dtype: pl.DataType
    changes: Changes = Changes()
    _lookups: dict[tuple[str, ...], pl.Expr] = field(default_factory=dict, compare=False, repr=False)

    def applied(self, cells: pl.Expr, part: Part) -> pl.Expr:
        if part.spellings not in self._lookups:
            values = [self.values[spelling] for spelling in part.spellings]
            self._lookups[part.spellings] = pl.lit(pl.Series([*values, None], dtype=self.dtype))
        lookup = self._lookups[part.spellings]
        if not isinstance(part.dtype, pl.Enum):
            return lookup.gather(cells.cast(pl.String).cast(enum_of(part.spellings)).to_physical())
        unchanged = all(self.values[spelling] == spelling for spelling in part.spellings)
        return cells if unchanged and part.dtype == self.dtype else lookup.gather(cells.to_physical())

    def in_order(self, declared: Iterable[str]) -> "Rule":
        if self.dtype.is_numeric():
            return self
        order = dict.fromkeys(str(self.values[cell]) for cell in declared if self.values[cell] is not None)
        return Rule(self.values, enum_of(tuple(order)), self.changes)


def decide(census: Census, treatment: Treatment) -> Rule:
    cells = {spelling: plain_letters(spelling).strip() for spelling in census.spellings}
    answers = _as_known(cells, treatment)
    blanks = {cell for cell in cells if _is_blank(cells[cell], treatment, declared=cell in answers)}
    answers = {cell: answers.get(cell, text) for cell, text in cells.items() if cell not in blanks}
    blanked = tuple(sorted({cells[blank] for blank in blanks} - {""}, key=natural_order))
    is_id = len(cells) == census.filled and len(answers) >= _FEWEST_IDS and treatment.known is None
    asks = treatment.used and treatment.known is None and len(cells) < census.filled
    found = _doubts(answers.values(), blanked, census.filled, treatment) if asks else ()
    numbers = _numbers(answers, treatment, keep_apart=not treatment.numeric and (is_id or not treatment.used))
    if numbers is not None:
        return Rule(
            dict.fromkeys(blanks) | dict(zip(answers, numbers, strict=True)),
            numbers.dtype,
            Changes(blanked, (), found),
        )
    if not treatment.used:
        return Rule({cell: cell for cell in cells}, pl.String())
    chosen = answers if is_id else _one_spelling_each(answers, treatment)
    merged = tuple(dict.fromkeys((cells[cell], text) for cell, text in chosen.items() if cells[cell] != text))
    dtype = enum_of(tuple(sorted(set(chosen.values()), key=natural_order)))
    return Rule(dict.fromkeys(blanks) | chosen, dtype, Changes(blanked, merged, found))


def _as_known(cells: dict[str, str], treatment: Treatment) -> dict[str, str]:
    """The spellings that stand for a declared category, each with that category."""
    exact = {str(category) for category in treatment.known or ()}
    by_key: dict[Value, list[str]] = {}
    for category in exact:
        by_key.setdefault(answer_key(category), []).append(category)
    matches = {
        cell: [cell] if cell in exact else [text] if text in exact else by_key.get(answer_key(text), [])
        for cell, text in cells.items()
    }
    return {cell: categories[0] for cell, categories in matches.items() if len(categories) == 1}


def _is_blank(text: str, treatment: Treatment, declared: bool) -> bool:
    key = answer_key(text)
    return not text or key in treatment.missing or (key in MISSING_KEYS - treatment.keep and not declared)


def _numbers(answers: dict[str, str], treatment: Treatment, keep_apart: bool) -> pl.Series | None:
    texts = list(answers.values())
    if any(isinstance(category, str) for category in treatment.known or ()) and not treatment.numeric:
        return None
    if any(re.search(r"[^\deE\W]", text) for text in texts):
        return None
    numbers = as_numbers(pl.Series(texts, dtype=pl.String))
    if numbers is None or (keep_apart and numbers.n_unique() < len(set(texts))):
        return None
    if numbers.dtype.is_integer() and not treatment.numeric:
        return numbers.cast(integer_type(min(numbers, default=0), max(numbers, default=0)))
    return numbers


def _spellings_by_key(texts: Iterable[str]) -> dict[Value, list[str]]:
    groups: dict[Value, list[str]] = {}
    for text in dict.fromkeys(texts):
        groups.setdefault(answer_key(text), []).append(text)
    return groups


def _one_spelling_each(answers: dict[str, str], treatment: Treatment) -> dict[str, str]:
    groups = _spellings_by_key(answers.values())
    if len(groups) > _MOST_ANSWERS:  # names of users or things, in which case may matter
        return answers
    apart = treatment.keep | set(map(answer_key, treatment.known or ()))
    apart |= {key for key, texts in groups.items() if treatment.has_ids and any(map(_is_code, texts))}
    keys = {cell: answer_key(text) for cell, text in answers.items()}
    return {cell: answers[cell] if key in apart else groups[key][0] for cell, key in keys.items()}


def _is_code(text: str) -> bool:
    is_cased_as_word = text in (text.lower(), text.upper(), text.title(), text.capitalize())
    return " " not in text and (len(text) < 3 or any(map(str.isdigit, text)) or not is_cased_as_word)


def _doubts(
    texts: Iterable[str], blanked: tuple[str, ...], rows: int, treatment: Treatment
) -> tuple[Doubt, ...]:
    groups = _spellings_by_key(texts)
    codes = [str(code) for code in doubts.suspect_codes(groups, rows, treatment.numeric)]
    codes += [groups[key][0] for key in doubts.stray_marks(groups)]
    answers = [spellings[0] for spellings in groups.values()]
    codes += [marker for marker in blanked if doubts.may_be_abbreviation(marker, answers)]
    codes = [code for code in codes if answer_key(code) not in treatment.keep | treatment.missing]
    cased = [
        Doubt(tuple(sorted(spellings)), spellings=True)
        for key, spellings in groups.items()
        if len({tuple(map(str.isupper, "".join(filter(str.isalpha, text)))) for text in spellings}) > 1
        and len(groups) <= _MOST_ANSWERS
        and not (treatment.has_ids or key in treatment.keep)
        and doubts.may_differ_by_case(key, len(groups))
    ]
    return (Doubt(tuple(codes)), *cased) if codes else tuple(cased)
