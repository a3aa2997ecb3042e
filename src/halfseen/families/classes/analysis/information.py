"""The observed information, in the logits of the probabilities that are not on the boundary.

The parameters are the free logits class by class, and then the coefficients of each class but the largest.
Information is that of the complete data less that of the unseen class. Both it and the products of
scores are sums over pairs of answers, so no matrix of rows × parameters is ever formed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from halfseen.arrays import Bools, Floats, Ints
from halfseen.data.sources import Source
from halfseen.em import simplex
from halfseen.families.classes.analysis.cross_sums import Answers
from halfseen.families.classes.analysis.estimate import Estimate
from halfseen.families.classes.survey.cases import Cases

_BOUNDARY_ROWS, _BOUNDARY_PROBABILITY = 0.02, 1e-3  # below both, an estimate is on its way to 0
_FLAT = 1e-7  # less than this share of the complete data's information is none


class Inverse(NamedTuple):
    matrix: Floats
    """Within the directions that the data determine."""
    loose: Floats
    """Parameters × the other directions, each at the least spread that it can have."""


def invert(information: Floats, scale: Floats) -> Inverse:
    """`scale` is the information that each parameter would have at best."""
    from scipy.linalg import lapack

    unit = 1 / np.sqrt(np.maximum(scale, 1e-100))[:, np.newaxis]
    units = unit * unit.T
    scaled = information * units
    root, failure = lapack.dpotrf(scaled.T) if len(scaled) else (scaled, 1)
    if not failure:
        inverse = lapack.dpotri(root, overwrite_c=True)[0].T
        if 0 < inverse.trace() < 1 / _FLAT:  # so no eigenvalue is flat, and none need be found
            return Inverse((inverse + np.tril(inverse, -1).T) * units, np.empty((len(scaled), 0)))
    values, vectors = np.linalg.eigh(scaled)
    firm, loose = vectors[:, values > _FLAT] * unit, vectors[:, values <= _FLAT] * unit
    return Inverse(firm / values[values > _FLAT] @ firm.T, loose / _FLAT**0.5)


def as_covariance(products: Floats) -> Floats:
    """From sums of r_k r_m, on the first two axes, to those of δ_km r_k − r_k r_m."""
    covariance = -products
    diagonal = np.einsum("kk...->k...", covariance)
    diagonal[...] = 0.0
    diagonal[...] = -covariance.sum(axis=1)
    return covariance


def crossed(by_class: Floats, terms: Floats) -> Floats:
    """(Classes × terms) × rows."""
    return (by_class[:, np.newaxis] * terms).reshape(len(by_class) * len(terms), terms.shape[1])


def logit_information(probabilities: Floats, terms: Floats, weights: Floats) -> Floats:
    """Of a multinomial logit: classes × terms × classes × terms."""
    k, d, columns = len(probabilities), len(terms), crossed(probabilities, terms)
    products = ((columns * weights) @ columns.T).reshape(k, d, k, d)
    return as_covariance(products.swapaxes(1, 2)).swapaxes(1, 2)


@dataclass(frozen=True)
class Parameters:
    estimate: Estimate
    n_rows: float
    smoothing: float = 0.0

    @cached_property
    def boundary(self) -> Bools:
        """Classes × (the share, and then the cells): at 0, or at 1 because the others are at 0."""
        shares, probs = self.estimate.shares, self.estimate.probs
        no_share, no_chance = self._is_nothing(shares, 1.0), self._is_nothing(probs, shares[:, np.newaxis])
        n_left = simplex.totals((~no_chance).astype(float), self.estimate.packing.first_cells)
        return np.column_stack([no_share | ((~no_share).sum() <= 1), no_chance | (n_left <= 1)])

    @cached_property
    def free(self) -> Bools:
        """Classes × cells. An item's likeliest answer in a class is the baseline of the others."""
        probs, first_cells = self.estimate.probs, self.estimate.packing.first_cells
        free = ~self.boundary[:, 1:]
        for own, row in zip(free, probs, strict=True):
            own[np.lexsort((-row, self.estimate.item_of_cell))[first_cells[:-1]]] = False
        return free

    @cached_property
    def others(self) -> Ints:
        """The classes that have coefficients."""
        return np.delete(np.arange(self.estimate.n_classes), self.estimate.shares.argmax())

    @cached_property
    def slices(self) -> list[slice]:
        """The parameters of each class's items, and last the coefficients."""
        edges = np.cumsum([0, *self.free.sum(axis=1), len(self.others) * self.estimate.n_terms]).tolist()
        return list(map(slice, edges, edges[1:]))

    @property
    def size(self) -> int:
        return int(self.slices[-1].stop)

    @cached_property
    def centrings(self) -> list[Floats]:
        """For each class, free logits × cells: from a row's indicators to its score in that class."""
        item, probs = self.estimate.item_of_cell, self.estimate.probs
        return [
            np.eye(len(item))[free] - own[free, np.newaxis] * (item[free, np.newaxis] == item)
            for free, own in zip(self.free, probs, strict=True)
        ]

    def jacobian(self, k: int) -> Floats:
        """Free logits × cells: the derivatives of one class's probabilities."""
        return self.centrings[k] * self.estimate.probs[k]

    def centred(self, by_class: Floats) -> Floats:
        """From classes × cells × any to the items' parameters × any."""
        return np.vstack([centring @ sums for centring, sums in zip(self.centrings, by_class, strict=True)])

    def observed(self, blocks: Source[Cases]) -> Inverse:
        """The inverse of the observed information."""
        sums = blocks.sum(self._information_sums)
        complete = np.zeros((self.size, self.size))
        answered = simplex.totals(sums.counts + self.smoothing, self.estimate.packing.first_cells)
        for k, own in enumerate(self.slices[:-1]):
            complete[own, own] = self.jacobian(k)[:, self.free[k]] * answered[k, self.free[k], np.newaxis]
        smoothed, shares = sums.priors.copy(), self.estimate.shares[:, np.newaxis]
        pseudo_rows = np.array([self.smoothing * self.estimate.n_classes])
        smoothed[:, :1, :, :1] += logit_information(shares, np.ones((1, 1)), pseudo_rows)
        complete[self.slices[-1], self.slices[-1]] = self.of_others(smoothed)
        unseen = self.assembled(
            partial(_unseen_part, sums.pairs), sums.mixed, self.of_others(sums.posteriors)
        )
        return invert(complete - unseen, self.scale(complete.diagonal()))

    def scale(self, diagonal: Floats) -> Floats:
        return np.where(np.arange(self.size) < self.slices[-1].start, diagonal, self.n_rows)

    def of_others(self, information: Floats) -> Floats:
        size = len(self.others) * information.shape[1]
        return information[self.others][:, :, self.others].reshape(size, size)

    def assembled(self, pairs: Callable[[int, int], Floats], mixed: Floats, corner: Floats) -> Floats:
        """A symmetric matrix from its cells × cells for classes k ≤ m, its classes × cells × rest, and the rest."""
        first = self.slices[-1].start
        matrix = np.empty((first + len(corner),) * 2)
        for k, m in combinations_with_replacement(range(self.estimate.n_classes), 2):
            part = self.centrings[k] @ pairs(k, m) @ self.centrings[m].T
            matrix[self.slices[k], self.slices[m]], matrix[self.slices[m], self.slices[k]] = part, part.T
        matrix[:first, first:] = self.centred(mixed)
        matrix[first:, :first], matrix[first:, first:] = matrix[:first, first:].T, corner
        return matrix

    def prior_information(self, block: Cases) -> Floats:
        """The coefficients' information if the classes were seen. With the intercept, the shares' derivatives."""
        return logit_information(self.estimate.priors(block), block.x[: self.estimate.n_terms], block.w)

    def _information_sums(self, block: Cases) -> "_Sums":
        estimate = self.estimate
        k, d, n_cells = estimate.n_classes, estimate.n_terms, estimate.n_cells
        answers, (posterior, _) = Answers.of(block, estimate.packing), estimate.infer(block)
        terms, weighted = block.x[:d], posterior * block.w
        products = answers.by_cells(weighted, crossed(posterior, terms)).reshape(k, k, d, n_cells)
        mixed = as_covariance(products)[:, self.others].reshape(k, (k - 1) * d, n_cells).swapaxes(1, 2)
        return _Sums(
            answers.by_pairs(weighted, posterior, np.tril_indices(k, -1)),
            mixed,
            products[:, :, 0].sum(axis=1),
            logit_information(posterior, terms, block.w),
            self.prior_information(block),
        )

    def _is_nothing(self, probs: Floats, shares: Floats | float) -> Bools:
        return (probs < _BOUNDARY_PROBABILITY) & (probs * shares * self.n_rows < _BOUNDARY_ROWS)


class _Sums(NamedTuple):
    pairs: Floats
    mixed: Floats
    counts: Floats
    posteriors: Floats
    priors: Floats

    def __add__(self, other: "_Sums") -> "_Sums":  # type: ignore[override]
        return _Sums(*map(np.add, self, other))


def pair_number(k: int, m: int) -> int:
    """The place of k ≤ m in `np.tril_indices`."""
    return m * (m + 1) // 2 + k


def _unseen_part(pairs: Floats, k: int, m: int) -> Floats:
    """`as_covariance` for one pair of classes, from the sums of the pairs of different classes."""
    if k != m:
        return -pairs[pair_number(k, m - 1)]
    first, second = np.tril_indices(math.isqrt(2 * len(pairs)) + 1, -1)
    return pairs[(first == k) | (second == k)].sum(axis=0)
