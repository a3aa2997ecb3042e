"""Tables that are not text: Parquet, Excel, SPSS and Stata."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import BinaryIO

import polars as pl

from halfseen.arrays import Value
from halfseen.errors import InputError, listing, note, suggestion
from halfseen.formats.spelling import answer_key, natural_order, plain
from halfseen.formats.tables.layout import Layout, check_width, find_layout
from halfseen.formats.tables.reading import Reading, Treatment
from halfseen.formats.text import check_unzipped_size

_HEAD_ROWS = 1000
_MOST_UNLABELLED = 12


def extra(module: str, name: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}. Install it with: pip install 'halfseen[{name}]'"
        ) from error


@contextmanager
def _as_format(name: str, kind: str) -> Iterator[None]:
    """The libraries have no common error for a damaged file, and those in Rust may panic."""
    try:
        yield
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {name} as {kind} ({cause}). Save it again, or as CSV.") from error


def read_parquet(stream: BinaryIO, name: str, reading: Reading) -> pl.DataFrame:
    with _as_format(name, "Parquet"):
        return _plainly_typed(pl.read_parquet(stream), name, reading)


def _plainly_typed(table: pl.DataFrame, name: str, reading: Reading) -> pl.DataFrame:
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


def read_sheet(stream: BinaryIO, name: str, reading: Reading) -> tuple[pl.DataFrame, Layout]:
    fastexcel = extra("fastexcel", "excel", f"Reading {name}")
    with _as_format(name, "an Excel workbook"):
        content = stream.read()
        if content.startswith(b"PK"):
            check_unzipped_size(sum(part.file_size for part in zipfile.ZipFile(stream).infolist()), name)
        book = fastexcel.read_excel(content)
        sheet = _chosen_sheet(book.sheet_names, name, reading.sheet)
        cells = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
        head = cells.head(_HEAD_ROWS).fill_null("").iter_rows()
        layout = find_layout([(line, list(row)) for line, row in enumerate(head, 1)], name, reading)
        cells = cells.slice(min(layout.first_line - 1, cells.height))
        cells.columns = layout.names
        return cells, layout


def _chosen_sheet(sheets: list[str], name: str, wanted: str | None) -> str:
    if wanted is None:
        if len(sheets) > 1:
            note(f"{name}: read the first of the sheets {listing(sheets)}. --sheet (sheet=) names another.")
        return sheets[0]
    if wanted in sheets:
        return wanted
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    raise InputError(f"{name} has no sheet {wanted!r}. {suggestion(wanted, sheets)}")


def read_labelled(stream: BinaryIO, name: str, reading: Reading, program: str) -> pl.DataFrame:
    """An SPSS or Stata file: declared missing codes are blanks, and value labels are the answers."""
    pyreadstat = extra("pyreadstat", program.lower(), f"Reading {name}")
    read = pyreadstat.read_sav if program == "SPSS" else pyreadstat.read_dta
    with _as_format(name, f"a file of {program}"):
        table, about = read(io.BytesIO(stream.read()), encoding=reading.encoding, output_format="polars")
        table = _plainly_typed(table, name, reading)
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
