"""The recommender for Python users."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from halfseen.arrays import Floats, Ints
from halfseen.data.coding import free_name
from halfseen.data.frames import as_column, as_rows, as_table, in_library, is_lazy, is_pandas, types_of
from halfseen.data.table import Table
from halfseen.em.settings import MAX_ITER
from halfseen.errors import InputError, listing
from halfseen.families.estimator import EMEstimator, by_partition
from halfseen.families.recommender.detection import Shape, find_layout, note_layout, pair_by_name
from halfseen.families.recommender.fit import Options, fit_recommender
from halfseen.families.recommender.histories import Histories
from halfseen.families.recommender.layout import Layout, Long, Wide
from halfseen.families.recommender.result import RecommenderFit
from halfseen.families.recommender.training import TOL


class Recommender(EMEstimator[RecommenderFit]):
    """Who will like what, from likes and dislikes: offsets for users and items, and taste groups.

    Parameters
    ----------
    n_classes, shrinkage
        The number of taste groups, and the precision of the prior on their deviations. "auto" chooses on
        held-out training ratings.
    n_init
        The number of starts, whose predictions are averaged. "auto" is 32 for few ratings, down to 8 for many.
    threshold
        The lowest rating that means liked, for stars. None wants 1 and 0.
    layout
        "long" or "wide", for a table that is given without `y`. Detected by default.
    max_iter, tol
        The most iterations, and the share of the log-likelihood that may be left to gain. `tol=None` runs
        exactly `max_iter` iterations.
    accelerate
        False is plain EM, step for step.
    random_state, n_jobs
        The seed, and the number of threads (all cores by default), which never changes the result.
    """

    def __init__(
        self,
        n_classes: int | str = "auto",
        *,
        shrinkage: float | str = "auto",
        n_init: int | str = "auto",
        threshold: float | None = None,
        layout: Shape | None = None,
        max_iter: int = MAX_ITER,
        tol: float | None = TOL,
        accelerate: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_classes = n_classes
        self.shrinkage = shrinkage
        self.n_init = n_init
        self.threshold = threshold
        self.layout = layout
        self.max_iter = max_iter
        self.tol = tol
        self.accelerate = accelerate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, titles: Any = None) -> Self:
        """Fit to pairs of a user and an item with their ratings `y`; or without `y` to a long or wide table.

        `titles` is a dictionary by item, a list with one for each column or numbered item, or a file of either.
        """
        given: list[Any] = [None if value == "auto" else value for value in (self.n_classes, self.shrinkage)]
        options, settings = Options(given[0], given[1], self.threshold), self._settings(self.n_init)
        table, layout = self._ratings(X, y)
        if y is None:
            note_layout(table, layout)
        return self._adopt(fit_recommender(table, layout, options, settings, titles), table.names, X)

    @property
    def n_classes_(self) -> int:
        return self._fitted().tastes.n_groups

    @property
    def shrinkage_(self) -> float:
        return self._fitted().shrinkage

    @property
    def shares_(self) -> Floats:
        """Of the taste groups, largest first."""
        return self._fitted().tastes.shares[0]

    @property
    def trials_(self) -> Any:
        """The settings that were tried, with their log-loss on held-out training ratings."""
        return in_library(self._library, pl.DataFrame(self._fitted().trials))

    @property
    def classes_(self) -> Ints:
        """The columns of `predict_proba`: disliked, liked."""
        self._fitted()
        return np.arange(2)

    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """Pairs × (disliked, liked). Users and items may be new."""
        table = as_table(X, n_jobs=self.n_jobs)
        judged = self._fitted().judged(table, Long(*self._pair_in(table.names, X)))
        chances = np.concatenate([piece.chances for piece in judged])
        return np.column_stack([1 - chances, chances])

    @by_partition
    def predict(self, X: Any) -> Ints:
        """1 where liking is the more probable."""
        return self.predict_proba(X).argmax(axis=1)

    def evaluate(self, X: Any, y: Any = None) -> dict[str, Any]:
        """The AUC and log-loss on these ratings, beside those of popularity."""
        return self._fitted().scores(*self._ratings(X, y, self._fitted()))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the log-loss, so that more is better."""
        return -self.evaluate(X, y)["log_loss"]

    def recommend(self, user: Any, top: int = 10) -> Any:
        """The best unrated items for a known user's ID, or for a newcomer's `{item or title: rating}`."""
        return in_library(self._library, self._fitted().advisor.top(self._person(user), top))

    def recommend_all(self, top: int = 10) -> Any:
        """The best unrated items for every known user."""
        fit = self._fitted()
        return in_library(self._library, fit.advisor.tops(fit.people, top, self.n_jobs))

    def groups(self, user: Any) -> Any:
        """A user's or a newcomer's probability of each taste group, with the group's telling likes and dislikes."""
        return in_library(self._library, self._fitted().advisor.groups(self._person(user)))

    def telling(self, top: int = 5) -> Any:
        """For each group, the items that it likes most above and most below the other groups."""
        return in_library(self._library, self._fitted().advisor.telling(top))

    def popularity(self, top: int | None = None, min_ratings: int = 1) -> Any:
        """The items by the share of their raters who liked them, with the counts."""
        return in_library(self._library, self._fitted().advisor.popularity(top, min_ratings))

    def _person(self, user: Any) -> Histories:
        fit = self._fitted()
        if hasattr(user, "keys"):
            ratings = [(_plain(item), _plain(rating)) for item, rating in dict(user).items()]
            return fit.advisor.newcomer(ratings)
        return fit.people.find(_plain(user))

    def _ratings(self, X: Any, y: Any, fit: RecommenderFit | None = None) -> tuple[Table, Layout]:
        if sparse.issparse(X) and y is None:
            stored = X.tocoo()
            X, y = np.column_stack([stored.row, stored.col]), stored.data
        if y is None:
            table = as_table(X, n_jobs=self.n_jobs)
            layout = fit.layout_of(table) if fit else find_layout(table, table.names, self.layout)
            if isinstance(layout, Wide) and layout.user is None and _has_users_in_index(X):
                user = free_name("index", table.names)
                table = as_table(X, beside=as_column(user, X.index.to_series()), n_jobs=self.n_jobs)
                return table, Wide(user, layout.items)
            return table, layout
        rows, names = as_rows(X)
        user, item = self._pair_in(names, X) if fit else _pair_of(names)
        y = y if hasattr(y, "shape") else np.asarray(y)
        if y.shape[1:] == (1,) and not is_lazy(y):
            y = np.asarray(y)[:, 0]
        if len(y.shape) != 1:
            raise InputError(f"y has shape {y.shape}. Give one rating for each pair.")
        name = free_name("liked", names)
        return as_table(rows, beside=as_column(name, y), n_jobs=self.n_jobs), Long(user, item, name)

    def _pair_in(self, names: Sequence[str], X: Any) -> Sequence[str]:
        """The columns of users and items: those of training if a frame has them, or else the only two."""
        known = self._fitted().columns[:2]
        if hasattr(X, "columns"):
            return known if known and set(known) <= set(names) else _pair_of(names)
        was_reversed = tuple(getattr(self, "feature_names_in_", ())) == known[::-1] != ()
        return _pair_of(names)[:: -1 if was_reversed else 1]

    @classmethod
    def _parameters_of(cls, result: RecommenderFit) -> dict[str, Any]:
        settings = result.record.settings
        own = {
            "n_classes": result.tastes.n_groups,
            "shrinkage": result.shrinkage,
            "threshold": result.threshold,
        }
        return {**own, "n_init": settings.starts or "auto", **cls._parameters_in(settings)}

    @classmethod
    def _columns_of(cls, result: RecommenderFit) -> Sequence[str]:
        return result.columns[:2] or ("0", "1")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _has_users_in_index(X: Any) -> bool:
    """As after a pivot in pandas. Of a Dask frame's index, only the name and type are known."""
    if is_lazy(X) and is_pandas(types_of(X)):
        return X.index.name is not None or X.index.dtype.kind != "i"
    return is_pandas(X) and X.index.nlevels == 1 and X.index.is_unique and list(X.index) != [*range(len(X))]


def _pair_of(names: Sequence[str]) -> tuple[str, str]:
    if len(names) != 2:
        raise InputError(f"X has {len(names)} features ({listing(names)}). Give two columns: user and item.")
    return pair_by_name(names)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
