"""From what a command calls DATA, a path or `-` or `example:NAME`, to a table."""

from importlib import resources

import polars as pl

from halfseen.data.sources import Memory
from halfseen.data.table import Piece, Table
from halfseen.errors import InputError, suggestion
from halfseen.formats import tables
from halfseen.formats.output import PathLike
from halfseen.formats.text import source_name

EXAMPLES = ("carcinoma", "gss82", "values")
EXAMPLE_PREFIX = "example:"


def open_table(path: PathLike, reading: tables.Reading, n_jobs: int | None = None) -> Table:
    is_example = str(path).startswith(EXAMPLE_PREFIX)
    frame = example(str(path).removeprefix(EXAMPLE_PREFIX)) if is_example else tables.read(path, reading)
    whole = Piece(tuple(frame.columns), frame)
    return Table(whole.names, Memory(whole.split(), n_jobs), source_name(path), reading.missing)


def example(name: str) -> pl.DataFrame:
    """A shipped survey with a row for each respondent: "carcinoma", "gss82" or "values"."""
    if name not in EXAMPLES:
        raise InputError(f"There is no example table {name!r}. {suggestion(name, EXAMPLES)}")
    patterns = pl.read_csv((resources.files("halfseen.data") / "examples" / f"{name}.csv").read_bytes())
    return patterns.drop("count")[
        patterns.select(pl.int_range(pl.len()).repeat_by("count").explode(empty_as_null=False)).to_series()
    ]
