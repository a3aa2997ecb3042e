"""Each row's contribution to an estimate, and the variance of their total under the sampling design."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.data.tally import BLANK
from halfseen.families.classes.analysis.cross_sums import Answers
from halfseen.families.classes.analysis.information import Parameters, crossed, pair_number
from halfseen.families.classes.survey.cases import Cases
from halfseen.families.classes.survey.design import Design, Part
from halfseen.families.classes.survey.prepared import Survey


class Scores:
    """Of a block's rows. After the parameters come the rows' priors, less the shares that are their means."""

    def __init__(self, parameters: Parameters, block: Cases) -> None:
        estimate = parameters.estimate
        self.parameters = parameters
        self.answers, (self.posterior, _) = Answers.of(block, estimate.packing), estimate.infer(block)
        priors = estimate.priors(block)
        by_term = crossed((self.posterior - priors)[parameters.others], block.x[: estimate.n_terms])
        self.rest = np.vstack([by_term, priors - estimate.shares[:, np.newaxis]])

    def products(self, weights: Floats) -> Floats:
        """The weighted sum of the scores' outer products."""
        k, weighted = len(self.posterior), self.posterior * weights
        pairs = self.answers.by_pairs(weighted, self.posterior, np.tril_indices(k))
        mixed = self.answers.by_cells(weighted, self.rest).swapaxes(1, 2)
        return self.parameters.assembled(
            lambda k, m: pairs[pair_number(k, m)], mixed, (self.rest * weights) @ self.rest.T
        )

    def totals(self, weights: Floats, groups: Ints, n_groups: int) -> Floats:
        """Groups × parameters."""
        sums = self.answers.by_groups(groups, n_groups, self.posterior, weights[np.newaxis])
        items = self.parameters.centred(sums[:, 0].swapaxes(1, 2))
        return np.hstack([items.T, Explicit(self.rest).totals(weights, groups, n_groups)])

    def times(self, matrix: Floats) -> Floats:
        """Any × rows: `matrix`, any × parameters, times each row's score."""
        from scipy.sparse import csr_array

        parameters, codes = self.parameters, self.answers.codes.T
        cells, first_rows = codes + parameters.estimate.packing.first_cells[:-1], np.arange(len(codes) + 1)
        layout = (codes != BLANK).ravel().astype(float), cells.ravel().clip(0), first_rows * codes.shape[1]
        answers = csr_array(layout, shape=(len(codes), parameters.estimate.n_cells))
        result = matrix[:, parameters.slices[-1]] @ self.rest[: -len(self.posterior)]
        for posterior, centring, own in zip(
            self.posterior, parameters.centrings, parameters.slices, strict=False
        ):
            result += (answers @ (matrix[:, own] @ centring).T).T * posterior
        return result


class Explicit(NamedTuple):
    """Like `Scores`, for few enough values that each row can have its own."""

    values: Floats
    """Any × rows."""

    def products(self, weights: Floats) -> Floats:
        return (self.values * weights) @ self.values.T

    def totals(self, weights: Floats, groups: Ints, n_groups: int) -> Floats:
        return np.column_stack([np.bincount(groups, row * weights, n_groups) for row in self.values])


Contributions = Callable[[Cases], Scores | Explicit]


def variance_of_total(survey: Survey, contributions: Contributions) -> Floats:
    design = survey.design
    if design is None:
        return survey.cases.sum(partial(_products, contributions, np.ones(1)))
    between = design.covariance(survey.cases.gather(partial(_part, design, contributions)))
    if design.is_clustered:
        return between
    return between + survey.cases.sum(partial(_products, contributions, design.inflation))


def _products(contributions: Contributions, inflation: Floats, block: Cases) -> Floats:
    """A row stands for `counts` respondents, who share its weight."""
    squares = np.divide(block.w**2, block.counts, out=np.zeros(block.n_rows), where=block.counts > 0)
    return contributions(block).products(squares * inflation[block.groups])


def _part(design: Design, contributions: Contributions, block: Cases) -> Part:
    present, groups = np.unique(block.groups, return_inverse=True)
    return design.part(present, contributions(block).totals(block.w, groups, len(present)))
