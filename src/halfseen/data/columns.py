"""What each column of a whole table holds, merged from the tallies of its pieces."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from halfseen.arrays import Value
from halfseen.data.sources import Source
from halfseen.data.tally import Distinct, Tally
from halfseen.formats.spelling import natural_order

MOST_CATEGORIES = 1000
"""Of one column."""


@dataclass(frozen=True)
class Column:
    name: str
    values: tuple[Value, ...]
    """In their declared or natural order. Of a column beyond MOST_CATEGORIES, only the two ends."""
    n_distinct: int
    """Beyond MOST_CATEGORIES, an upper bound."""
    n_answers: int
    is_numeric: bool
    is_whole: bool


@dataclass(frozen=True)
class _Seen:
    """A piece's share of a column, small enough to travel."""

    values: list[Value]
    n_distinct: int
    n_answers: int
    is_whole: bool
    order: Sequence[Value] | None


def describe_columns(names: Sequence[str], tallies: Source[Tally]) -> list[Column]:
    by_column = zip(*tallies.gather(_seen_in), strict=True)
    return [_merged(name, parts) for name, parts in zip(names, by_column, strict=True)]


def _seen_in(tally: Tally) -> list[_Seen]:
    if tally.weights is None or tally.weights.all():
        return [_seen(column, column.counts) for column in tally.columns]
    counted = tally.weights > 0  # a row of weight 0 is as good as absent, and brings no category
    return [
        _seen(column, np.bincount(codes[counted] + 1, minlength=len(column.counts) + 1)[1:])
        for column, codes in zip(tally.columns, tally.codes, strict=True)
    ]


def _seen(column: Distinct, counts: np.ndarray) -> _Seen:
    if len(counts) <= MOST_CATEGORIES:
        listed = counts.tolist()
        values = [value for value, count in zip(column.listed(), listed, strict=True) if count]
        return _Seen(values, len(values), sum(listed), float not in map(type, values), column.order)
    many = column.values
    is_whole = isinstance(many, pl.Series) or not np.mod(many, 1).any()
    ends = Distinct(np.array([many[0], many[-1]]), counts).listed()
    return _Seen(ends, len(counts), int(counts.sum()), is_whole, None)


def _merged(name: str, parts: Sequence[_Seen]) -> Column:
    pieces_with = Counter(value for part in parts for value in part.values)
    is_numeric = not any(isinstance(value, str | bool) for value in pieces_with)
    order = parts[0].order
    if is_numeric:
        values = sorted(pieces_with)
    elif order is not None and all(part.order == order for part in parts):
        values = [value for value in order if value in pieces_with]
    else:
        values = sorted(pieces_with, key=natural_order)
    n_distinct = len(values) + sum(part.n_distinct - len(part.values) for part in parts)
    if n_distinct > MOST_CATEGORIES:
        values = [values[0], values[-1]]
    n_answers = sum(part.n_answers for part in parts)
    is_whole = is_numeric and all(part.is_whole for part in parts)
    return Column(name, tuple(values), n_distinct, n_answers, is_numeric, is_whole)
