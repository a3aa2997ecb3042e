"""A document as one self-contained HTML page, or as a piece of a notebook."""

import jinja2

from halfseen.formats.output import PathLike, whole_file
from halfseen.report.document import Document, Grid, Plot

_MOST_ROWS = 20_000
_MOST_NOTEBOOK_ROWS = 200

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("halfseen.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.tests["grid"] = lambda part: isinstance(part, Grid)
_templates.tests["plot"] = lambda part: isinstance(part, Plot)


def write_page(document: Document, path: PathLike) -> None:
    from halfseen.report.style import as_svg, drawn

    page = _templates.get_template("page.html").render(
        title=document.title,
        parts=document.on_page(),
        most_rows=_MOST_ROWS,
        svg=lambda p: as_svg(drawn(p.draw)),
    )
    with whole_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def as_notebook_html(document: Document) -> str:
    return _templates.get_template("parts.html").render(
        title=document.title, parts=document.in_summary(), most_rows=_MOST_NOTEBOOK_ROWS
    )
