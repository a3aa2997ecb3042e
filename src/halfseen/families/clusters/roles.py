"""What each column of a training table is to a distance: a quantity, a category, an ID or nothing."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from halfseen.arrays import Floats
from halfseen.data.coding import Item
from halfseen.data.columns import Column, describe_columns
from halfseen.data.items import (
    COUNT_NAME,
    ID_NAME,
    Selection,
    check_items,
    is_id,
    is_measurement,
    note_roles,
    refuse_counts_beside,
    refuse_stray_text,
    unused_ids,
)
from halfseen.data.table import Piece, Table
from halfseen.data.tally import tally
from halfseen.errors import InputError, listing
from halfseen.families.clusters.ruler import Metric, quantity

_MOST_CODES = 11  # a scale from 0 to 10
_LEAST_ROWS_A_CODE = 3
_GLANCE = 256
_USUALLY_MEASURED = {"weight", "weights", "wt", "total", "number"}


def choose_items(
    table: Table, metric: str, selection: Selection, numeric: Sequence[str]
) -> tuple[tuple[Item, ...], tuple[str, ...], Metric]:
    """The items, the ID columns, and the metric in place of "auto"."""
    table.require(numeric)
    names, categorical = selection.chosen(table), set(selection.categorical)
    if both := categorical & set(numeric):
        raise InputError(f"{listing(sorted(both))} cannot be both numeric and categorical.")
    # Tallying a column of measurements is slow, and a glance shows most of them for what they are.
    unsettled = [] if metric == "hamming" else [name for name in names if name not in categorical]
    measured = next(table.pieces.gather(partial(_fractional, unsettled)))
    tallied = [name for name in names if name not in measured]
    columns = describe_columns(tallied, table.pieces.map(partial(tally, tallied))) if tallied else []
    settled = {*categorical, *numeric}
    refuse_stray_text(
        table, [c for c in columns if c.name not in settled and metric != "hamming"], _MOST_CODES
    )
    is_unnamed = all(name.isdecimal() for name in names)
    is_matrix = len(table.names) == 1 or (is_unnamed and (selection.is_coded or metric != "auto"))
    ids = [c.name for c in columns if c.n_answers and c.name not in settled and _is_id(c, is_matrix)]
    kept = [column for column in columns if column.n_answers and column.name not in ids]
    categories = {c.name: c for c in kept if c.name not in numeric and _is_category(c, metric, categorical)}
    if metric == "auto" and not categorical:
        quantities = [column for column in kept if column.name not in categories]
        if _are_quantities_too(list(categories.values()), quantities, len(measured), is_unnamed):
            categories = {}
    used = {*measured, *(column.name for column in kept)}
    if categories or not used:
        check_items(table, list(categories.values()))
    _refuse_counts(table, [c for c in kept if c.name not in settled], used, set(categories))
    note_roles(ids, columns)
    items = tuple(
        Item(name, categories[name].values) if name in categories else quantity(name)
        for name in names
        if name in used
    )
    return items, (*ids, *unused_ids(table, names)), _settled(metric, list(categories), len(items), numeric)


def _fractional(names: Sequence[str], piece: Piece) -> set[str]:
    if piece.first_row:
        return set()
    head = piece.rows(0, _GLANCE)
    counted = slice(None) if head.weights is None else head.weights > 0
    if isinstance(head.cells, np.ndarray):
        found = dict(zip(piece.names, _has_fractions(head.cells[counted]), strict=True))
        return {name for name in names if found[name]}
    floats = (name for name in names if head.series(name).dtype.is_float())
    return {name for name in floats if _has_fractions(head.numbers(name)[counted])}


def _has_fractions(numbers: Floats) -> Any:
    return (np.floor(numbers) < numbers).any(axis=0)


def _is_id(column: Column, is_matrix: bool) -> bool:
    """Whole numbers that are all different are amounts, unless they are named or numbered as IDs are."""
    if not column.is_numeric or ID_NAME.fullmatch(column.name):
        return is_id(column)
    low, high = float(column.values[0]), float(column.values[-1])
    is_serial = high - low < 2 * column.n_distinct and (0 <= low < column.n_distinct or low >= 100)
    return is_id(column) and is_serial and not is_matrix


def _is_category(column: Column, metric: str, categorical: set[str]) -> bool:
    if metric == "hamming" or column.name in categorical:
        return True
    if not column.is_numeric:
        is_flag = all(isinstance(value, bool) for value in column.values)
        return not (is_flag and metric in ("euclidean", "manhattan"))
    are_codes = column.is_whole and column.n_distinct <= min(
        _MOST_CODES, column.n_answers / _LEAST_ROWS_A_CODE
    )
    return metric == "auto" and are_codes


def _are_quantities_too(
    codes: Sequence[Column], quantities: Sequence[Column], n_fractional: int, is_unnamed: bool
) -> bool:
    """Columns of few values are no categories if they are constant, or the lesser part of a matrix of amounts.

    Such are the pixels at the edge of an image, and the rarer of some counts.
    """
    n_quantities, n_varying = len(quantities) + n_fractional, sum(column.n_distinct > 1 for column in codes)
    if not (n_quantities and all(column.is_numeric for column in codes)):
        return False
    is_one_scale = not n_fractional and not any(map(is_measurement, quantities))
    return not n_varying or (n_quantities > 2 * n_varying and (is_unnamed or is_one_scale))


def _refuse_counts(table: Table, undecided: Sequence[Column], used: set[str], categories: set[str]) -> None:
    for column in (column for column in undecided if COUNT_NAME.fullmatch(column.name)):
        others = used - {column.name}
        is_measured = column.name.casefold() in _USUALLY_MEASURED and not others <= categories
        if column.is_whole and others and not is_measured:
            try:
                refuse_counts_beside(table, sorted(others), Selection([column.name]))
            except InputError as error:
                raise InputError(f"{error} If it is a quantity, name it in --numeric (numeric=).") from None


def _settled(metric: str, categories: Sequence[str], n_items: int, numeric: Sequence[str]) -> Metric:
    if metric == "auto":
        return "hamming" if len(categories) == n_items else "gower" if categories else "euclidean"
    if metric == "hamming" and numeric:
        raise InputError("Hamming distance takes every column as categories. For --numeric, use gower.")
    if metric in ("euclidean", "manhattan") and categories:
        raise InputError(
            f"{metric.capitalize()} distance and k-means need numbers, and these columns hold categories: "
            f"{listing(categories)}. Use k-medoids with --metric gower, or leave them out with --ignore."
        )
    return metric  # type: ignore[return-value]
