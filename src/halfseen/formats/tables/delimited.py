"""Delimited text, a piece at a time.

The `csv` module defines what a file holds, and reads the first piece. Polars reads the others, straight
into the narrow types that the rows so far suggest. It forgives too much, so its result is checked against
the bytes, and a piece that fails goes back to the `csv` module, which can name the line.
"""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.errors import InputError, counted
from halfseen.formats.tables.cells import Job, Piece, Schema, as_job, frame_of, narrowed
from halfseen.formats.tables.dialect import WHITESPACE, Dialect, Record, dialect_of, find_dialect
from halfseen.formats.tables.formulas import holds_escapes, unescaped
from halfseen.formats.tables.layout import Layout, find_layout, is_blank
from halfseen.formats.tables.reading import Reading
from halfseen.formats.text import Span, as_utf8, by_lines, plain_file

FIRST_PIECE_BYTES = 2**17
PIECE_BYTES = 2**23
LONGEST_CELL = 2**20
"""Bytes, of a cell with line ends. A quote that stays open for longer is plain text, as in `5" disk`."""
_CHUNKS_AT_ONCE = 3
_WINDOW = 2**18
_NEWLINE, _QUOTE, _ZERO = b'\n"0'


class DelimitedFile:
    def __init__(self, stream: BinaryIO, name: str, reading: Reading) -> None:
        self._stream, encoding = by_lines(stream, name, reading.encoding, FIRST_PIECE_BYTES)
        self._encoding, self._chunks = encoding, _chunks(self._stream, name, encoding)
        self._raw_text = dict.fromkeys(reading.text, pl.String())
        self._head = next(self._chunks, b"")
        text = self._head.decode()
        dialect = find_dialect(text, reading.separator)
        self._records = dialect.records(dialect.with_one_sign(self._head).decode(), name)
        self.layout: Layout = find_layout(self._records, name, reading, _quoted_line(text))
        self._parser = _Parser(name, dialect, self.layout, self._head.startswith(b'"'))

    def pieces(self) -> Iterator[Piece]:
        """The cells as written, with empty ones null. A column's type may differ from piece to piece."""
        yield (first := self._first())
        schema, line = first.schema, 1 + self._head.count(b"\n")
        # While Polars parses one chunk, the next is read and the last is checked.
        with ThreadPoolExecutor(_CHUNKS_AT_ONCE) as pool:
            pending: deque[tuple[Schema, Future[Piece]]] = deque()
            for chunk in self._chunks:
                pending.append((schema, pool.submit(self._parser.parsed, chunk, schema, line)))
                line += _count(chunk, _NEWLINE)
                if len(pending) == _CHUNKS_AT_ONCE or len(chunk) < PIECE_BYTES // 4:
                    tried, future = pending.popleft()
                    yield (piece := future.result())
                    schema = schema if piece.schema is tried else piece.schema
            yield from (future.result() for _, future in pending)

    def jobs(self) -> Iterator[Job]:
        """The same pieces, to be parsed elsewhere. Those of a plain file are read there too."""
        yield as_job(first := self._first())
        path, start, line = plain_file(self._stream), self._stream.tell(), 1 + self._head.count(b"\n")
        for chunk in self._chunks:
            stop = self._stream.tell()
            text = chunk if path is None else Span(path, start, stop, self._parser.name, self._encoding)
            yield partial(self._parser.parsed, text, first.schema, line)
            start, line = stop, line + _count(chunk, _NEWLINE)

    def _first(self) -> Piece:
        cells = self._parser.frame(
            [record for record in self._records if record[0] >= self.layout.first_line]
        )
        return narrowed(unescaped(cells) if holds_escapes(self._head) else cells, self._raw_text)


@dataclass(frozen=True)
class _Parser:
    name: str
    dialect: Dialect
    layout: Layout
    starts_quoted: bool

    def _dialect_for(self, chunk: bytes) -> Dialect:
        """In tab-separated text, the first stray quote may come late."""
        undecided = self.dialect == Dialect("\t") and not self.starts_quoted
        return dialect_of(chunk.decode(), "\t") if undecided and b'"' in chunk else self.dialect

    def parsed(self, text: bytes | Span, schema: Schema, line: int) -> Piece:
        chunk = self.dialect.with_one_sign(text if isinstance(text, bytes) else text.read())
        dialect = self._dialect_for(chunk)
        escapes = holds_escapes(chunk)
        if not escapes and (cells := _by_polars(chunk, dialect, schema)) is not None:
            return Piece(cells, schema)
        compact = _without_empty_lines(chunk) if len(schema) > 1 else chunk
        cells = _by_polars(compact, dialect, dict.fromkeys(schema, pl.String()))
        if cells is None:
            cells = self.frame(dialect.records(chunk.decode(), self.name, line))
        return narrowed(unescaped(cells) if escapes else cells, schema)

    def frame(self, records: list[Record]) -> pl.DataFrame:
        width = self.layout.width
        rows = [cells if len(cells) == width else self._fitted(line, cells) for line, cells in records]
        return frame_of([row for row in rows if row], self.layout.names)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        """A row may lack only the nameless columns that trailing separators make."""
        width, unnamed = self.layout.width, self.layout.unnamed
        if is_blank(cells):
            return [""] if width == 1 else []
        if self.layout.header and len(cells) < width and all(unnamed[len(cells) :]):
            return cells + [""] * (width - len(cells))
        remedy = (
            "Put quotes round a cell that holds the separator"
            if len(cells) > width
            else "Give every column a cell, with ? for a blank"
        )
        raise InputError(
            f"{self.name}, line {line}: the row has {counted(len(cells), 'cell')}, but the table has "
            f"{counted(width, 'column')}. {remedy}. If {self.dialect.separator!r} is not the separator, "
            "name it with --separator (separator= in Python)."
        )


def _chunks(stream: BinaryIO, name: str, encoding: str | None) -> Iterator[bytes]:
    """Whole rows as UTF-8. The first chunks are small, since the types of the columns are still settling."""
    size, start = FIRST_PIECE_BYTES, 0
    while True:
        stream.seek(start + size)
        to_line_end = len(stream.readline())
        stream.seek(start)
        parts = [stream.read(size + to_line_end)]
        if not parts[0]:
            return
        in_quotes = _count(parts[0], _QUOTE) % 2
        while in_quotes and stream.tell() < start + size + LONGEST_CELL and (line := stream.readline()):
            parts.append(line)
            in_quotes ^= line.count(b'"') % 2
        yield as_utf8(b"".join(parts), name, encoding)
        size, start = min(8 * size, PIECE_BYTES), stream.tell()


def _quoted_line(text: str) -> int:
    """1 if the first line alone has quoted numbers, as when R or this package writes the names 0, 1, 2."""
    first, _, rest = text.partition("\n")
    quoted_number = re.compile(r'(?m)(?:^|[,;|\t ])"\d+"')
    all_quoted = re.fullmatch(r'"[^"]*"(?:[^"]"[^"]*")*', first)
    return 1 if all_quoted and quoted_number.search(first) and not quoted_number.search(rest) else 0


def _count(chunk: bytes, byte: int) -> int:
    return sum(int(np.count_nonzero(signs == byte)) for signs in _windows(chunk)) if byte in chunk else 0


def _windows(chunk: bytes, overlap: int = 0) -> Iterator[NDArray[np.uint8]]:
    """Small enough that what NumPy makes of one stays in the cache."""
    signs = np.frombuffer(chunk, np.uint8)
    return (signs[start : start + _WINDOW + overlap] for start in range(0, len(signs), _WINDOW))


def _by_polars(chunk: bytes, dialect: Dialect, schema: Schema) -> pl.DataFrame | None:
    """The piece, if it fits the schema and is sure to be what the `csv` module would give."""
    has_quotes = dialect.quoted and b'"' in chunk
    if dialect.separator == WHITESPACE:
        if has_quotes and b"\t" in chunk:
            return None
        chunk = chunk if has_quotes else _single_spaced(chunk)
    if dialect.spaced or not chunk or chunk.isspace():
        return None
    with suppress(pl.exceptions.PolarsError):
        piece = pl.read_csv(
            chunk,
            has_header=False,
            schema=schema,
            separator=dialect.separator,
            quote_char='"' if has_quotes else None,
            null_values=[""] if has_quotes else None,
        )
        if _has_every_cell(piece, chunk, dialect.separator) and _kept_zeros(piece, chunk, dialect.separator):
            return piece
    return None


def _without_empty_lines(chunk: bytes) -> bytes:
    return (chunk if b'"' in chunk else re.sub(rb"\n\n+", b"\n", chunk)).strip(b"\n")


def _single_spaced(chunk: bytes) -> bytes:
    chunk = chunk.replace(b"\t", b" ")
    while b"  " in chunk:
        chunk = chunk.replace(b"  ", b" ")
    return chunk.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip()


def _has_every_cell(piece: pl.DataFrame, chunk: bytes, separator: str) -> bool:
    """Polars pads a short row, and lets a long one pass if its last cell is empty."""
    if separator == WHITESPACE:
        return not any(piece.null_count().row(0))
    inside = _matches(piece, pl.escape_regex(separator)) if b'"' in chunk else 0
    return _count(chunk, ord(separator)) - inside == piece.height * (piece.width - 1)


def _kept_zeros(piece: pl.DataFrame, chunk: bytes, separator: str) -> bool:
    """Polars reads the code 007 as the integer 7, so every leading zero must turn up in a column of text."""
    if b"0" not in chunk or not any(dtype.is_integer() for dtype in piece.dtypes):
        return True
    leading = int(bool(re.match(rb"0[0-9]", chunk)))
    for signs in _windows(chunk, overlap=2):
        if (pairs := (signs[1:-1] == _ZERO) & (signs[2:] - np.uint8(_ZERO) < 10)).any():
            before = signs[:-2]
            starts = (before == ord(separator)) | (before == _NEWLINE) | (before == _QUOTE)
            leading += int(np.count_nonzero(starts & pairs))
    return not leading or leading == _matches(piece, rf'(?:^|[\n"]|{pl.escape_regex(separator)})0[0-9]')


def _matches(piece: pl.DataFrame, pattern: str) -> int:
    """How often a pattern occurs in the columns of text."""
    total = 0
    for cells in piece.iter_columns():
        if isinstance(cells.dtype, pl.Enum):
            each = cells.dtype.categories.str.count_matches(pattern)
            total += int(each.gather(cells.to_physical()).sum()) if each.sum() else 0
        elif cells.dtype == pl.String:
            total += int(cells.str.count_matches(pattern).sum())
    return total
