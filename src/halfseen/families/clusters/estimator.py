"""K-medoids for Python users."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClusterMixin, TransformerMixin

from halfseen.arrays import Floats, Ints
from halfseen.data.frames import as_piece, as_table, as_weights, in_library
from halfseen.data.items import ID_NAME, Selection
from halfseen.data.sources import Memory
from halfseen.data.table import Piece, Table
from halfseen.errors import InputError
from halfseen.families.clusters.fit import fit_clusters
from halfseen.families.clusters.result import MAX_ITER, SAMPLE_SIZE, ClusterFit, Plan
from halfseen.families.clusters.space import closest
from halfseen.families.estimator import Estimator, as_seed, by_partition

_USUAL_CLUSTERS = 8


class KMedoids(ClusterMixin, TransformerMixin, Estimator[ClusterFit]):  # type: ignore[misc]
    """Clusters whose centres are rows of the table. Columns may be numbers or categories, and cells blank.

    Parameters
    ----------
    n_clusters
        The number of clusters. The default gives way, with a note, if equal rows leave too few for it.
    metric
        "euclidean", "manhattan", "hamming", "gower" or "precomputed". "auto" is Euclidean for quantities,
        Hamming for categories, and Gower for a mix.
    method
        "swap" (FasterPAM), "alternate", or "means" for scikit-learn's k-means.
    init
        The rows to start from, by position. The clusters then keep this order; otherwise the largest comes first.
    n_init
        The number of random starts, or "auto".
    max_iter
        The most iterations. One of the swap search is a pass over all rows.
    sample_size
        The most distinct rows that are compared each with each. Beyond it, the medoids come from a sample.
    categorical, numeric
        Columns that are categories, or quantities, whatever they look like.
    random_state, n_jobs
        The seed, and the number of threads (all cores by default), which never changes the medoids.
    """

    def __init__(
        self,
        n_clusters: int = _USUAL_CLUSTERS,
        *,
        metric: str = "auto",
        method: str = "swap",
        init: Sequence[int] | None = None,
        n_init: int | str = "auto",
        max_iter: int = MAX_ITER,
        sample_size: int = SAMPLE_SIZE,
        categorical: Sequence[Any] | None = None,
        numeric: Sequence[Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.method = method
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.categorical = categorical
        self.numeric = numeric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to a table, or to a square matrix of distances. `sample_weight` says how often each row counts."""
        plan, table = self._plan(), self._training_table(X, sample_weight)
        numeric = Selection.of(self.numeric, None).categorical
        selection = Selection.of(self.categorical, None)
        if plan.metric in ("auto", "gower") and not plan.is_means:
            declared = [name for name in _declared_categories(X) if name not in numeric]
            selection = replace(selection, categorical=[*selection.categorical, *declared])
        may_be_fewer = plan.n_clusters == _USUAL_CLUSTERS and plan.init is None
        return self._adopt(fit_clusters(table, selection, plan, numeric, may_be_fewer), table.names, X)

    @property
    def labels_(self) -> Ints:
        return self._fitted().labels.astype(np.int64)

    @property
    def medoid_indices_(self) -> Ints | None:
        """The medoids' positions in the training table. None for k-means."""
        medoids = self._fitted().medoids
        return None if medoids is None else np.array(medoids)

    @property
    def centres_(self) -> Any:
        """The medoids or means, as a frame."""
        return in_library(self._library, self._fitted().centres())

    @property
    def cluster_centers_(self) -> Any:
        """The medoids or means, as an array. None for precomputed distances."""
        return None if self.metric_ == "precomputed" else self._fitted().centres().to_numpy()

    @property
    def inertia_(self) -> float:
        """The sum of the rows' distances to their medoids; of the squared distances for k-means."""
        return self._fitted().inertia

    @property
    def silhouette_(self) -> float | None:
        """The mean over the rows, from −1 to 1. None for one cluster."""
        silhouette = self._fitted().silhouette
        return None if silhouette is None else silhouette.mean

    @property
    def metric_(self) -> str:
        return self._fitted().coding.metric

    @property
    def steps_(self) -> Any:
        """A row for the start and for each iteration: the assignment, the centres after it, and their inertia."""
        return in_library(self._library, self._fitted().history())

    @property
    def history_(self) -> Floats:
        """The inertia at the start and after each iteration."""
        return np.array([step.inertia for step in self._fitted().steps])

    @property
    def n_iter_(self) -> int:
        return self._fitted().n_iter

    @property
    def converged_(self) -> bool:
        return self._fitted().converged

    @by_partition
    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre. Precomputed distances are new rows × training rows."""
        return self._per_row(X, lambda _, distances: closest(distances)[0])

    def transform(self, X: Any) -> Floats:
        """Rows × clusters: the distances to the centres, NaN for a row with no answer."""
        return self._per_row(X, lambda _, distances: distances)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        return -self._fitted().scores(self._new_rows(X, sample_weight))["inertia"]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return np.array([f"kmedoids{k}" for k in range(self._fitted().plan.n_clusters)], dtype=object)

    def _per_row(self, X: Any, pick: Callable[[Piece, Floats], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(list(self._fitted().measurements(self._new_rows(X), pick)))

    def _plan(self) -> Plan:
        if self.init is not None and (isinstance(self.init, str) or not isinstance(self.init, Iterable)):
            raise InputError(f"init is {self.init!r}. Give the positions of the starting rows, or None.")
        init = None if self.init is None else tuple(self.init)
        starts: Any = None if self.n_init == "auto" else self.n_init
        effort = starts, self.max_iter, self.sample_size, as_seed(self.random_state)
        return Plan(self.n_clusters, self.method, self.metric, init, *effort)

    def _training_table(self, X: Any, sample_weight: Any) -> Table:
        if self.metric != "precomputed":
            return as_table(X, sample_weight, n_jobs=self.n_jobs)
        whole = as_piece(X)  # in one piece, so that the matrix is never copied
        weights = None if sample_weight is None else as_weights(sample_weight, len(whole))
        return Table(whole.names, Memory([replace(whole, weights=weights)], self.n_jobs))

    @classmethod
    def _columns_of(cls, result: ClusterFit) -> Sequence[str]:
        return result.columns

    @classmethod
    def _parameters_of(cls, result: ClusterFit) -> dict[str, Any]:
        plan, ruler = result.plan, result.coding
        return {
            "n_clusters": plan.n_clusters,
            "metric": ruler.metric,
            "method": plan.method,
            "init": plan.init,
            "n_init": plan.starts or "auto",
            "max_iter": plan.max_iter,
            "sample_size": plan.sample_size,
            "categorical": ruler.categories.names if ruler.metric == "gower" else None,
            "random_state": plan.seed,
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_given = self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_given
        tags.input_tags.allow_nan = not is_given and self.method != "means"
        tags.input_tags.string = self.metric in ("auto", "hamming", "gower") and self.method != "means"
        return tags


def _declared_categories(X: Any) -> list[str]:
    """The columns of a pandas frame that hold numbers, and are declared as categories all the same."""
    kinds = X.dtypes.items() if hasattr(getattr(X, "dtypes", None), "items") else ()
    return [
        str(name)
        for name, kind in kinds
        if kind.name == "category"
        and kind.categories.dtype.kind in "iuf"
        and not ID_NAME.fullmatch(str(name))
    ]
