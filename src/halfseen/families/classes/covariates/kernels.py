"""The multinomial logit's pass over the rows, eight rows on the lanes. Terms are terms × padded rows."""

import numpy as np

from halfseen.arrays import Floats
from halfseen.compiled import lanes
from halfseen.compiled.jit import exact_kernel, inlined
from halfseen.compiled.lanes import WIDTH, load, splat, store

_TILE = 128
_LINE = _TILE + WIDTH


@exact_kernel
def log_priors(logits: Floats, terms: Floats, weights: Floats, logs: Floats, information: Floats) -> Floats:
    """Fill `logs`, (runs × classes) × rows, and give each run's weighted sums of prior × term.

    `logits` is runs × classes × terms. For classes k < m and terms d ≤ e, `information[run, k, d, m, e]` gains
    the weighted sum of both priors times both terms.
    """
    n_runs, n_classes, n_terms = logits.shape
    n_rows = terms.shape[1]
    sums = np.zeros(logits.shape)
    priors = lanes.aligned_zeros((n_classes + 2) * _LINE)
    pair, single = n_classes * _LINE, (n_classes + 1) * _LINE
    for run in range(n_runs):
        for first in range(0, n_rows, _TILE):
            size, logs_at = min(_TILE, n_rows - first), run * n_classes * n_rows + first
            weights_at = (run if len(weights) > 1 else 0) * n_rows + first
            _softmax(logits[run], terms, first, size, priors, logs, logs_at)
            for k in range(n_classes):
                for row in range(0, size, WIDTH):
                    weighted = load(priors, k * _LINE + row) * load(weights, weights_at + row)
                    store(priors, k * _LINE + row, weighted)
                for d in range(n_terms):
                    sums[run, k, d] += _dot(priors, k * _LINE, terms, d * n_rows + first, size)
                for m in range(k + 1, n_classes):
                    _multiply(priors, k * _LINE, priors, m * _LINE, size, pair)
                    for d in range(n_terms):
                        _multiply(priors, pair, terms, d * n_rows + first, size, single)
                        for e in range(d, n_terms):
                            information[run, k, d, m, e] += _dot(
                                priors, single, terms, e * n_rows + first, size
                            )
    return sums


@exact_kernel
def posterior_sums(posteriors: Floats, n_classes: int, terms: Floats, weights: Floats) -> Floats:
    """(Runs × classes) × terms: the weighted sums of posterior × term."""
    n_rows = terms.shape[1]
    sums = np.empty((len(posteriors), len(terms)))
    weighted = np.empty(n_rows)
    for line in range(len(posteriors)):
        weights_at = (line // n_classes if len(weights) > 1 else 0) * n_rows
        for row in range(0, n_rows, WIDTH):
            store(weighted, row, load(posteriors, line * n_rows + row) * load(weights, weights_at + row))
        for d in range(len(terms)):
            sums[line, d] = _dot(weighted, 0, terms, d * n_rows, n_rows)
    return sums


@inlined
def _softmax(
    logits: Floats, terms: Floats, first: int, size: int, priors: Floats, logs: Floats, logs_at: int
) -> None:
    n_classes, n_rows = len(logits), terms.shape[1]
    for row in range(0, size, WIDTH):
        peak = splat(-np.inf)
        for k in range(n_classes):
            logit = splat(0.0)
            for d in range(len(terms)):
                logit = lanes.multiply_add(splat(logits[k, d]), load(terms, d * n_rows + first + row), logit)
            store(priors, k * _LINE + row, logit)
            peak = lanes.maximum(peak, logit)
        for k in range(n_classes):
            store(logs, logs_at + k * n_rows + row, load(priors, k * _LINE + row) - peak)
    for k in range(n_classes):
        for row in range(0, size, WIDTH):
            store(priors, k * _LINE + row, lanes.exp(load(logs, logs_at + k * n_rows + row)))
    for row in range(0, size, WIDTH):
        total = splat(0.0)
        for k in range(n_classes):
            total += load(priors, k * _LINE + row)
        scale, shift = splat(1.0) / total, lanes.log(total)
        for k in range(n_classes):
            store(priors, k * _LINE + row, load(priors, k * _LINE + row) * scale)
            store(logs, logs_at + k * n_rows + row, load(logs, logs_at + k * n_rows + row) - shift)


@inlined
def _multiply(lines: Floats, at: int, other: Floats, other_at: int, size: int, into: int) -> None:
    for row in range(0, size, WIDTH):
        store(lines, into + row, load(lines, at + row) * load(other, other_at + row))


@inlined
def _dot(a: Floats, a_at: int, b: Floats, b_at: int, size: int) -> float:
    total = splat(0.0)
    for row in range(0, size, WIDTH):
        total = lanes.multiply_add(load(a, a_at + row), load(b, b_at + row), total)
    return float(lanes.total(total))
