"""One table in one file or many: its stretches, and how they are to be tidied."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from operator import attrgetter
from typing import BinaryIO, NamedTuple

import polars as pl

from halfseen.errors import InputError, listing
from halfseen.formats.folders import files_in, partition_of
from halfseen.formats.output import PathLike
from halfseen.formats.tables.cells import Job, Piece, Schema, as_job
from halfseen.formats.tables.columns import Tidying, tidying_of
from halfseen.formats.tables.delimited import DelimitedFile
from halfseen.formats.tables.header import shown
from halfseen.formats.tables.inquiry import Held, Stretch, Stretches
from halfseen.formats.tables.layout import Layout
from halfseen.formats.tables.packaged import read_labelled
from halfseen.formats.tables.parquet import ParquetFile
from halfseen.formats.tables.reading import Reading
from halfseen.formats.tables.sheets import read_sheet
from halfseen.formats.tables.trimming import trimmed
from halfseen.formats.text import open_bytes, peek, plain_file, source_name

_SIGNATURES = {
    "Parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
}


class Tidy(NamedTuple):
    stretches: Stretches
    tidying: Tidying
    """Turns each of them into its rows of the table."""
    sizes: list[tuple[int, int]]
    """Each one's file and number of rows."""


class TableFiles:
    """Go through `stretches` or `jobs`, keep what they give anywhere, and pass that to `tidy`."""

    def __init__(self, path: PathLike, reading: Reading) -> None:
        self.name, self.paths = source_name(path), files_in(str(path))
        self.ordered: set[str] = set()
        """The columns whose order the files declare."""
        self._reading = reading
        self._layout: Layout | None = None
        self._schemas: list[Schema] = []

    def stretches(self) -> Iterator[Stretch]:
        """Read in this process."""
        for file, number, job in self._jobs(is_here=True):
            piece = job()
            self._schemas.append(piece.schema)
            yield Stretch(piece.cells, file, number)

    def jobs(self) -> Iterator[Callable[[], Stretch]]:
        """To be run by any process that sees the files."""
        return (partial(_stretch_of, *job) for job in self._jobs(is_here=False))

    def tidy(self, stretches: Stretches) -> Tidy:
        if len(self.paths) > 1:
            stretches = self._aligned(stretches)
        if self._layout is not None:
            stretches = trimmed(stretches, self._layout, self.name)
        sizes = list(stretches.gather(attrgetter("file", "cells.height")))
        if not any(height for _, height in sizes):
            raise InputError(
                f"{self.name} has no rows below the names {shown(next(stretches.gather(_names)))}. Give a table "
                "with a row for each case, or --no-header (header=False in Python) if those are answers."
            )
        return Tidy(stretches, tidying_of(stretches, self.name, self._reading, self.ordered), sizes)

    def tidy_held(self, stretches: Sequence[Stretch]) -> Tidy:
        """In memory, the fewer the stretches the quicker: those of a file are joined where their types are alike."""
        runs: list[list[Stretch]] = []
        for stretch, schema, before in zip(stretches, self._schemas, [None, *self._schemas], strict=False):
            if not (schema and (schema is before or schema == before) and stretch.file == runs[-1][0].file):
                runs.append([])
            runs[-1].append(stretch)
        joined = [Stretch(pl.concat(one.cells for one in run), run[0].file, n) for n, run in enumerate(runs)]
        return self.tidy(Held(joined))

    def _jobs(self, is_here: bool) -> Iterator[tuple[int, int, Job]]:
        numbers = count()
        for file, path in enumerate(self.paths):
            with open_bytes(path) as stream:
                for job in self._jobs_in(stream, path, is_here):
                    yield file, next(numbers), job

    def _jobs_in(self, stream: BinaryIO, path: str, is_here: bool) -> Iterator[Job]:
        name, reading, start = source_name(path), self._reading, peek(stream, 16)
        if self._layout is not None:  # a later file may be too short to show whether it has a header
            reading = replace(reading, header=bool(self._layout.header))
        kind = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), None)
        if kind is None:
            text = DelimitedFile(stream, name, reading)
            self._layout = self._layout or text.layout
            return map(as_job, text.pieces()) if is_here else text.jobs()
        if kind == "Parquet":
            file = ParquetFile.of(
                plain_file(stream) or stream.read(), name, reading, partition_of(path, self.name)
            )
            self.ordered.update(file.orders)
            return file.jobs(has_company=len(self.paths) > 1)
        if kind == "Excel":
            table, layout = read_sheet(stream, name, reading)
            self._layout = self._layout or layout
        else:
            table = read_labelled(stream, name, reading, kind)
            self.ordered.update(cells.name for cells in table if cells.dtype == pl.Enum)
        return iter([as_job(Piece(table, {}))])

    def _aligned(self, stretches: Stretches) -> Stretches:
        """Columns go by name, in the order of the first file."""
        by_file = dict(stretches.gather(attrgetter("file", "cells.columns")))
        for file, names in by_file.items():
            if odd := sorted(set(names) ^ set(by_file[0])):
                raise InputError(
                    f"{self.paths[file]} and {self.paths[0]} differ in their columns: only one has {listing(odd)}. "
                    "Give files with the same columns, or pick some with a pattern such as 'folder/wave*.csv'."
                )
        if all(names == by_file[0] for names in by_file.values()):
            return stretches
        return stretches.map(partial(_in_order, by_file[0]))


def _stretch_of(file: int, number: int, job: Job) -> Stretch:
    return Stretch(job().cells, file, number)


def _names(stretch: Stretch) -> list[str]:
    return stretch.cells.columns


def _in_order(names: list[str], stretch: Stretch) -> Stretch:
    return replace(stretch, cells=stretch.cells[names])


def joined(tidy: Tidy) -> pl.DataFrame:
    return pl.concat(tidy.stretches.gather(tidy.tidying))
