"""Files of titles, starting values or outcomes: no header, read as they stand, a row a line."""

import math
import re
from contextlib import suppress

import numpy as np

from halfseen.arrays import Floats
from halfseen.errors import InputError, counted
from halfseen.formats.output import PathLike
from halfseen.formats.text import read_text, source_name


def read_lines(path: PathLike, encoding: str | None = None) -> list[str]:
    """Each line without the spaces round it. Blank lines count, except at the end."""
    text = read_text(path, encoding).rstrip()
    if not text:
        raise InputError(f"{source_name(path)} is empty. Give a file with a line for each entry.")
    return [line.strip() for line in text.split("\n")]


def read_numbers(path: PathLike, encoding: str | None = None) -> Floats:
    """Lines × numbers, which spaces, tabs, commas, semicolons or bars separate."""
    lines = {number: line for number, line in enumerate(read_lines(path, encoding), 1) if line.strip(",;|")}
    decimal_commas = all(map(_has_decimal_commas, lines.values())) and any(
        "," in line for line in lines.values()
    )
    rows: list[list[float]] = []
    for number, line in lines.items():
        place = f"{source_name(path)}, line {number}"
        cells = re.split(
            r"\s*[,;|]\s*|\s+", (line.replace(",", ".") if decimal_commas else line).rstrip(",;|")
        )
        rows.append([_number(cell, place) for cell in cells])
        if len(cells) != len(rows[0]):
            raise InputError(
                f"{place}: {counted(len(cells), 'number')}, but the first line has {len(rows[0])}. "
                "Give every line the same number."
            )
    return np.array(rows, dtype=np.float64, ndmin=2)


def _has_decimal_commas(line: str) -> bool:
    """`0,25` alone on its line is one number, while `0,1` is two."""
    cells = re.split(r"[\s;|]+", line.rstrip(";|"))
    plain = all(re.fullmatch(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?", cell) for cell in cells)
    return plain and (len(cells) > 1 or line not in ("0,0", "0,1", "1,0", "1,1"))


def _number(cell: str, place: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(cell.strip('"').replace("−", "-"))):
            return number
    raise InputError(
        f"{place}: {cell[:40]!r} is not a number. The file must hold numbers alone, with no header."
    )
