"""Measurements cut into ordered categories at their quantiles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from halfseen.arrays import Floats
from halfseen.data.table import Piece, Table

Cuts = tuple[float, ...]
"""Ascending. A value equal to a cut is in the bin below it."""


def quantile_cuts(table: Table, name: str, n_bins: int) -> Cuts:
    parts = list(table.pieces.gather(partial(_measurements, name)))
    values, weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    if not len(values):
        return ()
    cuts = np.quantile(values, np.arange(1, n_bins) / n_bins, weights=weights, method="inverted_cdf")
    top = values.max()
    # A value that fills the top quantiles gets a bin of its own.
    cuts = np.minimum(cuts, values.max(where=values < top, initial=-np.inf))
    return tuple(np.unique(cuts[np.isfinite(cuts)]).tolist())


def bin_labels(cuts: Sequence[float]) -> tuple[str, ...]:
    if not cuts:
        return ("any",)
    digits = next(d for d in range(6, 18) if len({f"{cut:.{d}g}" for cut in cuts}) == len(cuts))
    ends = [f"{cut:.{digits}g}" for cut in cuts]
    return (
        f"up to {ends[0]}",
        *(f"over {low} to {high}" for low, high in pairwise(ends)),
        f"over {ends[-1]}",
    )


def binned(cuts: Mapping[str, Cuts], piece: Piece) -> Piece:
    """The piece with the labels of their bins in place of these columns' numbers."""
    if not cuts:
        return piece
    return replace(piece, cells=piece.frame().with_columns(_labelled(piece, *item) for item in cuts.items()))


def _labelled(piece: Piece, name: str, cuts: Cuts) -> pl.Series:
    labels = bin_labels(cuts)
    column = piece.series(name)
    if not column.dtype.is_numeric():  # an imputed or sampled table holds labels among its numbers
        inside = dict(zip(labels, map(repr, (*cuts, np.inf)), strict=True))
        piece = replace(piece, cells=column.cast(pl.String).replace(inside).to_frame())
    numbers = piece.numbers(name)
    bins = np.where(np.isnan(numbers), len(labels), np.searchsorted(cuts, numbers))
    return pl.Series(name, [*labels, None], dtype=pl.Enum(labels)).gather(bins)


def _measurements(name: str, piece: Piece) -> tuple[Floats, Floats]:
    numbers = piece.numbers(name)
    weights = piece.row_weights()
    counted = ~np.isnan(numbers) & (weights > 0)
    values, which = np.unique(numbers[counted], return_inverse=True)
    return values, np.bincount(which, weights[counted]).astype(float)
