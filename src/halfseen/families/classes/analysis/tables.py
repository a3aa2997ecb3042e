"""A fit's estimates and findings as frames."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from halfseen.arrays import Bools, Floats
from halfseen.data.coding import append_columns
from halfseen.families.classes.analysis.findings import (
    Distal,
    Errors,
    Findings,
    Spread,
    Wald,
    against_first,
    interval,
    probability_interval,
)
from halfseen.families.classes.covariates.membership import Membership
from halfseen.families.classes.result import ClassFit

LEVEL = 0.95
_WALD = {"Wald": pl.Float64, "df": pl.Int64, "p": pl.Float64}


def profile_table(fit: ClassFit, values: Sequence[Any] | Floats | None = None) -> pl.DataFrame:
    """A row for each answer to each item, with its probability (or these values) in each class."""
    columns = zip(fit.labels, fit.probs if values is None else values, strict=True)
    return append_columns(_answers(fit), dict(columns))


def share_table(fit: ClassFit, errors: Errors, level: float = LEVEL) -> pl.DataFrame:
    columns = _probabilities(fit.shares, errors.shares, errors.boundary[:, 0], level, fit.dof)
    return _frame({"class": fit.labels, "share": fit.shares, **columns})


def probability_table(fit: ClassFit, errors: Errors, level: float = LEVEL) -> pl.DataFrame:
    """A row for each answer in each class."""
    probs, boundary = fit.probs.ravel(), errors.boundary[:, 1:].ravel()
    columns = _probabilities(probs, errors.probs.ravel(), boundary, level, fit.dof)
    answers = pl.concat([_answers(fit)] * fit.n_classes).to_dict()
    return _frame(
        {"class": _repeated(fit.labels, fit.probs.shape[1]), **answers, "probability": probs, **columns}
    )


def coefficient_table(
    fit: ClassFit, membership: Membership, spread: Spread | None, level: float = LEVEL
) -> pl.DataFrame:
    """A row for each term in each class after the first, against the first."""
    coef, names, contrasts = membership.coef, membership.terms.names, against_first(fit.n_classes)
    columns: dict[str, Any] = {
        "class": _repeated(fit.labels[1:], len(names)),
        "term": names * len(coef),
        "coefficient": coef.ravel(),
    }
    if spread is None:
        return _frame({**columns, "odds ratio": _odds(coef.ravel())})
    errors = spread.errors(contrasts).ravel()
    low, high = interval(coef.ravel(), errors, level, spread.dof)
    tests = [
        spread.wald(membership.logits, row[np.newaxis], [d]) for row in contrasts for d in range(len(names))
    ]
    is_ratio = np.tile(np.arange(len(names)) > 0, len(coef)) & ~np.isnan(errors)
    odds = [np.where(is_ratio, _odds(logs), np.nan) for logs in (coef.ravel(), low, high)]
    columns |= {"error": errors, "low": low, "high": high, "p": np.array([test.p for test in tests], float)}
    columns |= dict(zip(("odds ratio", "OR low", "OR high"), odds, strict=True))
    return _frame({**columns, "note": np.where(np.isnan(errors), "boundary", "")})


def covariate_test_table(fit: ClassFit, membership: Membership, spread: Spread) -> pl.DataFrame:
    """For each covariate, whether it tells any classes apart."""
    terms, contrasts = membership.terms, against_first(fit.n_classes)
    tests = [spread.wald(membership.logits, contrasts, positions) for positions in terms.positions]
    return _tests({"covariate": [covariate.name for covariate in terms.covariates]}, tests)


def distal_table(fit: ClassFit, outcome: Distal, level: float = LEVEL) -> pl.DataFrame:
    levels, values = outcome.variable.levels, outcome.estimates.ravel()
    errors = outcome.spread.errors(np.eye(fit.n_classes)).ravel()
    if outcome.variable.categories is None:
        low, high = interval(values, errors, level, fit.dof)
        values = np.where(outcome.spread.loose.any(axis=(1, 2)), np.nan, values)
        notes = np.where(np.isnan(errors), "undetermined", "")
        columns = {"error": errors, "low": low, "high": high, "note": notes}
    else:
        is_boundary = np.abs(values - 0.5) >= 0.5 - 1e-9  # the correction can overshoot
        values = np.where(outcome.spread.loose.any(axis=2).ravel(), np.nan, values.clip(0, 1))
        columns = _probabilities(values, np.where(is_boundary, np.nan, errors), is_boundary, level, fit.dof)
    names = {"outcome": [outcome.variable.name] * len(values), "class": _repeated(fit.labels, len(levels))}
    return _frame({**names, "category": levels * fit.n_classes, "estimate": values, **columns})


def distal_test_table(fit: ClassFit, outcome: Distal) -> pl.DataFrame:
    """Whether the outcome differs among all classes, and between each two."""
    k, labels = fit.n_classes, fit.labels
    contrasts = {"all classes": against_first(k)}
    for a, b in combinations(range(k), 2) if k > 2 else ():
        contrasts[f"{labels[a]} vs {labels[b]}"] = np.eye(k)[[a]] - np.eye(k)[[b]]
    names = {"outcome": [outcome.variable.name] * len(contrasts), "comparison": list(contrasts)}
    return _tests(names, [outcome.test(contrast) for contrast in contrasts.values()])


def residual_table(fit: ClassFit, residuals: Floats) -> pl.DataFrame:
    """A row for each pair of items, the largest first."""
    first, second = np.triu_indices(len(residuals), 1)
    names = pl.Series(fit.coding.names)
    frame = _frame({"item": names[first], "other item": names[second], "residual": residuals[first, second]})
    return frame.sort("residual", descending=True, nulls_last=True, maintain_order=True)


def classification_table(fit: ClassFit, counts: Floats) -> pl.DataFrame:
    """A row for each assigned class, with the expected number of its rows that belong to each class."""
    return _by_assigned(fit, counts, counts)


def average_posterior_table(fit: ClassFit, counts: Floats) -> pl.DataFrame:
    totals = counts.sum(axis=0)
    return _by_assigned(
        fit, counts, np.divide(counts, totals, out=np.full(counts.shape, np.nan), where=totals > 0)
    )


def further_facts(fit: ClassFit) -> dict[str, Any]:
    """For `--json`: the covariates, the design and the findings."""
    facts: dict[str, Any] = {"design": vars(fit.sampling)} if fit.sampling else {}
    findings, membership = fit.findings or Findings(), fit.membership
    errors = findings.errors
    spread = errors.coefficients if errors else None
    if errors is not None:
        facts["standard_errors"] = {
            "method": errors.method,
            "shares": errors.shares,
            "item_probs": fit.by_item(errors.probs),
            "boundary": fit.by_item(errors.boundary[:, 1:]),
            "coef": spread and spread.errors(against_first(fit.n_classes)),
        }
    if membership is not None:
        terms = membership.terms
        facts |= {"terms": terms.names, "coef": membership.coef, "steps": terms.steps}
        facts["n_lacking_covariates"] = terms.n_lacking
        if spread is not None:
            facts["coefficients"] = coefficient_table(fit, membership, spread).to_dicts()
            facts["covariate_tests"] = covariate_test_table(fit, membership, spread).to_dicts()
    if findings.classification is not None:
        facts["classification"] = findings.classification.T
    if findings.residuals is not None:
        facts["bivariate_residuals"] = residual_table(fit, findings.residuals).to_dicts()
    if findings.distal:
        facts["distal"] = [row for one in findings.distal for row in distal_table(fit, one).to_dicts()]
    if findings.distal and fit.n_classes > 1:
        facts["distal_tests"] = [
            row for one in findings.distal for row in distal_test_table(fit, one).to_dicts()
        ]
    return facts


def _by_assigned(fit: ClassFit, counts: Floats, values: Floats) -> pl.DataFrame:
    frame = pl.DataFrame({"assigned to": fit.labels, "rows": counts.sum(axis=0).round(6)})
    return append_columns(frame, dict(zip(fit.labels, values, strict=True)))


def _answers(fit: ClassFit) -> pl.DataFrame:
    cells = [(item.name, str(category)) for item in fit.coding.items for category in item.categories]
    return pl.DataFrame(cells, schema=["item", "answer"], orient="row")


def _probabilities(
    values: Floats, errors: Floats, is_boundary: Bools, level: float, dof: float | None
) -> dict[str, Any]:
    low, high = probability_interval(values, errors, level, dof)
    notes = np.where(is_boundary, "boundary", np.where(np.isnan(errors), "undetermined", ""))
    return {"error": errors, "low": low, "high": high, "note": notes}


def _tests(names: dict[str, list[str]], tests: Sequence[Wald]) -> pl.DataFrame:
    return pl.DataFrame(names).hstack(pl.DataFrame(list(map(tuple, tests)), schema=_WALD, orient="row"))


def _odds(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, 700))


def _repeated(labels: Sequence[str], times: int) -> list[str]:
    return [label for label in labels for _ in range(times)]


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(columns, nan_to_null=True)
