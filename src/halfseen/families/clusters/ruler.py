"""Which columns are compared and how: the way from a table's cells to what the kernels measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.data.coding import Coded, Coding, Item
from halfseen.data.sources import Memory
from halfseen.data.table import Piece
from halfseen.errors import InputError
from halfseen.families.clusters.kernels import ABSOLUTE, GIVEN, SQUARED, Cells, Rule, Words

Metric = Literal["euclidean", "manhattan", "hamming", "gower", "precomputed"]

LARGEST = 1e150
"""Of a number, so that squares do not overflow."""
_CHECKED_CELLS = 1 << 16  # worth a thread


def quantity(name: str) -> Item:
    """A measurement that is not cut into bins."""
    return Item(name, ("any",), cuts=())


@dataclass(frozen=True)
class Ruler(Coding):
    """Its items are categories or quantities. With precomputed distances, they are the medoids' columns."""

    metric: Metric = "gower"
    spans: tuple[float, ...] = ()
    """The range of each quantity in the training table."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.spans) != len(self.quantities) or not all(
            0 <= span <= 2 * LARGEST for span in self.spans
        ):
            raise InputError("Each quantity must have a range, 0 or more.")

    @cached_property
    def quantities(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.items if item.cuts is not None)

    @cached_property
    def categories(self) -> Coding:
        return Coding(tuple(item for item in self.items if item.cuts is None))

    @property
    def is_flat(self) -> bool:
        """Whether the rows are points of a plane."""
        return self.metric in ("euclidean", "manhattan") and len(self.items) == 2

    def encode(self, piece: Piece) -> Coded:
        """The categories alone."""
        if not self.categories.items:
            return Coded(np.empty((0, len(piece)), np.int8), piece.weights, piece.first_row, ())
        return self.categories.encode(piece)

    def numbers(self, piece: Piece) -> Floats:
        """Rows × quantities, with NaN for blanks and lacking columns."""
        columns = self.columns_in(piece.names)
        return numbers_in(piece, [columns.get(name) for name in self.quantities])

    def cells(self, numbers: Floats, codes: Ints) -> Cells:
        """From rows × quantities and categories × rows."""
        fields, code_bits = self._layout
        words = np.zeros((len(code_bits), len(numbers)), np.uint64)
        for (word, entries), item_codes in zip(fields, codes, strict=True):
            words[word] |= entries.take(item_codes, mode="wrap")
        # Adding 0 turns −0 into 0, and every NaN becomes the same one, so that equal rows have equal bits.
        scaled = (numbers / self._units if self.metric == "gower" else numbers) + 0.0
        np.copyto(scaled, np.nan, where=np.isnan(scaled))
        return Cells(np.ascontiguousarray(scaled), np.ascontiguousarray(words.T))

    def rule(self, has_blanks: bool) -> Rule:
        kind = {"euclidean": SQUARED, "precomputed": GIVEN}.get(self.metric, ABSOLUTE)
        is_mean = self.metric in ("hamming", "gower")
        scale = 1.0 if is_mean else float(len(self.items))
        far = 1.0 if is_mean else float(np.power(self.spans, 2 if kind == SQUARED else 1).sum())
        return Rule(kind, scale, far, self._layout[1], has_blanks, False, np.empty(0), np.empty(0))

    @cached_property
    def _units(self) -> Floats:
        return np.array([span or 1.0 for span in self.spans])

    @cached_property
    def _layout(self) -> tuple[list[tuple[int, Words]], Words]:
        """For each category column, its word and the bits of each code and of a blank; and the words' masks."""
        fields, masks, shift = [], [], 64
        for size in self.categories.sizes.tolist():
            width = size.bit_length()
            if shift + width >= 64:
                masks.append(0)
                shift = 0
            masks[-1] |= ((1 << width) - 1) << shift
            entries = [(1 << width | code + 1) << shift for code in range(size)]
            fields.append((len(masks) - 1, np.array([*entries, 0], np.uint64)))
            shift += width + 1
        return fields, np.array(masks, np.uint64)


def numbers_in(piece: Piece, names: list[str | None]) -> Floats:
    """Rows × these columns. None stands for a column of blanks."""
    if isinstance(piece.cells, np.ndarray) and tuple(names) == piece.names:
        numbers = piece.cells.astype(np.float64, copy=False)
    else:
        numbers = np.full((len(names), len(piece)), np.nan).T
        for j, name in enumerate(names):
            if name is not None:
                numbers[:, j] = piece.numbers(name)
    if len(too_large := np.flatnonzero(np.abs(numbers) > LARGEST)):
        row, column = divmod(int(too_large[0]), len(names))
        raise InputError(
            f"{piece.place(row, str(names[column]))}: {numbers[row, column]:g} is beyond the limit of "
            f"{LARGEST:g}. Use NaN for a blank, and never infinity."
        )
    return numbers


def check_distances(matrix: Floats, names: Sequence[str], first_row: int = 0, threads: int = 1) -> float:
    """Gives the largest. As unsigned integers, negative numbers and NaN are above all that are allowed."""
    bits = matrix.view(f"u{matrix.itemsize}")
    parts = np.array_split(bits, max(1, min(len(bits), bits.size // _CHECKED_CELLS, 8 * threads)))
    largest = float(
        np.max(list(Memory(parts, threads).gather(partial(np.max, initial=0)))).view(matrix.dtype)
    )
    if 0 <= largest <= LARGEST and not np.signbit(largest):
        return largest
    for row, distances in enumerate(matrix):
        for column in np.flatnonzero(~((distances >= 0) & (distances.astype(float) <= LARGEST))).tolist():
            found = "a blank (NaN)" if np.isnan(distances[column]) else f"{distances[column]:g}"
            raise InputError(
                f"Row {first_row + row + 1:,}, column {names[column]!r}: {found} cannot be a distance. "
                "Negative values in data, NaN and infinity are not allowed."
            )
    return float(matrix.max())
