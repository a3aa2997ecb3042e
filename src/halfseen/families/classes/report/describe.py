"""What is said and shown about latent classes."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from halfseen.arrays import Bools
from halfseen.errors import counted
from halfseen.families.classes.analysis.findings import Findings
from halfseen.families.classes.analysis.tables import profile_table
from halfseen.families.classes.comparison import Comparison
from halfseen.families.classes.report import sections
from halfseen.families.classes.result import ClassFit
from halfseen.report.convergence import convergence_plot, convergence_text
from halfseen.report.document import Document, Grid, Part, Plot, Text

_MOST_PLOTTED_ROWS = 160
_HEADINGS = {
    "k": "K",
    "log_likelihood": "log-likelihood",
    "n_parameters": "parameters",
    "aic": "AIC",
    "bic": "BIC",
    "adjusted_bic": "adj. BIC",
    "entropy": "entropy",
    "smallest_class": "smallest",
}
_FORMATS = {"log-likelihood": ".3f", "AIC": ".1f", "BIC": ".1f", "adj. BIC": ".1f", "smallest": ".1%"}


def describe(fit: ClassFit) -> Document:
    parts = [
        _data_text(fit),
        *sections.design_text(fit),
        _figures_grid("Fit", [fit]),
        *sections.goodness_grid([fit]),
        *sections.ratio_grid([fit]),
        *_model_parts(fit),
        convergence_plot({"": fit.record}),
    ]
    return Document(f"Latent classes: {counted(fit.n_classes, 'class', 'classes')}", parts)


def describe_study(study: Comparison) -> Document:
    best, ks = study.best, [fit.n_classes for fit in study.fits]
    parts: list[Part] = [
        _data_text(best),
        *sections.design_text(best),
        _figures_grid("Comparison", list(study.fits), ks.index(best.n_classes)),
    ]
    if best.n_classes == max(ks):
        parts.append(Text("BIC is lowest at the largest K tried, so try larger ones.", is_warning=True))
    criteria = partial(sections.draw, "criteria", study)
    parts += [
        Plot("comparison", "Information criteria", criteria, "Lower is better."),
        *sections.goodness_grid(study.fits),
        *sections.ratio_grid(study.fits),
        *_model_parts(best),
        convergence_plot({f"K = {fit.n_classes}": fit.record for fit in study.fits}),
    ]
    return Document(f"Latent classes: BIC chooses K = {best.n_classes}", parts)


def _data_text(fit: ClassFit) -> Text:
    text = f"{counted(fit.n_rows, 'row')} and {counted(len(fit.coding.items), 'item')}."
    if fit.n_unanswered:
        text += f" Not counted, for want of any answer: {counted(fit.n_unanswered, 'row')}."
    if fit.membership and fit.membership.terms.n_lacking:
        where, rows = "the fit" if fit.regression else "the third step", fit.membership.terms.n_lacking
        text += f" Left out of {where}, for want of a covariate: {counted(rows, 'row')}."
    if fit.smoothing:
        text += f" Smoothed with {fit.smoothing:g} added to every count."
    return Text(text)


def _figures_grid(title: str, fits: list[ClassFit], chosen: int | None = None) -> Grid:
    rows = [
        {heading: figures[name] for name, heading in _HEADINGS.items()}
        | {"at best": f"{figures['reached_best']}/{figures['starts']}", "note": _remark(figures)}
        for figures in (fit.figures() for fit in fits)
    ]
    caption = "At best: how many of the starts reached the best fit."
    if chosen is not None:
        caption = f"The marked row has the lowest BIC of those identified. {caption}"
    return Grid(
        title, pl.DataFrame(rows, schema_overrides={"entropy": pl.Float64}), caption, _FORMATS, chosen
    )


def _remark(figures: dict[str, Any]) -> str:
    if not figures["identified"]:
        return "not identified"
    if not figures["converged"]:
        return "not converged"
    return {"replicated": "replicated", "budget": "budget spent"}.get(figures["search"], "")


def _model_parts(fit: ClassFit) -> list[Part]:
    parts: list[Part] = [convergence_text(fit.record)]
    if not fit.identified:
        warning = (
            "This model is not identified: other shares and profiles fit just as well. Use fewer classes."
        )
        parts.append(Text(warning, is_warning=True))
    elif fit.n_parameters > fit.n_rows:
        warning = (
            f"There are more parameters ({fit.n_parameters:,}) than rows, so the profiles are unreliable."
        )
        parts.append(Text(warning, is_warning=True))
    shown = _shown_cells(fit)
    caption = "The probability of each answer in each class."
    if not shown.all():
        caption += " An item with two answers has a row for the second alone."
    profiles = profile_table(fit).filter(shown)
    error_grids = list(sections.error_grids(fit, shown))
    return [
        *parts,
        sections.share_grid(fit),
        _profile_plot(fit, profiles, caption),
        Grid("Profiles", profiles, caption),
        *error_grids[:1],
        *sections.covariate_parts(fit),
        *sections.distal_grids(fit, fit.findings or Findings()),
        *sections.diagnostic_parts(fit, fit.findings or Findings()),
        *error_grids[1:],  # the longest table comes last
    ]


def _shown_cells(fit: ClassFit) -> Bools:
    """Where all items have two answers, the first is one minus the second. Mixed tables read better whole."""
    shown = np.ones(fit.probs.shape[1], dtype=bool)
    if fit.coding.sizes.max() == 2:
        shown[fit.first_cells[:-1][fit.coding.sizes == 2]] = False
    return shown


def _profile_plot(fit: ClassFit, profiles: pl.DataFrame, caption: str) -> Plot:
    if len(profiles) > _MOST_PLOTTED_ROWS:
        probs = profiles[:, 2:].to_numpy()
        spread = np.square(probs - (probs @ fit.shares)[:, np.newaxis]) @ fit.shares
        profiles = profiles[np.sort(np.argsort(-spread, kind="stable")[:_MOST_PLOTTED_ROWS])]
        caption += f" Shown are the {_MOST_PLOTTED_ROWS} answers on which the classes differ most."
    caption += " The tick marks the rate over all classes."
    return Plot("profiles", "Class profiles", partial(sections.draw, "profiles", fit, profiles), caption)
