import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import halfseen as hs
from tests.classes import naive

ANSWERS = pl.DataFrame(naive.survey() + 1, schema=list("abcdef"), nan_to_null=True).cast(pl.Int64)
SURVEY = pl.DataFrame({"id": [f"{row:05}" for row in range(400)]}).hstack(ANSWERS)


def table(outcome):
    return pl.read_csv(io.StringIO(outcome.out), schema_overrides={"id": pl.String})


@pytest.fixture
def fitted(run):
    SURVEY.write_csv("survey.csv")
    return run("fit", "classes", "survey.csv", "--k", "1-4", "--out", "m")


def test_the_command_line_and_python_agree(run, fitted):
    study = hs.compare_classes(ANSWERS, range(1, 5))
    assert run("show", "m").out == fitted.out
    assert json.loads(run("show", "m", "--json").out)["log_likelihood"] == study.best.log_likelihood_
    predicted = table(run("predict", "m", "survey.csv", "--k", 2))
    assert predicted["id"].equals(SURVEY["id"])
    np.testing.assert_allclose(predicted["p_0", "p_1"], study.models[2].predict_proba(ANSWERS))
    scores = json.loads(run("score", "m", "survey.csv", "--json").out)
    assert (scores["log_likelihood"], scores["n_rows"]) == pytest.approx((study.best.log_likelihood_, 400))
    assert table(run("impute", "m", "survey.csv")).equals(study.best.impute(SURVEY))
    assert table(run("sample", "m", "--rows", 7, "--seed", 3)).equals(study.best.sample(7, random_state=3))


def test_a_missing_code_is_remembered_and_an_unseen_answer_is_not_overwritten(run):
    SURVEY.fill_null(99).write_csv("coded.csv")
    assert "--missing" in run("fit", "classes", "coded.csv", code=2).err
    run("fit", "classes", "coded.csv", "--missing", 99, "--k", 2, "--out", "m")
    Path("new.csv").write_text("f,a,b,remark\n99,7,1,Some TEXT \n")
    filled = run("impute", "m", "new.csv")
    row = table(filled).row(0, named=True)
    assert row["f"] in (1, 2, 3) and (row["a"], row["remark"]) == (7, "Some TEXT ")
    assert "never seen in training: 1 cell" in filled.err


def test_counts(run):
    rows = hs.example("gss82")
    rows.group_by(rows.columns).len("Freq").write_csv("patterns.csv")
    assert "--counts Freq" in run("fit", "classes", "patterns.csv", code=2).err
    facts = json.loads(
        run("fit", "classes", "patterns.csv", "--counts", "Freq", "--k", 3, "--json", "--out", "m").out
    )
    assert (facts["n_rows"], facts["converged"], round(facts["log_likelihood"], 3)) == (1202, True, -2754.545)
    assert "-2754.545" in run("score", "m", "patterns.csv", "--counts", "Freq").out


def test_titles_name_the_columns_and_the_bare_matrix_still_matches(run):
    ANSWERS.write_csv("matrix.txt", include_header=False, separator=" ", null_value="?")
    Path("titles.txt").write_text("One\nTwo\nThree\nFour\nFive\nSix\n")
    assert (
        "Three" in run("fit", "classes", "matrix.txt", "--k", 2, "--titles", "titles.txt", "--out", "m").out
    )
    run("impute", "m", "matrix.txt", "--out", "filled.csv")
    assert hs.read_table("filled.csv").null_count().sum_horizontal().item() == 0
    assert len(table(run("predict", "m", "filled.csv"))) == 400


def test_relabel(run, fitted):
    before = table(run("predict", "m", "survey.csv", "--k", 2))
    run("relabel", "m", "--k", 2, "--names", "many,few", "--order", "1,0", "--out", "named")
    after = table(run("predict", "named", "survey.csv", "--k", 2))
    assert after.columns == ["id", "class", "p_few", "p_many"]
    assert after["class"].to_list() == [("many", "few")[k] for k in before["class"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit classes absent.csv", "absent.csv"),
        ("fit classes example:gs82", "Did you mean 'gss82'"),
        ("fit classes survey.csv --k 4-2", "range such as 1-6"),
        ("fit classes survey.csv --k 0", "number of classes"),
        ("fit classes survey.csv --ignore idd", "Did you mean 'id'"),
        ("fit classes survey.csv --out survey.csv", "is an input"),
        ("fit classes survey.csv --out x --report x", "two outputs"),
        ("fit classes survey.csv --out nowhere/m", "no folder"),
        ("fit classes survey.csv --sed 1", "--sed"),
        ("fit classes survey.csv --init-shares survey.csv", "--init-probs"),
        ("predict m survey.csv --k 9", "only K = 1, 2, 3, 4"),
        ("predict survey.csv m", "survey.csv"),
        ("predict m example:gss82", "matched by name"),
        ("impute m survey.csv --out survey.csv", "is an input"),
        ("sample m --rows -1", "--rows"),
    ],
)
def test_bad_input_exits_2_with_one_message(run, fitted, line, message):
    outcome = run(*line.split(), code=2)
    assert outcome.out == "" and message in outcome.err
    assert sorted(path.name for path in Path().iterdir()) == ["m", "survey.csv"]


def test_standard_input_and_no_heavy_imports():
    script = (
        "import sys; from halfseen.cli.app import run; run(['fit', 'classes', '-', '--k', '1-2', '--json']);"
        "print([name for name in ('sklearn', 'matplotlib', 'scipy.stats', 'pandas', 'dask') if name in sys.modules])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=SURVEY.write_csv(), capture_output=True, text=True
    )
    facts, heavy = done.stdout.splitlines()
    assert (json.loads(facts)["n_rows"], heavy) == (400, "[]")
