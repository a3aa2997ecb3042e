"""Latent classes for Python users."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Self

import numpy as np

from halfseen.arrays import Floats
from halfseen.data.frames import as_table, filled_like, in_library, library_of
from halfseen.data.items import Selection
from halfseen.em.settings import MAX_ITER, TOL
from halfseen.errors import InputError
from halfseen.families.classes.fit import Init, Survey, compare, fit_classes
from halfseen.families.classes.result import ClassFit, Inferred
from halfseen.families.classes.study import Comparison
from halfseen.families.estimator import EMEstimator, as_seed
from halfseen.families.presentation import ByColumn, Presentable


class LatentClass(EMEstimator[ClassFit]):
    """A mixture of classes, within each of which the items are independent.

    Parameters
    ----------
    n_classes
        The number of classes. `compare_classes` chooses one.
    n_init
        The number of random starts, or "auto" to search until the best fit is replicated or a budget is spent.
    init
        `(shares, [probs_of_item_0, ...])` to start from, each `probs` being classes × categories. The classes
        then keep this order; otherwise the largest comes first.
    smoothing
        Pseudo-counts added to every class and to every answer in every class. 0 is maximum likelihood.
    bins
        Columns of measurements, and into how many quantile bins each is cut.
    categorical
        Columns that are items as they stand, however much they look like IDs, counts or measurements.
    max_iter, tol
        The most iterations, and the share of the log-likelihood that may be left to gain. `tol=None` runs
        exactly `max_iter` iterations.
    accelerate
        False is textbook EM, step for step.
    random_state, n_jobs
        The seed, and the number of threads (all cores by default), which never changes the result.
    """

    def __init__(
        self,
        n_classes: int = 2,
        *,
        n_init: int | str = "auto",
        init: Init | None = None,
        smoothing: float = 0.0,
        bins: Mapping[Any, int] | None = None,
        categorical: Sequence[Any] | None = None,
        max_iter: int = MAX_ITER,
        tol: float | None = TOL,
        accelerate: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_classes = n_classes
        self.n_init = n_init
        self.init = init
        self.smoothing = smoothing
        self.bins = bins
        self.categorical = categorical
        self.max_iter = max_iter
        self.tol = tol
        self.accelerate = accelerate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to a table of answers. `sample_weight` says how many respondents each row stands for."""
        settings = self._settings(self.n_init)
        table = as_table(X, sample_weight, n_jobs=self.n_jobs)
        survey = Survey.of(table, Selection.of(self.categorical, self.bins))
        return self._adopt(
            fit_classes(survey, self.n_classes, settings, self.smoothing, self.init), table.names, X
        )

    @property
    def shares_(self) -> Floats:
        return self._fitted().shares

    @property
    def item_probs_(self) -> dict[Any, Floats]:
        """For each item, classes × categories."""
        return ByColumn.of(self._fitted().item_probs)

    @property
    def categories_(self) -> dict[Any, list[Any]]:
        return ByColumn.of({item.name: list(item.categories) for item in self._fitted().coding.items})

    @property
    def classes_(self) -> Any:
        """What `predict` calls the classes: their names if they have any, else their numbers."""
        fit = self._fitted()
        return (
            np.arange(fit.n_classes) if fit.class_names is None else np.array(fit.class_names, dtype=object)
        )

    @property
    def n_parameters_(self) -> int:
        return self._fitted().n_parameters

    @property
    def entropy_(self) -> float | None:
        """From 0 to 1: how cleanly the training rows fall into classes. None for one class."""
        return self._fitted().entropy

    @property
    def identified_(self) -> bool:
        return self._fitted().identified

    def predict(self, X: Any) -> Any:
        """Each row's most probable class."""
        return self.classes_[self._per_row(X, Inferred.classes)]

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Rows × classes."""
        return self._per_row(X, attrgetter("posterior"))

    def score_samples(self, X: Any) -> Floats:
        """The log-likelihood of each row's answers."""
        return self._per_row(X, attrgetter("scores"))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the rows that have an answer."""
        return self._fitted().scores(self._new_rows(X, sample_weight))["mean_log_likelihood"]

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        return self._fitted().exact_criteria(self._new_rows(X, sample_weight))["aic"]

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        return self._fitted().exact_criteria(self._new_rows(X, sample_weight))["bic"]

    def impute(self, X: Any, probabilities: bool = False) -> Any:
        """X with each blank's likeliest answer, and on request a column per item with that answer's probability."""
        return filled_like(X, self._fitted().imputations(self._new_rows(X), probabilities))

    def impute_proba(self, X: Any) -> dict[Any, Floats]:
        """For each item, rows × categories: the probability of every answer, which is 1 for one that was given."""
        fit = self._fitted()
        by_item = zip(*fit.inferences(self._new_rows(X), fit.answer_probs), strict=True)
        return ByColumn.of(dict(zip(fit.coding.names, map(np.concatenate, by_item), strict=True)))

    def sample(self, n_rows: int = 1, random_state: Any = 0, with_class: bool = False) -> Any:
        """A table of new respondents drawn from the model."""
        return in_library(self._library, self._fitted().samples(n_rows, as_seed(random_state), with_class))

    def rename(self, names: Sequence[str]) -> Self:
        """Name the classes, in their present order."""
        self.result_ = self._fitted().renamed(names)
        return self

    def reorder(self, order: Sequence[int | str]) -> Self:
        """Put the classes, given by number or name, in this order."""
        self.result_ = self._fitted().reordered(order)
        return self

    def _per_row(self, X: Any, pick: Any) -> Any:
        return np.concatenate(list(self._fitted().inferences(self._new_rows(X), pick)))

    @classmethod
    def _parameters_of(cls, result: ClassFit) -> dict[str, Any]:
        settings = result.record.settings
        bins = {item.name: len(item.categories) for item in result.coding.items if item.cuts is not None}
        own = {"n_classes": result.n_classes, "smoothing": result.smoothing, "bins": bins or None}
        return {**own, "n_init": settings.starts or "auto", **cls._parameters_in(settings)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


class Study(Presentable):
    """Models with different numbers of classes. Whatever else is asked of a study, its best model answers."""

    def __init__(self, models: dict[int, LatentClass], library: str = "polars") -> None:
        self.models = models
        self._library = library

    @classmethod
    def from_result(cls, result: Comparison) -> Self:
        return cls({fit.n_classes: LatentClass.from_result(fit) for fit in result.fits})

    @property
    def table(self) -> Any:
        """A row for each number of classes."""
        return in_library(self._library, self._fitted().table())

    @property
    def best_k(self) -> int:
        return self._fitted().best.n_classes

    @property
    def best(self) -> LatentClass:
        """The identified model with the lowest BIC."""
        return self.models[self.best_k]

    def _fitted(self) -> Comparison:
        return Comparison(tuple(model.result_ for model in self.models.values()))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "models":
            raise AttributeError(name)
        return getattr(self.best, name)

    def __repr__(self) -> str:
        return f"Study(k={list(self.models)}, best_k={self.best_k})"


def compare_classes(
    X: Any, ks: Iterable[int] = range(1, 7), *, sample_weight: Any = None, **options: Any
) -> Study:
    """Fit each number of classes in `ks`, and choose by BIC. `options` are those of `LatentClass`."""
    template = LatentClass(**options)
    if template.init is not None or not isinstance(ks, Iterable):
        raise InputError(
            "compare_classes takes several numbers of classes, such as range(1, 7), and no init."
        )
    settings = template._settings(template.n_init)
    table = as_table(X, sample_weight, n_jobs=template.n_jobs)
    survey = Survey.of(table, Selection.of(template.categorical, template.bins))
    fits = compare(survey, ks, settings, template.smoothing).fits
    models = {
        fit.n_classes: LatentClass(fit.n_classes, **options)._adopt(fit, table.names, X) for fit in fits
    }
    return Study(models, library_of(X))
