"""Which findings a fit gets: by default those that cost little beside the fit itself, and the rest on request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, cast, get_args

import numpy as np
from threadpoolctl import ThreadpoolController

from halfseen.arrays import Floats
from halfseen.errors import InputError, check_number, counted, suggestion
from halfseen.families.classes.analysis import bootstrap, diagnostics
from halfseen.families.classes.analysis.errors import analytic_errors, marked
from halfseen.families.classes.analysis.estimate import Estimate
from halfseen.families.classes.analysis.findings import Distal, Errors, Findings, Goodness, Method, RatioTest
from halfseen.families.classes.analysis.information import Parameters
from halfseen.families.classes.analysis.third_step import Assignment, ThirdStep
from halfseen.families.classes.comparison import Comparison
from halfseen.families.classes.fit import fit_quietly
from halfseen.families.classes.patterns import Rows
from halfseen.families.classes.result import ClassFit
from halfseen.families.classes.survey.prepared import Survey

REPLICATES, REPLICATE_STARTS = 199, 20
MOST_REPLICATES = 100_000
MOST_PARAMETERS = 4000
MOST_PAIR_SUMS = 1 << 25
MOST_TABLE_ROWS = 1 << 20
_GOODNESS_STARTS = 4  # the first is the model that was drawn from, which is nearly always enough
_ROUTINE_PARAMETERS, _ROUTINE_ITEMS, _ROUTINE_PAIR_WORK = 1000, 40, 2e9
_ROUTINE_BOOTSTRAP_WORK = 3e4  # rows × items × classes; covariates cost as much as 30 items


@dataclass(frozen=True)
class Requests:
    errors: str | None = None
    """A method, or "none". By default the observed information, or the sandwich under a survey design."""
    residuals: bool | None = None
    bootstrap_fit: bool | None = None
    blrt: bool = False
    replicates: int = REPLICATES
    replicate_starts: int = REPLICATE_STARTS

    def __post_init__(self) -> None:
        methods = (*get_args(Method), "none")
        if self.errors not in (None, *methods):
            raise InputError(
                f"There is no method {self.errors!r} for errors. {suggestion(self.errors, methods)}"
            )
        check_number("replicates (--replicates)", self.replicates, 2, MOST_REPLICATES, whole=True)
        check_number("replicate_starts (--replicate-starts)", self.replicate_starts, 1, 1000, whole=True)

    def check(self, survey: Survey) -> None:
        """Refuse what the design makes invalid, before anything is fitted."""
        invalid = {
            "The bootstrap likelihood-ratio test": self.blrt,
            "The p-value of G² and X²": self.bootstrap_fit,
            f"The {self.errors!r} method for standard errors": self.errors in ("hessian", "scores"),
        }
        for what, is_asked in invalid.items():
            if is_asked and survey.design is not None:
                raise survey.design.sampling.refuse(what)


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The blocks have the threads. Those of BLAS would fight them, and its sums would depend on their number."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


_thread_pools = cache(ThreadpoolController)


class Assessor:
    """Examines fits of one survey, and keeps what they have in common."""

    def __init__(self, survey: Survey, arguments: Mapping[str, Any] | None = None) -> None:
        self.survey = survey
        self.arguments = {name: value for name, value in (arguments or {}).items() if value is not None}
        """What came with X in Python, so that X may later come alone."""

    def study(self, study: Comparison, requests: Requests) -> Comparison:
        by_k, best = {fit.n_classes: fit for fit in study.fits}, study.best
        fits = (self.assess(fit, requests, by_k.get(k - 1), is_chosen=fit is best) for k, fit in by_k.items())
        return Comparison(tuple(fits))

    def assess(
        self, fit: ClassFit, requests: Requests, smaller: ClassFit | None = None, is_chosen: bool = True
    ) -> ClassFit:
        requests.check(self.survey)
        k, remarks = fit.n_classes, []
        wants_errors = requests.errors != "none" if requests.errors else self._is_routine(fit, k, is_chosen)
        wants_residuals = self._is_routine(fit, 1, True) if requests.residuals is None else requests.residuals
        errors = self.errors(fit, requests) if wants_errors else None
        residuals = self.residuals(fit) if wants_residuals else None
        if errors is None and requests.errors is None:
            remarks.append(
                _too_large("Standard errors", f"--errors {self._usual_method}", self._is_within_reach(fit, k))
            )
        if residuals is None and requests.residuals is None:
            remarks.append(_too_large("Bivariate residuals", "--residuals", self._is_within_reach(fit, 1)))
        goodness = self.goodness(fit, requests, is_chosen)
        if goodness is None:
            remarks.append(self.why_no_table(fit))
        distal = self.distal(fit)
        if self.survey.outcomes and not distal:
            remarks.append(
                "There are no distal outcomes, since the answers alone do not tell all classes apart."
            )
        ratio_test = self.ratio_test(fit, requests, smaller) if requests.blrt and k > 1 else None
        findings = Findings(
            errors, goodness, self.classification(fit), residuals, ratio_test, distal, tuple(remarks)
        )
        return replace(self.under_design(fit), findings=findings)

    def under_design(self, fit: ClassFit) -> ClassFit:
        """Strata and clusters do not change a fit, and so may come after it."""
        return replace(fit, sampling=self.survey.sampling)

    @_one_blas_thread()
    def errors(self, fit: ClassFit, requests: Requests) -> Errors:
        survey, parameters = self.survey, Parameters(self._estimate(fit), fit.n_rows, fit.smoothing)
        requests.check(survey)
        method = cast(Method, requests.errors or self._usual_method)
        if not (fit.identified or survey.is_regression):
            return marked(parameters, method, np.full(parameters.boundary.shape, np.nan), None)
        if method == "bootstrap":
            return bootstrap.bootstrap_errors(fit, survey, parameters, requests.replicates)
        if not self._is_within_reach(fit, fit.n_classes):
            raise InputError(
                f"With {fit.n_parameters:,} parameters and {fit.probs.shape[1]:,} answers, the information matrix "
                "is beyond the limit. Use the bootstrap (--errors bootstrap), or fewer items."
            )
        errors = analytic_errors(parameters, survey, method)
        if fit.membership and not fit.regression and fit.n_classes > 1:
            return replace(errors, coefficients=self._third_step(fit).coefficients(fit.membership.whitened))
        return errors

    @_one_blas_thread()
    def goodness(self, fit: ClassFit, requests: Requests, is_chosen: bool = False) -> Goodness | None:
        """Where the chi-squared distribution does not hold, a chosen model's small table is bootstrapped unasked."""
        survey = self.survey
        requests.check(survey)
        if self._table is None or self.why_no_table(fit):
            return None
        found = diagnostics.goodness(fit, survey, self._table)
        starts = min(requests.replicate_starts, _GOODNESS_STARTS)
        tested = partial(bootstrap.bootstrap_goodness, fit, survey, found, requests.replicates, starts)
        if requests.bootstrap_fit:
            return tested()
        if requests.bootstrap_fit is None and is_chosen and self._is_worth_testing(fit, found):
            with suppress(InputError):  # counts that are not whole
                return tested()
        return found

    @_one_blas_thread()
    def ratio_test(self, fit: ClassFit, requests: Requests, smaller: ClassFit | None = None) -> RatioTest:
        replace(requests, blrt=True).check(self.survey)
        if fit.n_classes < 2:
            raise InputError(
                "The likelihood-ratio test compares K classes with K − 1, so K must be 2 or more."
            )
        smaller = smaller or fit_quietly(self.survey, fit.n_classes - 1, fit.record.settings, fit.smoothing)
        return bootstrap.bootstrap_ratio(
            fit, smaller, self.survey, requests.replicates, requests.replicate_starts
        )

    def classification(self, fit: ClassFit) -> Floats:
        return self.survey.fitted.sum(partial(diagnostics.classification, self._estimate(fit)))

    @_one_blas_thread()
    def residuals(self, fit: ClassFit) -> Floats:
        if not self._is_within_reach(fit, 1):
            raise InputError(f"Bivariate residuals are beyond the limit with {fit.probs.shape[1]:,} answers.")
        estimate = self._estimate(fit)
        if estimate.slopes is None:
            by_prior = np.multiply.outer(fit.shares, self._pair_counts)
        else:
            by_prior = self.survey.fitted.sum(partial(diagnostics.pair_priors, estimate))
        return diagnostics.bivariate_residuals(estimate, by_prior)

    @_one_blas_thread()
    def distal(self, fit: ClassFit) -> tuple[Distal, ...]:
        outcomes = self.survey.outcomes
        step = self._third_step(fit) if outcomes and fit.identified else None
        if step is None or not step.assignment.tells_classes_apart:
            return ()
        edges = np.cumsum([0, *(len(outcome.levels) for outcome in outcomes)]).tolist()
        return tuple(map(step.distal, outcomes, map(slice, edges, edges[1:])))

    def _third_step(self, fit: ClassFit) -> ThirdStep:
        assignment = Assignment.of(self._estimate(fit), self.survey.cases)
        parameters = Parameters(assignment.estimate, fit.n_rows, fit.smoothing)
        return ThirdStep(self.survey, assignment, parameters, self._is_within_reach(fit, fit.n_classes))

    def _estimate(self, fit: ClassFit) -> Estimate:
        return Estimate.of(fit, self.survey.patterns.packing)

    def _is_within_reach(self, fit: ClassFit, n_classes: int) -> bool:
        """Of sums over pairs of answers and pairs of this many classes: all for errors, and 1 for residuals."""
        n_sums = 8 * _vectors(n_classes) * fit.probs.shape[1] ** 2
        return n_sums <= MOST_PAIR_SUMS and (n_classes == 1 or fit.n_parameters <= MOST_PARAMETERS)

    def _is_routine(self, fit: ClassFit, n_classes: int, is_chosen: bool) -> bool:
        n_items = len(fit.coding.items)
        work = self.survey.patterns.n_patterns * n_items**2 / 2 * _vectors(n_classes)
        is_small = n_classes * (fit.probs.shape[1] - n_items) <= _ROUTINE_PARAMETERS
        is_quick = (is_chosen and n_items <= _ROUTINE_ITEMS) or work <= _ROUTINE_PAIR_WORK
        return is_small and is_quick and self._is_within_reach(fit, n_classes)

    def _is_worth_testing(self, fit: ClassFit, found: Goodness) -> bool:
        survey = self.survey
        rows = fit.n_rows if found.is_sparse or survey.is_regression else survey.patterns.n_patterns
        work = rows * (len(fit.coding.items) + 30 * survey.is_regression) * fit.n_classes
        return found.p_g2 is None and found.df > 0 and not survey.design and work <= _ROUTINE_BOOTSTRAP_WORK

    @property
    def _usual_method(self) -> Method:
        return "sandwich" if self.survey.design else "hessian"

    @cached_property
    def _pair_counts(self) -> Floats:
        return self.survey.fitted.sum(partial(diagnostics.pair_counts, self.survey.patterns.packing))

    @cached_property
    def _table(self) -> Rows | None:
        patterns = self.survey.patterns
        if patterns.n_patterns > MOST_TABLE_ROWS:
            return None
        return diagnostics.complete_table(patterns.blocks, patterns.packing)

    def why_no_table(self, fit: ClassFit) -> str:
        """Empty where there is one."""
        if self._table is None:
            return f"There is no G² or X², since there are more than {MOST_TABLE_ROWS:,} different rows."
        n_complete = round(float(self._table.weights.sum()), 6)
        if n_complete > fit.n_parameters:
            return ""
        return (
            f"There is no G² or X², since they rest on the rows without a blank: {n_complete:,.12g}, "
            f"too few for {counted(fit.n_parameters, 'parameter')}."
        )


def _too_large(what: str, flag: str, is_within_reach: bool) -> str:
    if is_within_reach:
        return f"{what} take long on a table this large. Ask for them with {flag} (assess in Python)."
    bootstrap = " They can be had with --errors bootstrap." if "errors" in flag else ""
    return f"{what} are beyond the limit on a table this wide.{bootstrap}"


def _vectors(n_classes: int) -> int:
    """Of eight, that hold the pairs of classes."""
    return -(-n_classes * (n_classes + 1) // 16)
