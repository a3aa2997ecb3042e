"""What a column holds, gathered from its pieces. The tidying is decided from this alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from halfseen.formats.spelling import answer_key
from halfseen.formats.tables.cells import FEW
from halfseen.formats.tables.inquiry import Cells, Inquiry


@dataclass(frozen=True)
class Census:
    spellings: tuple[str, ...]
    """The distinct cells. Of one answer's spellings, the commonest comes first."""
    filled: int
    """The number of cells that are not empty, counted up to a number that no rule tells from more."""


def take_census(by_piece: Iterable[tuple[str, ...]], filled: int) -> Inquiry[Census | None]:
    """From each piece's spellings. None for a column with many distinct cells."""
    filled, spellings = min(filled, FEW + 1), frozenset[str]()
    for own in by_piece:
        if len(spellings := spellings.union(own)) > FEW:
            return None
    if _are_distinct_answers(spellings):
        return Census(tuple(sorted(spellings)), filled)
    counts = sum((yield from Cells().each(_counts)), Counter[str]())
    return Census(
        tuple(sorted(spellings, key=lambda cell: (-counts[cell], not cell.istitle(), cell))), filled
    )


def _counts(cells: pl.Series) -> Counter[str]:
    return Counter(dict(cells.alias("cell").value_counts().cast({"cell": pl.String}).iter_rows()))


@lru_cache(maxsize=256)
def _are_distinct_answers(spellings: frozenset[str]) -> bool:
    return len(set(map(answer_key, spellings))) == len(spellings)
