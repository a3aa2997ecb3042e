"""The look of every plot. Draw inside `styled()`, on a figure from `new_figure`."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from halfseen.errors import InputError
from halfseen.formats.output import PathLike, whole_file

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F", "#000000")
INK = "#222222"

_STYLE = {
    "text.parse_math": False,  # a $ in a user's text is a dollar sign
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser has fonts for scripts that Matplotlib lacks
    "svg.hashsalt": "halfseen",
    "font.size": 9,
    "text.color": INK,
    "axes.prop_cycle": mpl.cycler(color=COLOURS),  # type: ignore[attr-defined]
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


class _Figure(Figure):
    def _repr_svg_(self) -> str:
        """Shown in a notebook without pyplot."""
        return as_svg(self)

    def _repr_html_(self) -> None:
        return None


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def new_figure(width: float, height: float) -> Figure:
    """In inches."""
    return _Figure(figsize=(width, height), layout="constrained")


def drawn(draw: Callable[[], Figure]) -> Figure:
    with styled():
        return draw()


def shortened(text: object, most: int = 40) -> str:
    """A label on one line. Its middle is cut, since items of a battery differ at their ends."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in str(text)).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-(most // 2 - 1) :]}"


def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    with styled():
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]


def save_figure(figure: Figure, path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw into {path}. Name a file that ends in .png, .svg or .pdf.")
    with styled(), whole_file(path) as scratch:
        figure.savefig(scratch, dpi=150)
