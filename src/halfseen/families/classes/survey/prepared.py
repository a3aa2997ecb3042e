"""A table made ready once, for any number of fits and for all that is asked of them afterwards."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from halfseen.arrays import Bools, Floats, Ints
from halfseen.data.coding import Coding
from halfseen.data.items import Selection, learn_coding
from halfseen.data.sources import Source
from halfseen.data.table import Piece, Table, checked_weights
from halfseen.errors import InputError, counted, listing, note
from halfseen.families.classes.covariates.membership import Terms
from halfseen.families.classes.kernels import Packing, pack
from halfseen.families.classes.patterns import Patterns, Rows, as_patterns, packing_for
from halfseen.families.classes.survey.cases import Cases
from halfseen.families.classes.survey.design import Design, Sampling
from halfseen.families.classes.survey.variables import Variable, learn_variables

MOST_RESPONDENTS = 1e100


@dataclass(frozen=True)
class Roles:
    """The columns that are not items."""

    covariates: Sequence[str] = ()
    distal: Sequence[str] = ()
    survey_weights: str | None = None
    strata: str | None = None
    cluster: str | None = None
    steps: int = 1
    """In one step covariates help to form the classes. In three they only explain classes formed without them."""

    def __post_init__(self) -> None:
        if self.steps not in (1, 3):
            raise InputError(f"steps (--steps) is {self.steps!r}. Give 1 or 3.")
        analysed = [*self.covariates, *self.distal]
        if twice := [name for name, count in Counter(analysed).items() if count > 1]:
            raise InputError(f"{listing(twice)} is named twice among the covariates and distal outcomes.")

    @property
    def design(self) -> tuple[str | None, str | None, str | None]:
        return self.survey_weights, self.strata, self.cluster

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.covariates, *self.distal, *filter(None, self.design)]))


@dataclass(frozen=True)
class Survey:
    coding: Coding
    patterns: Patterns
    """The answers of the rows in the fit."""
    detailed: Source[Cases] | None = None
    """Every row, where the answers are not all."""
    terms: Terms | None = None
    outcomes: tuple[Variable, ...] = ()
    design: Design | None = None

    @classmethod
    def of(cls, table: Table, selection: Selection, roles: Roles | None = None) -> "Survey":
        if roles is None or not roles.names:
            coding, tallies = learn_coding(table, selection)
            survey = cls(coding, as_patterns(coding, tallies))
        else:
            own = [name for name in roles.names if name in table.names]
            categorical = [name for name in selection.categorical if name not in roles.names]
            if binned := [name for name in roles.names if name in selection.bins]:
                raise InputError(f"Only items can be cut into bins, and {listing(binned)} is none.")
            items = replace(selection, ignore=[*selection.ignore, *own], categorical=categorical)
            weighted = replace(table, pieces=table.pieces.map(partial(_weighted, roles)))
            _check_some_row(table, weighted.pieces, roles)
            survey = cls.coded(table, learn_coding(weighted, items)[0], roles, selection.categorical)
        _check_total(survey.patterns.n_rows)
        if survey.patterns.n_unanswered:
            note(f"Not counted, for want of any answer: {counted(survey.patterns.n_unanswered, 'row')}.")
        if survey.terms and survey.terms.n_lacking:
            where = "the fit" if survey.is_regression else "the third step"
            note(f"Left out of {where}, for want of a covariate: {counted(survey.terms.n_lacking, 'row')}.")
        return survey

    @classmethod
    def coded(
        cls,
        table: Table,
        coding: Coding,
        roles: Roles,
        categorical: Sequence[str],
        terms: Terms | None = None,
    ) -> "Survey":
        """With the items and categories settled, and perhaps the covariates' terms."""
        packing = packing_for(coding.sizes, table.pieces.sum(len) // len(table.pieces))
        encoded = table.pieces.map(partial(_Encoded.of, coding, packing, roles))
        n_rows, weight, n_unanswered, n_lacking = encoded.sum(_Encoded.totals).tolist()
        if not n_rows:
            raise InputError(f"No row of {table.origin} has an answer, its covariates and a weight above 0.")
        if roles.covariates and terms is None:
            complete = encoded.map(_Encoded.with_covariates)
            covariates = learn_variables("covariate", roles.covariates, complete, categorical)
            terms = Terms.of(covariates, complete, roles.steps, n_lacking)
        used = encoded.map(_Encoded.used)
        outcomes = learn_variables("distal outcome", roles.distal, used, categorical)
        design = Design.of(table.pieces, *roles.design) if any(roles.design) else None
        cases = encoded.map(partial(_as_cases, n_rows / weight, terms, outcomes, design))
        blocks: Source[Rows] = cases.map(_patterns_in)
        patterns = Patterns(packing, blocks, blocks.sum(len), n_rows, n_unanswered)
        return cls(coding, patterns, cases if roles.names else None, terms, outcomes, design)

    @property
    def is_regression(self) -> bool:
        """Whether covariates are part of the model that is fitted."""
        return self.terms is not None and self.terms.steps == 1

    @property
    def sampling(self) -> Sampling | None:
        return self.design.sampling if self.design else None

    @property
    def dof(self) -> float | None:
        return None if self.design is None else self.design.sampling.dof

    @property
    def threads(self) -> int:
        return self.patterns.blocks.threads

    @cached_property
    def cases(self) -> Source[Cases]:
        return self.patterns.blocks.map(Cases.around) if self.detailed is None else self.detailed

    @cached_property
    def fitted(self) -> Source[Cases]:
        """The fewest rows that give the model's likelihood."""
        if self.is_regression:
            return self.cases.map(Cases.collapsed)
        return self.cases if self.detailed is None else self.patterns.blocks.map(Cases.around)


@dataclass(frozen=True)
class _Encoded:
    piece: Piece
    packed: Ints
    counts: Floats
    weights: Floats
    """Unscaled, and 0 for a row that the fit leaves out."""
    is_complete: Bools

    @classmethod
    def of(cls, coding: Coding, packing: Packing, roles: Roles, piece: Piece) -> "_Encoded":
        packed = pack(coding.encode(piece).codes, packing)
        counts = piece.row_weights()
        weights = _weights(roles, piece) * packed.any(axis=0)
        return cls(piece, packed, counts, weights, _complete(roles, piece))

    def totals(self) -> Floats:
        answered, counts = self.packed.any(axis=0), self.counts
        kinds = self.weights > 0, ~answered, answered & ~self.is_complete
        n_rows, n_unanswered, n_lacking = (counts[kind].sum() for kind in kinds)
        return np.array([n_rows, self.weights.sum(), n_unanswered, n_lacking])

    def used(self) -> Piece:
        return replace(self.piece, weights=self.weights)

    def with_covariates(self) -> Piece:
        return replace(self.piece, weights=self.weights * self.is_complete)


def _complete(roles: Roles, piece: Piece) -> Bools:
    is_complete = np.ones(len(piece), dtype=bool)
    for column in map(piece.series, roles.covariates):
        if column.dtype.is_float():
            is_complete &= ~np.isnan(column.to_numpy())
        elif column.has_nulls():
            is_complete &= column.is_not_null().to_numpy()
    return is_complete


def _weights(roles: Roles, piece: Piece) -> Floats:
    weights = piece.row_weights()
    if name := roles.survey_weights:
        weights = weights * checked_weights(piece.numbers(name), piece, name)
    return weights * _complete(roles, piece) if roles.steps == 1 else weights


def _weighted(roles: Roles, piece: Piece) -> Piece:
    return replace(piece, weights=_weights(roles, piece))


def _check_some_row(table: Table, weighted: Source[Piece], roles: Roles) -> None:
    if not any(weighted.gather(_has_weight)):
        pieces = table.pieces
        blank = [n for n in roles.covariates if not any(pieces.gather(partial(_has_value, Roles([n]))))]
        cause = f": {listing(blank)} is blank throughout. Leave it out" if blank else ""
        raise InputError(f"No row of {table.origin} has all its covariates and a weight above 0{cause}.")


def _check_total(n_rows: float) -> None:
    if not n_rows <= MOST_RESPONDENTS:
        raise InputError(
            f"The counts add up to {n_rows:.3g}, and the limit is {MOST_RESPONDENTS:g}. Rescale them."
        )
    if not math.isclose(n_rows, round(n_rows)):
        note(
            f"The counts add up to {n_rows:,.8g}, which errors and criteria take for the number of respondents. "
            "For sampling weights, use --survey-weights (survey_weights= in Python)."
        )


def _has_weight(piece: Piece) -> bool:
    return piece.weights is None or bool(piece.weights.any())


def _has_value(roles: Roles, piece: Piece) -> bool:
    return bool(_complete(roles, piece).any())


def _as_cases(
    scale: float, terms: Terms | None, outcomes: Sequence[Variable], design: Design | None, rows: _Encoded
) -> Cases:
    piece = rows.piece
    return Cases.around(
        Rows.of(rows.packed, rows.weights * scale),
        terms.whitened(piece) if terms else None,
        rows.counts,
        design.groups_in(piece) if design else None,
        np.vstack([outcome.numbers(piece) for outcome in outcomes]) if outcomes else None,
    )


def _patterns_in(cases: Cases) -> Rows:
    return Cases.distinct(cases.packed(), cases.x[:1], cases.w)
