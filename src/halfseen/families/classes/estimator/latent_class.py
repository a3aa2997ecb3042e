"""Latent classes for Python users."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, Self

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.data.frames import as_piece, as_table, filled_like, in_library
from halfseen.data.items import Selection
from halfseen.data.table import Table
from halfseen.em.settings import MAX_ITER, TOL
from halfseen.families.classes.analysis.assess import Assessor
from halfseen.families.classes.covariates.membership import Membership
from halfseen.families.classes.estimator.beside import Beside
from halfseen.families.classes.estimator.inference import Inference
from halfseen.families.classes.fit import Init, fit_classes
from halfseen.families.classes.result import ClassFit, Inferred
from halfseen.families.classes.survey.prepared import Survey
from halfseen.families.estimator import as_seed, by_partition
from halfseen.families.presentation import ByColumn


class LatentClass(Inference):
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
    steps
        1 fits classes and covariates together. 3 forms the classes first, and corrects for misclassification.
    bins
        Columns of measurements, and into how many quantile bins each is cut.
    categorical
        Columns that are items as they stand, however much they look like IDs, counts or measurements; and
        covariates and outcomes whose numbers are codes.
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
        steps: int = 1,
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
        self.steps = steps
        self.bins = bins
        self.categorical = categorical
        self.max_iter = max_iter
        self.tol = tol
        self.accelerate = accelerate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        covariates: Any = None,
        distal: Any = None,
        survey_weights: Any = None,
        strata: Any = None,
        cluster: Any = None,
    ) -> Self:
        """Fit to a table of answers. `sample_weight` says how many respondents each row stands for.

        The others are data with a row for each row of X, or names of X's columns: predictors of the class,
        outcomes to compare between the classes, and the survey design.
        """
        settings = self._settings(self.n_init)
        design = {"survey_weights": survey_weights, "strata": strata, "cluster": cluster}
        columns = {"covariates": covariates, "distal": distal, **design}
        survey, names = self._survey(X, sample_weight, columns)
        fit = fit_classes(survey, self.n_classes, settings, self.smoothing, self.init)
        self._assessor = Assessor(survey, {"sample_weight": sample_weight, **columns})
        return self._adopt(fit, names, X)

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
    def coef_(self) -> Floats:
        """(Classes − 1) × (the intercept, and then the covariates' terms): log odds against class 0."""
        return self._membership().coef

    @property
    def terms_(self) -> list[str]:
        """The names of the columns of `coef_`."""
        return self._membership().terms.names

    @property
    def entropy_(self) -> float | None:
        """From 0 to 1: how cleanly the training rows fall into classes. None for one class."""
        return self._fitted().entropy

    @property
    def identified_(self) -> bool:
        return self._fitted().identified

    @by_partition
    def predict(self, X: Any, covariates: Any = None) -> Any:
        """Each row's most probable class."""
        return self.classes_[self._per_row(X, covariates, Inferred.classes)]

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None, **columns: Any) -> Any:
        return self.fit(X, sample_weight=sample_weight, **columns).predict(X, columns.get("covariates"))

    @by_partition
    def predict_proba(self, X: Any, covariates: Any = None) -> Floats:
        """Rows × classes."""
        return self._per_row(X, covariates, attrgetter("posterior"))

    def predict_shares(self, covariates: Any) -> Floats:
        """Rows × classes: the probabilities of the classes given the covariates alone. NaN where one is blank."""
        membership = self._membership()
        frame = Beside(None, {"covariates": covariates}, self._fitted().covariates).frame()
        return np.exp(membership.log_priors(as_piece(frame))).T

    @by_partition
    def score_samples(self, X: Any, covariates: Any = None) -> Floats:
        """The log-likelihood of each row's answers."""
        return self._per_row(X, covariates, attrgetter("scores"))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, covariates: Any = None) -> float:
        """The mean log-likelihood of the rows that have an answer."""
        return self._fitted().scores(self._rows(X, covariates, sample_weight))["mean_log_likelihood"]

    def aic(self, X: Any, sample_weight: Any = None, covariates: Any = None) -> float:
        return self._fitted().exact_criteria(self._rows(X, covariates, sample_weight))["aic"]

    def bic(self, X: Any, sample_weight: Any = None, covariates: Any = None) -> float:
        return self._fitted().exact_criteria(self._rows(X, covariates, sample_weight))["bic"]

    @by_partition
    def impute(self, X: Any, probabilities: bool = False, covariates: Any = None) -> Any:
        """X with each blank's likeliest answer, and on request a column per item with that answer's probability."""
        return filled_like(X, self._fitted().imputations(self._rows(X, covariates), probabilities))

    @by_partition
    def impute_proba(self, X: Any, covariates: Any = None) -> dict[Any, Floats]:
        """For each item, rows × categories: the probability of every answer, which is 1 for one that was given."""
        fit = self._fitted()
        by_item = zip(*fit.inferences(self._rows(X, covariates), fit.answer_probs), strict=True)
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

    def _survey(self, X: Any, sample_weight: Any, columns: dict[str, Any]) -> tuple[Survey, Sequence[str]]:
        beside = Beside(X, columns)
        table = as_table(X, sample_weight, beside=beside.frame(), n_jobs=self.n_jobs)
        selection = Selection.of(self.categorical, self.bins)
        selection = replace(selection, categorical=[*selection.categorical, *beside.categorical])
        return Survey.of(table, selection, beside.roles(self.steps)), table.names

    def _rows(self, X: Any, covariates: Any, sample_weight: Any = None) -> Table:
        fit = self._fitted()
        if fit.regression is None and (covariates is None or fit.membership):
            return self._new_rows(X, sample_weight)
        return self._new_rows(X, sample_weight, Beside(X, {"covariates": covariates}, fit.covariates).frame())

    def _per_row(self, X: Any, covariates: Any, pick: Callable[[Inferred], Floats | Ints]) -> Any:
        return np.concatenate(list(self._fitted().inferences(self._rows(X, covariates), pick)))

    def _membership(self) -> Membership:
        membership = self._fitted().membership
        if membership is None:
            raise AttributeError("This model has no coefficients. Fit it with covariates=.")
        return membership

    def _adopt(self, result: ClassFit, columns: Sequence[str], X: Any = None) -> Self:
        if tuple(columns) != self._columns_of(result):
            result = replace(result, columns=tuple(columns))
        return super()._adopt(result, columns, X)

    @classmethod
    def _columns_of(cls, result: ClassFit) -> Sequence[str]:
        return result.columns or result.coding.names

    @classmethod
    def _parameters_of(cls, result: ClassFit) -> dict[str, Any]:
        settings = result.record.settings
        return {
            "n_classes": result.n_classes,
            "n_init": settings.starts or "auto",
            "smoothing": result.smoothing,
            "steps": result.membership.terms.steps if result.membership else 1,
            "bins": result.coding.bins() or None,
            **cls._parameters_in(settings),
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags
