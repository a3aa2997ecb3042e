"""A fitted latent class model, and what it says about rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.arrays import Floats, Ints
from halfseen.data.coding import Coded, Coding, append_columns
from halfseen.data.files import open_table
from halfseen.data.sources import Outcome
from halfseen.data.table import Piece, Table, block_bounds
from halfseen.data.tally import BLANK
from halfseen.em import simplex
from halfseen.em.search import Record
from halfseen.errors import InputError, check_number, counted, note
from halfseen.families.classes.analysis.findings import Errors, Findings
from halfseen.families.classes.covariates.membership import Membership
from halfseen.families.classes.draws import draw_answers
from halfseen.families.classes.identification import count_parameters, is_identified
from halfseen.families.classes.patterns import posteriors
from halfseen.families.classes.survey.design import Sampling
from halfseen.families.result import Result, reading_for, summed_scores
from halfseen.formats.output import PathLike
from halfseen.formats.tables import Reading

FLOOR = 1e-12
"""New rows are predicted and scored as if no probability were below this."""


class Inferred(NamedTuple):
    """A piece of new rows, and what the model makes of them."""

    piece: Piece
    coded: Coded
    posterior: Floats
    """Rows × classes."""
    scores: Floats
    """Each row's log-likelihood."""

    def classes(self) -> Ints:
        return self.posterior.argmax(axis=1)

    def totals(self) -> Floats:
        """The number of the rows that have an answer, and their log-likelihood."""
        coded = self.coded
        weights = (coded.codes != BLANK).any(axis=0) * (1.0 if coded.weights is None else coded.weights)
        return np.array([weights.sum(), (weights * np.where(weights > 0, self.scores, 0.0)).sum()])


@dataclass(frozen=True)
class ClassFit(Result):
    kind = "latent class"

    coding: Coding
    shares: Floats
    probs: Floats
    """Classes × cells: each item's categories in turn."""
    record: Record
    n_rows: float
    """With at least one answer."""
    n_unanswered: float
    entropy: float | None
    smoothing: float = 0.0
    class_names: tuple[str, ...] | None = None
    answers: Floats | None = None
    """How often each cell's answer was given in training."""
    membership: Membership | None = None
    sampling: Sampling | None = None
    findings: Findings | None = None
    columns: tuple[str, ...] = ()
    """Of a table from Python, where some were not items. An array's columns go by these."""

    def __post_init__(self) -> None:
        if self.answers is not None and self.answers.shape != self.probs.shape[1:]:
            raise InputError("The counts of the answers do not suit the items.")
        if self.shares.ndim != 1 or self.probs.shape != (len(self.shares), self.coding.sizes.sum()):
            raise InputError("The probabilities do not suit the classes and items.")
        simplex.check("The shares", self.shares, simplex.edges_of([self.n_classes]))
        simplex.check("The item probabilities", self.probs, self.first_cells)
        check_number("The number of rows", self.n_rows, 1e-300)
        shape = (self.n_classes, 0) if self.membership is None else self.membership.logits.shape
        if shape[0] != self.n_classes:
            raise InputError("The coefficients do not suit the classes.")
        if self.findings is not None:
            self.findings.check(self.n_classes, len(self.coding.items), self.probs.shape[1], shape[1])
        names = self.class_names
        if names is not None and not (len(set(names)) == len(names) == self.n_classes and all(names)):
            raise InputError(f"Give {self.n_classes} different class names, one for each class, not {names}.")

    @property
    def n_classes(self) -> int:
        return len(self.shares)

    @cached_property
    def first_cells(self) -> Ints:
        return simplex.edges_of(self.coding.sizes)

    @cached_property
    def item_probs(self) -> dict[str, Floats]:
        """Classes × categories, by item."""
        return self.by_item(self.probs)

    def by_item(self, cells: Any) -> dict[str, Any]:
        return dict(zip(self.coding.names, np.hsplit(cells, self.first_cells[1:-1]), strict=True))

    @property
    def regression(self) -> Membership | None:
        """The covariates, where they are part of the model. After three steps they only describe it."""
        return self.membership if self.membership and self.membership.terms.steps == 1 else None

    @property
    def covariates(self) -> list[str]:
        return [one.name for one in self.membership.terms.covariates] if self.membership else []

    @property
    def errors(self) -> Errors | None:
        return self.findings.errors if self.findings else None

    @property
    def dof(self) -> float | None:
        return self.sampling.dof if self.sampling else None

    @property
    def labels(self) -> tuple[str, ...]:
        return self.class_names or tuple(f"class {k}" for k in range(self.n_classes))

    @property
    def n_parameters(self) -> int:
        slopes = self.regression.coef[:, 1:].size if self.regression else 0
        return count_parameters(self.coding.sizes.tolist(), self.n_classes) + slopes

    @property
    def identified(self) -> bool:
        return is_identified(tuple(self.coding.sizes.tolist()), self.n_classes)

    def criteria(self, log_likelihood: float, n_rows: float) -> dict[str, float]:
        costs = {"aic": 2, "bic": math.log(n_rows), "adjusted_bic": math.log((n_rows + 2) / 24)}
        return {name: -2 * log_likelihood + cost * self.n_parameters for name, cost in costs.items()}

    def figures(self) -> dict[str, Any]:
        """This fit's row in a comparison."""
        record = self.record
        return {
            "k": self.n_classes,
            "log_likelihood": record.log_likelihood,
            "n_parameters": self.n_parameters,
            **self.criteria(record.log_likelihood, self.n_rows),
            "entropy": self.entropy,
            "smallest_class": float(self.shares.min()),
            "starts": record.starts,
            "reached_best": record.reached_best,
            "search": record.ending,
            "converged": record.converged,
            "identified": self.identified,
            **(self.findings.figures() if self.findings else {}),
        }

    def facts(self) -> dict[str, Any]:
        from halfseen.families.classes.analysis.tables import further_facts

        return {
            **self.figures(),
            "n_rows": self.n_rows,
            "n_iter": self.record.n_iter,
            "classes": self.labels,
            "shares": self.shares,
            "categories": {item.name: item.categories for item in self.coding.items},
            "item_probs": self.item_probs,
            **further_facts(self),
        }

    def choose(self, k: int | None) -> "ClassFit":
        if k not in (None, self.n_classes):
            raise InputError(f"There is no model with K = {k} here, only K = {self.n_classes}.")
        return self

    def reordered(self, order: Sequence[int | str]) -> "ClassFit":
        """With the classes, given by number or name, in this order."""
        positions = {key: k for k, label in enumerate(self.labels) for key in (str(k), label)}
        chosen = [positions.get(str(key), -1) for key in order]
        if sorted(chosen) != list(range(self.n_classes)):
            raise InputError(f"The order must list each class once, by name or as 0 to {self.n_classes - 1}.")
        names = self.class_names and tuple(self.class_names[k] for k in chosen)
        return replace(
            self,
            shares=self.shares[chosen],
            probs=self.probs[chosen],
            class_names=names,
            membership=self.membership and self.membership.reordered(chosen),
            findings=self.findings and self.findings.reordered(chosen),
        )

    def renamed(self, names: Sequence[str]) -> "ClassFit":
        return replace(self, class_names=tuple(map(str, names)))

    def read(self, path: PathLike, reading: Reading, n_jobs: int | None = None) -> Table:
        reading = reading_for(self.coding, reading)
        for one in self.regression.terms.covariates if self.regression else ():
            if one.categories is None:
                reading = replace(reading, numeric=(*reading.numeric, one.name))
            else:
                reading = replace(reading, known={**reading.known, one.name: one.categories})
        return open_table(path, reading, n_jobs)

    def infer(
        self, codes: Ints, floor: float = FLOOR, log_shares: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The rows' posteriors, rows × classes, and their log-likelihoods."""
        params = np.maximum(np.concatenate([self.shares, self.probs.ravel()]), floor)
        return posteriors(params, self.n_classes, self.coding.sizes, codes, log_shares)

    def inferences(self, table: Table, use: Callable[[Inferred], Outcome]) -> Iterator[Outcome]:
        """What `use` makes of each piece. The rows that need the floor are counted in a note."""
        n_floored = n_lacking = 0
        for outcome, floored, lacking in self.coding.apply(table, partial(self._with_floor, use)):
            n_floored, n_lacking = n_floored + floored, n_lacking + lacking
            yield outcome
        if n_lacking:
            rows = counted(n_lacking, "row")
            note(f"Given the average shares, and not counted in totals, for want of a covariate: {rows}.")
        if n_floored:
            rows = counted(n_floored, "row")
            note(f"No class could have given the answers of {rows}. Probabilities were floored at {FLOOR:g}.")

    def predictions(self, data: Table) -> Iterator[pl.DataFrame]:
        return self.inferences(data, self._predictions)

    def scores(self, data: Table) -> dict[str, Any]:
        n_rows, total = summed_scores(self.inferences(data, Inferred.totals), data.origin, "an answer")
        return {"log_likelihood": total, "mean_log_likelihood": total / n_rows, "n_rows": n_rows}

    def exact_criteria(self, data: Table) -> dict[str, float]:
        n_rows, total = summed_scores(self.coding.apply(data, self._exact_totals), data.origin, "an answer")
        return self.criteria(total, n_rows)

    def imputations(self, data: Table, probabilities: bool = False) -> Iterator[pl.DataFrame]:
        return self.inferences(data, partial(self._imputed, probabilities))

    def answer_probs(self, inferred: Inferred) -> list[Floats]:
        """For each item, rows × categories: certain where a row has an answer, else as its classes expect."""
        by_item = [inferred.posterior @ probs for probs in self.item_probs.values()]
        for probs, codes in zip(by_item, inferred.coded.codes, strict=True):
            answered = np.flatnonzero(codes != BLANK)
            probs[answered] = 0.0
            probs[answered, codes[answered]] = 1.0
        return by_item

    def samples(self, n_rows: int, seed: int, with_class: bool = False) -> Iterator[pl.DataFrame]:
        check_number("The number of rows", n_rows, 0, whole=True)
        rng = np.random.default_rng(seed)
        for start, stop in block_bounds(n_rows, len(self.coding.items)):
            classes = rng.choice(self.n_classes, stop - start, p=self.shares)
            frame = self.coding.decode(draw_answers(rng, self.probs, self.first_cells, classes))
            yield append_columns(frame, {"class": self.class_column(classes)}) if with_class else frame

    def class_column(self, classes: Ints) -> Ints | pl.Series:
        return classes if self.class_names is None else pl.Series(self.class_names).gather(classes)

    def _with_floor(
        self, use: Callable[[Inferred], Outcome], piece: Piece, coded: Coded
    ) -> tuple[Outcome, int, int]:
        coded, log_shares, n_lacking = self._with_covariates(piece, coded)
        inferred, n_floored = Inferred(piece, coded, *self.infer(coded.codes, FLOOR, log_shares)), 0
        if inferred.scores.min(initial=0) < math.log(FLOOR) and self.probs.min() < FLOOR:
            _, exact_scores = self.infer(coded.codes, 0.0, log_shares)
            n_floored = int((inferred.scores > exact_scores + math.log(2)).sum())
        return use(inferred), n_floored, n_lacking

    def _with_covariates(self, piece: Piece, coded: Coded) -> tuple[Coded, Floats | None, int]:
        """The rows' own log shares. A row that lacks a covariate gets the average ones, and no weight."""
        if self.regression is None:
            return coded, None, 0
        log_shares = self.regression.log_priors(piece)
        is_lacking = np.isnan(log_shares[0])
        log_shares[:, is_lacking] = np.log(np.maximum(self.shares, FLOOR))[:, np.newaxis]
        weights = ~is_lacking * (1.0 if coded.weights is None else coded.weights)
        return replace(coded, weights=weights), log_shares, int(is_lacking.sum())

    def _exact_totals(self, piece: Piece, coded: Coded) -> Floats:
        coded, log_shares, _ = self._with_covariates(piece, coded)
        return Inferred(piece, coded, *self.infer(coded.codes, 0.0, log_shares)).totals()

    def _predictions(self, inferred: Inferred) -> pl.DataFrame:
        names = self.class_names or range(self.n_classes)
        columns = {f"p_{name}": column for name, column in zip(names, inferred.posterior.T, strict=True)}
        return self.coding.with_ids(
            inferred.piece, {"class": self.class_column(inferred.classes()), **columns}
        )

    def _imputed(self, probabilities: bool, inferred: Inferred) -> pl.DataFrame:
        codes = inferred.coded.codes.copy()
        certainty = np.ones(codes.shape) if probabilities else None
        for j, probs in enumerate(self.item_probs.values()):
            blank = np.flatnonzero(codes[j] == BLANK)
            expected = inferred.posterior[blank] @ probs
            codes[j, blank] = expected.argmax(axis=1)
            if certainty is not None:
                certainty[j, blank] = expected.max(axis=1)
        return self.coding.fill(inferred.piece, codes, certainty)
