"""Tables whose columns have types: SPSS and Stata, and what they share with Parquet."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import BinaryIO

import polars as pl

from halfseen.arrays import Value
from halfseen.errors import InputError
from halfseen.formats.spelling import answer_key, natural_order, plain
from halfseen.formats.tables.layout import check_width
from halfseen.formats.tables.reading import Reading, Treatment

_MOST_UNLABELLED = 12


def extra(module: str, name: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}. Install it with: pip install 'halfseen[{name}]'"
        ) from error


@contextmanager
def as_format(name: str, kind: str) -> Iterator[None]:
    """The libraries have no common error for a damaged file, and those in Rust may panic."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # each library's panic is a class of its own, and no Exception
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {name} as {kind} ({cause}). Save it again, or as CSV.") from error


def plainly_typed(table: pl.DataFrame, name: str, reading: Reading) -> pl.DataFrame:
    """Numbers, Enums and text."""
    check_width(table.width, name)
    columns = []
    for cells, treatment in zip(table, reading.treatments(table.columns).values(), strict=True):
        if cells.dtype.is_nested():
            if treatment.used:
                raise InputError(
                    f"{name}: column {cells.name!r} holds lists or records, not answers. "
                    "Leave it out with --ignore (ignore= in Python)."
                )
            cells = pl.Series(
                cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String
            )
        elif cells.dtype == pl.Duration:
            cells = cells.dt.to_string()
        elif cells.dtype == pl.Float32:  # by way of text, so that 0.1 stays 0.1
            cells = cells.cast(pl.String).cast(pl.Float64)
        elif not (cells.dtype.is_integer() or cells.dtype in (pl.Float64, pl.Enum)):
            cells = cells.cast(pl.String)
        columns.append(cells)
    return pl.DataFrame(columns)


def read_labelled(stream: BinaryIO, name: str, reading: Reading, program: str) -> pl.DataFrame:
    """An SPSS or Stata file: declared missing codes are blanks, and value labels are the answers."""
    pyreadstat = extra("pyreadstat", program.lower(), f"Reading {name}")
    read = pyreadstat.read_sav if program == "SPSS" else pyreadstat.read_dta
    with as_format(name, f"a file of {program}"):
        table, about = read(io.BytesIO(stream.read()), encoding=reading.encoding, output_format="polars")
        table = plainly_typed(table, name, reading)
    treatments, labels = reading.treatments(table.columns), about.variable_value_labels
    return pl.DataFrame([_labelled(codes, labels.get(codes.name), treatments[codes.name]) for codes in table])


def _labelled(codes: pl.Series, labels: Mapping[Value, str] | None, treatment: Treatment) -> pl.Series:
    if not labels or treatment.numeric:
        return codes
    present = sorted(codes.unique().drop_nulls(), key=natural_order)
    answers = [code for code in present if answer_key(code) not in treatment.missing]
    known = set(map(answer_key, treatment.known or ()))
    known_by_code = known & set(map(answer_key, answers)) and not known & set(
        map(answer_key, labels.values())
    )
    if known_by_code or sum(code not in labels for code in answers) > _MOST_UNLABELLED:
        return codes
    words = {code: labels.get(code) or str(plain(code)) for code in answers}
    uses = Counter(map(answer_key, words.values()))
    names = [
        word if uses[answer_key(word)] == 1 else f"{word} ({plain(code)})" for code, word in words.items()
    ]
    order = pl.Enum(pl.Series(names, dtype=pl.String).unique(maintain_order=True))
    return codes.replace_strict(
        pl.Series(answers, dtype=codes.dtype), pl.Series(names, dtype=order), default=None, return_dtype=order
    )
