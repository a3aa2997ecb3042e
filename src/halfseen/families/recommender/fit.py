"""A table of ratings in, a fitted recommender out."""

import os
from dataclasses import dataclass, replace

import numpy as np

from halfseen.data.table import Table
from halfseen.em import progress
from halfseen.em.search import Record
from halfseen.em.settings import Settings
from halfseen.errors import InputError, check_number, counted
from halfseen.families.recommender.advisor import People
from halfseen.families.recommender.catalog import Catalog, Titles
from halfseen.families.recommender.choosing import choose
from halfseen.families.recommender.ids import Ids
from halfseen.families.recommender.layout import Layout, Long, Wide
from halfseen.families.recommender.ratings import LIKES_ALONE, Ratings
from halfseen.families.recommender.result import RecommenderFit, Trial
from halfseen.families.recommender.title_files import read_titles
from halfseen.families.recommender.training import Baseline
from halfseen.formats.output import PathLike

MOST_GROUPS = 200
_STARTS = (8, 32)
_RATINGS_OF_ALL_STARTS = 400_000  # with few ratings the starts differ most, and cost least
_SHRINKAGES = (0.01, 10**6)


@dataclass(frozen=True)
class Options:
    """None leaves the groups or the shrinkage to be chosen."""

    n_groups: int | None = None
    shrinkage: float | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.n_groups is not None:
            check_number("n_classes (--k)", self.n_groups, 1, MOST_GROUPS, whole=True)
        if self.shrinkage is not None:
            check_number("shrinkage (--shrinkage)", self.shrinkage, *_SHRINKAGES)
        if self.threshold is not None:
            check_number("threshold (--threshold)", self.threshold, -1e15, 1e15)


def fit_recommender(
    table: Table,
    layout: Layout,
    options: Options,
    settings: Settings,
    titles: Titles | PathLike | None = None,
) -> RecommenderFit:
    threshold = None if options.threshold is None else float(options.threshold)
    ratings = Ratings.of(table, layout, threshold)
    _check_both_verdicts(ratings, table.origin, threshold)
    catalog = _catalog(ratings.items, titles, are_columns=isinstance(layout, Wide))
    n_groups, shrinkage = options.n_groups, options.shrinkage
    n_starts = settings.starts or int(np.clip(_RATINGS_OF_ALL_STARTS // ratings.tally.sum(), *_STARTS))
    trials: tuple[Trial, ...] = ()
    with progress.stage():
        if n_groups is None or shrinkage is None:
            best, trials = choose(
                ratings.blocks, ratings.tally, n_groups, shrinkage, replace(settings, starts=n_starts)
            )
            n_groups, shrinkage = best.n_groups, best.shrinkage
        with progress.stage(counted(n_groups, "group")):
            baseline = Baseline.of(ratings.blocks, ratings.tally)
            tastes, run = baseline.fit(int(n_groups), shrinkage, n_starts, settings)
    record = Record(settings, run.history, run.converged, tastes.n_starts)
    record.note_if_unconverged("The best start")
    columns = (layout.user, layout.item, layout.rating or "") if isinstance(layout, Long) else ()
    people = People(ratings.users, ratings.histories())
    return RecommenderFit(
        catalog, people, tastes, float(shrinkage), record, trials, threshold, columns, table.missing
    )


def _catalog(ids: Ids, titles: Titles | PathLike | None, are_columns: bool) -> Catalog:
    if isinstance(titles, str | os.PathLike):
        return Catalog.titled(ids, read_titles(titles, ids), are_columns, str(titles))
    return Catalog(ids) if titles is None else Catalog.titled(ids, titles, are_columns)


def _check_both_verdicts(ratings: Ratings, origin: str, threshold: float | None) -> None:
    dislikes, likes = ratings.tally.sum(axis=0)
    if likes and dislikes:
        return
    remedy = (
        "Add ratings of the other kind, with 1 for liked and 0 for disliked."
        if threshold is None
        else f"Liked means {threshold:g} or more: choose a {'higher' if likes else 'lower'} --threshold."
    )
    kind = "likes" if likes else "dislikes"
    raise InputError(f"There are {kind} only in {origin}, and that will not do. {LIKES_ALONE} {remedy}")
