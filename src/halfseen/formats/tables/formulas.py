"""A cell that a spreadsheet would run gets an apostrophe in front, which the reader takes off again."""

import re

import polars as pl

# Apostrophes that were there already count as part of the formula, so that the way back is exact.
_FORMULA = r"'*(?:[\t\r]|[ \t\r\n]*(?:[=@]|[+-][\s\S]))"
_SIGNED_NUMBER = r"^[+-][0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?$"


def escaped(cells: pl.Series) -> pl.Series:
    runs = cells.str.contains(f"^{_FORMULA}")
    if not runs.any():
        return cells
    return ("'" + cells).zip_with(runs & ~cells.str.contains(_SIGNED_NUMBER), cells).alias(cells.name)


def holds_escapes(text: bytes) -> bool:
    """A quick test that may say yes in vain."""
    return b"'" in text and re.search(rb"'(?:\s*[=+@-]|[\t\n])", text) is not None


def unescaped(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.select(pl.all().str.replace(f"^'({_FORMULA})", "${1}"))


def unescaped_cell(cell: str) -> str:
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell
