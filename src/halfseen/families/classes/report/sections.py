"""The sections of a report that come from a fit's findings. Each states the method of its figures."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from halfseen.arrays import Bools
from halfseen.errors import counted
from halfseen.families.classes.analysis import tables
from halfseen.families.classes.analysis.findings import Errors, Findings, Goodness
from halfseen.families.classes.result import ClassFit
from halfseen.report.document import Grid, Part, Plot, Text

_METHODS = {
    "hessian": "the observed information",
    "sandwich": "the sandwich estimator",
    "scores": "the outer product of the scores",
}
_LARGEST_RESIDUALS = 6
_TESTS = {"Wald": ".2f", "p": "p"}


def draw(name: str, *arguments: Any) -> Any:
    from halfseen.families.classes.report import plots

    return getattr(plots, name)(*arguments)


def design_text(fit: ClassFit) -> Iterator[Text]:
    if (sampling := fit.sampling) is None:
        return
    features = {
        f"weights {sampling.weights!r}, scaled to add up to the rows": sampling.weights,
        f"{counted(sampling.n_strata, 'stratum', 'strata')} in {sampling.strata!r}": sampling.strata,
        f"{counted(sampling.n_units, 'cluster')} in {sampling.cluster!r}": sampling.cluster,
    }
    yield Text(
        f"Survey design: {'; '.join(text for text, name in features.items() if name)}. Errors, intervals and Wald "
        f"tests are design-based, with {counted(sampling.dof, 'degree')} of freedom. The bootstrap likelihood-ratio "
        "test and the p-values of G² and X² are invalid under a survey design, and are not given."
    )


def goodness_grid(fits: Sequence[ClassFit]) -> Iterator[Grid]:
    found = {fit.n_classes: fit.findings.goodness for fit in fits if fit.findings and fit.findings.goodness}
    if not found:
        return
    lines = [
        (fit.n_classes, g.g2, g.x2, g.df, g.p_g2, g.p_x2, _p_source(g), _largest_residual(fit))
        for fit in fits
        if (g := found.get(fit.n_classes))
    ]
    numbers = dict.fromkeys(["G²", "X²", "df", "p of G²", "p of X²"], pl.Float64)
    schema = {"K": pl.Int64, **numbers, "p from": pl.String, "largest residual": pl.Float64}
    first = next(iter(found.values()))
    is_weighted = fits[0].sampling is not None and fits[0].sampling.weights
    rows = counted(round(first.n_complete, 1), "weighted row" if is_weighted else "row")
    caption = f"Observed against expected answer patterns in the {rows} without a blank"
    caption += ", at the average shares." if fits[0].regression else "."
    if first.is_sparse:
        caption += " The table is sparse, with under five rows a cell."
    if fits[0].sampling is None and any(g.p_g2 is None and g.df > 0 for g in found.values()):
        caption += " Where chi-squared does not hold, --bootstrap-fit (bootstrap_fit=True) gives p-values."
    x2 = ".2f" if max(g.x2 for g in found.values()) < 1e9 else ".3g"
    formats = {"G²": ".2f", "X²": x2, "df": ".0f", "p of G²": "p", "p of X²": "p", "largest residual": ".2f"}
    yield Grid("Goodness of fit", pl.DataFrame(lines, schema, orient="row"), caption, formats)


def ratio_grid(fits: Sequence[ClassFit]) -> Iterator[Grid]:
    tests = {
        fit.n_classes: fit.findings.ratio_test for fit in fits if fit.findings and fit.findings.ratio_test
    }
    if tests:
        rows = [(k, k - 1, t.statistic, t.replicates, t.exceedances, t.p) for k, t in tests.items()]
        names = ["K", "against", "2 log ratio", "replicates", "exceedances", "p"]
        caption = (
            "Replicates are drawn from the smaller model and keep each row's blanks. Both models are fitted to each "
            f"from {counted(next(iter(tests.values())).starts, 'start')}. p is (1 + exceedances) / (1 + replicates)."
        )
        frame = pl.DataFrame(rows, names, orient="row")
        yield Grid("Bootstrap likelihood-ratio test", frame, caption, {"2 log ratio": ".2f", "p": "p"})


def share_grid(fit: ClassFit) -> Grid:
    errors, caption = fit.errors, ""
    frame = pl.DataFrame({"class": fit.labels, "share": fit.shares})
    if errors and fit.n_classes > 1:
        frame = tables.share_table(fit, errors)
        caption = (
            f"Errors from {_method(fit, errors)}. Low and high bound a 95% interval, made on the logit scale."
        )
    frame.insert_column(2, pl.Series("expected rows", fit.shares * fit.n_rows))
    return Grid("Classes", _noted(frame), caption, {"expected rows": ",.1f"})


def error_grids(fit: ClassFit, shown: Bools) -> Iterator[Grid]:
    if not (errors := fit.errors):
        return
    long = tables.probability_table(fit, errors)
    texts = [
        note or f"{error:.3f}".replace("0.000", f"{error:.0e}")
        for error, note in long["error", "note"].rows()
    ]
    wide = tables.profile_table(fit, np.reshape(texts, fit.probs.shape)).filter(shown)
    caption = f"Standard errors from {_method(fit, errors)}."
    if errors.boundary[:, 1:].any():
        caption += " An estimate on the boundary, 0 or 1, has no standard error."
    if "undetermined" in texts:
        caption += " Undetermined: other values fit the data as well."
    yield Grid("Profile errors", wide, caption)
    caption += " Low and high bound a 95% interval, made on the logit scale."
    yield Grid(
        "Profile intervals", _noted(long.filter(np.tile(shown, fit.n_classes))), caption, page_only=True
    )


def covariate_parts(fit: ClassFit) -> Iterator[Part]:
    if (membership := fit.membership) is None or fit.n_classes == 1:
        return
    errors, terms = fit.errors, membership.terms
    spread = errors.coefficients if errors else None
    how = "in one step" if fit.regression else "in three steps, from likeliest classes with the ML correction"
    n_rows = fit.n_rows if fit.regression else fit.n_rows - terms.n_lacking
    caption = (
        f"The log odds of each class against {fit.labels[0]}, fitted {how}, on {counted(n_rows, 'row')}."
    )
    if firsts := [f"{c.name}: {c.categories[0]}" for c in terms.covariates if c.categories]:
        caption += f" Categories are compared with {'; '.join(firsts)}."
    frame = tables.coefficient_table(fit, membership, spread)
    if errors and spread:
        is_stepwise = not fit.regression and errors.method != "bootstrap"
        caption += (
            f" Errors from {_stepwise_method(fit) if is_stepwise else _method(fit, errors)}; 95% intervals."
        )
        if frame["error"].has_nulls():
            caption += " Boundary: the coefficient has no finite estimate, as when a class lacks a category."
    odds = dict.fromkeys(["odds ratio", "OR low", "OR high"], "#.4g")
    formats = {"p": "p", **odds, **_digits(frame, "coefficient")}
    yield Grid("Coefficients", _noted(frame), caption, formats)
    if spread:
        caption = f"Wald tests that a covariate has no effect on any class{_as_f(fit)}."
        yield Grid("Covariate tests", tables.covariate_test_table(fit, membership, spread), caption, _TESTS)
    caption = "The probability of each class, with the other covariates at their means."
    yield Plot("covariates", "Classes by covariate", partial(draw, "covariates", fit), caption)


def distal_grids(fit: ClassFit, findings: Findings) -> Iterator[Grid]:
    if not findings.distal:
        return
    frame = pl.concat([tables.distal_table(fit, outcome) for outcome in findings.distal])
    rows = ", ".join(f"{outcome.n_rows:,.12g} for {outcome.variable.name}" for outcome in findings.distal)
    caption = (
        "Each outcome's mean, or its categories' probabilities, by class: likeliest classes with the BCH correction. "
        f"Errors from {_stepwise_method(fit)}; 95% intervals. Rows: {rows}."
    )
    frame = frame if (frame["category"] != "").any() else frame.drop("category")
    yield Grid("Distal outcomes", _noted(frame), caption, _digits(frame, "estimate"))
    if fit.n_classes > 1:
        tests = pl.concat([tables.distal_test_table(fit, outcome) for outcome in findings.distal])
        caption = f"Wald tests of equal outcomes{_as_f(fit)}. The p-values of pairs are not adjusted for their number."
        yield Grid("Distal tests", tests, caption, _TESTS)


def diagnostic_parts(fit: ClassFit, findings: Findings) -> Iterator[Part]:
    if findings.classification is not None and fit.n_classes > 1:
        counts = findings.classification
        frame = tables.average_posterior_table(fit, counts)
        rows = {"rows": ",.0f" if np.allclose(frame["rows"], frame["rows"].round()) else ",.1f"}
        caption = "Among the rows assigned to their likeliest class, the mean probability of each class."
        yield Grid("Average posteriors", frame, caption, rows)
        frame, wrong = tables.classification_table(fit, counts), 1 - counts.trace() / counts.sum()
        caption = f"How many of the rows assigned to a class belong to each. The expected error rate is {wrong:.1%}."
        yield Grid("Classification", frame, caption, dict.fromkeys(frame.columns[2:], ",.1f") | rows)
    if findings.residuals is not None and not np.isnan(findings.residuals).all():
        frame, formats = tables.residual_table(fit, findings.residuals), {"residual": ".2f"}
        caption = (
            "Pearson's X² of the pair's table over its degrees of freedom, among the rows that answer both. "
            "Well above 4, two items are related in a way that the classes do not explain."
        )
        if is_long := len(frame) > _LARGEST_RESIDUALS:
            more = f"{caption} All {len(frame):,} pairs are in the exported table bivariate_residuals."
            yield Grid("Largest residuals", frame.head(_LARGEST_RESIDUALS), more, formats)
        yield Plot(
            "residuals", "Map of the bivariate residuals", partial(draw, "residuals", fit, findings.residuals)
        )
        yield Grid("Bivariate residuals", frame, caption, formats, export_only=is_long)
    if findings.remarks:
        yield Text(" ".join(findings.remarks))


def _method(fit: ClassFit, errors: Errors) -> str:
    method = _METHODS.get(
        errors.method, f"{errors.replicates:,} bootstrap replicates with their classes matched"
    )
    return f"{method}, under the survey design" if fit.sampling else method


def _stepwise_method(fit: ClassFit) -> str:
    design = " under the survey design" if fit.sampling else ""
    return f"the sandwich estimator{design}, with the uncertainty of the classes"


def _as_f(fit: ClassFit) -> str:
    return ", judged as F with the design's degrees of freedom" if fit.sampling else ""


def _p_source(goodness: Goodness) -> str:
    if goodness.p_g2 is None:
        return ""
    return f"{goodness.replicates:,} bootstraps" if goodness.replicates else "chi-squared"


def _largest_residual(fit: ClassFit) -> float | None:
    residuals = fit.findings.residuals if fit.findings else None
    return None if residuals is None or np.isnan(residuals).all() else float(np.nanmax(residuals))


def _digits(frame: pl.DataFrame, estimate: str) -> dict[str, str]:
    """Three decimals, unless the units are so large that an error would read as 0."""
    least = frame["error" if "error" in frame else estimate].abs().min()
    is_tiny = isinstance(least, float) and least < 0.002
    return dict.fromkeys([estimate, "error", "low", "high"], ".3g") if is_tiny else {}


def _noted(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop("note") if "note" in frame and not (frame["note"] != "").any() else frame
