"""A file of titles: one a line, or a table of IDs and titles, with or without a header."""

import csv
import re
from statistics import mode

import polars as pl

from halfseen.errors import InputError
from halfseen.families.recommender.catalog import Titles
from halfseen.families.recommender.ids import UNKNOWN, Cells, Ids
from halfseen.formats.output import PathLike
from halfseen.formats.tables import read_lines

_ID_HEADING = re.compile(r"(?i)(item|movie|film|product|book|song|article|game)?[_ -]?id")
_TITLE_HEADING = re.compile(r"(?i)(\w+[_ -])?(title|name)")


def read_titles(path: PathLike, ids: Ids) -> Titles:
    lines = read_lines(path)
    tabbed = [line.replace("::", "\t") for line in lines]  # as in the older MovieLens files
    for separator in "\t|;,":
        if 2 * sum(separator in line for line in tabbed) <= len(lines):
            continue
        try:
            rows = list(csv.reader(tabbed, delimiter=separator))
        except csv.Error as error:
            raise InputError(f"Cannot read the titles in {path}: {error}. Close every quotation.") from error
        rows = [row for row in rows if len(row) > 1] or [["", ""]]
        id_place = _headed(rows[0], _ID_HEADING, 0)
        keys = [re.sub(r"^(\d+)\.0$", r"\1", key) for key in _cells(rows, id_place)]
        if 2 * (ids.codes(Cells(pl.Series(keys))) != UNKNOWN).sum() <= min(len(ids), len(rows)):
            continue
        if mode(map(len, rows)) == 2 and id_place == 0:  # a title may hold the separator
            titles = [separator.join(row[1:]).strip() for row in rows]
        else:
            titles = _cells(rows, _headed(rows[0], _TITLE_HEADING, 1))
        return dict(zip(keys, titles, strict=True))
    return lines


def _headed(header: list[str], heading: re.Pattern[str], otherwise: int) -> int:
    return next((place for place, cell in enumerate(header) if heading.fullmatch(cell.strip())), otherwise)


def _cells(rows: list[list[str]], place: int) -> list[str]:
    return [row[place].strip() if place < len(row) else "" for row in rows]
