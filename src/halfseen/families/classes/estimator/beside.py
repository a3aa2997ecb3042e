"""Covariates, outcomes and design columns as Python users pass them: as data, or as names of columns of X."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from halfseen.data.coding import free_name
from halfseen.data.frames import as_piece, as_series, is_lazy, is_pandas, types_of
from halfseen.errors import InputError, counted, listing, note
from halfseen.families.classes.survey.prepared import Roles

_STEMS = {"covariates": "x", "distal": "y"}
_DESIGN = ("survey_weights", "strata", "cluster")
_NO_NAME = re.compile(r"|(column_)?\d+")  # what pandas and Polars call the columns of an array
ROLES = (*_STEMS, *_DESIGN)


class Beside:
    """What comes with X. `covariates` are the names that a fitted model has for its own."""

    def __init__(self, X: Any, given: Mapping[str, Any], covariates: Sequence[str] | None = None) -> None:
        for unknown in given.keys() - set(ROLES):
            raise TypeError(f"Unexpected argument {unknown!r}.")
        given = {role: values for role, values in given.items() if values is not None}
        self._X = X
        self._own = [str(name) for name in getattr(X, "columns", ())] if given or covariates else []
        self._columns: dict[str, pl.Series] = {}
        self.categorical: list[str] = []
        """The columns whose type says that their numbers are categories."""
        self._names = {role: self._add(role, values, covariates) for role, values in given.items()}
        if covariates and "covariates" not in given and set(covariates) <= set(self._own):
            self._names["covariates"] = list(covariates)
        if covariates is not None:
            self._check_covariates(covariates)

    def frame(self) -> pl.DataFrame | None:
        if len({len(column) for column in self._columns.values()}) > 1:
            lengths = [
                f"{name!r} has {counted(len(column), 'row')}" for name, column in self._columns.items()
            ]
            raise InputError(f"Each column needs a value for every row of X, but {listing(lengths, 6, str)}.")
        return pl.DataFrame(self._columns) if self._columns else None

    def roles(self, steps: int = 1) -> Roles:
        if shadowed := [name for name in self._columns if name in self._own]:
            note(f"Not taken as items, since they are also passed beside X: {listing(shadowed)}.")
        weights, strata, cluster = (self._names[role][0] if role in self._names else None for role in _DESIGN)
        return Roles(
            self._names.get("covariates", ()), self._names.get("distal", ()), weights, strata, cluster, steps
        )

    def _add(self, role: str, values: Any, covariates: Sequence[str] | None) -> list[str]:
        if self._are_names(values):
            names = [values] if isinstance(values, str) else list(values)
            if lacking := [name for name in names if name not in self._own]:
                raise InputError(
                    f"{role} names {listing(lacking, 3)}, but X has no such column, nor as many rows."
                )
            types = types_of(self._X)
            declared = [name for name in names if is_pandas(types) and _is_category(types.get(name))]
        else:
            names, declared = self._add_data(role, values, covariates if role == "covariates" else None)
        if role in _DESIGN and len(names) != 1:
            raise InputError(f"{role} must be one column, not {len(names)}.")
        self.categorical += declared
        return names

    def _are_names(self, values: Any) -> bool:
        """A list of texts is data if there is no X, or if it has one for each row and not all are X's columns."""
        if isinstance(values, list | tuple) and all(isinstance(value, str) for value in values):
            return self._X is not None and (len(values) != len(self._X) or set(values) <= set(self._own))
        return isinstance(values, str)

    def _add_data(self, role: str, values: Any, known: Sequence[str] | None) -> tuple[list[str], list[str]]:
        labelled = _labelled_columns(role, values)
        is_anonymous = len(labelled) == 1 or all(_NO_NAME.fullmatch(label) for label, _ in labelled)
        if known is not None and is_anonymous and len(labelled) == len(known):
            labelled = [(name, column) for name, (_, column) in zip(known, labelled, strict=True)]
        names, declared = [], []
        for position, (label, column) in enumerate(labelled):
            is_named = not _NO_NAME.fullmatch(label) or label in (known or ())
            name = label if is_named else f"{_STEMS[role]}{position}" if role in _STEMS else role
            series = as_series(name, column)
            others = [
                n for n, other in self._columns.items() if n.startswith(name) and not other.equals(series)
            ]
            name = free_name(name, others if is_named else [*others, *self._own])
            self._columns[name] = series.alias(name)
            names.append(name)
            declared += [name] if _is_category(column) else []
        return names, declared

    def _check_covariates(self, known: Sequence[str]) -> None:
        given = self._names.get("covariates", [])
        if given and not known:
            raise InputError("This model was fitted without covariates, so it takes none.")
        if lacking := [name for name in known if name not in given]:
            raise InputError(
                f"This model was fitted with {counted(len(known), 'covariate')}, and these rows lack "
                f"{listing(lacking)}. Pass covariates= as in fit; a row may have blanks there."
            )
        self._names["covariates"] = list(known)


def _labelled_columns(role: str, values: Any) -> list[tuple[str, Any]]:
    values = values.compute() if is_lazy(values) else values
    if is_pandas(values) or isinstance(values, Mapping):
        return [(str(label), column) for label, column in values.items()]
    if isinstance(values, pl.Series) or is_pandas(values, "Series"):
        return [("" if values.name is None else str(values.name), values)]
    if not isinstance(values, pl.DataFrame | pl.LazyFrame):
        if np.ndim(values) == 1:
            return [("", values)]
        if np.ndim(values) != 2:
            raise InputError(f"{role} must be a column or a table, with a row for each row of X.")
    return [(column.name, column) for column in as_piece(values).frame()]


def _is_category(column: Any) -> bool:
    return is_pandas(column, "Series") and column.dtype.name == "category"
