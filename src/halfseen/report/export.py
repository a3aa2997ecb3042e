"""A document's tables for a paper or a spreadsheet: as CSV at full precision, or as Markdown or LaTeX."""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from halfseen.errors import InputError, printable, suggestion
from halfseen.formats.output import PathLike, check_outputs, whole_file
from halfseen.formats.tables import write_table
from halfseen.report.document import Document, Grid

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|$~&#]")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", "[": "{[}", "*": "{*}", "²": "$^2$", "−": "$-$", "×": r"$\times$"}
    | {"≤": r"$\le$", "≥": r"$\ge$"}
)
_MOST_FLOAT_ROWS = 40  # a longer table must break across pages
_LONGEST_UNWRAPPED = 30
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def grids_by_name(document: Document) -> dict[str, Grid]:
    """The name of "Bivariate residuals" is bivariate_residuals."""
    grids: dict[str, Grid] = {}
    for part in document.parts:
        if isinstance(part, Grid):
            stem = name = "_".join(re.findall(r"\w+", part.title.lower()))[:60] or "table"
            numbers = count(len(grids))
            while name in grids:
                name = f"{stem}_{next(numbers)}"
            grids[name] = part
    return grids


def check_export(path: PathLike, table: str | None, others: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, what `export` could not write or would write over another file in use."""
    target, ending = Path(path).expanduser(), _ending(path)
    in_use = [Path(other).expanduser().resolve() for other in others if other is not None]
    if ending not in ("", ".csv", ".md", ".tex") or (ending == ".csv" and table is None):
        raise InputError(
            f"Cannot export to {path}. Name a .md or .tex file, a folder for one CSV file a table, or a .csv file "
            "together with one table (--table)."
        )
    if ending:
        check_outputs([target], in_use)
    elif target.is_file() or not target.parent.is_dir():
        raise InputError(f"Cannot export to {path}: it is no folder, and cannot be made one.")
    at_risk = [
        other for other in in_use if other.suffix.lower() == ".csv" and other.parent == target.resolve()
    ]
    if at_risk or target.resolve() in in_use:
        raise InputError(
            f"Exporting to {path} could overwrite {at_risk[0] if at_risk else path}. Name another place."
        )


def export(document: Document, path: PathLike, table: str | None = None) -> None:
    check_export(path, table)
    grids, ending = grids_by_name(document), _ending(path)
    if table is not None and table not in grids:
        raise InputError(f"There is no table {table!r}. {suggestion(table, grids)}")
    grids = grids if table is None else {table: grids[table]}
    if ending in (".md", ".tex"):
        with whole_file(path) as scratch:
            scratch.write_text(
                "\n".join(map(as_markdown if ending == ".md" else as_latex, grids.values())), "utf-8"
            )
        return
    folder = Path(path).expanduser()
    if not ending:
        folder.mkdir(exist_ok=True)
    for name, grid in grids.items():
        write_table([grid.frame], path if ending else folder / f"{name}.csv")


def as_markdown(grid: Grid) -> str:
    header, *rows = ([_markdown(cell) for cell in row] for row in _rows(grid))
    if grid.marked_row is not None:
        rows[grid.marked_row] = [cell and f"**{cell}**" for cell in rows[grid.marked_row]]
    rule = ["---:" if is_number else "---" for is_number in grid.numeric()]
    table = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
    return f"## {_markdown(grid.title)}\n\n{table}\n\n{_markdown(grid.caption)}".rstrip() + "\n"


def as_latex(grid: Grid) -> str:
    """For a document that uses the packages booktabs, graphicx and longtable."""
    numeric = grid.numeric()
    header, *rows = ([_latex(cell) for cell in row] for row in _rows(grid))
    rows = [[re.sub("^-", "$-$", c) if n else c for c, n in zip(row, numeric, strict=True)] for row in rows]
    if grid.marked_row is not None:
        rows[grid.marked_row] = [cell and rf"\textbf{{{cell}}}" for cell in rows[grid.marked_row]]
    head = ["\\toprule", " & ".join(header) + r" \\", "\\midrule"]
    body = [*(" & ".join(row) + r" \\" for row in rows), "\\bottomrule"]
    columns, title = _latex_columns(grid), rf"\caption{{{_latex(grid.title)}}}"
    remark = [rf"\par\smallskip{{\footnotesize {_latex(grid.caption)}\par}}"] if grid.caption else []
    if len(rows) > _MOST_FLOAT_ROWS:
        opening = [r"{\footnotesize\setlength{\tabcolsep}{3pt}", rf"\begin{{longtable}}{{{columns}}}"]
        lines = [*opening, rf"{title} \\", *head, r"\endfirsthead", *head, r"\endhead", *body]
        lines += [r"\end{longtable}}", *remark]
    else:
        lines = [r"\begin{table}[htbp]", r"\centering\small", title, _SHRINK_TO_FIT]
        lines += [
            rf"\begin{{tabular}}{{{columns}}}",
            *head,
            *body,
            r"\end{tabular}}",
            *remark,
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _latex_columns(grid: Grid) -> str:
    """Long texts wrap."""
    lengths = [max(map(len, cells)) for cells in zip(*_rows(grid), strict=True)]
    return "".join(
        "r" if is_number else "l" if length <= _LONGEST_UNWRAPPED else r"p{0.3\linewidth}"
        for is_number, length in zip(grid.numeric(), lengths, strict=True)
    )


def _ending(path: PathLike) -> str:
    return "" if Path(path).expanduser().is_dir() else Path(path).suffix.lower()


def _rows(grid: Grid) -> list[tuple[str, ...]]:
    return [tuple(grid.frame.columns), *grid.cells(len(grid.frame))]


def _markdown(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX_SIGNS)
