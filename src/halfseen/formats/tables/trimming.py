"""Take out what a spreadsheet leaves around and between the answers."""

from collections import Counter
from itertools import accumulate
from math import isclose

import polars as pl

from halfseen.errors import counted, listing, note
from halfseen.formats.tables.cells import narrowed
from halfseen.formats.tables.layout import Layout

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"}
_COLUMNS_ASKED = 20


def trimmed(pieces: list[pl.DataFrame], layout: Layout, name: str) -> list[pl.DataFrame]:
    """Without empty nameless columns, spacers, repeats of the header, and a last row of totals."""
    if layout.header:
        _note_renamed(layout.header, name)
        pieces = _without_headers(pieces, layout.header, name)
    pieces = _without_spacers(_without_empty_columns(pieces, layout), name)
    pieces = [piece for piece in pieces if piece.height] or pieces[:1]
    if pieces[-1].height and _ends_in_totals(pieces):
        note(f"{name}: skipped the last row, which holds totals.")
        pieces[-1] = _retyped(pieces[-1].head(-1))
    return pieces


def _note_renamed(header: list[str], name: str) -> None:
    if repeated := [cell for cell, count in Counter(map(str.strip, header)).items() if cell and count > 1]:
        note(f"{name}: several columns are named {listing(repeated)}; the later ones now end in _2, _3...")


def _retyped(piece: pl.DataFrame) -> pl.DataFrame:
    """An Enum must not keep the categories of rows that are gone."""
    return narrowed(piece.select(pl.all().cast(pl.String)), {}).cells


def _null_counts(pieces: list[pl.DataFrame]) -> list[int]:
    return [sum(counts) for counts in zip(*(piece.null_count().row(0) for piece in pieces), strict=True)]


def _without_empty_columns(pieces: list[pl.DataFrame], layout: Layout) -> list[pl.DataFrame]:
    if not any(layout.unnamed):
        return pieces
    rows = sum(piece.height for piece in pieces)
    filled = [nulls < rows for nulls in _null_counts(pieces)]
    if layout.header is None:  # the others keep their numbers
        kept = list(range(1 + max((place for place in range(layout.width) if filled[place]), default=0)))
    else:
        kept = [place for place, unnamed in enumerate(layout.unnamed) if filled[place] or not unnamed]
    return pieces if len(kept) == layout.width else [piece[:, kept] for piece in pieces]


def _without_headers(pieces: list[pl.DataFrame], header: list[str], name: str) -> list[pl.DataFrame]:
    """Where files were joined, the names stand together in some rows, and nowhere else."""
    named = [(place, cell) for place, cell in enumerate(header[:_COLUMNS_ASKED]) if cell]
    if len(named) < 2 or not any(_may_hold(piece, named) for piece in pieces):
        return pieces
    matches = [
        [piece[:, place].cast(pl.String).eq_missing(cell) for place, cell in named] for piece in pieces
    ]
    repeats = sum(int(first.sum()) for first, *_ in matches)
    rows = sum(piece.height for piece in pieces)
    if not 0 < 5 * repeats <= rows or not all(match.equals(each[0]) for each in matches for match in each):
        return pieces
    note(f"{name}: skipped {counted(repeats, 'repeat')} of the header.")
    return [_retyped(piece.filter(~each[0])) for piece, each in zip(pieces, matches, strict=True)]


def _may_hold(piece: pl.DataFrame, named: list[tuple[int, str]]) -> bool:
    dtypes = ((piece.to_series(place).dtype, cell) for place, cell in named)
    return all(
        cell in dtype.categories.to_list() if isinstance(dtype, pl.Enum) else dtype == pl.String
        for dtype, cell in dtypes
    )


def _without_spacers(pieces: list[pl.DataFrame], name: str) -> list[pl.DataFrame]:
    """Where most columns have empty cells, an empty row is a case without answers, except at the end."""
    nulls = _null_counts(pieces)
    if not all(nulls):
        return pieces
    empty = pl.concat([piece.select(pl.all_horizontal(pl.all().is_null())).to_series() for piece in pieces])
    spacers = int(empty.sum())
    if spacers and 2 * sum(count > spacers for count in nulls) >= len(nulls):
        empty = empty.cum_min(reverse=True).cast(pl.Boolean)
        spacers = int(empty.sum()) if empty.sum() > 1 else 0
    if not spacers:
        return pieces
    note(f"{name}: skipped {counted(spacers, 'empty row')}.")
    starts = accumulate((piece.height for piece in pieces), initial=0)
    return [
        piece.filter(~empty.slice(start, piece.height)) for piece, start in zip(pieces, starts, strict=False)
    ]


def _ends_in_totals(pieces: list[pl.DataFrame]) -> bool:
    last = pieces[-1][-1, :_COLUMNS_ASKED].row(0)
    if str(next(filter(None, last), "")).strip(" :").casefold() not in _TOTALS:
        return False
    if sum(piece.height for piece in pieces) < 4:
        return False
    for place in range(len(last)):
        cells = pl.concat([piece[:, place].cast(pl.String) for piece in pieces])
        numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if numbers[-1] and numbers.count() > 2 and isclose(numbers.head(-1).sum(), numbers[-1], rel_tol=1e-4):
            return True
    return False
