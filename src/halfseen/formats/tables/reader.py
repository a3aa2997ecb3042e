"""From a path to a tidy frame."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import BinaryIO

import polars as pl

from halfseen.arrays import Value
from halfseen.errors import InputError, suggestion
from halfseen.formats.output import PathLike
from halfseen.formats.tables import packaged
from halfseen.formats.tables.cells import joined_alike
from halfseen.formats.tables.columns import tidied
from halfseen.formats.tables.delimited import DelimitedFile
from halfseen.formats.tables.header import shown
from halfseen.formats.tables.reading import Reading
from halfseen.formats.tables.sheets import read_sheet
from halfseen.formats.tables.trimming import trimmed
from halfseen.formats.text import open_bytes, peek, source_name

_SIGNATURES = {
    "Parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
}

Names = str | Iterable[str]
Codes = Value | Iterable[Value] | Mapping[str, Value | Iterable[Value]]


def read(path: PathLike, reading: Reading) -> pl.DataFrame:
    """The table in compact types: answers as Enums in natural or declared order, codes as small integers."""
    return _read(path, reading)[0]


def read_table(
    path: PathLike,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    missing: Codes = (),
    keep: Codes = (),
    text: Names = (),
    columns: Names = (),
    ignore: Names = (),
    numeric: Names = (),
    known: Mapping[str, Sequence[Value]] | None = None,
) -> pl.DataFrame:
    """Read delimited text, Parquet, Excel, SPSS or Stata, with blanks and spellings tidied.

    Args:
        path: A file, gzipped or not, or "-" for standard input.
        encoding: Needed for text that is not UTF-8, UTF-16 or Windows-1252.
        separator: One sign, or "tab" or "space". Found by default.
        header: Whether the first row names the columns. Found by default.
        sheet: The name of a sheet, or its number from 1.
        missing: Codes that are blanks: a list for all columns, or a dictionary by column.
        keep: Codes that are answers as written, in the same forms.
        text: Columns of raw text, which are not tidied.
        columns: Tidy only these columns. The others are returned as written.
        ignore: Columns to return as written.
        numeric: Columns of quantities, in which a 9 or a 99 is just a number.
        known: The categories that columns are known to have, such as a model's `categories_`.

    Returns:
        Columns of integers, floats or strings; Enums where the file declares an order.
    """
    reading = Reading(
        encoding=encoding,
        separator=separator,
        header=header,
        sheet=None if sheet is None else str(sheet),
        missing=_texts(missing),
        keep=_texts(keep),
        text=_texts(text),
        columns=_texts(columns),
        ignore=_texts(ignore),
        numeric=_texts(numeric),
        known={str(column): categories for column, categories in (known or {}).items()},
    )
    table, ordered = _read(path, reading)
    present = set(table.columns)
    for column in (*reading.text, *(reading.columns or ()), *reading.ignore, *reading.numeric):
        if column not in present:
            raise InputError(
                f"{source_name(path)} has no column {column!r}. {suggestion(column, table.columns)}"
            )
    return pl.DataFrame({cells.name: cells if cells.name in ordered else _widened(cells) for cells in table})


def _texts(values: Codes) -> tuple[str, ...]:
    if isinstance(values, Mapping):
        return tuple(f"{column}={code}" for column, codes in values.items() for code in _texts(codes))
    return (
        (str(values),)
        if isinstance(values, str) or not isinstance(values, Iterable)
        else tuple(map(str, values))
    )


def _widened(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.Int8, pl.Int16):
        return cells.cast(pl.Int64)
    return cells.cast(pl.String) if cells.dtype == pl.Enum else cells


def _read(path: PathLike, reading: Reading) -> tuple[pl.DataFrame, set[str]]:
    """The table, and the columns whose order the file declares."""
    name = source_name(path)
    with open_bytes(path) as stream:
        pieces, ordered = _pieces(stream, name, reading)
    if not any(piece.height for piece in pieces):
        raise InputError(
            f"{name} has no rows below the names {shown(pieces[0].columns)}. Give a table with a row for "
            "each case, or --no-header (header=False in Python) if those are answers."
        )
    return tidied(pieces, name, reading, ordered), ordered


def _pieces(stream: BinaryIO, name: str, reading: Reading) -> tuple[list[pl.DataFrame], set[str]]:
    start = peek(stream, 16)
    kind = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), None)
    if kind is None:
        file = DelimitedFile(stream, name, reading)
        return trimmed(joined_alike(file.pieces()), file.layout, name), set()
    if kind == "Excel":
        table, layout = read_sheet(stream, name, reading)
        return trimmed([table], layout, name), set()
    if kind == "Parquet":
        table = packaged.read_parquet(stream, name, reading)
    else:
        table = packaged.read_labelled(stream, name, reading, kind)
    return [table], {cells.name for cells in table if cells.dtype == pl.Enum}
