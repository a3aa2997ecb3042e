"""What a recommender has learned, in terms of numbered users and items."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from halfseen.arrays import Floats, Ints
from halfseen.compiled.lanes import WIDTH
from halfseen.data.sources import Memory
from halfseen.em import simplex
from halfseen.errors import InputError, check_number
from halfseen.families.recommender import serving
from halfseen.families.recommender.histories import Histories

_MOST_LOGIT = 100.0
_USERS_AT_ONCE = 256
_ENTRIES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Tastes:
    """logit p(like item | group) = the user's offset + item_logits[item] + deviations[start, group, rows[item]].

    The last item stands for any that is new. The first start fitted best, and its groups are those shown.
    """

    item_logits: Floats
    rows: NDArray[np.int64]
    shares: Floats
    """Starts × groups."""
    deviations: Floats
    user_variance: float

    def __post_init__(self) -> None:
        logits, rows, deviations = self.item_logits, self.rows, self.deviations
        is_shaped = logits.ndim == 1 and rows.shape == logits.shape and deviations.ndim == 3
        if not (
            is_shaped and len(rows) > 1 and deviations.size and deviations.shape[:2] == self.shares.shape
        ):
            raise InputError("The deviations do not suit the groups and items.")
        if not 0 <= rows.min() <= rows.max() < deviations.shape[2]:
            raise InputError("An item has no row of deviations.")
        if not all(
            values.min() >= -_MOST_LOGIT and values.max() <= _MOST_LOGIT for values in (logits, deviations)
        ):
            raise InputError(f"The logits must lie within ±{_MOST_LOGIT:g}.")
        simplex.check("The shares", self.shares, simplex.edges_of([self.n_groups]))
        check_number("The users' variance", self.user_variance, 0, _MOST_LOGIT)

    @property
    def n_items(self) -> int:
        return len(self.rows) - 1

    @property
    def n_starts(self) -> int:
        return len(self.shares)

    @property
    def n_groups(self) -> int:
        return self.shares.shape[1]

    def starts(self) -> list["Tastes"]:
        """Each start on its own."""
        pairs = zip(self.shares[:, np.newaxis], self.deviations[:, np.newaxis], strict=True)
        return [replace(self, shares=shares, deviations=deviations) for shares, deviations in pairs]

    def like_probs(self) -> Floats:
        """Groups × items, for a user of no offset."""
        return 1 / (1 + np.exp(-self.item_logits[:-1] - self.deviations[0][:, self.rows[:-1]]))

    def groups(self, people: Histories) -> Floats:
        """People × groups."""
        seat, found = self._seat(people), np.empty((len(people), self.n_groups))
        for person, (first, stop) in enumerate(pairwise(people.starts.tolist())):
            serving.place(self._odds, people.codes[first:stop], seat)
            found[person] = seat.weights[: self.n_groups]
        return found

    def chances(self, people: Histories, users: Ints, items: Ints) -> Floats:
        """The probability that each user likes the item beside them; quickest in the order of the users."""
        pairs = users.astype(np.int64, copy=False), items.astype(np.int64, copy=False)
        return serving.chances(self._odds, self._seat(people), people.starts, people.codes, *pairs)

    def tops(self, people: Histories, top: int, n_jobs: int | None = None) -> Iterator[tuple[Ints, Floats]]:
        """For some people at a time, their best unrated items and probabilities, people × top; −1 past the last."""
        top = min(top, self.n_items)
        step = int(np.clip(_ENTRIES_AT_ONCE // top, 1, _USERS_AT_ONCE))
        blocks = [people.between(first, first + step) for first in range(0, len(people), step)]
        return Memory(blocks, n_jobs).gather(partial(self._top, top, *self._hopes))

    def _top(self, top: int, order: Ints, best_odds: Floats, people: Histories) -> tuple[Ints, Floats]:
        heaps, marks = np.full((len(people), top, 2), -1.0), np.full(self.n_items, -1)
        serving.rank(
            self._odds, self._seat(people), people.starts, people.codes, order, best_odds, marks, heaps
        )
        # Complex numbers sort by their real parts first.
        entries = np.sort(heaps.view(np.complex128)[..., 0], axis=1)[:, ::-1]
        return np.where(entries.real < 0, -1, -entries.imag.astype(np.int64)), entries.real

    def _seat(self, people: Histories) -> serving.Seat:
        width = len(self._odds.log_shares)
        return serving.Seat(
            np.empty(width), np.empty(width), np.zeros(people.longest + WIDTH + self.n_starts)
        )

    @cached_property
    def _odds(self) -> serving.Odds:
        used = self.shares.size
        width = -(-used // WIDTH) * WIDTH
        table, log_shares = np.ones((self.deviations.shape[2], width)), np.zeros(width)
        table[:, :used] = np.exp(-self.deviations.reshape(used, -1)).T
        log_shares[:used] = np.log(np.maximum(self.shares.ravel(), 1e-300))
        sizes = self.n_starts, self.n_groups, float(self.user_variance)
        return serving.Odds(np.exp(-self.item_logits), self.rows, table, log_shares, *sizes)

    @cached_property
    def _hopes(self) -> tuple[Ints, Floats]:
        """The items in the order of their best odds in any group, and those odds."""
        best = (self._odds.items * self._odds.table[:, : self.shares.size].min(axis=1)[self.rows])[:-1]
        order = best.argsort()
        return order, best[order]
