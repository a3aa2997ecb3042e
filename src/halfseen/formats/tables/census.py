"""What a column holds, gathered from its pieces. The tidying is decided from this alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import polars as pl

from halfseen.formats.spelling import answer_key
from halfseen.formats.tables.cells import FEW


class Part:
    """The cells of one column in one piece."""

    def __init__(self, cells: pl.Series) -> None:
        self.cells, self.dtype = cells, cells.dtype
        self.filled = len(cells) - cells.null_count()

    @cached_property
    def spellings(self) -> tuple[str, ...]:
        """The distinct cells, or else more than a few of them. An Enum's stand in the order of its codes."""
        if isinstance(self.dtype, pl.Enum):
            return tuple(self.dtype.categories.to_list())
        values = self.cells.head(20 * FEW).unique().drop_nulls()
        if len(values) <= FEW and len(self.cells) > 20 * FEW:
            values = self.cells.unique().drop_nulls()
        return tuple(map(str, values.head(FEW + 1)))


@dataclass(frozen=True)
class Census:
    spellings: tuple[str, ...]
    """The distinct cells. Of one answer's spellings, the commonest comes first."""
    filled: int
    """The number of cells that are not empty, counted up to a number that no rule tells from more."""


def take_census(parts: Sequence[Part]) -> Census | None:
    """None for a column with many distinct cells."""
    filled = min(sum(part.filled for part in parts), FEW + 1)
    spellings = frozenset().union(*(part.spellings for part in parts))
    if len(spellings) > FEW:
        return None
    if _are_distinct_answers(spellings):
        return Census(tuple(sorted(spellings)), filled)
    counts = Counter[str]()
    for part in parts:
        counts.update({str(cell): count for cell, count in part.cells.alias("").value_counts().iter_rows()})
    return Census(
        tuple(sorted(spellings, key=lambda cell: (-counts[cell], not cell.istitle(), cell))), filled
    )


@lru_cache(maxsize=256)
def _are_distinct_answers(spellings: frozenset[str]) -> bool:
    return len(set(map(answer_key, spellings))) == len(spellings)
