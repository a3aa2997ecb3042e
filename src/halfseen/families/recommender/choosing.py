"""The number of groups and the shrinkage, chosen by how well they predict training ratings that are held out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from halfseen.arrays import Bools, Floats, Ints
from halfseen.data.sources import Source
from halfseen.em import progress
from halfseen.em.settings import Settings
from halfseen.families.recommender.histories import Crowd, Histories
from halfseen.families.recommender.result import Trial
from halfseen.families.recommender.tastes import Tastes
from halfseen.families.recommender.training import TOL, Baseline

GROUPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
SHRINKAGES = (1 / 16, 64.0)
_FOLDS = 10
_ENOUGH_HELD_OUT = 7000
_DOUBLING_COST = 2e-4  # of log-loss: what twice as many groups must gain
_USUAL_SHRINKAGE, _SLIGHT_SHRINKAGE = 4.0, 0.5
_DOUBT = 0.5  # of log-likelihood, over all held-out ratings: what each doubling of a setting must gain
_TRUST = 0.75  # in the gain that two starts promise for more; the whole of it favours too little shrinkage

_FIRST = ((8, 2.0), (3, 0.5))
"""Many faint groups, and a few strong ones. From the first alone, the walk can miss the second."""
_STEPS = ((0, -1), (0, 1), (-2, 0), (2, 0), (1, 0), (-1, 0))
"""Rungs of GROUPS, and doublings of the shrinkage."""

_Point = tuple[int, float]


def choose(
    blocks: Source[Crowd], tally: Ints, n_groups: int | None, shrinkage: float | None, settings: Settings
) -> tuple[Trial, tuple[Trial, ...]]:
    """The best trial and all of them. The search walks downhill, and leaves alone what is given."""
    n_folds = min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / tally.sum()))
    folds = [_Fold.of(blocks, len(tally), settings.seed, fold) for fold in range(n_folds)]
    trials: dict[_Point, Trial] = {}

    def cost(point: _Point) -> float:
        if point not in trials:
            with progress.stage(f"Trying {point[0]} groups, shrinkage {point[1]:g}"):
                loss, count = np.sum([fold.loss(*point, settings) for fold in folds], axis=0).tolist()
            trials[point] = Trial(*point, loss / max(count, 1), int(count))
        return _cost(trials[point])

    first = min(((n_groups or k, shrinkage or strength) for k, strength in _FIRST), key=cost)
    steps = [step for step in _STEPS if (shrinkage if step[1] else n_groups) is None]
    best = _walk(first, cost, steps)
    if best[1] < _SLIGHT_SHRINKAGE and n_groups is None and shrinkage is None:
        # Too few groups do best with slight shrinkage, under which more groups would overfit.
        best = _walk(min(best, (_moved(best, 2, 0)[0], 1.0), key=cost), cost, steps)
    return trials[best], tuple(trials[point] for point in sorted(trials))


def _cost(trial: Trial) -> float:
    """The log-loss, with a charge for groups, and one for unusual settings that matters when few ratings are held."""
    doublings, oddness = math.log2(trial.n_groups), abs(math.log2(trial.shrinkage / _USUAL_SHRINKAGE))
    doubt = _DOUBT * (doublings + oddness) / max(trial.n_held_out, 1)
    return trial.log_loss + _DOUBLING_COST * doublings + doubt


def _walk(best: _Point, cost: Callable[[_Point], float], steps: list[tuple[int, int]]) -> _Point:
    """Go on in the first direction that gains anything, and then begin again."""
    for step in steps:
        point = best
        while cost(_moved(point, *step)) < cost(point):
            point = _moved(point, *step)
        if point != best:
            return _walk(point, cost, steps)
    return best


def _moved(point: _Point, rungs: int, doublings: int) -> _Point:
    n_groups, shrinkage = point
    if rungs:
        return GROUPS[min(max(GROUPS.index(n_groups) + rungs, 0), len(GROUPS) - 1)], shrinkage
    return n_groups, min(max(shrinkage * 2.0**doublings, SHRINKAGES[0]), SHRINKAGES[1])


@dataclass(frozen=True)
class _Split:
    kept: Histories
    held: Histories


@dataclass(frozen=True)
class _Fold:
    baseline: Baseline
    splits: Source[_Split]

    @classmethod
    def of(cls, blocks: Source[Crowd], n_items: int, seed: int, fold: int) -> "_Fold":
        splits = blocks.map(partial(_split, seed, fold))
        kept = splits.map(_kept)
        return cls(Baseline.of(kept, kept.sum(partial(Histories.tally, n_items=n_items))), splits)

    def loss(self, n_groups: int, shrinkage: float, settings: Settings) -> Floats:
        """The total log-loss to expect here of the final fit's number of starts, and the ratings held out."""
        trial = replace(settings, tol=settings.tol and max(settings.tol, TOL))
        n_starts = settings.starts or 1
        tastes, _ = self.baseline.fit(n_groups, shrinkage, min(2, n_starts), trial)
        alone, averaged, count = self.splits.sum(partial(_losses, tastes.starts()))
        # What the starts' noise costs falls as 1 / starts, so two starts show what more would gain.
        return np.array([averaged - _TRUST * (1 - 2 / n_starts) * (alone - averaged), count])


def held_out(block: Crowd, seed: int, fold: int) -> Bools:
    """By a hash (SplitMix64) of user and item, so that neither the order of the rows nor their cutting matters."""
    users = (block.raters() + block.first_user).astype(np.uint64)
    bits = (users << 32 | (block.codes >> 1).astype(np.uint64)) + (int(seed) + 1) * 0x9E3779B97F4A7C15 % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return (bits >> 32) * _FOLDS >> 32 == fold


def _split(seed: int, fold: int, block: Crowd) -> _Split:
    is_held = held_out(block, seed, fold)
    return _Split(block.where(~is_held), block.where(is_held))


def _kept(split: _Split) -> Histories:
    return split.kept


def _losses(starts: list[Tastes], split: _Split) -> Floats:
    """The mean log-loss of single starts, that of their average, and the number of ratings."""
    users, items, liked = split.held.raters(), split.held.codes >> 1, split.held.codes & 1
    chances = np.array([start.chances(split.kept, users, items) for start in starts])
    right = np.abs(chances + (liked - 1)).clip(1e-12)
    return np.array([-np.log(right).sum() / len(starts), -np.log(right.mean(axis=0)).sum(), len(users)])
