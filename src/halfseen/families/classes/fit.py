"""A table in, fitted latent classes out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from halfseen.arrays import Floats
from halfseen.data.coding import Coding
from halfseen.data.items import Selection, learn_coding
from halfseen.data.table import Table
from halfseen.em import progress, simplex
from halfseen.em.climb import evaluate
from halfseen.em.search import search
from halfseen.em.settings import Settings
from halfseen.errors import InputError, check_number, counted, note
from halfseen.families.classes.identification import is_identified
from halfseen.families.classes.model import Classes
from halfseen.families.classes.patterns import Patterns, Rows, as_patterns
from halfseen.families.classes.result import ClassFit
from halfseen.families.classes.study import Comparison, unidentified_error

MOST_CLASSES = 200
_TYPED_ROUNDING = 0.02  # starting values are typed with few decimals

Init = tuple[Any, Sequence[Any]]
"""The shares, and for each item its probabilities as classes × categories."""


@dataclass(frozen=True)
class Survey:
    """A table made ready once, for any number of fits."""

    coding: Coding
    patterns: Patterns

    @classmethod
    def of(cls, table: Table, selection: Selection) -> "Survey":
        coding, tallies = learn_coding(table, selection)
        patterns = as_patterns(coding, tallies)
        if patterns.n_unanswered:
            note(f"Not counted, for want of any answer: {counted(patterns.n_unanswered, 'row')}.")
        return cls(coding, patterns)


def fit_classes(
    survey: Survey, n_classes: int, settings: Settings, smoothing: float = 0.0, init: Init | None = None
) -> ClassFit:
    fit = _fit(survey, n_classes, settings, smoothing, init)
    if not fit.identified:
        note(f"K = {n_classes} is not identified: other shares and profiles fit these items just as well.")
    return fit


def compare(survey: Survey, ks: Iterable[int], settings: Settings, smoothing: float = 0.0) -> Comparison:
    wanted = sorted({_checked(k) for k in ks})
    if not wanted:
        raise InputError("There is no number of classes to compare. Give some, such as range(1, 7).")
    if not any(is_identified(tuple(survey.coding.sizes.tolist()), k) for k in wanted):
        raise unidentified_error(wanted)
    with progress.stage():
        return Comparison(tuple(_fit(survey, k, settings, smoothing) for k in wanted))


def _fit(
    survey: Survey, n_classes: int, settings: Settings, smoothing: float, init: Init | None = None
) -> ClassFit:
    check_number("smoothing (--smoothing)", smoothing, 0, 1e12)
    patterns = survey.patterns
    model = Classes.of(patterns, _checked(n_classes), smoothing, textbook=not settings.accelerate)
    start = None if init is None else _starting_values(init, model, survey)
    with progress.stage(f"K = {n_classes}"):
        run, record = search(model, patterns.blocks, settings, start)
    if settings.tol is not None and not record.converged:
        note(
            f"K = {n_classes} had not converged after {counted(record.n_iter, 'iteration')}. Raise max_iter."
        )
    shares, probs = model.split(run.params)
    order = np.argsort(-shares, kind="stable") if init is None else np.arange(n_classes)
    entropy = None
    if n_classes > 1:
        uncertainty = patterns.blocks.sum(partial(_entropy, model, run.params))
        entropy = max(0.0, 1 - uncertainty / (patterns.n_rows * math.log(n_classes)))
    n_rows, n_unanswered = patterns.n_rows, patterns.n_unanswered
    return ClassFit(
        survey.coding,
        shares[order],
        probs[order],
        record,
        n_rows,
        n_unanswered,
        entropy,
        smoothing,
        answers=model.answers,
    )


def _checked(n_classes: int) -> int:
    check_number("The number of classes", n_classes, 1, MOST_CLASSES, whole=True)
    return int(n_classes)


def _entropy(model: Classes, params: Floats, rows: Rows) -> float:
    posterior, _ = rows.infer(params, model.n_classes, model.packing)
    by_row = (posterior * np.log(np.maximum(posterior, 1e-300))).sum(axis=1)
    return -float((by_row * rows.weights[0, : rows.n_rows]).sum())


def _starting_values(init: Init, model: Classes, survey: Survey) -> Floats:
    items, k = survey.coding.items, model.n_classes
    try:
        shares, tables = init
        if hasattr(tables, "keys"):
            tables = [{str(name): table for name, table in dict(tables).items()}[item.name] for item in items]
        shares, tables = np.asarray(shares, dtype=float), [np.asarray(table, dtype=float) for table in tables]
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"init must be (shares, [each item's classes × categories]): {error}") from error
    if shares.shape != (k,) or len(tables) != len(items):
        raise InputError(
            f"The starting values have {counted(shares.size, 'share')} and {counted(len(tables), 'item')}, "
            f"but the model has {counted(k, 'class', 'classes')} and {counted(len(items), 'item')}."
        )
    simplex.check("The starting shares", shares, simplex.edges_of([k]), _TYPED_ROUNDING)
    for item, table in zip(items, tables, strict=True):
        what, size = f"The starting probabilities of {item.name!r}", len(item.categories)
        if table.shape != (k, size):
            raise InputError(f"{what} have shape {table.shape}. Give classes × categories: {(k, size)}.")
        simplex.check(what, table, simplex.edges_of([size]), _TYPED_ROUNDING)
    params = model.normalized(np.concatenate([shares, np.hstack(tables).ravel()])[np.newaxis])
    if evaluate(model, survey.patterns.blocks, params).log_likelihood[0] == -np.inf:
        raise InputError("The starting values make some row impossible. Use small numbers in place of zeros.")
    return params[0]
