"""The number of groups and the shrinkage, chosen by how well they predict training ratings that are held out."""

import math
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
from halfseen.families.recommender.training import Baseline

GROUPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
SHRINKAGES = tuple(2.0**power for power in range(-4, 7))
_FIRST = (8, 2.0)
_FOLDS = 5
_ENOUGH_HELD_OUT = 10_000
_TRIAL_STARTS = 4
_TRIAL_TOL = 1e-3
_DOUBLING_COST = 2e-4  # of log-loss: what twice as many groups must gain


def choose(
    blocks: Source[Crowd], tally: Ints, n_groups: int | None, shrinkage: float | None, settings: Settings
) -> tuple[Trial, tuple[Trial, ...]]:
    """The best trial and all of them. The search walks along the two ladders, and leaves alone what is given."""
    n_folds = min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / tally.sum()))
    folds = [_Fold.of(blocks, len(tally), settings.seed, fold) for fold in range(n_folds)]
    trials: dict[tuple[int, float], Trial] = {}

    def cost(point: tuple[int, float]) -> float:
        if point not in trials:
            with progress.stage(f"Trying {point[0]} groups, shrinkage {point[1]:g}"):
                loss, count = sum(fold.loss(*point, settings) for fold in folds).tolist()  # type: ignore[union-attr]
            trials[point] = Trial(*point, loss / max(count, 1), int(count))
        return trials[point].log_loss + _DOUBLING_COST * math.log2(point[0])

    best = (n_groups or _FIRST[0], shrinkage or _FIRST[1])
    while True:
        before = best
        for step in _steps(n_groups is None, shrinkage is None):
            while (next_point := _moved(best, *step)) != best and cost(next_point) < cost(best):
                best = next_point
            if best != before:
                break
        else:
            return trials[best], tuple(
                sorted(trials.values(), key=lambda trial: (trial.n_groups, trial.shrinkage))
            )


def _steps(groups_are_free: bool, shrinkage_is_free: bool) -> list[tuple[int, int]]:
    """Fewer groups have more ratings each, and so want more shrinkage: hence the diagonal steps."""
    if not groups_are_free:
        return [(0, 1), (0, -1)]
    if not shrinkage_is_free:
        return [(-2, 0), (2, 0), (-1, 0), (1, 0)]
    return [(0, 1), (0, -1), (-2, 0), (-1, 0), (-2, 1), (2, -1)]


def _moved(point: tuple[int, float], more_groups: int, more_shrinkage: int) -> tuple[int, float]:
    n_groups, shrinkage = point
    if more_groups:
        n_groups = GROUPS[min(max(GROUPS.index(n_groups) + more_groups, 0), len(GROUPS) - 1)]
    if more_shrinkage:
        shrinkage = min(max(shrinkage * 2.0**more_shrinkage, SHRINKAGES[0]), SHRINKAGES[-1])
    return n_groups, shrinkage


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
        """The total log-loss of the held-out ratings, and their number."""
        tol = settings.tol and max(settings.tol, _TRIAL_TOL)
        n_starts = min(settings.starts or _TRIAL_STARTS, _TRIAL_STARTS)
        tastes, _ = self.baseline.fit(n_groups, shrinkage, n_starts, replace(settings, tol=tol))
        return self.splits.sum(partial(_loss, tastes))


def held_out(block: Crowd, seed: int, fold: int) -> Bools:
    """By a hash (SplitMix64) of user and item, so that neither the order of the rows nor their cutting matters."""
    users = (block.raters() + block.first_user).astype(np.uint64)
    bits = (users << 32 | (block.codes >> 1).astype(np.uint64)) + (seed + 1) * 0x9E3779B97F4A7C15 % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return (bits >> 32) * _FOLDS >> 32 == fold


def _split(seed: int, fold: int, block: Crowd) -> _Split:
    is_held = held_out(block, seed, fold)
    return _Split(block.where(~is_held), block.where(is_held))


def _kept(split: _Split) -> Histories:
    return split.kept


def _loss(tastes: Tastes, split: _Split) -> Floats:
    codes = split.held.codes
    chances = tastes.chances(split.kept, split.held.raters(), codes >> 1)
    return np.array([-np.log(np.where(codes & 1, chances, 1 - chances).clip(1e-12)).sum(), len(codes)])
