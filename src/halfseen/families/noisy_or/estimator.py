"""Noisy-OR for Python users."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d

from halfseen.arrays import Floats, Ints, Value
from halfseen.data.coding import free_name
from halfseen.data.frames import as_rows, filled_like, in_library
from halfseen.data.items import Selection
from halfseen.data.labels import ASK, as_label_column
from halfseen.data.sparse import SparseTable, as_any_table, is_sparse
from halfseen.data.table import Table
from halfseen.em.settings import MAX_ITER, TOL
from halfseen.errors import InputError
from halfseen.families.estimator import EMEstimator, as_seed, booleans_as_numbers, by_partition, name_of
from halfseen.families.noisy_or.fit import Wishes, fit_noisy_or
from halfseen.families.noisy_or.outcomes import OUTCOME
from halfseen.families.noisy_or.result import Inferred, NoisyOrFit


class NoisyOr(ClassifierMixin, EMEstimator[NoisyOrFit]):  # type: ignore[misc]
    """A classifier in which each input that is on may, on its own, bring about the outcome.

    p(outcome | x) = 1 − (1 − leak) × the product of (1 − p_i) over the inputs that are on. X may be sparse.
    A blank input is averaged over on and off.

    Parameters
    ----------
    leak
        Whether the outcome may come with no input on. An input that is always on takes the leak's place.
    init
        The probability at which all inputs and the leak start, or one for each input. By default it is 0.05
        for textbook EM, and otherwise comes from the counts.
    off
        For a column or the target, the value that means off, where 0 or a word such as "no" does not tell.
    unlabelled
        A label that marks rows without an outcome, as NaN and None do.
    max_iter, tol
        The most iterations, and the share of the log-likelihood that may be left to gain. `tol=None` runs
        exactly `max_iter` iterations.
    accelerate
        True goes straight to the optimum. False is textbook EM, step for step.
    random_state, n_jobs
        The fit draws nothing at random. The number of threads (all cores by default) never changes it.
    """

    def __init__(
        self,
        leak: bool = True,
        init: float | Sequence[float] | None = None,
        *,
        off: Mapping[Any, Value] | None = None,
        unlabelled: Value | None = ASK,
        max_iter: int = MAX_ITER,
        tol: float | None = TOL,
        accelerate: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.leak = leak
        self.init = init
        self.off = off
        self.unlabelled = unlabelled
        self.max_iter = max_iter
        self.tol = tol
        self.accelerate = accelerate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to inputs and each row's outcome. `sample_weight` says how many cases each row stands for."""
        settings = self._settings()
        rows, names = (X, ()) if is_sparse(X) else as_rows(booleans_as_numbers(X))
        if not isinstance(self.leak, bool | np.bool_):
            raise InputError(f"leak is {self.leak!r}. Give True to learn one, or False.")
        target = free_name(name_of(y, OUTCOME), names)
        table = as_any_table(rows, sample_weight, beside=_outcomes(y, target), n_jobs=self.n_jobs)
        off = {str(name): value for name, value in (self.off or {}).items()}
        wishes = Wishes(bool(self.leak), self.init, off, self.unlabelled)
        result = fit_noisy_or(table, target, Selection(), wishes, settings)
        return self._adopt(result, result.columns, X)

    @property
    def probs_(self) -> Floats:
        """Each input's strength: the chance that it alone brings about the outcome."""
        return self._fitted().probs

    @property
    def leak_(self) -> float:
        """0 if there is none, or an input has taken its place."""
        return self._fitted().leak

    @property
    def mistakes_(self) -> Any:
        """The training rows predicted wrongly after each iteration, the first being the start."""
        return self._fitted().history()["mistakes"].to_numpy()

    @property
    def inputs_(self) -> list[str]:
        """The columns to which `probs_` belong: all but IDs."""
        return self._fitted().input_names().to_list()

    @property
    def rates_(self) -> Floats:
        """How often each input is on, which is what stands in for a blank."""
        return self._fitted().rates

    @property
    def identified_(self) -> bool:
        """False if other strengths were found to fit the training rows just as well."""
        return self._fitted().identified

    @property
    def classes_(self) -> Any:
        return np.array(self._fitted().label.classes)

    @by_partition
    def predict(self, X: Any) -> Any:
        """The outcome where its probability is 0.5 or more, and else the other class."""
        return self.classes_[self._per_row(X, self._fitted().classes)]

    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """Rows × classes."""
        return self._per_row(X, self._fitted().probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have an outcome."""
        target = self._free_target(X)
        rows = self._new_rows(X, sample_weight, _outcomes(y, target))
        n_rows, _, mistakes, _ = self._fitted().totals(rows, target)
        return 1 - mistakes / n_rows

    @by_partition
    def impute(self, X: Any, y: Any = None, probabilities: bool = False) -> Any:
        """X with each blank input's likelier state, in the light of the row's outcome if `y` gives it."""
        target = None if y is None else self._free_target(X)
        rows = self._new_rows(X, beside=None if target is None else _outcomes(y, target))
        return filled_like(X, self._fitted().imputations(rows, probabilities, target, with_target=False))

    def sample(self, n_rows: int = 1, random_state: Any = 0) -> Any:
        """A table of inputs, drawn independently at their rates, with their outcomes in the last column."""
        return in_library(self._library, self._fitted().samples(n_rows, as_seed(random_state)))

    def _per_row(self, X: Any, pick: Callable[[Inferred], Floats | Ints]) -> Any:
        return np.concatenate(list(self._fitted().inferences(self._new_rows(X), pick)))

    def _free_target(self, X: Any) -> str:
        return free_name(OUTCOME, (*self._fitted().columns, *map(str, getattr(X, "columns", ()))))

    def _new_rows(self, X: Any, sample_weight: Any = None, beside: Any = None) -> Table:
        if not is_sparse(X):
            return super()._new_rows(booleans_as_numbers(X), sample_weight, beside)
        table = as_any_table(X, sample_weight, beside=beside, n_jobs=self.n_jobs)
        if isinstance(table, SparseTable) and table.width != self.n_features_in_:
            raise InputError(
                f"X has {table.width} features, but NoisyOr is expecting {self.n_features_in_} features as input."
            )
        return table

    def _adopt(self, result: NoisyOrFit, columns: Sequence[str], X: Any = None) -> Self:
        super()._adopt(result, columns, X)
        if result.switches is None:
            self.n_features_in_ = len(result.probs)
        return self

    @classmethod
    def _columns_of(cls, result: NoisyOrFit) -> Sequence[str]:
        return result.columns

    @classmethod
    def _parameters_of(cls, result: NoisyOrFit) -> dict[str, Any]:
        code = result.label.unlabelled
        own = {"leak": result.has_leak, "unlabelled": ASK if code is None else code}
        off = result.switches.off_values() if result.switches else {}
        return {**own, "off": off or None, **cls._parameters_in(result.record.settings)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.categorical = True
        tags.input_tags.positive_only = True
        tags.classifier_tags.multi_class, tags.classifier_tags.poor_score = False, True
        return tags


def _outcomes(y: Any, name: str) -> Any:
    return as_label_column(column_or_1d(y, warn=True) if len(getattr(y, "shape", ())) == 2 else y, name)
