"""The pictures of a latent class report."""

import numpy as np
import polars as pl
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from halfseen.families.classes.result import ClassFit
from halfseen.families.classes.study import Comparison
from halfseen.report.style import COLOURS, INK, new_figure, shortened

_ROW_INCHES = 0.17
_BAR_LENGTH = 0.88  # of a class's column, at probability 1


def criteria(study: Comparison) -> Figure:
    table = study.table()
    figure = new_figure(7, 3)
    axes = figure.subplots()
    for name, label in (("bic", "BIC"), ("adjusted_bic", "adjusted BIC"), ("aic", "AIC")):
        axes.plot(table["k"], table[name], marker="o", markersize=4, label=label)
    best = study.best.figures()
    axes.plot(best["k"], best["bic"], "o", markersize=12, fillstyle="none", color=INK, label="chosen")
    if len(unidentified := table.filter(~pl.col("identified"))):
        axes.plot(
            unidentified["k"], unidentified["bic"], "x", markersize=10, color=INK, label="not identified"
        )
    axes.set_xlabel("number of classes")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside right upper")
    return figure


def profiles(fit: ClassFit, table: pl.DataFrame) -> Figure:
    """A column of bars for each class and a row for each answer, so that more items only make it longer."""
    probs, items = table[:, 2:].to_numpy(), table["item"].to_numpy()
    rows = (
        np.arange(len(table))
        + 0.5 * np.cumsum(np.append(False, items[1:] != items[:-1])) * table["item"].is_duplicated().any()
    )
    figure = new_figure(
        min(3.5 + 1.3 * fit.n_classes, 9 + 0.3 * fit.n_classes), 0.8 + _ROW_INCHES * (rows[-1] + 1)
    )
    axes = figure.subplots()
    for k, (label, share) in enumerate(zip(fit.labels, fit.shares, strict=True)):
        axes.add_collection(_bars(k, rows, np.ones(len(rows)), "#eceef0"))
        axes.add_collection(_bars(k, rows, probs[:, k], COLOURS[k % len(COLOURS)]))
        axes.vlines(k + _BAR_LENGTH * probs @ fit.shares, rows - 0.4, rows + 0.4, color=INK, linewidth=0.7)
        heading = f"{shortened(label, 18 if fit.n_classes < 7 else 10)}\n{share:.1%}"
        axes.text(
            k + _BAR_LENGTH / 2,
            -0.9,
            heading,
            ha="center",
            va="bottom",
            fontsize=9 - (fit.n_classes > 10) * 2,
        )
    for row, item, answer in zip(rows, items, table["answer"], strict=True):
        axes.text(
            -0.05, row, f"{shortened(item, 44)}: {shortened(answer, 24)}", ha="right", va="center", fontsize=8
        )
    axes.set(xlim=(0, fit.n_classes), ylim=(rows[-1] + 0.6, -0.7))
    axes.set_axis_off()
    return figure


def _bars(column: int, rows: np.ndarray, values: np.ndarray, colour: str) -> PolyCollection:
    """One collection, since Matplotlib takes a millisecond for each bar that stands alone."""
    x = column + _BAR_LENGTH * np.outer(values, [0, 1, 1, 0])
    y = rows[:, np.newaxis] + [-0.4, -0.4, 0.4, 0.4]
    return PolyCollection(list(np.stack([x, y], axis=-1)), facecolors=colour, linewidths=0)
