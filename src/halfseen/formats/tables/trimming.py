"""Take out what a spreadsheet leaves around and between the answers: empty columns, spacers, headers."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from halfseen.errors import counted, listing, note
from halfseen.formats.tables.cells import narrowed
from halfseen.formats.tables.layout import Layout


def trimmed(pieces: list[pl.DataFrame], layout: Layout, name: str) -> list[pl.DataFrame]:
    if layout.header:
        _note_renamed(layout, name)
        pieces = _without(
            pieces, [_repeats(piece, layout.header) for piece in pieces], name, "repeated header"
        )
    rows = sum(piece.height for piece in pieces)
    nulls = [sum(counts) for counts in zip(*(piece.null_count().row(0) for piece in pieces), strict=True)]
    last = max((place for place, count in enumerate(nulls) if count < rows), default=0)
    kept = [
        place
        for place, unnamed in enumerate(layout.unnamed)
        if not unnamed or nulls[place] < rows or (layout.header is None and place <= last)
    ]
    if len(kept) < layout.width:
        pieces = [piece[:, kept] for piece in pieces]
    return _without_spacers(pieces, [nulls[place] for place in kept], name) if all(nulls) else pieces


def _note_renamed(layout: Layout, name: str) -> None:
    counts = Counter(cell.strip() for cell in layout.header or ())
    if repeated := [cell for cell, count in counts.items() if cell and count > 1]:
        note(f"{name}: several columns are named {listing(repeated)}; the later ones now end in _2, _3...")


def _repeats(piece: pl.DataFrame, header: list[str]) -> pl.Series | None:
    """The rows that repeat the header, unless each name is also an answer in its column."""
    named = [(piece.to_series(place), cell) for place, cell in enumerate(header[:20]) if cell]
    if not all(
        cell in cells.dtype.categories if isinstance(cells.dtype, pl.Enum) else cells.dtype == pl.String
        for cells, cell in named
    ):
        return None
    matches = [(cells == cell).fill_null(False) for cells, cell in named]
    return matches[0] if len(matches) > 1 and all(match.equals(matches[0]) for match in matches) else None


def _without_spacers(pieces: list[pl.DataFrame], nulls: list[int], name: str) -> list[pl.DataFrame]:
    """A row of empty cells is a case without answers if empty cells are common in the table, else a spacer."""
    empty = [piece.select(pl.all_horizontal(pl.all().is_null())).to_series() for piece in pieces]
    n_empty = sum(int(rows.sum()) for rows in empty)
    if 2 * sum(count > n_empty for count in nulls) >= len(nulls):
        last = empty[-1]
        trailing = last.reverse().cum_min().reverse()
        return _without(
            pieces, [*[None] * (len(pieces) - 1), trailing if trailing.sum() > 1 else None], name, "empty row"
        )
    return _without(pieces, empty, name, "empty row")


def _without(
    pieces: list[pl.DataFrame], masks: Sequence[pl.Series | None], name: str, kind: str
) -> list[pl.DataFrame]:
    if not (count := sum(int(mask.sum()) for mask in masks if mask is not None)):
        return pieces
    note(f"{name}: skipped {counted(count, kind)}.")
    return [
        piece
        if mask is None
        else narrowed(piece.filter(~mask).cast(pl.String), {})
        if kind != "empty row"
        else piece.filter(~mask)
        for piece, mask in zip(pieces, masks, strict=True)
    ]
