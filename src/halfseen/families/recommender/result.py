"""A fitted recommender, and what it says about pairs of a user and an item."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.arrays import Bools, Floats, Ints
from halfseen.data.coding import append_columns
from halfseen.data.files import open_table
from halfseen.data.sources import Memory
from halfseen.data.table import Piece, Table
from halfseen.em.search import Record
from halfseen.errors import InputError, check_number, counted, note
from halfseen.families.recommender.advisor import Advisor, People
from halfseen.families.recommender.catalog import Catalog
from halfseen.families.recommender.detection import find_layout, id_columns
from halfseen.families.recommender.histories import Histories
from halfseen.families.recommender.ids import UNKNOWN, Ids
from halfseen.families.recommender.layout import Entries, Layout, Long, Wide
from halfseen.families.recommender.tastes import Tastes
from halfseen.families.recommender.verdicts import are_liked, check_scale, later_threshold, scale_of
from halfseen.families.result import Result
from halfseen.formats.output import PathLike
from halfseen.formats.tables import Reading

CLIP = 0.02
"""Log-loss is taken of probabilities no nearer than this to 0 and 1; popularity's would otherwise be infinite."""
_PAIRS_AT_ONCE = 1 << 22  # a user is placed among the groups once for so many pairs
_PAIRS_A_THREAD = 1 << 13


@dataclass(frozen=True)
class Trial:
    """How some settings did on held-out training ratings."""

    n_groups: int
    shrinkage: float
    log_loss: float
    n_held_out: int


class Judged(NamedTuple):
    """A piece's pairs. A new user or item has the number after the last."""

    entries: Entries
    users: Ints
    items: Ints
    chances: Floats


@dataclass(frozen=True)
class RecommenderFit(Result):
    kind = "recommender"

    catalog: Catalog
    people: People
    tastes: Tastes
    shrinkage: float
    record: Record
    trials: tuple[Trial, ...] = ()
    threshold: float | None = None
    columns: tuple[str, ...] = ()
    """Of a long training table: user, item and rating."""
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.tastes.n_items != len(self.catalog) or len(self.columns) not in (0, 3):
            raise InputError("The tastes do not suit the items.")
        self.people.histories.check(len(self.people.ids), len(self.catalog))
        check_number("The number of ratings", self.n_ratings, 1)

    @property
    def n_ratings(self) -> int:
        return len(self.people.histories.codes)

    @cached_property
    def advisor(self) -> Advisor:
        labels = tuple(f"group {k}" for k in range(self.tastes.n_groups))
        tally = self.people.histories.tally(len(self.catalog))
        return Advisor(self.catalog, self.tastes, tally, labels, self.threshold, self.people)

    def facts(self) -> dict[str, Any]:
        return {
            "log_likelihood": self.record.log_likelihood,
            "n_rows": self.n_ratings,
            "converged": self.record.converged,
            "n_iter": self.record.n_iter,
            "n_users": len(self.people.ids),
            "n_items": len(self.catalog),
            "n_ratings": self.n_ratings,
            "n_likes": int(self.advisor.tally[:, 1].sum()),
            "threshold": self.threshold,
            "k": self.tastes.n_groups,
            "shrinkage": self.shrinkage,
            "starts": self.tastes.n_starts,
            "shares": self.tastes.shares[0],
            "trials": [asdict(trial) for trial in self.trials],
            "telling": self.advisor.telling().to_dicts(),
        }

    def read(self, path: PathLike, reading: Reading, n_jobs: int | None = None) -> Table:
        missing, known = (*self.missing, *reading.missing), id_columns(*self.columns[:2])
        reading = replace(reading, missing=missing, known=known, has_ids=True)
        reading = replace(reading, columns=self.columns, key_columns=self.columns[:2])
        return open_table(path, reading, n_jobs).spelled_as(self.columns)

    def layout_of(self, table: Table) -> Layout:
        """As in training, where the columns allow."""
        if self.columns and set(self.columns[:2]) <= set(table.names):
            user, item, rating = self.columns
            if rating in table.names:
                return Long(user, item, rating)
            others = (name for name in table.names if name not in (user, item))
            return find_layout(table, [user, item, *others], "long", in_order=True)
        return find_layout(table, table.names, "long" if len(table.names) == 2 < len(self.catalog) else None)

    def predictions(self, data: Table) -> Iterator[pl.DataFrame]:
        layout = self.layout_of(data)
        user, item = "user", "item"
        if isinstance(layout, Long):
            user, item, layout = layout.user, layout.item, replace(layout, rating=None)
        for judged in self.judged(data, layout):
            pairs = pl.DataFrame({user: judged.entries.users.series(), item: judged.entries.items.series()})
            yield append_columns(pairs, {"probability": judged.chances})

    def scores(self, data: Table, layout: Layout | None = None) -> dict[str, Any]:
        users, items, values, chances = self._rated(data, layout or self.layout_of(data))
        check_scale(scale := scale_of(values), self.threshold, data.origin)
        liked = are_liked(values, later_threshold(scale, self.threshold))
        tally = self.advisor.tally
        overall = tally[:, 1].sum() / self.n_ratings
        raters = np.append(self.advisor.raters, 0)
        popular = np.where(raters > 0, np.append(tally[:, 1], 0) / raters.clip(1), overall)[items]
        if n_seen := self._count_seen(users, items):
            note(
                f"The scores flatter the model: it was fitted to {n_seen:,} of these {len(liked):,} ratings."
            )
        if liked.all() or not liked.any():
            note(f"There is no AUC, since every rating in {data.origin} is the same.")
        return {
            **_measures(liked, chances),
            **{f"popularity_{name}": value for name, value in _measures(liked, popular).items()},
            "n_rows": len(liked),
            "n_new_users": int((users == len(self.people.ids)).sum()),
            "n_new_items": int((items == len(self.catalog)).sum()),
        }

    def judged(self, table: Table, layout: Layout) -> Iterator[Judged]:
        """Each piece's pairs with their probabilities."""
        if isinstance(layout, Wide) and layout.user is None:
            self._check_same_rows(table)
        batch: list[Judged] = []
        n_pairs, n_known = 0, np.zeros(2, np.int64)
        for piece in table.pieces.gather(partial(_numbered, self.people.ids, self.catalog, layout)):
            batch.append(piece)
            n_pairs += len(piece.users)
            n_known += (piece.users < len(self.people.ids)).sum(), (piece.items < len(self.catalog)).sum()
            if len(batch) * len(piece.users) >= _PAIRS_AT_ONCE:
                yield from self._with_chances(batch, table.pieces.threads)
                batch = []
        if batch:
            yield from self._with_chances(batch, table.pieces.threads)
        for noun, known in zip(("user", "item"), n_known.tolist(), strict=True):
            if n_pairs > 1 and not known:
                note(
                    f"No {noun} of {table.origin} is one that the model knows. Check the order of the columns."
                )
            elif known < n_pairs:
                pairs = counted(n_pairs - known, "pair")
                note(f"Taken as new, because never seen in training as written: the {noun} of {pairs}.")

    def _with_chances(self, batch: list[Judged], threads: int) -> Iterator[Judged]:
        users = np.concatenate([one.users for one in batch])
        items = np.concatenate([one.items for one in batch])
        parts = np.array_split(users.argsort(), 1 + len(users) // _PAIRS_A_THREAD)
        chances = np.empty(len(users))
        found = Memory(parts, threads).gather(
            lambda rows: self.tastes.chances(self._everyone, users[rows], items[rows])
        )
        for rows, own in zip(parts, found, strict=True):
            chances[rows] = own
        ends = np.cumsum([len(one.users) for one in batch])
        for one, own in zip(batch, np.split(chances, ends[:-1]), strict=True):
            yield one._replace(chances=own)

    @cached_property
    def _everyone(self) -> Histories:
        """The known users, and last someone who has rated nothing."""
        known = self.people.histories
        return Histories(np.append(known.starts, known.starts[-1]), known.codes)

    def _rated(self, table: Table, layout: Layout) -> list[Any]:
        """The users, items, ratings and probabilities of the pairs that have a rating."""
        if isinstance(layout, Long) and layout.rating is None:
            raise InputError(f"There is nothing to score: {table.origin} has no column of ratings.")
        pieces = (
            (one.users, one.items, one.entries.values, one.chances) for one in self.judged(table, layout)
        )
        columns = [np.concatenate(column) for column in zip(*pieces, strict=True)]
        if not (is_rated := ~np.isnan(columns[2])).any():
            raise InputError(f"There is nothing to score: no row of {table.origin} has a rating.")
        return [column[is_rated] for column in columns]

    def _count_seen(self, users: Ints, items: Ints) -> int:
        known = self.people.histories
        seen = known.raters() << 32 | known.codes >> 1
        pairs = np.sort(users.astype(np.int64) << 32 | items)
        return int((seen.take(seen.searchsorted(pairs), mode="clip") == pairs).sum())

    def _check_same_rows(self, table: Table) -> None:
        n_rows, users = table.pieces.sum(len), self.people.ids
        if self.columns or n_rows != len(users) or users.numbers is None or users.numbers[-1] != n_rows - 1:
            raise InputError(
                f"{table.origin} has {counted(n_rows, 'row')} and no column of users, so its rows cannot be matched "
                f"with the model's {counted(len(users), 'user')}. Add a first column `user`, or give a row for "
                "each pair of a user and an item."
            )


def _numbered(users: Ids, catalog: Catalog, layout: Layout, piece: Piece) -> Judged:
    entries = layout.entries(piece)
    raters, items = users.codes(entries.users), catalog.codes(entries.items)
    raters[raters == UNKNOWN], items[items == UNKNOWN] = len(users), len(catalog)
    return Judged(entries, raters, items, np.empty(0))


def _measures(liked: Bools, chances: Floats) -> dict[str, float]:
    loss = -np.log(np.where(liked, chances, 1 - chances).clip(CLIP, 1 - CLIP)).mean()
    likes, dislikes = np.sort(chances[liked]), np.sort(chances[~liked])
    if not (len(likes) and len(dislikes)):
        return {"log_loss": float(loss)}
    below = dislikes.searchsorted(likes, "left").sum() + dislikes.searchsorted(likes, "right").sum()
    return {"auc": float(below / (2 * len(likes) * len(dislikes))), "log_loss": float(loss)}
