"""What a `LatentClass` says beyond its estimates: errors, tests and diagnostics, for Python users."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from halfseen.arrays import Floats
from halfseen.data.frames import in_library
from halfseen.errors import InputError, note
from halfseen.families.classes.analysis import tables
from halfseen.families.classes.analysis.assess import REPLICATE_STARTS, REPLICATES, Assessor, Requests
from halfseen.families.classes.analysis.estimate import Estimate
from halfseen.families.classes.analysis.findings import Errors, Findings, Goodness, RatioTest, against_first
from halfseen.families.classes.estimator.beside import Beside
from halfseen.families.classes.result import ClassFit
from halfseen.families.classes.survey.prepared import Survey
from halfseen.families.estimator import EMEstimator
from halfseen.families.kinds import describe
from halfseen.families.presentation import ByColumn
from halfseen.formats.output import PathLike
from halfseen.report.document import Document


@dataclass(frozen=True)
class StandardErrors:
    """Shaped like the estimates. NaN stands for an estimate that is on the boundary or undetermined."""

    _fit: ClassFit
    _errors: Errors
    _library: str

    @property
    def method(self) -> str:
        return self._errors.method

    @property
    def shares(self) -> Floats:
        return self._errors.shares

    @property
    def item_probs(self) -> dict[Any, Floats]:
        return ByColumn.of(self._fit.by_item(self._errors.probs))

    @property
    def boundary(self) -> dict[Any, Any]:
        """For each item, classes × categories: whether the probability is estimated at 0 or 1."""
        return ByColumn.of(self._fit.by_item(self._errors.boundary[:, 1:]))

    @property
    def coef(self) -> Floats | None:
        """None for a model without covariates."""
        spread, membership = self._errors.coefficients, self._fit.membership
        if spread is None:
            return None if membership is None else np.full(membership.coef.shape, np.nan)
        return spread.errors(against_first(self._fit.n_classes))

    def intervals(self, level: float = tables.LEVEL) -> dict[str, Any]:
        """Frames of estimates, errors and intervals: "shares", "item_probs" and, with covariates, "coef"."""
        fit, errors = self._fit, self._errors
        frames = {
            "shares": tables.share_table(fit, errors, level),
            "item_probs": tables.probability_table(fit, errors, level),
        }
        if fit.membership is not None:
            frames["coef"] = tables.coefficient_table(fit, fit.membership, errors.coefficients, level)
        return {name: in_library(self._library, frame) for name, frame in frames.items()}

    def __repr__(self) -> str:
        return f"StandardErrors(method={self.method!r}, shares={self.shares.round(4).tolist()}, ...)"


class Inference(EMEstimator[ClassFit]):
    """A model remembers its rows until it is saved or pickled. After that, pass X and its companions as to `fit`."""

    _assessor: Assessor | None = None

    def standard_errors(
        self, X: Any = None, method: str | None = None, *, replicates: int = REPLICATES, **columns: Any
    ) -> StandardErrors:
        """By "hessian" (the default), "sandwich" (the default under a survey design), "scores" or "bootstrap"."""
        fit = self._fitted()
        if method == "none":
            raise InputError('Give a method: "hessian", "sandwich", "scores" or "bootstrap".')
        errors = self._saved(X).errors
        if errors is None or method not in (None, errors.method):
            assessor = self._assessor_for(X, columns)
            fit = assessor.under_design(fit)
            errors = assessor.errors(fit, Requests(method, replicates=replicates))
        return StandardErrors(fit, errors, self._library)

    def goodness_of_fit(
        self, X: Any = None, *, bootstrap: bool | None = None, replicates: int = REPLICATES, **columns: Any
    ) -> Goodness:
        """G² and X². Their p-values are bootstrapped on request, and unasked for a small sparse table."""
        if bootstrap is None and (saved := self._saved(X).goodness):
            return saved
        assessor = self._assessor_for(X, columns)
        requests = Requests(bootstrap_fit=bootstrap, replicates=replicates)
        found = assessor.goodness(self._fitted(), requests, is_chosen=True)
        if found is None:
            raise InputError(assessor.why_no_table(self._fitted()))
        return found

    def bivariate_residuals(self, X: Any = None, **columns: Any) -> Any:
        """A frame with a row for each pair of items, the largest residual first."""
        residuals = self._saved(X).residuals
        if residuals is None:
            residuals = self._assessor_for(X, columns).residuals(self._fitted())
        return in_library(self._library, tables.residual_table(self._fitted(), residuals))

    def likelihood_ratio_test(
        self,
        X: Any = None,
        *,
        replicates: int = REPLICATES,
        replicate_starts: int = REPLICATE_STARTS,
        **columns: Any,
    ) -> RatioTest:
        """The bootstrap test of this number of classes against one fewer."""
        requests = Requests(replicates=replicates, replicate_starts=replicate_starts)
        saved = self._saved(X).ratio_test
        return saved or self._assessor_for(X, columns).ratio_test(self._fitted(), requests)

    def assess(self, X: Any = None, **options: Any) -> Self:
        """Settle what the summary, the report, the tables and the model file hold.

        The options are `errors` (a method, or "none"), `blrt`, `bootstrap_fit`, `residuals`, `replicates` and
        `replicate_starts`. With X, they may include what `fit` takes beside it, such as `distal`.
        """
        requests, columns = split_requests(options)
        assessor = self._assessor_for(X, columns)
        self.result_, self._assessor = assessor.assess(self._fitted(), requests), assessor
        return self

    def save(self, path: PathLike) -> None:
        self._assessed().save(path)

    def _document(self) -> Document:
        return describe(self._assessed())

    def _assessed(self, is_chosen: bool = True) -> ClassFit:
        if self._fitted().findings is None and self._assessor is not None:
            try:
                self.result_ = self._assessor.assess(self.result_, Requests(), is_chosen=is_chosen)
            except ConnectionError:  # the fit itself must not go with the cluster
                self._assessor = None
                note(
                    "There are no standard errors or tests, since the rows went with the cluster. Call assess(X)."
                )
        return self.result_

    def _saved(self, X: Any) -> Findings:
        """What must serve where there are no rows."""
        has_rows = X is not None or self._assessor is not None
        return Findings() if has_rows else self._fitted().findings or Findings()

    def _assessor_for(self, X: Any, columns: dict[str, Any]) -> Assessor:
        if X is None:
            if self._assessor is None or columns:
                raise InputError(
                    "This needs the rows that the model was fitted to. Pass X and its companions as to fit."
                )
            return self._assessor
        try:
            return self._assessor_of(X, **columns)
        except InputError:
            if self._assessor is not None and self._assessor.arguments.keys() - columns.keys():
                with suppress(InputError):
                    return self._assessor_of(X, **{**self._assessor.arguments, **columns})
            raise

    def _assessor_of(self, X: Any, sample_weight: Any = None, **columns: Any) -> Assessor:
        """Errors and tests hold only at the optimum, so these must be the training rows."""
        fit = self._fitted()
        terms = fit.membership.terms if fit.membership else None
        beside = Beside(X, columns, fit.covariates)
        roles = beside.roles(terms.steps if terms else 1)
        table = self._new_rows(X, sample_weight, beside.frame())
        categorical = [*map(str, getattr(self, "categorical", None) or ()), *beside.categorical]
        survey = Survey.coded(table, fit.coding, roles, categorical, terms)
        total = survey.fitted.sum(Estimate.of(fit, survey.patterns.packing).log_likelihood)
        given = zip(fit.sampling.columns if fit.sampling else (), roles.design, strict=False)
        is_same = math.isclose(total, fit.record.log_likelihood, rel_tol=1e-8, abs_tol=1e-8)
        if not is_same or any(had and not has for had, has in given):
            raise InputError(
                "These are not the rows that the model was fitted to. Pass the same X, with the same sample_weight, "
                "covariates, survey_weights, strata and cluster; or pass nothing, right after fit."
            )
        return Assessor(survey, {"sample_weight": sample_weight, **columns})

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the findings, and no respondent's row."""
        if self._assessor is not None:
            self._assessed()
        return {name: value for name, value in super().__getstate__().items() if name != "_assessor"}


def split_requests(options: dict[str, Any]) -> tuple[Requests, dict[str, Any]]:
    own = options.keys() & Requests.__dataclass_fields__
    others = {name: value for name, value in options.items() if name not in own}
    return Requests(**{name: options[name] for name in own}), others
