"""A document as plain text."""

import textwrap

from rich.cells import cell_len

from halfseen.errors import printable
from halfseen.report.document import Document, Grid, Text

_WIDTH = 100
_MOST_ROWS = 200
_MOST_CELL_WIDTH = 60


def as_text(document: Document) -> str:
    parts = [printable(document.title)]
    for part in document.in_summary():
        if isinstance(part, Text):
            parts.append(_paragraph(f"Warning: {part.text}" if part.is_warning else part.text))
        else:
            parts.append(_grid(part))
    return "\n\n".join(parts)


def _paragraph(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, break_on_hyphens=False, break_long_words=False)


def _grid(grid: Grid) -> str:
    most_rows = len(grid.frame) if grid.is_whole else _MOST_ROWS
    rows = [[_shortened(cell) for cell in row] for row in [grid.frame.columns, *grid.cells(most_rows)]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    numeric = grid.numeric()
    lines = [printable(grid.title)] if grid.title else []
    for number, row in enumerate(rows, start=-2):
        mark = "* " if number == grid.marked_row else "  "
        lines.append((mark + "  ".join(map(_padded, row, widths, numeric))).rstrip())
    if len(grid.frame) > most_rows:
        lines.append(f"  ... and {len(grid.frame) - most_rows:,} more rows, which the report has")
    return "\n".join([*lines, _paragraph(grid.caption)]).rstrip()


def _shortened(cell: str) -> str:
    half = _MOST_CELL_WIDTH // 2
    return printable(cell if len(cell) <= _MOST_CELL_WIDTH else f"{cell[: half - 3]}...{cell[-half:]}")


def _padded(cell: str, width: int, to_right: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return padding + cell if to_right else cell + padding
