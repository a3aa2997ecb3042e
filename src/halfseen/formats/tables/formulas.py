"""A cell that a spreadsheet would run gets an apostrophe in front, which the reader takes off again."""

import re

import polars as pl

# Apostrophes that were there already count as part of the formula, so that the way back is exact.
_FORMULA = r"'*(?:[\t\r]|\s*[=@]|\s*[+-][\s\S])"
_SIGNED_NUMBER = r"^[+-][0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?$"


def escaped(cells: pl.Series) -> pl.Series:
    runs = cells.str.contains(f"^{_FORMULA}")
    if not runs.any():
        return cells
    return ("'" + cells).zip_with(runs & ~cells.str.contains(_SIGNED_NUMBER), cells).alias(cells.name)


def unescaped(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"^'({_FORMULA})", "${1}") if cells.str.starts_with("'").any() else cells


def unescaped_cell(cell: str) -> str:
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell
