"""Fitted clusters, and what they say about rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from halfseen.arrays import Floats, Ints
from halfseen.data.coding import Coded
from halfseen.data.sources import Outcome
from halfseen.data.table import Piece, Table
from halfseen.data.tally import BLANK
from halfseen.errors import InputError, check_choice, check_number, counted, note
from halfseen.families.clusters.kernels import Cells
from halfseen.families.clusters.quality import Map, Silhouette
from halfseen.families.clusters.ruler import Ruler, check_distances
from halfseen.families.clusters.space import Space, closest
from halfseen.families.result import Result, summed_scores

MOST_CLUSTERS = 1000
MOST_STARTS = 1000
MAX_ITER = 300
SAMPLE_SIZE = 20_000
METHODS = ("swap", "alternate", "means")
METRICS = ("auto", "euclidean", "manhattan", "hamming", "gower", "precomputed")


@dataclass(frozen=True)
class Plan:
    """What the user asked for."""

    n_clusters: int
    method: str = "swap"
    metric: str = "auto"
    init: tuple[int, ...] | None = None
    """Rows of the table, from 0."""
    starts: int | None = None
    max_iter: int = MAX_ITER
    sample_size: int = SAMPLE_SIZE
    """The most distinct rows that are compared each with each."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("The number of clusters", self.n_clusters, 1, MOST_CLUSTERS, whole=True)
        check_number("max_iter (--max-iter)", self.max_iter, 0, whole=True)
        check_number("sample_size (--sample-size)", self.sample_size, self.n_clusters + 1, whole=True)
        check_number("random_state (--seed)", self.seed, 0, whole=True)
        if self.starts is not None:
            check_number("n_init (--starts)", self.starts, 1, MOST_STARTS, whole=True)
        check_choice("method (--method)", self.method, METHODS)
        check_choice("metric (--metric)", self.metric, METRICS)
        if self.is_means and self.metric not in ("auto", "euclidean"):
            raise InputError(f"K-means is Euclidean. For {self.metric} distance, use the method swap.")
        if self.init is not None and len(self.init) != self.n_clusters:
            raise InputError(
                f"init (--init) names {counted(len(self.init), 'row')}. Give one for each of "
                f"{counted(self.n_clusters, 'cluster')}."
            )

    @property
    def is_means(self) -> bool:
        return self.method == "means"

    def losses(self, distances: Floats) -> Floats:
        """What the method makes least."""
        return distances**2 if self.is_means else distances


@dataclass(frozen=True)
class Step:
    """The start, or the state after an iteration."""

    inertia: float
    medoids: tuple[int, ...] | None
    means: Floats | None
    assignment: Ints | None
    """Each row's cluster before the centres moved. Kept for small tables."""

    def __post_init__(self) -> None:
        for row in self.medoids or ():
            check_number("A medoid's row", row, 0, 2**62)


@dataclass(frozen=True)
class ClusterFit(Result):
    kind = "clusters"

    coding: Ruler
    columns: tuple[str, ...]
    """All those of the training table."""
    plan: Plan
    numbers: Floats
    """Clusters × quantities: the centres. With precomputed distances, those between the medoids."""
    codes: Ints
    """Categories × clusters."""
    medoid_names: tuple[str | None, ...] | None
    """From the first ID column."""
    labels: Ints
    sizes: Floats
    distance_sums: Floats
    """For each cluster, over its rows. Of squared distances for k-means."""
    n_unanswered: float
    n_distinct: int
    steps: tuple[Step, ...]
    n_iter: int
    converged: bool
    silhouette: Silhouette | None
    map: Map

    def __post_init__(self) -> None:
        k, sizes = self.plan.n_clusters, self.coding.categories.sizes[:, np.newaxis]
        by_cluster = [
            self.sizes,
            self.distance_sums,
            *([self.silhouette.by_cluster] if self.silhouette else []),
        ]
        if not (
            self.steps
            and self.numbers.shape == (k, len(self.coding.quantities))
            and self.codes.shape == (len(sizes), k)
            and ((self.codes >= BLANK) & (self.codes < sizes)).all()
            and all(values.shape == (k,) for values in by_cluster)
            and self.map.centres.shape == (k, 2)
            and (self.coding.metric != "precomputed" or self.numbers.shape == (k, k))
            and all(len(values) == k for values in (self.medoid_names, self.medoids) if values is not None)
        ):
            raise InputError("The centres do not suit the clusters and columns.")
        check_number("The number of rows", self.n_rows, 1e-300)

    @property
    def medoids(self) -> tuple[int, ...] | None:
        return self.steps[-1].medoids

    @property
    def inertia(self) -> float:
        return float(self.distance_sums.sum())

    @property
    def n_rows(self) -> float:
        return float(self.sizes.sum())

    @property
    def is_sampled(self) -> bool:
        return not self.plan.is_means and self.n_distinct > self.plan.sample_size

    def sampling_in_words(self) -> str:
        return (
            f"The {self.n_distinct:,} different rows are beyond the budget of {self.plan.sample_size:,} "
            "(--sample-size), so the medoids come from a sample of that size. Every row was then assigned."
        )

    def centres(self) -> pl.DataFrame:
        """A row for each cluster, with the columns of the training table."""
        columns = {column.name: column for column in self.coding.categories.decode(self.codes)}
        for name, values in zip(self.coding.quantities, self.numbers.T, strict=True):
            columns[name] = pl.Series(name, values, nan_to_null=True)
        return pl.DataFrame([columns[name] for name in self.coding.names])

    def facts(self) -> dict[str, Any]:
        return {
            "k": self.plan.n_clusters,
            "method": self.plan.method,
            "metric": self.coding.metric,
            "inertia": self.inertia,
            "silhouette": self.silhouette and self.silhouette.mean,
            "log_likelihood": None,
            "n_rows": self.n_rows,
            "n_iter": self.n_iter,
            "converged": self.converged,
            "sampled": self.is_sampled,
            "sizes": self.sizes,
            "medoids": self.medoids,
            "columns": self.coding.names,
            "centres": self.centres().rows(),
        }

    def history(self) -> pl.DataFrame:
        columns = {}
        for name in ("assignment", "medoids", "means", "inertia"):
            values = [getattr(step, name) for step in self.steps]
            if values[-1] is not None:
                columns[name] = [None if value is None else np.asarray(value).tolist() for value in values]
        return pl.DataFrame(columns)

    def measurements(self, table: Table, use: Callable[[Piece, Floats], Outcome]) -> Iterator[Outcome]:
        """What `use` makes of each piece and its distances, rows × clusters: NaN for a row with no answer."""
        n_unanswered = 0
        for outcome, unanswered in self.coding.apply(table, partial(self._measure, use)):
            n_unanswered += unanswered
            yield outcome
        if n_unanswered:
            note_unanswered(n_unanswered)

    def predictions(self, data: Table) -> Iterator[pl.DataFrame]:
        return self.measurements(data, self._predictions)

    def scores(self, data: Table) -> dict[str, Any]:
        totals = self.measurements(data, self._totals)
        n_rows, inertia, distance = summed_scores(totals, data.origin, "an answer")
        return {"inertia": inertia, "mean_distance": distance / n_rows, "n_rows": n_rows}

    @cached_property
    def _targets(self) -> Cells:
        return self.coding.cells(self.numbers, self.codes)

    def _measure(
        self, use: Callable[[Piece, Floats], Outcome], piece: Piece, coded: Coded
    ) -> tuple[Outcome, int]:
        numbers = self.coding.numbers(piece)
        if self.coding.metric == "precomputed":
            check_distances(np.ascontiguousarray(numbers), self.coding.names, piece.first_row)
            return use(piece, numbers), 0
        cells, is_blank = self.coding.cells(numbers, coded.codes), np.isnan(numbers)
        blanks = is_blank, np.isnan(self.numbers), coded.codes == BLANK, self.codes == BLANK
        rule = self.coding.rule(any(part.any() for part in blanks))
        distances = Space(rule, cells, np.arange(len(piece)), np.empty(0)).distances(self._targets)
        if not rule.has_blanks:
            return use(piece, distances), 0
        is_empty = is_blank.all(axis=1) & ~cells.words.any(axis=1)
        distances[is_empty] = np.nan
        return use(piece, distances), int(is_empty.sum())

    def _predictions(self, piece: Piece, distances: Floats) -> pl.DataFrame:
        labels, least = closest(distances)
        return self.coding.with_ids(piece, {"cluster": labels, "distance": least})

    def _totals(self, piece: Piece, distances: Floats) -> Floats:
        _, least = closest(distances)
        weights = ~np.isnan(least) * (1.0 if piece.weights is None else piece.weights)
        least = np.nan_to_num(least)
        return np.array([weights.sum(), (weights * self.plan.losses(least)).sum(), (weights * least).sum()])


def note_unanswered(n_rows: float) -> None:
    note(f"Put in cluster 0 and not counted, for want of any answer: {counted(n_rows, 'row')}.")
