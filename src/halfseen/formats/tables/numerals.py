"""A column of text as numbers, if all of it is numbers in one convention."""

import polars as pl

_WHOLE = "(?:0|[1-9][0-9]*)"
_EXPONENT = "(?:[eE][+-]?[0-9]{1,2}|[eE][+-][0-9]{3})?"
_PLAIN = rf"^[+-]?(?:{_WHOLE}(?:[.,][0-9]+|\.)?|\.[0-9]+){_EXPONENT}$"
_COMMA_UNCLEAR = r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$"
_BEYOND_FLOAT = r"^[+-]?[0-9]{16,}$"
# Signs between the thousands, each with the decimal marks that go with it.
_GROUPINGS = {",": r"\.", r"\.": ",", "[ '’\u00a0\u202f]": "[.,]"}


def as_numbers(cells: pl.Series) -> pl.Series | None:
    """Integers or floats; None for codes such as 0110, for IDs too long for a number, and for a lone 1,000."""
    if cells.str.contains(r"[^0-9eE+−.,'’\s-]").any():
        return None
    if not cells.str.contains(_PLAIN).all():
        cells = _ungrouped(cells.str.replace_all("−", "-", literal=True))
        if not cells.str.contains(_PLAIN).all():
            return None
    integers = cells.cast(pl.Int64, strict=False)
    if integers.null_count() == cells.null_count():
        return integers
    if cells.str.contains(_BEYOND_FLOAT).any():
        return None
    if (commas := cells.str.contains(",", literal=True)).any():
        if cells.filter(commas).str.contains(_COMMA_UNCLEAR).all():
            return None
        cells = cells.str.replace(",", ".", literal=True)
    floats = cells.cast(pl.Float64)
    return whole_if_possible(floats) if floats.is_finite().all() else None


def whole_if_possible(floats: pl.Series) -> pl.Series:
    whole = (floats == floats.floor()).all() and (floats.abs() < 2**53).all()
    return floats.cast(pl.Int64) if whole else floats


def _ungrouped(cells: pl.Series) -> pl.Series:
    for group, mark in _GROUPINGS.items():
        if cells.str.contains(
            rf"^[+-]?(?:{_WHOLE}|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)(?:{mark}[0-9]+)?$"
        ).all():
            return cells.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return cells
