"""A block of rows with all that belongs to them: covariates, outcomes and their place in the survey design."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.data.patterns import collapse, only
from halfseen.families.classes.kernels import Packing
from halfseen.families.classes.patterns import Rows


@dataclass(frozen=True)
class Cases(Rows):
    """The weights are those of the fit: counts times survey weights, and 0 for a row that it leaves out."""

    terms: Floats
    """Terms × padded rows, whitened. The first is the intercept. All are 0 in a row that lacks a covariate."""
    counts: Floats
    """How many respondents each row stands for."""
    groups: Ints
    """Each row's group in the design."""
    outcomes: Floats
    """The levels of all distal outcomes × rows."""

    @classmethod
    def around(
        cls,
        rows: Rows,
        terms: Floats | None = None,
        counts: Floats | None = None,
        groups: Ints | None = None,
        outcomes: Floats | None = None,
    ) -> "Cases":
        n_rows = rows.n_rows
        padded = np.broadcast_to(1.0, (1, rows.weights.shape[1]))
        if terms is not None:
            padded = np.zeros((len(terms), rows.weights.shape[1]))
            padded[:, :n_rows] = terms
        return cls(
            rows.codes,
            rows.weights,
            n_rows,
            terms=padded,
            counts=rows.w if counts is None else counts,
            groups=np.broadcast_to(0, n_rows) if groups is None else groups,
            outcomes=np.empty((0, n_rows)) if outcomes is None else outcomes,
        )

    @classmethod
    def joined(cls, blocks: Sequence["Cases"]) -> "Cases":
        parts = [(one.packed(), one.w, one.x, one.counts, one.groups, one.outcomes) for one in blocks]
        packed, weights, *others = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        return cls.around(Rows.of(packed, weights), *others)

    @classmethod
    def distinct(cls, packed: Ints, terms: Floats, weights: Floats | None) -> "Cases":
        """Rows with the same answers and covariates as one. Those without an answer or a weight go."""
        words = np.ascontiguousarray(terms[1:].T).view(np.uint16).T
        keys, weights = collapse(np.vstack([packed, words]), weights)
        keys, weights = only(keys[: len(packed)].max(axis=0) > 0, keys, weights)
        values = np.ascontiguousarray(keys[len(packed) :].T).view(np.float64).T
        return cls.around(Rows.of(keys[: len(packed)], weights), np.vstack([np.ones(len(weights)), values]))

    @property
    def x(self) -> Floats:
        """The terms without padding."""
        return self.terms[:, : self.n_rows]

    def collapsed(self) -> "Cases":
        return self.distinct(self.packed(), self.x, self.w * self.x[0])


def codes_of(rows: Rows, packing: Packing) -> Ints:
    """Items × rows: the reverse of `pack`."""
    sizes = np.diff(packing.first_cells).tolist()
    codes = np.empty((len(sizes), rows.n_rows), np.int8 if max(sizes) <= np.iinfo(np.int8).max else np.int16)
    for group, digits in enumerate(rows.packed()):
        for item in range(packing.first_items[group], packing.first_items[group + 1]):
            higher = digits // (sizes[item] + 1)
            codes[item], digits = digits - higher * (sizes[item] + 1), higher
    return np.subtract(codes, 1, out=codes)
