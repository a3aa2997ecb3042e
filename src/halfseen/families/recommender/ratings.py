"""A table of ratings as blocks of whole users."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from halfseen.arrays import Ints
from halfseen.data.sources import Source
from halfseen.data.table import Piece, Table
from halfseen.errors import InputError, counted, note
from halfseen.families.recommender.histories import Crowd, Histories, Parcel, crowd_of, parcels
from halfseen.families.recommender.ids import UNKNOWN, Census, Counted, Ids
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
        by_user, by_item, scale, n_blank = Census(), Census(), set(), 0
        for own_users, own_items, own_scale, blanks in table.pieces.gather(partial(_survey, layout)):
            by_user.add(own_users)
            by_item.add(own_items)
            scale, n_blank = scale | own_scale, n_blank + blanks
        if not scale:
            raise InputError(f"There is nothing to go by: {table.origin} has 0 samples with a rating.")
        check_scale(scale, threshold, table.origin)
        threshold = threshold if is_training else later_threshold(scale, threshold)
        users, lengths = by_user.ids()
        items = Ids.named(layout.items) if isinstance(layout, Wide) else by_item.ids()[0]
        split = partial(_parcels, layout, threshold, users, items, _cuts(lengths, len(items)))
        blocks = table.pieces.regroup(split, partial(crowd_of, len(items)))
        tally = blocks.sum(partial(Histories.tally, n_items=len(items)))
        if n_blank:
            note(f"Not counted, for want of a rating: {counted(n_blank, 'row')}.")
        if n_repeats := int(lengths.sum() - n_blank - tally.sum()):
            note(f"Replaced by a later rating of the same user and item: {counted(n_repeats, 'rating')}.")
        return cls(users, items, blocks, tally)

    def histories(self) -> Histories:
        return Histories.joined(self.blocks.gather(_itself))


def _itself(block: Crowd) -> Crowd:
    return block


def _survey(layout: Layout, piece: Piece) -> tuple[Counted, Counted, set[float], int]:
    entries = layout.entries(piece)
    n_blank = int(np.isnan(entries.values).sum())
    return entries.users.counted(), entries.items.counted(), scale_of(entries.values), n_blank


def _cuts(lengths: Ints, n_items: int) -> list[int]:
    """Blocks of about equal numbers of ratings. A small table is one block, and its starts share the threads."""
    ends, size = lengths.cumsum(), max(_BLOCK_RATINGS, _RATINGS_AN_ITEM * n_items)
    n_blocks = 1 if ends[-1] <= size else min(2 * -(-int(ends[-1]) // (2 * size)), _MOST_BLOCKS)
    inner = ends.searchsorted(ends[-1] * np.arange(1, n_blocks) // n_blocks) + 1
    return sorted({0, *inner.tolist(), len(lengths)})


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
