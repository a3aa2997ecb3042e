"""Fits of the same table with different numbers of classes."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from halfseen.errors import InputError, listing
from halfseen.families.classes.result import ClassFit
from halfseen.families.result import Result


@dataclass(frozen=True)
class Comparison(Result):
    kind = "class study"

    fits: tuple[ClassFit, ...]

    def __post_init__(self) -> None:
        if not self.fits or any(fit.coding != self.fits[0].coding for fit in self.fits):
            raise InputError("A comparison needs fits of the same items.")
        if not any(fit.identified for fit in self.fits):
            raise unidentified_error([fit.n_classes for fit in self.fits])

    @property
    def best(self) -> ClassFit:
        """The identified fit with the lowest BIC."""
        return min((fit for fit in self.fits if fit.identified), key=lambda fit: fit.figures()["bic"])

    def table(self) -> pl.DataFrame:
        frame = pl.DataFrame([fit.figures() for fit in self.fits], infer_schema_length=None)
        return frame.cast({pl.Null: pl.Float64})

    def facts(self) -> dict[str, Any]:
        return {**self.best.facts(), "comparison": [fit.figures() for fit in self.fits]}

    def history(self) -> pl.DataFrame:
        return self.best.history()

    def choose(self, k: int | None) -> ClassFit:
        by_k = {fit.n_classes: fit for fit in self.fits}
        if k is not None and k not in by_k:
            raise InputError(f"There is no model with K = {k} here, only K = {listing(by_k, 20)}.")
        return self.best if k is None else by_k[k]

    def with_fit(self, changed: ClassFit) -> "Comparison":
        return replace(
            self, fits=tuple(changed if f.n_classes == changed.n_classes else f for f in self.fits)
        )


def unidentified_error(ks: list[int]) -> InputError:
    return InputError(
        f"None of K = {listing(ks, 20)} is identified by these items, so none can be chosen. "
        "Include a smaller K, or add items."
    )
