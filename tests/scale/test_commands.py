"""Every family gives on disk and on Dask what it gives in memory."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import halfseen as hs
from halfseen.families.recommender import ratings as ratings_module

TEXTBOOK = ("--textbook", "--max-iter", 8, "--starts", 2)
NETWORK = ", ".join(["q0 -> q1", *(f"H -> q{j}" for j in range(12))])
FITS = {
    "classes": ("survey.csv", "classes", "--k", 2, "--ignore", "y"),
    "covariates": ("survey.parquet", "classes", "--k", 2, "--covariates", "y"),
    "network": ("survey.parquet", "network", NETWORK, "--hidden", "H=2"),
    "bayes": ("survey.csv", "bayes", "--label", "y", "--unlabelled-weight", 0.5),
    "hard bayes": (
        "switches.svm",
        "bayes",
        "--smoothing",
        "laplace",
        "--assignment",
        "hard",
        "--unlabelled=-1",
    ),
    "tasks": ("switches.csv", "bayes", "--label", "y,z", "--mode", "latent", "--latent-states", 2),
    "noisy-or": ("switches.csv", "noisy-or", "--target", "y"),
    "recommender": ("ratings.csv", "recommender", "--k", 2, "--shrinkage", 3),
}


@pytest.fixture(params=["disk", "dask"])
def at_scale(request, cut_small):
    """Call it to leave memory behind. It gives the flags that a command then needs."""

    def flags(piece_bytes=16_000):
        cut_small(piece_bytes)
        return ("--scheduler", request.getfixturevalue("cluster").scheduler.address) * (
            request.param == "dask"
        )

    return flags


@pytest.fixture
def files(run, survey, switches, ratings):
    survey.write_csv("survey.csv")
    survey.write_parquet("survey.parquet")
    switches.write_csv("switches.csv")
    ratings.write_csv("ratings.csv")
    with Path("switches.svm").open("w") as file:
        for row, (*causes, y, _) in enumerate(switches.iter_rows()):
            print(y if row % 3 else -1, *(f"{j + 1}:1" for j, on in enumerate(causes) if on), file=file)


def table(outcome):
    return pl.read_csv(io.StringIO(outcome.out), infer_schema_length=None)


@pytest.mark.parametrize("family", FITS)
def test_a_textbook_fit_and_its_predictions(run, files, at_scale, family, monkeypatch):
    monkeypatch.setattr(ratings_module, "_BLOCK_RATINGS", 1000)
    data, kind, *flags = FITS[family]
    fit = ("fit", kind, *([flags.pop(0)] if kind == "network" else []), data, *flags, *TEXTBOOK)

    def results(*where):
        facts = json.loads(run(*fit, "--json", "--history", "--out", "m", *where).out)
        scores = json.loads(run("score", "m", data, "--json", *where).out)
        return facts, scores, table(run("predict", "m", data, *where))

    facts, scores, predictions = results()
    cut_facts, cut_scores, cut_predictions = results(*at_scale())
    assert len(facts["history"]) > 2
    np.testing.assert_allclose(cut_facts["history"], facts["history"], rtol=1e-10)
    assert cut_facts["n_rows"] == facts["n_rows"]
    assert cut_scores == pytest.approx(scores, rel=1e-10)
    assert_frame_equal(cut_predictions, predictions, rel_tol=0, abs_tol=1e-10)


DEFAULTS = {
    "design": ("classes", "survey.csv", "--k", 2, "--distal", "y", "--strata", "q0", "--starts", 2),
    "bayes": ("bayes", "survey.csv", "--label", "y"),
    "text": ("bayes", "texts.csv", "--label", "y", "--text", "text"),
    "joint": ("bayes", "switches.csv", "--label", "y,z", "--mode", "joint"),
    "noisy-or": ("noisy-or", "switches.svm", "--unlabelled=-1"),
    "recommender": ("recommender", "ratings.csv", "--starts", 1, "--k", 2, "--max-iter", 4),
}


@pytest.mark.parametrize("family", DEFAULTS)
def test_a_fit_that_chooses_for_itself(run, files, survey, at_scale, family):
    survey.with_columns(pl.col("q0").fill_null("low").replace("rare", "low")).write_csv("survey.csv")
    words = pl.concat_str(
        [pl.format(f"q{j}is{{}}", f"q{j}") for j in range(8)], separator=" ", ignore_nulls=True
    )
    survey[:1500].select("y", text=words).write_csv("texts.csv")
    whole = json.loads(run("fit", *DEFAULTS[family], "--json").out)
    cut = json.loads(run("fit", *DEFAULTS[family], "--json", *at_scale(30_000)).out)
    numbers = [name for name, fact in whole.items() if isinstance(fact, int | float) and name != "n_iter"]
    assert "log_likelihood" in numbers
    assert {name: cut[name] for name in numbers} == pytest.approx(
        {name: whole[name] for name in numbers}, rel=1e-5
    )


def test_impute_keeps_the_rows_in_order(run, files, at_scale, survey):
    survey.with_row_index("id").write_csv("ids.csv")
    run("fit", "classes", "ids.csv", "--k", 2, *TEXTBOOK, "--out", "m")
    whole = run("impute", "m", "ids.csv", "--probabilities")
    run("impute", "m", "ids.csv", "--probabilities", "--out", "filled.parquet", *at_scale())
    filled = pl.read_parquet("filled.parquet").cast({"q0": pl.String, "y": pl.String})
    assert_frame_equal(filled, table(whole), check_dtypes=False)
    assert filled["id"].to_list() == list(range(len(survey)))


@pytest.mark.parametrize(("name", "k"), [("gss82", 3), ("carcinoma", 3), ("values", 2)])
def test_a_default_fit_of_a_reference_survey(run, at_scale, name, k):
    hs.example(name).write_csv("survey.csv")
    fit = ("fit", "classes", "survey.csv", "--k", k, "--json", "--errors", "none")
    whole = json.loads(run(*fit).out)["log_likelihood"]
    size = Path("survey.csv").stat().st_size
    assert json.loads(run(*fit, *at_scale(size // 4)).out)["log_likelihood"] == pytest.approx(whole, abs=1e-3)


def test_an_error_names_its_file_and_row(run, survey, at_scale):
    Path("waves").mkdir()
    counted = survey.with_columns(n=pl.lit(1))
    counted.write_csv("waves/a.csv")
    counted.with_columns(counted["n"].scatter(4321, -2)).write_csv("waves/b.csv")
    fit = ("fit", "classes", "waves", "--k", 2, "--counts", "n")
    assert "b.csv: Row 4,322, column 'n': -2 cannot be a weight" in run(*fit, code=2).err
    where = at_scale()
    assert "b.csv: Row 4,322, column 'n': -2 cannot be a weight" in run(*fit, *where, code=2).err
    Path("waves/b.csv").write_text(counted.write_csv() + "1,2\n")
    assert "b.csv, line 6002: the row has 2 cells" in run(*fit, *where, code=2).err


def test_an_output_cannot_replace_a_file_of_the_folder(run, survey):
    Path("waves").mkdir()
    survey.write_csv("waves/a.csv")
    run("fit", "classes", "waves", "--k", 1, "--out", "m")
    for data in ("waves", "waves/*.csv"):
        assert "is an input" in run("predict", "m", data, "--out", "waves/a.csv", code=2).err


def test_flags_for_a_cluster_that_make_no_sense(run):
    fit = ("fit", "classes", "example:values")
    assert "--workers is 0" in run(*fit, "--workers", 0, code=2).err
    assert "one of the two" in run(*fit, "--workers", 1, "--scheduler", "tcp://127.0.0.1:0", code=2).err
