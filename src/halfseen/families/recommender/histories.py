"""Ratings as integers, user by user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from halfseen.arrays import Bools, Ints
from halfseen.compiled.jit import kernel
from halfseen.errors import InputError

Codes = NDArray[np.int32]


@dataclass(frozen=True)
class Histories:
    """What some users have rated. User u's codes are `codes[starts[u]:starts[u + 1]]`."""

    starts: NDArray[np.int64]
    codes: Codes
    """2 × item + liked."""

    @classmethod
    def of(cls, users: Codes, codes: Codes, n_users: int, n_items: int) -> "Histories":
        """From ratings in any order. Of a pair that is repeated, the last rating counts."""
        return cls(*_by_user(users, codes, n_users, n_items))

    @classmethod
    def joined(cls, parts: Iterable["Histories"]) -> "Histories":
        parts = list(parts)
        starts = np.concatenate([[0], *(part.lengths for part in parts)]).cumsum()
        return cls(starts, np.concatenate([part.codes for part in parts]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def check(self, n_users: int, n_items: int) -> None:
        starts, codes = self.starts, self.codes
        is_cut = starts.shape == (n_users + 1,) and starts[0] == 0 and codes.shape == (starts[-1],)
        if not (is_cut and starts.min() >= 0 and (self.lengths >= 0).all()):
            raise InputError("The ratings do not suit the users.")
        if not 0 <= codes.min(initial=0) <= codes.max(initial=0) < 2 * n_items:
            raise InputError("The ratings do not suit the items.")

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    def raters(self) -> Ints:
        """Each rating's user."""
        return np.arange(len(self)).repeat(self.lengths)

    def between(self, first: int, stop: int) -> "Histories":
        starts = self.starts[first : stop + 1]
        return Histories(starts - starts[0], self.codes[starts[0] : starts[-1]])

    def where(self, kept: Bools) -> "Histories":
        """The same users with only these of their ratings."""
        places = np.flatnonzero(kept)
        return Histories(places.searchsorted(self.starts), self.codes[places])

    def tally(self, n_items: int) -> Ints:
        """Items × (dislikes, likes)."""
        return np.bincount(self.codes, minlength=2 * n_items).reshape(n_items, 2)


@dataclass(frozen=True)
class Parcel:
    """Ratings in the table's order, on their way to the block of `n_users` from `first_user` on."""

    first_user: int
    n_users: int
    users: Codes
    codes: Codes


@dataclass(frozen=True)
class Crowd(Histories):
    """A block of the training users."""

    first_user: int


def parcels(users: Codes, codes: Codes, cuts: Sequence[int]) -> list[Parcel]:
    """The ratings of users `cuts[i]` up to `cuts[i + 1]`, for each i."""
    if len(cuts) == 2:
        return [Parcel(0, cuts[1], users, codes)]
    blocks = (np.searchsorted(cuts, users, side="right") - 1).astype(np.uint16)
    order = blocks.argsort(kind="stable")
    ends = np.bincount(blocks, minlength=len(cuts) - 1).cumsum()
    return [
        Parcel(cuts[i], cuts[i + 1] - cuts[i], users[rows] - cuts[i], codes[rows])
        for i, rows in enumerate(np.split(order, ends[:-1]))
    ]


def crowd_of(n_items: int, parts: Sequence[Parcel]) -> Crowd:
    users, codes = (np.concatenate([getattr(part, name) for part in parts]) for name in ("users", "codes"))
    return Crowd(*_by_user(users, codes, parts[0].n_users, n_items), parts[0].first_user)


@kernel
def _stable_order(keys: Codes, n_keys: int, others: Codes, shift: int) -> tuple[Codes, Codes]:
    """Both arrays in the order of `keys >> shift`, by counting."""
    places = np.zeros(n_keys + 1, np.int64)
    for key in keys:
        places[(key >> shift) + 1] += 1
    for key in range(n_keys):
        places[key + 1] += places[key]
    sorted_keys, sorted_others = np.empty_like(keys), np.empty_like(keys)
    for t in range(len(keys)):
        place = places[keys[t] >> shift]
        places[keys[t] >> shift] = place + 1
        sorted_keys[place], sorted_others[place] = keys[t], others[t]
    return sorted_keys, sorted_others


def _by_user(users: Codes, codes: Codes, n_users: int, n_items: int) -> tuple[NDArray[np.int64], Codes]:
    codes, users = _stable_order(codes, n_items, users, 1)
    users, codes = _stable_order(users, n_users, codes, 0)
    is_repeated = (codes[1:] ^ codes[:-1] < 2) & (users[1:] == users[:-1])
    if is_repeated.any():
        is_last = np.append(~is_repeated, True)
        users, codes = users[is_last], codes[is_last]
    return users.searchsorted(np.arange(n_users + 1, dtype=np.int32)), codes
