"""The kernels that answer questions: place a person among the groups, then weigh or rank items for them.

A lane is one group of one start. The layout of ratings and the meaning of odds are those of `kernels`.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.compiled import lanes
from halfseen.compiled.jit import bare_kernel, inlined, kernel
from halfseen.compiled.lanes import WIDTH, load, multiply_add, splat, store
from halfseen.families.recommender.kernels import FACTORS, solve_offset, to_posteriors

_ROUNDING = 1 + 1e-12


class Odds(NamedTuple):
    """A model as the kernels read it."""

    items: Floats
    rows: Ints
    """Each item's row of `table`."""
    table: Floats
    """Rows × lanes, padded to whole vectors."""
    log_shares: Floats
    n_starts: int
    n_groups: int
    user_variance: float


class Seat(NamedTuple):
    """Where `place` puts one person."""

    weights: Floats
    """By lane. They add up to 1 for each start."""
    odds: Floats
    """The person's own offset in each lane."""
    scratch: Floats
    """As long as the longest history, padded, and no shorter than the starts."""


@bare_kernel
def place(model: Odds, rated: Ints, seat: Seat) -> None:
    """The person's offset is solved without groups, and then takes one Newton step in each."""
    odds, width, variance = seat.scratch, len(seat.weights), model.user_variance
    offset = solve_offset(rated, model.items, variance, odds)[0]
    own, one, zero = math.exp(-offset), splat(1.0), splat(0.0)
    for k in range(0, width, WIDTH):
        logs, curvature = load(model.log_shares, k), zero
        gradient = splat(-offset / variance if variance else 0.0)
        for begin in range(0, len(rated), FACTORS):
            product = one
            for t in range(np.uint64(begin), np.uint64(min(begin + FACTORS, len(rated)))):
                row, liked = model.rows[rated[t] >> 1], splat(rated[t] & 1)
                against = splat(own * odds[t]) * load(model.table, row * width + k)
                p = one / (against + one)
                gradient, curvature = gradient + (liked - p), multiply_add(p, one - p, curvature)
                product = product * (p * multiply_add(one - liked, against, liked))
            logs = logs + lanes.log(product)
        step = gradient * splat(variance) / multiply_add(curvature, splat(variance), one)
        store(seat.weights, k, multiply_add(splat(0.5) * step, gradient, logs))
        store(seat.odds, k, lanes.exp(splat(-offset) - step))
    to_posteriors(seat.weights, model.n_starts, model.n_groups, odds)
    for k in range(model.n_starts * model.n_groups, width):
        seat.weights[k] = 0.0


@inlined
def _chance(model: Odds, seat: Seat, item: int) -> float:
    one, total, width = splat(1.0), splat(0.0), len(seat.weights)
    odds, first = splat(model.items[item]), model.rows[item] * width
    for k in range(0, width, WIDTH):
        against = multiply_add(odds * load(seat.odds, k), load(model.table, first + k), one)
        total = total + load(seat.weights, k) / against
    return min(lanes.total(total) / model.n_starts, 1.0)


@kernel
def chances(model: Odds, seat: Seat, starts: Ints, codes: Ints, users: Ints, items: Ints) -> Floats:
    """The probability that each user likes the item beside them. Each user's pairs should be together."""
    found = np.empty(len(users))
    for pair in range(len(users)):
        if pair == 0 or users[pair] != users[pair - 1]:
            place(model, codes[starts[users[pair]] : starts[users[pair] + 1]], seat)
        found[pair] = _chance(model, seat, items[pair])
    return found


@bare_kernel
def rank(
    model: Odds,
    seat: Seat,
    starts: Ints,
    codes: Ints,
    order: Ints,
    best_odds: Floats,
    marks: Ints,
    top: Floats,
) -> None:
    """Fill `top`, users × n × (probability, −item), with heaps of each user's best unrated items.

    Items are tried in `order`, that of their `best_odds` in any lane, until none that is left could get in.
    `top` starts at −1, and so do the `marks` of the items.
    """
    for user in range(len(top)):
        rated, heap = codes[starts[user] : starts[user + 1]], top[user]
        place(model, rated, seat)
        for code in rated:
            marks[code >> 1] = user
        for tried in range(len(order)):
            if (
                tried % WIDTH == 0
                and _ceiling(seat, best_odds[tried]) * _ROUNDING < heap[0, 0] * model.n_starts
            ):
                break
            item = order[tried]
            if marks[item] != user:
                _offer(heap, _chance(model, seat, item), -float(item))


@inlined
def _ceiling(seat: Seat, odds: float) -> float:
    one, total = splat(1.0), splat(0.0)
    for k in range(0, len(seat.weights), WIDTH):
        total = total + load(seat.weights, k) / multiply_add(splat(odds), load(seat.odds, k), one)
    return lanes.total(total)


@inlined
def _offer(heap: Floats, chance: float, tie: float) -> None:
    """Put a better entry in place of the worst, which is the first."""
    if chance < heap[0, 0] or (chance == heap[0, 0] and tie < heap[0, 1]):
        return
    hole, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and _is_below(heap[child + 1, 0], heap[child + 1, 1], heap, child):
            child += 1
        if _is_below(chance, tie, heap, child):
            break
        heap[hole, 0], heap[hole, 1] = heap[child, 0], heap[child, 1]
        hole, child = child, 2 * child + 1
    heap[hole, 0], heap[hole, 1] = chance, tie


@bare_kernel
def _is_below(chance: float, tie: float, heap: Floats, entry: int) -> bool:
    return chance < heap[entry, 0] or (chance == heap[entry, 0] and tie < heap[entry, 1])
