"""Advice by name, from a recommender or from plain latent classes of likes and dislikes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.arrays import Floats, Ints, Value
from halfseen.data.table import Table
from halfseen.errors import InputError, check_number, listing, note, suggestion
from halfseen.families.recommender.catalog import Catalog
from halfseen.families.recommender.histories import Histories
from halfseen.families.recommender.ids import UNKNOWN, Cells, Ids
from halfseen.families.recommender.layout import Layout
from halfseen.families.recommender.ratings import Ratings
from halfseen.families.recommender.tastes import Tastes
from halfseen.families.recommender.verdicts import VERDICTS, are_liked, as_rating

_MOST_SUGGESTED_FROM = 50_000
_FAINT = 0.01  # a smaller difference of probability marks no group out
_LEANINGS = ("likes", "dislikes")


@dataclass(frozen=True)
class People:
    ids: Ids
    histories: Histories

    def __post_init__(self) -> None:
        if len(self.ids) != len(self.histories):
            raise InputError("The ratings do not suit the users.")

    def find(self, user: Value) -> Histories:
        if (code := self.ids.code_of(user)) == UNKNOWN:
            texts = self.ids.texts
            hint = suggestion(user, texts[:_MOST_SUGGESTED_FROM]) if texts else self._span()
            raise InputError(
                f"There is no user {user!r}. {hint} For a newcomer give their ratings: --like and --dislike, or "
                "in Python a dictionary."
            )
        return self.histories.between(code, code + 1)

    def _span(self) -> str:
        return f"The users' numbers lie between {self.ids.series[0]} and {self.ids.series[-1]}."


@dataclass(frozen=True)
class Advisor:
    catalog: Catalog
    tastes: Tastes
    tally: NDArray[Any]
    """Items × (dislikes, likes), which are fractions if rows had weights."""
    labels: tuple[str, ...]
    """Of the groups."""
    threshold: float | None = None
    people: People | None = None

    @cached_property
    def raters(self) -> NDArray[Any]:
        return self.tally.sum(axis=1)

    def popularity(self, top: int | None = None, min_ratings: int = 1) -> pl.DataFrame:
        """The items by the share of their raters who liked them."""
        check_number("min_ratings (--min-ratings)", min_ratings, 1, whole=True)
        if top is not None:
            _check_top(top)
        items = np.flatnonzero(self.raters >= min_ratings)
        items = items[np.argsort(-self.tally[items, 1] / self.raters[items], kind="stable")[:top]]
        likes, raters = self.tally[items, 1], self.raters[items]
        return pl.DataFrame(
            {**self.catalog.columns(items), "popularity": likes / raters, "likes": likes, "ratings": raters}
        )

    def known(self) -> People:
        if self.people is None:
            raise InputError(
                "A latent class model does not keep its users' ratings. Give them with --ratings FILE, or give "
                "one person's with --like and --dislike."
            )
        return self.people

    def newcomer(self, ratings: Iterable[tuple[Value, Value | None]]) -> Histories:
        """One person, from items and their ratings: 1 and 0, or stars if the model has a threshold."""
        found = [(name, self.catalog.find(name), rating) for name, rating in ratings]
        given = [(name, item, self._value(name, r)) for name, item, r in found if r is not None and r == r]
        threshold = None if {value for *_, value in given} <= VERDICTS else self.threshold
        verdicts: dict[int, bool] = {}
        for name, item, value in given:
            liked = bool(are_liked(np.array(value), threshold))
            if verdicts.setdefault(item, liked) != liked:
                raise InputError(f"{name!r} is both liked and disliked. Give it one rating.")
        codes = np.array(sorted(2 * item + liked for item, liked in verdicts.items()), dtype=np.int32)
        return Histories(np.array([0, len(codes)], dtype=np.int64), codes)

    def newcomers(self, table: Table, layout: Layout) -> People:
        """The people of another table, known by its ratings alone."""
        ratings = Ratings.of(table, layout, self.threshold, is_training=False)
        theirs, items = ratings.histories(), self.catalog.codes(Cells(ratings.items.series))
        if unknown := ratings.items.series.filter(items == UNKNOWN).to_list():
            if len(unknown) == len(items):
                raise InputError(f"No item of {table.origin} ({listing(unknown, 4)}) is one of the model's.")
            note(f"Left out, because never seen in training: {listing(unknown, 5)}.")
        theirs = theirs.where(items[theirs.codes >> 1] != UNKNOWN)
        codes = 2 * items[theirs.codes >> 1] + (theirs.codes & 1)
        users = theirs.raters().astype(np.int32)
        return People(ratings.users, Histories.of(users, codes, len(theirs), len(self.catalog)))

    def top(self, person: Histories, top: int) -> pl.DataFrame:
        """One person's best unrated items."""
        _check_top(top)
        ((items, chances),) = self.tastes.tops(person, top, n_jobs=1)
        return pl.DataFrame(self._listed(items, chances))

    def tops(self, people: People, top: int, n_jobs: int | None = None) -> Iterator[pl.DataFrame]:
        """Everyone's best unrated items, some users at a time."""
        _check_top(top)
        first = 0
        for items, chances in self.tastes.tops(people.histories, top, n_jobs):
            users, ranks = np.nonzero(items >= 0)
            users_and_ranks = {"user": people.ids.series.gather(first + users), "rank": ranks + 1}
            yield pl.DataFrame({**users_and_ranks, **self._listed(items, chances)})
            first += len(items)

    def groups(self, person: Histories) -> pl.DataFrame:
        """One person's probability of each group, with what marks the group out."""
        names: dict[tuple[str, str], list[str]] = {}
        for group, leaning, name in self._few_telling.select("group", "leaning", self.catalog.column).rows():
            names.setdefault((group, leaning), []).append(str(name))
        marks = {
            leaning: ["; ".join(names.get((group, leaning), ())) for group in self.labels]
            for leaning in _LEANINGS
        }
        chances = {"probability": self.tastes.groups(person)[0], "share": self.tastes.shares[0]}
        return pl.DataFrame({"group": self.labels, **chances, **marks})

    def telling(self, top: int = 5) -> pl.DataFrame:
        """The items that each group likes most above, and most below, the mean of all groups.

        A difference counts by the root of the item's ratings, so that the items shown are known and well measured.
        """
        _check_top(top)
        probs = self.tastes.like_probs()
        overall = self.tastes.shares[0] @ probs
        weights = np.where(np.abs(probs - overall) > _FAINT, (probs - overall) * np.sqrt(self.raters), 0.0)
        order = np.argsort(-weights, axis=1, kind="stable")
        ends = np.stack([order[:, :top], order[:, ::-1][:, :top]], axis=1)
        signs = np.sign(np.take_along_axis(weights[:, np.newaxis], ends, axis=2))
        groups, leanings, ranks = np.nonzero(signs == [[1], [-1]])
        items = ends[groups, leanings, ranks]
        return pl.DataFrame(
            {
                "group": pl.Series(self.labels).gather(groups),
                "leaning": pl.Series(_LEANINGS).gather(leanings),
                **self.catalog.columns(items),
                "in_group": probs[groups, items],
                "overall": overall[items],
                "ratings": self.raters[items],
            }
        )

    @cached_property
    def _few_telling(self) -> pl.DataFrame:
        return self.telling(3)

    def _value(self, name: Value, rating: Value) -> float:
        value = as_rating(rating) if isinstance(rating, Value) else None
        if value is None or (self.threshold is None and value not in VERDICTS):
            raise InputError(f"The rating of {name!r} is {rating!r}. Give 1 for liked and 0 for disliked.")
        return value

    def _listed(self, items: Ints, chances: Floats) -> dict[str, object]:
        is_item = items >= 0
        return {**self.catalog.columns(items[is_item]), "probability": chances[is_item]}


def _check_top(top: int) -> None:
    check_number("top (--top)", top, 1, whole=True)
