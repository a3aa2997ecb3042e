"""From frames to standard output or a file."""

import gzip
import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import polars as pl

from halfseen.formats.output import PathLike, whole_file
from halfseen.formats.tables.formulas import escaped
from halfseen.formats.tables.layout import EMPTY_ROW
from halfseen.formats.tables.sheets import write_sheet

_CELLS_AT_ONCE = 2**21


def write_table(pieces: Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """Write frames with the same columns as one table: by the file's ending, or as CSV to standard output."""
    if path is None or str(path) == "-":
        for text in _delimited(pieces, ","):
            sys.stdout.write(text.decode())
        return
    name = Path(path).name.lower()
    with whole_file(path) as scratch:
        if name.endswith(".parquet"):
            _write_parquet(pieces, scratch)
        elif name.endswith(".xlsx"):
            write_sheet(pieces, scratch, str(path))
        else:
            with scratch.open("wb") as file:
                for text in _delimited(pieces, "\t" if name.endswith((".tsv", ".tsv.gz")) else ","):
                    file.write(
                        gzip.compress(text, compresslevel=1, mtime=0) if name.endswith(".gz") else text
                    )


def _delimited(pieces: Iterable[pl.DataFrame], separator: str) -> Iterator[bytes]:
    for number, piece in enumerate(pieces):
        if number == 0:
            # Quotes tell the reader that names such as 0 and 1 are not answers.
            numbered = any(name.isdigit() for name in piece.columns)
            header = pl.DataFrame([escaped(pl.Series(piece.columns, dtype=pl.String))]).transpose()
            yield _csv(header, separator, quote_style="always" if numbered else "necessary")
        for rows in piece.iter_slices(max(1, _CELLS_AT_ONCE // max(1, piece.width))):
            yield _csv(_safe(rows), separator)


def _csv(
    rows: pl.DataFrame, separator: str, quote_style: Literal["always", "necessary"] = "necessary"
) -> bytes:
    buffer = io.BytesIO()
    rows.write_csv(buffer, include_header=False, separator=separator, quote_style=quote_style)
    return buffer.getvalue()


def _safe(rows: pl.DataFrame) -> pl.DataFrame:
    """No cell runs as a formula, and no row is so empty that a reader would skip it."""
    columns = [_escaped_column(cells) for cells in rows]
    if all(cells.has_nulls() for cells in columns):
        empty = rows.select(pl.all_horizontal(pl.all().is_null())).to_series()
        if empty.any():
            columns[0] = columns[0].cast(pl.String).set(empty, EMPTY_ROW)
    return pl.DataFrame({cells.name: cells for cells in columns})


def _escaped_column(cells: pl.Series) -> pl.Series:
    if isinstance(cells.dtype, pl.Enum):
        safe = escaped(cells.dtype.categories)
        return (
            cells
            if safe.equals(cells.dtype.categories)
            else safe.gather(cells.to_physical()).alias(cells.name)
        )
    return escaped(cells.cast(pl.String)) if cells.dtype in (pl.String, pl.Categorical) else cells


def _write_parquet(pieces: Iterable[pl.DataFrame], path: Path) -> None:
    """Polars cannot add to a Parquet file, so the pieces wait on disk rather than in memory."""
    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        waiting = []
        for number, piece in enumerate(pieces):
            piece.write_ipc(file := Path(folder, f"{number}.arrow"))
            waiting.append(pl.scan_ipc(file, glob=False))
        pl.concat(waiting, how="vertical_relaxed").sink_parquet(path)
