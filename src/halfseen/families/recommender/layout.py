"""How a table holds ratings: a row for each (long), or a row for each user and a column for each item (wide)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from halfseen.arrays import Floats
from halfseen.data.table import Piece
from halfseen.errors import InputError
from halfseen.families.recommender.ids import Cells
from halfseen.families.recommender.verdicts import ratings_in


@dataclass(frozen=True)
class Entries:
    """A piece's ratings: NaN where a long table leaves one blank, and none if it has pairs alone."""

    users: Cells
    items: Cells
    values: Floats


@dataclass(frozen=True)
class Long:
    user: str
    item: str
    rating: str | None = None

    def entries(self, piece: Piece) -> Entries:
        _refuse_counts(piece)
        values = np.empty(0) if self.rating is None else ratings_in(piece, self.rating)
        return Entries(Cells.of(piece, self.user), Cells.of(piece, self.item), values)


@dataclass(frozen=True)
class Wide:
    user: str | None
    """Without a column of IDs, users go by their row's number, from 0."""
    items: tuple[str, ...]

    def entries(self, piece: Piece) -> Entries:
        _refuse_counts(piece)
        numbered = Cells(pl.Series(np.arange(len(piece), dtype=np.int64) + piece.first_row))
        users = numbered if self.user is None else Cells.of(piece, self.user)
        if isinstance(piece.cells, np.ndarray) and self.items == piece.names:
            matrix = piece.cells.T
        else:
            matrix = np.array([ratings_in(piece, name) for name in self.items])
        rows, columns = np.nonzero((matrix == matrix).T)
        values = matrix[columns, rows].astype(np.float64)
        return Entries(Cells(users.series(), rows), Cells(pl.Series(self.items), columns), values)


Layout = Long | Wide


def _refuse_counts(piece: Piece) -> None:
    if piece.weights is not None:
        raise InputError("A recommender counts each user's rating of an item once. Leave out --counts.")
