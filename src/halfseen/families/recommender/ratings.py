"""A table of ratings as blocks of whole users."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from halfseen.arrays import Ints
from halfseen.data.sources import Source, itself
from halfseen.data.table import Piece, Table
from halfseen.errors import InputError, counted, note
from halfseen.families.recommender.histories import Crowd, Histories, Parcel, crowd_of, parcels
from halfseen.families.recommender.ids import UNKNOWN, Census, Ids, distinct
from halfseen.families.recommender.layout import Layout, Long, Wide
from halfseen.families.recommender.verdicts import are_liked, check_scale, later_threshold, scale_of

_BLOCK_RATINGS = 1 << 18
_RATINGS_AN_ITEM = 32  # in a block, at least; each block has its own sums for every item
_MOST_BLOCKS = 1 << 14

LIKES_ALONE = (
    "A recommender learns what sets likes apart from dislikes, and an item that someone has not rated is not one "
    "that they dislike."
)


@dataclass(frozen=True)
class Ratings:
    users: Ids
    items: Ids
    blocks: Source[Crowd]
    tally: Ints
    """Items × (dislikes, likes)."""

    @classmethod
    def of(cls, table: Table, layout: Layout, threshold: float | None, is_training: bool = True) -> "Ratings":
        if isinstance(layout, Long) and layout.rating is None:
            raise InputError(
                f"There are users and items in {table.origin}, but no ratings: likes alone will not do. "
                f"{LIKES_ALONE} Add a column with 1 for liked and 0 for disliked."
            )
        by_user, by_item, totals = Census(), Census(), np.zeros(3, np.int64)
        scale: set[float] = set()
        for own_users, own_items, own_scale, own_totals in table.pieces.gather(partial(_survey, layout)):
            by_user.add(own_users)
            by_item.add(own_items)
            scale, totals = scale | own_scale, totals + own_totals
        n_rows, n_blank, n_zeros = totals.tolist()
        if not scale:
            raise InputError(f"There is nothing to go by: {table.origin} has 0 samples with a rating.")
        check_scale(scale, threshold, table.origin)
        threshold = threshold if is_training else later_threshold(scale, threshold)
        users = by_user.ids()
        items = Ids.named(layout.items) if isinstance(layout, Wide) else by_item.ids()
        if isinstance(layout, Wide) and max(scale) > 2 and len(users) * len(items) == n_rows < 3 * n_zeros:
            raise InputError(
                f"Many cells of {table.origin} are 0 and none is blank, so 0 seems to mean unrated. If so, give "
                "--missing 0 (in Python, put NaN in its place). If 0 is a rating, give a row for each rating."
            )
        split = partial(
            _parcels, layout, threshold, users, items, _cuts(table, layout, users, len(items), n_rows)
        )
        blocks = table.pieces.regroup(split, partial(crowd_of, len(items)))
        tally = blocks.sum(partial(Histories.tally, n_items=len(items)))
        if n_blank:
            note(f"Not counted, for want of a rating: {counted(n_blank, 'row')}.")
        if n_repeats := n_rows - n_blank - int(tally.sum()):
            note(f"Replaced by a later rating of the same user and item: {counted(n_repeats, 'rating')}.")
        return cls(users, items, blocks, tally)

    def histories(self) -> Histories:
        return Histories.joined(self.blocks.gather(itself))


def _survey(layout: Layout, piece: Piece) -> tuple[pl.Series, pl.Series, set[float], Ints]:
    """The distinct users and items, the scale, and the numbers of ratings, blanks and zeros."""
    entries = layout.entries(piece)
    values = entries.values
    totals = np.array([len(values), np.count_nonzero(np.isnan(values)), np.count_nonzero(values == 0)])
    return distinct(entries.users.values), distinct(entries.items.values), scale_of(values), totals


def _cuts(table: Table, layout: Layout, users: Ids, n_items: int, n_rows: int) -> list[int]:
    """Blocks of about equal numbers of ratings. A small table is one block, and its starts share the threads."""
    size = max(_BLOCK_RATINGS, _RATINGS_AN_ITEM * n_items)
    if n_rows <= size:
        return [0, len(users)]
    n_blocks, stride = 2 * -(-n_rows // (2 * size)), -(-len(users) // _MOST_BLOCKS)
    ends = table.pieces.sum(partial(_ratings_by_stride, layout, users, stride)).cumsum()
    inner = (ends.searchsorted(n_rows * np.arange(1, n_blocks) // n_blocks) + 1) * stride
    return sorted({0, *inner.clip(max=len(users)).tolist(), len(users)})


def _ratings_by_stride(layout: Layout, users: Ids, stride: int, piece: Piece) -> Ints:
    return np.bincount(users.codes(layout.entries(piece).users) // stride, minlength=_MOST_BLOCKS)


def _parcels(
    layout: Layout, threshold: float | None, users: Ids, items: Ids, cuts: list[int], piece: Piece
) -> list[Parcel]:
    entries = layout.entries(piece)
    raters, codes = users.codes(entries.users), items.codes(entries.items)
    assert UNKNOWN not in (raters.min(initial=0), codes.min(initial=0))  # the kernels check no index
    codes = 2 * codes + are_liked(entries.values, threshold)
    if (is_blank := np.isnan(entries.values)).any():
        raters, codes = raters[~is_blank], codes[~is_blank]
    return parcels(raters, codes, cuts)
