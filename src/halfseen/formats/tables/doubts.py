"""Cells that can be read in two ways, between which only the user can choose."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from halfseen.arrays import Value
from halfseen.errors import InputError, listing

_FAR_CODES = {97, 98, 99, 997, 998, 999, 9998, 9999}
_NEGATIVE_CODES = {-9, -98, -99, -999, -9999}
_COMPANIONS = {9: {7, 8}, 99: {77, 88}, -9: {-7, -8}}
_LONGEST_SCALE = 30
_ENOUGH_ROWS = 30  # for the absence of an answer to mean something


@dataclass(frozen=True)
class Doubt:
    codes: tuple[str, ...]
    spellings: bool = False
    """The codes may be one answer or several. Otherwise they may be answers or blanks."""


def may_hold_code(lowest: float, highest: float) -> bool:
    return lowest in _NEGATIVE_CODES or highest in _FAR_CODES or highest == 9


def suspect_codes(keys: Collection[Value], rows: int, quantity: bool) -> list[int]:
    """The customary missing codes that stand apart from a column's other answers."""
    numbers = {key for key in keys if not isinstance(key, str)}
    suspects: set[int] = set()
    for codes, stand_apart in ((_NEGATIVE_CODES, _below), (_FAR_CODES, _far_above), ({9}, _just_above)):
        found = {code for code in codes if code in numbers}
        found |= {other for code in found for other in _COMPANIONS.get(code, ()) if other in numbers}
        if codes == {9} and 8 not in found:
            found -= {7}
        rest = sorted(numbers - found)
        among_words = numbers == found and 2 <= len(keys) - len(numbers) <= _LONGEST_SCALE
        if found and (among_words or (rest and stand_apart(found, rest, rows, quantity))):
            suspects |= found
            numbers -= found
    return sorted(suspects)


def _below(codes: set[int], rest: list[float], rows: int, quantity: bool) -> bool:
    if quantity:
        return rest[0] >= 0 and (rows >= _ENOUGH_ROWS or max(codes) < -90)
    return rest[0] >= 0 or (_is_run(rest, holes=0) and rest[0] > max(codes) + 2)


def _far_above(codes: set[int], rest: list[float], rows: int, quantity: bool) -> bool:
    if quantity and rows < _ENOUGH_ROWS:
        return False
    if min(codes) > 900 and len(rest) >= 10 and rest[-1] < min(codes) / 8:
        return True
    if quantity:
        return 3 <= len(rest) <= 11 and rest[0] in (0, 1) and _is_run(rest, holes=0)
    in_tens = len(rest) > 1 and rest[0] <= 10 and rest[-1] <= 70 and _is_run([x / 10 for x in rest], holes=0)
    return in_tens or (rest[0] <= 3 and rest[-1] <= _LONGEST_SCALE and _is_run(rest, holes=len(rest)))


def _just_above(codes: set[int], rest: list[float], rows: int, quantity: bool) -> bool:
    """A few answers on a scale up to 10 leave gaps by chance, so a short table needs a clear case."""
    if quantity or rest[-1] > min(codes) - 2:
        return False
    if rows >= _ENOUGH_ROWS:
        return rest[0] <= 2 and _is_run(rest, holes=1)
    return len(rest) > 1 and rest[0] <= 1 and rest[-1] <= 5 and _is_run(rest, holes=0)


def _is_run(numbers: list[float], holes: int) -> bool:
    return all(number % 1 == 0 for number in numbers) and numbers[-1] - numbers[0] < len(numbers) + holes


def stray_marks(keys: Collection[Value]) -> list[str]:
    """A dash or the like among numbers, and a spreadsheet's error among any answers."""
    words = [key for key in keys if isinstance(key, str)]
    if len(keys) - len(words) >= 2 and not any(map(str.isalnum, "".join(words))):
        return words
    return [word for word in words if re.fullmatch(r"#(div/0!|value!|ref!|num!|null!|name\?)", word)]


def may_be_abbreviation(marker: str, answers: Iterable[str]) -> bool:
    """`NA` among `EU` and `US`, but not among `YES` and `NO`."""
    if marker.lower() != "na":
        return False
    alike = {"NA": r"[A-Z]{2,5}", "Na": r"[A-Z][a-z]?", "na": r"[a-z]{2}"}.get(marker, "")
    others = [answer for answer in answers if answer.lower() not in ("yes", "no", "si", "ja")]
    codes = [answer for answer in others if re.fullmatch(alike, answer)]
    telling = any((len(code) == 2 and code not in ("DK", "OK")) or code in ("EMEA", "APAC") for code in codes)
    return telling and 2 * len(codes) > len(others)


def may_differ_by_case(key: Value, n_answers: int) -> bool:
    """Spellings that would become a column's only answer, or that look like genotypes."""
    return isinstance(key, str) and (n_answers == 1 or bool(re.fullmatch(r"(?:([a-z])\1)+", key)))


def refuse_doubts(name: str, doubts: Mapping[str, Iterable[Doubt]]) -> None:
    """One error for all the columns in doubt."""
    columns: dict[Doubt, list[str]] = {}
    for column, found in doubts.items():
        for doubt in found:
            columns.setdefault(doubt, []).append(column)
    if not columns:
        return
    lines = [f"{name} has cells that can be read in two ways."]
    lines += [_question(doubt, names) for doubt, names in columns.items()]
    doubt, names = next(iter(columns.items()))
    lines.append(
        f"To settle one column alone, write the code as {shlex.quote(f'{names[0]}={doubt.codes[0]}')}."
    )
    raise InputError("\n".join(lines))


def _question(doubt: Doubt, columns: list[str]) -> str:
    place = f"{listing(doubt.codes)} in {listing(columns, most=200)}"
    if doubt.spellings:
        return (
            f"- {place}: one answer or several? {_option('keep', doubt.codes[:1])} leaves them apart; "
            "if they are one answer, spell them alike in the file."
        )
    return (
        f"- {place}: a blank or an answer? Give {_option('missing', doubt.codes)} for a blank, "
        f"or {_option('keep', doubt.codes)} for an answer."
    )


def _option(option: str, codes: tuple[str, ...]) -> str:
    flags = " ".join(f"--{option}{'=' if code[0] == '-' else ' '}{shlex.quote(code)}" for code in codes)
    return f"{flags} ({option}={list(codes)} in Python)"
