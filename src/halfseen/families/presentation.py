"""What Python users can do with any fitted model: read it, draw it, save it."""

from typing import TYPE_CHECKING, Any, TypeVar

from halfseen.data.frames import in_library
from halfseen.errors import InputError, suggestion
from halfseen.families.kinds import describe
from halfseen.formats.output import PathLike
from halfseen.report.document import Document, Plot
from halfseen.report.export import export, grids_by_name
from halfseen.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Entry = TypeVar("Entry")


class Presentable:
    _library = "polars"

    def _fitted(self) -> Any:
        """The `Result`."""
        raise NotImplementedError

    def _document(self) -> Document:
        return describe(self._fitted())

    def save(self, path: PathLike) -> None:
        """Write the model file, which `halfseen.load` and the command line open."""
        self._fitted().save(path)

    def summary(self) -> Summary:
        """The fit in words and tables, readable in a terminal and in a notebook."""
        return Summary(self._document())

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page with the summary and the plots."""
        from halfseen.report.page import write_page

        write_page(self._document(), path)

    def tables(self) -> dict[str, Any]:
        """Every table of the report as a frame, by name."""
        grids = grids_by_name(self._document())
        return {name: in_library(self._library, grid.frame) for name, grid in grids.items()}

    def export(self, path: PathLike, table: str | None = None) -> None:
        """Write the tables, or one: to a .md or .tex file, to a folder of CSV files, or one to a .csv file."""
        export(self._document(), path, table)

    def plot(self, name: str | None = None) -> "Figure":
        """One of the report's plots as a Matplotlib figure; by default the first."""
        from halfseen.report.style import drawn

        plots = {part.name: part for part in self._document().parts if isinstance(part, Plot)}
        if name is None and plots:
            name = next(iter(plots))
        if name not in plots:
            raise InputError(f"This model has no plot {name!r}. {suggestion(name, plots)}")
        return drawn(plots[name].draw)


class ByColumn(dict[Any, Entry]):
    """Something for each column. Columns named 0, 1, 2... answer to the number and to its digits."""

    @classmethod
    def of(cls, entries: dict[str, Entry]) -> "ByColumn[Entry]":
        is_numbered = all(name.isdecimal() and str(int(name)) == name for name in entries)
        return cls({int(name): entry for name, entry in entries.items()} if is_numbered else entries)

    def __missing__(self, name: object) -> Entry:
        for key, entry in self.items():
            if str(key) == str(name):
                return entry
        raise KeyError(name)
