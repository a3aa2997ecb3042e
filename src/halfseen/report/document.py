"""What a family has to say about a result, apart from how it is shown."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Text:
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Grid:
    """A table of results."""

    title: str
    frame: pl.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    """Format specifications by column. Other floats get three decimals, and "p" is a p-value."""
    marked_row: int | None = None
    page_only: bool = False
    """Too long or too detailed for a terminal."""
    export_only: bool = False
    """Too long even for a page, and so only among the frames and exports."""
    is_whole: bool = False
    """Asked for by name, so that a terminal shows every row."""

    def cells(self, most_rows: int) -> list[tuple[str, ...]]:
        columns = [
            [format_cell(value, self.formats.get(column.name)) for value in column.to_list()]
            for column in self.frame.head(most_rows)
        ]
        return list(zip(*columns, strict=True))

    def numeric(self) -> list[bool]:
        return [dtype.is_numeric() for dtype in self.frame.dtypes]


@dataclass(frozen=True)
class Plot:
    """Drawn only when a page or the user asks for it, since Matplotlib is slow to load."""

    name: str
    title: str
    draw: Callable[[], "Figure"]
    caption: str = ""


Part = Text | Grid | Plot


@dataclass(frozen=True)
class Document:
    title: str
    parts: Sequence[Part]

    def on_page(self) -> list[Part]:
        return [part for part in self.parts if not (isinstance(part, Grid) and part.export_only)]

    def in_summary(self) -> list[Text | Grid]:
        """What a terminal and a notebook show."""
        parts = (part for part in self.on_page() if not isinstance(part, Plot))
        return [part for part in parts if not (isinstance(part, Grid) and part.page_only)]


def format_cell(value: object, specification: str | None = None) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if specification == "p" and isinstance(value, float):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return format(value, specification or (".3f" if isinstance(value, float) else ""))
