"""A column of text as numbers, if all of it is numbers in one convention."""

import polars as pl

_WHOLE = "(?:0|[1-9][0-9]*)"
_EXPONENT = "(?:[eE][+-]?[0-9]{1,2}|[eE][+-][0-9]{3})?"
_PLAIN = rf"^[+-]?(?:{_WHOLE}(?:[.,][0-9]+|\.)?|\.[0-9]+){_EXPONENT}$"
_FRACTION_OR_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_BEYOND_FLOAT = r"^[+-]?[0-9]{16,}$"
# Signs between the thousands, each with the decimal marks that go with it.
_GROUPINGS = {",": r"\.", r"\.": ",", "[ '’\u00a0\u202f]": "[.,]"}
_GLANCE = 200


def as_numbers(cells: pl.Series) -> pl.Series | None:
    """Integers or floats. None for codes such as 0110, and for IDs that are too long for a number."""
    if cells.head(_GLANCE).str.contains(r"[^0-9eE+−.,'’\s-]").any():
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
    marked = cells.filter(integers.is_null()).drop_nulls()
    if all(some.str.contains(_FRACTION_OR_THOUSANDS).all() for some in (marked.head(_GLANCE), marked)):
        return _fractions_or_thousands(cells, marked, integers.drop_nulls())
    return _floats(cells)


def whole_if_possible(floats: pl.Series) -> pl.Series:
    whole = (floats == floats.floor()).all() and (floats.abs() < 2**53).all()
    return floats.cast(pl.Int64) if whole else floats


def _floats(cells: pl.Series) -> pl.Series | None:
    floats = cells.cast(pl.Float64, strict=False)
    if floats.null_count() > cells.null_count():
        floats = cells.str.replace(",", ".", literal=True).cast(pl.Float64)
    return whole_if_possible(floats) if floats.is_finite().all() else None


def _ungrouped(cells: pl.Series) -> pl.Series:
    for group, mark in _GROUPINGS.items():
        grouped = rf"^[+-]?(?:{_WHOLE}|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)(?:{mark}[0-9]+)?$"
        if cells.str.contains(grouped).all():
            return cells.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return cells


def _fractions_or_thousands(cells: pl.Series, marked: pl.Series, integers: pl.Series) -> pl.Series | None:
    """Cells such as 1,200 or 1.200. They stay text if the whole numbers beside them do not settle it."""
    sizes = integers.abs()
    if (sizes >= 1000).any():
        return _floats(cells)
    # Whatever writes 419 without decimals would not write 1.200 for 1.2.
    if (sizes >= 10).any() and marked.str.ends_with("0").any():
        return cells.str.replace("[.,]", "").cast(pl.Int64)
    unclear = marked.str.contains(",", literal=True).any() or (sizes >= 100).sum() > len(marked) / 2
    return None if unclear else _floats(cells)
