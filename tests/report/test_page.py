import re

import numpy as np
import polars as pl
import pytest

import halfseen as hs
from halfseen.report.document import Document, Grid
from halfseen.report.export import grids_by_name

HOSTILE = ["<script>alert(1)</script>", "$\\frac{a$ and $b", "[bold]x[/]", "\x1b[2Jwiped", "満足度"]


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    return hs.compare_classes(pl.DataFrame({name: rng.choice(HOSTILE[:2], 50) for name in HOSTILE}), [1, 2])


def test_the_page_is_self_contained_and_users_text_stays_text(study, tmp_path):
    study.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("<svg") >= 3 and "<script" not in page
    assert not re.search(r'(src|href)="(?!#|data:)', page)
    drawings = "".join(re.findall(r"<svg.*?</svg>", page, re.S))
    assert all(text in drawings for text in ("&lt;script&gt;", "$\\frac{a$ and $b", "満足度"))


def test_the_summary_suits_terminals_and_notebooks(study):
    summary = study.summary()
    assert repr(summary) == summary and "[bold]x[/]" in summary and "\x1b" not in summary
    assert "<table>" in summary._repr_html_() and "<script" not in summary._repr_html_()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plots_by_name(study, tmp_path):
    for name in ("comparison", "profiles", "convergence"):
        study.plot(name).savefig(tmp_path / f"{name}.png")
        assert (tmp_path / f"{name}.png").stat().st_size > 5000
    with pytest.raises(hs.InputError, match="Did you mean 'profiles'"):
        study.plot("profile")


def test_tables_of_like_titles_get_names_of_their_own():
    parts = [Grid(title, pl.DataFrame()) for title in ("x", "x 3", "x 5", "X", "x?")]
    assert list(grids_by_name(Document("", parts))) == ["x", "x_3", "x_5", "x_4", "x_6"]
