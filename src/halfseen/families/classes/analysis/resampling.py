"""New data for a bootstrap: the respondents drawn again, or their answers drawn from a model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halfseen.arrays import Bools, Floats, Ints
from halfseen.data.sources import Source, itself
from halfseen.data.tally import BLANK
from halfseen.errors import InputError
from halfseen.families.classes.analysis.estimate import Estimate
from halfseen.families.classes.analysis.replicates import Batch
from halfseen.families.classes.draws import draw_answers, draw_categories
from halfseen.families.classes.kernels import pack
from halfseen.families.classes.patterns import Rows
from halfseen.families.classes.survey.cases import Cases, codes_of
from halfseen.families.classes.survey.design import Design

MOST_ROWS = 2_000_000


def gathered(blocks: Source[Cases]) -> Cases:
    """A bootstrap shares out replicates among the threads, not rows."""
    if (n_rows := blocks.sum(len)) > MOST_ROWS:
        raise InputError(f"A bootstrap is limited to {MOST_ROWS:,} different rows, and there are {n_rows:,}.")
    return Cases.joined(list(blocks.gather(itself)))


def resampled(rows: Cases, design: Design | None, rng: np.random.Generator, replicates: int) -> Batch:
    """With replacement. Under a design, n − 1 of each stratum's n units, scaled up (Rao and Wu 1988)."""
    if design is not None and design.is_clustered:
        times = _times(rng, np.ones(len(design.strata)), design.strata, 1, replicates)[:, rows.groups]
    else:
        times = _times(rng, rows.counts, rows.groups, 0 if design is None else 1, replicates)
    return _with_weights(rows, times * rows.w)


@dataclass(frozen=True)
class Simulator:
    """Draws tables from a model. Each respondent keeps their covariates and their blanks."""

    estimate: Estimate
    observed: Cases

    def __post_init__(self) -> None:
        counts = self._kinds.w
        if not np.allclose(counts, counts.round(), rtol=0, atol=1e-6):
            raise InputError(
                "This bootstrap draws respondents from the model, so the counts (sample_weight, --counts) must "
                "be whole numbers. Sampling weights belong in survey_weights (--survey-weights)."
            )
        if self._table is None and counts.sum() > 10 * MOST_ROWS:
            raise InputError(f"This bootstrap is limited to {10 * MOST_ROWS:,} respondents.")

    @property
    def n_rows(self) -> int:
        """About how many each replicate has."""
        return (self.observed if self._table is None else self._table[0]).n_rows

    def draw(self, rng: np.random.Generator, replicates: int) -> Batch:
        if self._table is None:
            return Batch([self._draw_rows(rng) for _ in range(replicates)])
        rows, kinds, chances = self._table
        return _with_weights(rows, _multinomial(rng, self._kinds.w.round(), chances, kinds, replicates))

    @cached_property
    def _kinds(self) -> Cases:
        """The respondents by their covariates and blanks, as if each had given first answers throughout."""
        observed, packing = self.observed, self.estimate.packing
        as_first = np.minimum(codes_of(observed, packing), 0)
        return Cases.distinct(pack(as_first, packing), observed.x, observed.w)

    @cached_property
    def _is_answered(self) -> Bools:
        return codes_of(self._kinds, self.estimate.packing) != BLANK

    @cached_property
    def _table(self) -> tuple[Cases, Ints, Floats] | None:
        """Where they are few, all rows that could occur, with their kinds and their chances within those."""
        packing, sizes = self.estimate.packing, np.diff(self.estimate.packing.first_cells)
        n_possible = np.exp(np.minimum(np.log(sizes) @ self._is_answered, 100)).sum()
        if n_possible > min(max(2 * self.observed.n_rows + 128, self._kinds.w.sum() / 10), MOST_ROWS):
            return None
        kinds, codes = np.arange(self._kinds.n_rows), np.empty((0, self._kinds.n_rows), np.int16)
        for size, is_answered in zip(sizes, self._is_answered, strict=True):
            rows, answers = np.nonzero(np.arange(size) < np.where(is_answered, size, 1)[kinds, np.newaxis])
            kinds = kinds[rows]
            codes = np.vstack([codes[:, rows], np.where(is_answered[kinds], answers, BLANK)], dtype=np.int16)
        table = Cases.around(Rows.of(pack(np.ascontiguousarray(codes), packing)), self._kinds.x[:, kinds])
        return table, kinds, np.exp(self.estimate.infer(table)[1])

    @cached_property
    def _respondents(self) -> tuple[Bools, Floats, Floats]:
        kinds = np.arange(self._kinds.n_rows).repeat(self._kinds.w.round().astype(np.intp))
        priors = self.estimate.priors(self._kinds)
        return ~self._is_answered[:, kinds], self._kinds.x[:, kinds], priors[:, kinds]

    def _draw_rows(self, rng: np.random.Generator) -> Cases:
        is_blank, terms, priors = self._respondents
        packing = self.estimate.packing
        codes = draw_answers(rng, self.estimate.probs, packing.first_cells, draw_categories(rng, priors))
        codes[is_blank] = BLANK
        return Cases.distinct(pack(codes, packing), terms, None)


def _times(rng: np.random.Generator, counts: Floats, strata: Ints, fewer: int, replicates: int) -> Floats:
    """Replicates × units: by how much each unit's weight is multiplied."""
    sizes = np.bincount(strata, counts)
    draws = np.maximum(sizes.round() - fewer, 1)
    times = _multinomial(rng, draws, counts, strata, replicates) * (sizes / draws)[strata]
    is_lonely = (sizes <= fewer)[strata]
    times[:, is_lonely] *= 2 * rng.integers(2, size=(replicates, is_lonely.sum()))
    return times / np.maximum(counts, 1e-300)


def _multinomial(
    rng: np.random.Generator, totals: Floats, chances: Floats, groups: Ints, size: int
) -> Floats:
    """Size × cells: each group's total shared out among its cells."""
    drawn = np.zeros((size, len(chances)))
    members = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])
    for total, own in zip(totals, members, strict=True):
        drawn[:, own] = rng.multinomial(int(total), chances[own] / chances[own].sum(), size)
    return drawn


def _with_weights(rows: Cases, weights: Floats) -> Batch:
    padded = np.zeros((len(weights), rows.weights.shape[1]))
    padded[:, : rows.n_rows] = weights
    return Batch([replace(rows, weights=padded)])
