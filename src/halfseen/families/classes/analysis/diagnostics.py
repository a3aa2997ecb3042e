"""How well a fit reproduces its table, and how cleanly it sorts the rows."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.data.patterns import Weighted, collapse, only
from halfseen.data.sources import Source
from halfseen.data.tally import BLANK
from halfseen.families.classes.analysis.cross_sums import Answers
from halfseen.families.classes.analysis.estimate import Estimate
from halfseen.families.classes.analysis.findings import Goodness
from halfseen.families.classes.kernels import Packing
from halfseen.families.classes.patterns import Rows
from halfseen.families.classes.result import ClassFit
from halfseen.families.classes.survey.cases import Cases, codes_of
from halfseen.families.classes.survey.prepared import Survey

_LEAST_ROWS_PER_CELL = 5


def complete_table(blocks: Source[Rows], packing: Packing) -> Rows:
    """Each pattern without a blank once, with its count."""
    packed, weights = zip(*blocks.gather(partial(complete_rows, packing)), strict=True)
    return Rows.of(*collapse(np.hstack(packed), np.concatenate(weights)))


def complete_rows(packing: Packing, rows: Rows) -> Weighted:
    is_complete = codes_of(rows, packing).min(axis=0) > BLANK
    return only(is_complete & (rows.w > 0), rows.packed(), rows.w)


def misfit(estimate: Estimate, table: Rows) -> tuple[float, float]:
    """G² and X². The cells that nobody is in add their expected counts to X², and these are what is left."""
    observed = table.w
    log_expected = table.infer(estimate.params, estimate.n_classes, estimate.packing)[1]
    log_ratios = np.log(observed / observed.sum()) - log_expected
    with np.errstate(over="ignore"):
        g2, x2 = 2 * observed @ log_ratios, observed @ np.expm1(log_ratios)
    return max(float(g2), 0.0), max(float(x2), 0.0)


def goodness(fit: ClassFit, survey: Survey, table: Rows) -> Goodness:
    from scipy.special import chdtrc

    n_cells, n_complete = math.prod(fit.coding.sizes.tolist()), float(table.weights.sum())
    g2, x2 = misfit(Estimate.of(fit, survey.patterns.packing), table)
    df = float(min(math.floor(fit.n_rows), n_cells - 1) - fit.n_parameters)
    found = Goodness(g2, x2, df, round(n_complete, 6), n_cells > n_complete / _LEAST_ROWS_PER_CELL)
    is_whole_likelihood = math.isclose(n_complete, fit.n_rows) and not (survey.design or survey.is_regression)
    if found.is_sparse or not is_whole_likelihood or df < 1 or not fit.identified:
        return found
    return replace(found, p_g2=float(chdtrc(df, g2)), p_x2=float(chdtrc(df, x2)))


def classification(estimate: Estimate, block: Cases) -> Floats:
    """True classes × assigned classes."""
    posterior, _ = estimate.infer(block)
    assigned = posterior.argmax(axis=0)
    return np.array([np.bincount(assigned, row * block.w, len(posterior)) for row in posterior], float)


def pair_counts(packing: Packing, block: Cases) -> Floats:
    """Cells × cells."""
    return _pair_sums(packing, np.ones((1, block.n_rows)), block)[0]


def pair_priors(estimate: Estimate, block: Cases) -> Floats:
    """Classes × cells × cells: the counts shared out among the classes by each row's covariates."""
    return _pair_sums(estimate.packing, estimate.priors(block), block)


def bivariate_residuals(estimate: Estimate, by_prior: Floats) -> Floats:
    """Items × items: Pearson's X² over its degrees of freedom, among the rows that answer both. NaN for none."""
    first_cells, item = estimate.packing.first_cells, estimate.item_of_cell
    observed, members = by_prior.sum(axis=0), _by_items(by_prior, first_cells)
    expected = np.zeros_like(observed)
    for own, probs in zip(members, estimate.probs, strict=True):
        expected += own[item][:, item] * np.outer(probs, probs)
    terms = np.divide(
        np.square(observed - expected), expected, out=np.zeros_like(expected), where=expected > 1e-200
    )
    free = np.diff(first_cells) - 1.0
    df = np.outer(free, free) * (members.sum(axis=0) > 0) * (1 - np.eye(len(free)))
    return np.divide(_by_items(terms, first_cells), df, out=np.full(df.shape, np.nan), where=df > 0)


def _pair_sums(packing: Packing, values: Floats, block: Cases) -> Floats:
    products = np.arange(len(values)), np.zeros(len(values), np.int64)
    return Answers.of(block, packing).by_pairs(values, block.w[np.newaxis], products)


def _by_items(by_cells: Floats, first_cells: Ints) -> Floats:
    return np.add.reduceat(np.add.reduceat(by_cells, first_cells[:-1], axis=-1), first_cells[:-1], axis=-2)
