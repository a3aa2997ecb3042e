"""What a column holds, gathered from its pieces. The tidying is decided from this alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from halfseen.formats.spelling import answer_key
from halfseen.formats.tables.cells import FEW


@dataclass(frozen=True)
class Census:
    spellings: tuple[str, ...] | None
    """The distinct cells, None if they are many. Of one answer's spellings, the commonest comes first."""
    filled: int
    """The number of cells that are not empty."""


def take_census(parts: Sequence[pl.Series]) -> Census:
    filled = sum(len(part) - part.null_count() for part in parts)
    spellings: dict[str, None] = {}
    for part in parts:
        values = part.dtype.categories if isinstance(part.dtype, pl.Enum) else _distinct(part)
        spellings |= dict.fromkeys(map(str, values.head(FEW + 1)))
        if len(spellings) > FEW:
            return Census(None, filled)
    if len(set(map(answer_key, spellings))) == len(spellings):
        return Census(tuple(sorted(spellings)), filled)
    counts = Counter[str]()
    for part in parts:
        counts.update({str(value): count for value, count in part.alias("").value_counts().iter_rows()})
    return Census(
        tuple(sorted(spellings, key=lambda cell: (-counts[cell], not cell.istitle(), cell))), filled
    )


def _distinct(cells: pl.Series) -> pl.Series:
    """All distinct cells, or more than a few."""
    if len(cells) > 20 * FEW and len(first := cells.head(20 * FEW).unique().drop_nulls()) > FEW:
        return first
    return cells.unique().drop_nulls()
