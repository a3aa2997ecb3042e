"""From an svmlight file to a sparse table."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from halfseen.data.sources import Memory
from halfseen.data.sparse import SparseRows, SparseTable, sparse_piece
from halfseen.data.table import Piece
from halfseen.errors import InputError, check_number
from halfseen.formats import svmlight
from halfseen.formats.output import PathLike
from halfseen.formats.spelling import answer_key
from halfseen.formats.text import as_utf8, read_bytes, source_name

LABEL, LINE = "label", "line"
"""The columns beside the table: each row's label as written, and the number of its line."""


def open_svmlight(
    path: PathLike, encoding: str | None = None, n_jobs: int | None = None, remedy: str = ""
) -> SparseTable:
    """Column j is index j. `remedy` says what to do with a file of another format."""
    name = source_name(path)
    text = as_utf8(read_bytes(path), name, encoding)
    if remedy and not svmlight.looks_like_svmlight(text):
        raise InputError(f"{name} is not an svmlight file, with lines such as `spam 3:1 17:2`. {remedy}")
    parsed = Memory(svmlight.whole_lines(text), n_jobs).map(partial(_parsed, name)).blocks
    if not any(len(lines.labels) for lines, _, _ in parsed):
        raise InputError(f"{name} has no rows. Give lines such as `spam 3:1 17:2`.")
    width = max(highest for _, _, highest in parsed) + 1
    pieces: list[Piece] = []
    first_row = 0
    for lines, _, _ in parsed:
        rows = SparseRows(lines.starts, lines.indices, lines.values, width)
        beside = pl.DataFrame({LABEL: lines.labels, LINE: lines.numbers})
        pieces += [sparse_piece(rows, None, beside, first_row)] if len(rows) else []
        first_row += len(rows)
    first_index = min(lowest for _, lowest, _ in parsed)
    return SparseTable((), Memory(pieces, n_jobs), name, width=width, first_index=first_index)


def read_svmlight(
    path: PathLike, n_features: int | None = None, *, encoding: str | None = None, n_jobs: int | None = None
) -> tuple[Any, Any]:
    """Read an svmlight or LIBSVM file, gzipped or not.

    Args:
        path: A file, or "-" for standard input.
        n_features: The number of columns, such as a training matrix has. Higher indices are left out.
        encoding: Needed for text that is not UTF-8, UTF-16 or Windows-1252.
        n_jobs: The number of threads; all cores by default.

    Returns:
        A SciPy CSR array in which column j is index j, and a Polars series of the labels as written.
    """
    from scipy.sparse import csr_array

    table = open_svmlight(path, encoding, n_jobs)
    labels, parts = zip(*table.pieces.gather(_contents), strict=True)
    rows = SparseRows.stacked(parts)
    if n_features is not None:
        check_number("n_features", n_features, 1, whole=True)
        rows = rows.within(0, n_features)
    values = rows.amounts() if rows.values is None else rows.values
    starts = rows.starts.astype(np.int32) if len(values) < 2**31 else rows.starts
    return csr_array((values, rows.indices, starts), (len(rows), rows.width)), pl.concat(labels)


def _parsed(name: str, piece: tuple[svmlight.Bytes, int]) -> tuple[svmlight.Lines, int, int]:
    """The rows, their first index (0 or 1) and their highest."""
    lines = svmlight.parse(name, *piece)
    return lines, int(lines.indices.min(initial=1)), int(lines.indices.max(initial=0))


def _contents(piece: Any) -> tuple[pl.Series, SparseRows]:
    return piece.series(LABEL), piece.matrix


def written_labels(table: SparseTable) -> list[str]:
    """The distinct ones, in order of appearance."""
    return list(dict.fromkeys(label for labels in table.pieces.gather(_distinct) for label in labels))


def in_one_spelling(table: SparseTable, written: list[str]) -> SparseTable:
    """`1`, `+1` and `1.0` are one class, and the first spelling names it."""
    firsts: dict[object, str] = {}
    spellings = {label: firsts.setdefault(answer_key(label), label) for label in written}
    if len(firsts) == len(written):
        return table
    return replace(table, pieces=table.pieces.map(partial(_respelled, spellings)))


def _distinct(piece: Piece) -> list[str]:
    return piece.series(LABEL).drop_nulls().unique(maintain_order=True).to_list()


def _respelled(spellings: dict[str, str], piece: Piece) -> Piece:
    assert piece.beside is not None
    return replace(piece, beside=piece.beside.with_columns(pl.col(LABEL).replace(spellings)))
