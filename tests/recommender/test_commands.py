import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import halfseen as hs

QUICK = ("--k", 3, "--shrinkage", 0.5, "--starts", 3)
FIT = ("fit", "recommender")


def frame(outcome):
    return pl.read_csv(io.StringIO(outcome.out))


def facts(outcome):
    return json.loads(outcome.out)


@pytest.fixture
def saved(run, table):
    table.write_csv("ratings.csv")
    run(*FIT, "ratings.csv", *QUICK, "--out", "m")


@pytest.fixture
def wide(run, table):
    """The same ratings as a matrix without a header, and its titles."""
    matrix = table.pivot("item", index="user", values="liked").drop("user")
    matrix.write_csv("wide.txt", include_header=False, separator=" ", null_value="?")
    Path("titles.txt").write_text("\n".join(name.replace(" ", ",_") for name in matrix.columns))
    return matrix


def test_the_commands_give_what_python_gives(run, saved, table, model):
    assert_frame_equal(frame(run("recommend", "m", "--all", "--top", 3)), model.recommend_all(3))
    assert facts(run("recommend", "m", "--user", "u7", "--json")) == {
        "recommendations": model.recommend("u7").to_dicts(),
        "groups": model.groups("u7").to_dicts(),
    }
    run("recommend", "m", "--like", "Film 1,film 2", "--dislike", "Film 3", "Film_4", "--out", "top.csv")
    assert_frame_equal(
        pl.read_csv("top.csv"), model.recommend({"Film 1": 1, "Film 2": 1, "Film 3": 0, "Film 4": 0})
    )
    assert facts(run("recommend", "m", "--popular", "--json"))["popularity"] == model.popularity().to_dicts()
    assert facts(run("score", "m", "ratings.csv", "--json")) == model.evaluate(table)
    table.select("item", "user").write_csv("pairs.csv")
    assert_allclose(frame(run("predict", "m", "pairs.csv"))["probability"], model.predict_proba(table)[:, 1])
    assert facts(run("show", "m", "--json"))["log_likelihood"] == model.log_likelihood_


def test_a_person_is_shown_their_groups_and_items(run, saved, model):
    shown, best = run("recommend", "m", "--user", "u7").out, model.recommend("u7").row(0)
    assert f"1 {best[0]} {best[1]:.4f}" in " ".join(shown.split()) and "More than others, group" in shown


def test_people_from_another_file_need_no_new_fit(run, saved, table, model):
    others = table.filter(user="u7").with_columns(user=pl.lit("new"))
    pl.concat([others, others[:1].with_columns(item=pl.lit("unheard of"))]).write_csv("new.csv")
    outcome = run("recommend", "m", "--all", "--ratings", "new.csv")
    assert_frame_equal(frame(outcome).drop("user", "rank"), model.recommend("u7"))
    assert "'unheard of'" in outcome.err


def test_columns_by_any_name(run, table, model):
    table.select(note=pl.lit("x"), how="liked", what="item", who="user").write_csv("odd.csv")
    run(*FIT, "odd.csv", *QUICK, "--columns", "who,what,how", "--out", "m")
    assert facts(run("score", "m", "odd.csv", "--json")) == model.evaluate(table)


def test_ids_are_no_codes_for_blanks(run):
    rows = [
        (user, item, (user + place) % 2)
        for user in (1, 2, 3, 4, 99)
        for place, item in enumerate(("007", "7", "08"))
    ]
    pl.DataFrame(rows, schema=["userId", "movieId", "rating"], orient="row").write_csv("r.csv")
    found = facts(run(*FIT, "r.csv", *QUICK, "--json"))
    assert (found["n_users"], found["n_items"], found["n_rows"]) == (5, 3, 15)


@pytest.mark.parametrize(
    "titles",
    [
        "A, The\nB\nC\n",
        'movieId,title,genres\n3,C,x|y\n1,"A, The",x|y\n2,B,y|z\n9,Z,x\n',
        'movieId,year,title\n3,1999,C\n1,2000,"A, The"\n2,2001,B\n',
        "1::A, The::x|y\r\n2::B::y\r\n3::C::x\r\n",
        "1|A, The|0|1\n2|B|1|1\n3|C|0|0\n",
        "1,A, The\n2,B\n3,C\n",
        "sep=;\n1.0;A, The;x\n2.0;B;y\n3.0;C;z\n",
        "row;title;movieId\n1;C;3\n2;B;2\n3;A, The;1\n",
    ],
)
def test_files_of_titles(run, titles):
    Path("r.csv").write_text("user,item,stars\n1,1,5\n1,2,4\n2,2,1\n2,3,2\n")
    Path("t.txt").write_text(titles)
    run(*FIT, "r.csv", *QUICK, "--threshold", 4, "--titles", "t.txt", "--out", "m")
    assert hs.load("m").popularity()["title"].to_list() == ["A, The", "B", "C"]


def test_titles_that_may_count_from_0_or_from_1_are_refused(run):
    Path("r.csv").write_text("user,item,liked\n1,1,1\n1,2,0\n")
    Path("t.txt").write_text("A\nB\nC\n")
    assert "do not go with the 2 items" in run(*FIT, "r.csv", "--titles", "t.txt", code=2).err


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_titles_of_columns(run, first):
    Path("r.txt").write_text("1 1 0\n1 0 0\n1 1 0\n")
    Path("t.txt").write_text("".join(f"{first + place},{title}\n" for place, title in enumerate("ABC")))
    run(*FIT, "r.txt", *QUICK, "--titles", "t.txt", "--out", "m")
    assert hs.load("m").popularity()["title"].to_list() == ["A", "B", "C"]


def test_a_wide_matrix_with_titles(run, wide):
    run(*FIT, "wide.txt", *QUICK, "--titles", "titles.txt", "--out", "m")
    found = facts(run("recommend", "m", "--like", "Film,_1", "--top", 99, "--json"))["recommendations"]
    assert len(found) == 39 and "Film,_1" not in [row["title"] for row in found]
    assert facts(run("score", "m", "wide.txt", "--json"))["auc"] > 0.85
    Path("few.txt").write_text("\n".join(Path("wide.txt").read_text().splitlines()[:50]))
    assert "cannot be matched" in run("score", "m", "few.txt", code=2).err


@pytest.mark.parametrize("k", ["3", "2-3"])
def test_plain_latent_classes_recommend_too(run, wide, k):
    run("fit", "classes", "wide.txt", "--k", k, "--starts", 2, "--titles", "titles.txt", "--out", "m")
    classes, rows = hs.load("m"), wide.to_numpy()
    chances = np.column_stack([probs[:, 1] for probs in classes.impute_proba(rows).values()])
    best = frame(run("recommend", "m", "--all", "--top", 1, "--ratings", "wide.txt"))
    assert_allclose(best["probability"], np.where(np.isnan(rows), chances, 0).max(axis=1), atol=1e-9)
    groups = facts(run("recommend", "m", "--user", 5, "--ratings", "wide.txt", "--json"))["groups"]
    assert_allclose([group["probability"] for group in groups], classes.predict_proba(rows)[5], atol=1e-9)
    popular = pl.DataFrame(facts(run("recommend", "m", "--popular", "--json"))["popularity"]).sort("item")
    assert (popular["likes"].to_list(), popular["ratings"].to_list()) == (
        list(wide.sum().row(0)),
        list(wide.count().row(0)),
    )
    assert "--ratings FILE" in run("recommend", "m", "--user", 5, code=2).err


def test_plain_classes_with_an_item_that_all_like_or_none_do(run):
    Path("t.csv").write_text("a,b,c,d,e\n" + "yes,no,yes,yes,no\nyes,no,no,no,yes\n" * 5)
    run("fit", "classes", "t.csv", "--k", 2, "--out", "m")
    found = facts(run("recommend", "m", "--like", "b", "c", "--json"))["recommendations"]
    assert {row["item"]: round(row["probability"], 6) for row in found} == {"a": 1, "d": 1, "e": 0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("recommend", "m"), "Give one of these"),
        (("recommend", "m", "--all", "--popular"), "Give one of these"),
        (("recommend", "m", "--like", "Flim 12"), "Did you mean 'Film 12'"),
        (("recommend", "m", "--all", "--top", 0), "--top"),
        (("recommend", "m", "--all", "--out", "m"), "m"),
        (("recommend", "m", "--all", "--min-ratings", 5), "goes with --popular"),
        (("score", "m", "ratings.csv", "--counts", "liked"), "column of ratings"),
        (("sample", "m"), "cannot sample"),
    ],
)
def test_bad_commands_are_explained(run, saved, arguments, message):
    outcome = run(*arguments, code=2)
    assert message in outcome.err and not outcome.out


def test_classes_of_other_answers_cannot_recommend(run):
    run("fit", "classes", "example:gss82", "--k", 1, "--out", "m")
    assert "1 for liked and 0 for disliked" in run("recommend", "m", "--popular", code=2).err


def test_names_stay_text_in_the_page_and_in_csv(run, table):
    table.with_columns(item="=<script>$" + pl.col("item") + "$").write_parquet("r.parquet")
    run(*FIT, "r.parquet", *QUICK, "--out", "m", "--report", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert "<script>$" not in page and "&lt;script&gt;$Film" in page and page.count("<svg") == 2
    assert not frame(run("recommend", "m", "--all"))["item"].str.starts_with("=").any()


def test_the_commands_load_no_heavy_library(saved):
    script = """import sys; from halfseen.cli.app import run
assert run("fit recommender ratings.csv --k 2 --shrinkage 1".split()) == run("recommend m --user u1".split()) == 0
assert not {"sklearn", "matplotlib", "scipy.stats"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_the_film_exercise(run, shared_data):
    films = shared_data / "movies"
    starts = "--init-shares", films / "start_shares.txt", "--init-probs", films / "start_likes.txt"
    fit = "fit", "classes", films / "ratings.txt", "--titles", films / "titles.txt", *starts, "--out", "m"
    history = (
        np.array(facts(run(*fit, "--textbook", "--max-iter", 128, "--history", "--json"))["history"]) / 258
    )
    published = [-29.3276, -18.1393, -16.1713, -14.9416, -14.2107, -13.8581, -13.7640, -13.7398, -13.7377]
    assert_allclose(history[[0, 1, 2, 4, 8, 16, 32, 64, 128]], published, atol=5e-5)
    popular = facts(run("recommend", "m", "--popular", "--json"))["popularity"]
    assert [(popular[at]["title"], round(popular[at]["popularity"], 4)) for at in (0, 1, -1)] == [
        ("Inception", 0.9858),
        ("Interstellar", 0.9347),
        ("The_Last_Airbender", 0.2113),
    ]
    likes = "--like", "Frozen", "The_Avengers", "Avengers:_Infinity_War"
    found = facts(run("recommend", "m", *likes, "--dislike", "The_Last_Airbender", "Inception", "--json"))
    assert_allclose([group["probability"] for group in found["groups"]], [0.376, 0, 0, 0.624], atol=5e-4)
    assert [(row["title"], round(row["probability"], 4)) for row in found["recommendations"][:3]] == [
        ("Good_Boys", 0.9808),
        ("Three_Billboards_Outside_Ebbing", 0.9720),
        ("The_Theory_of_Everything", 0.9608),
    ]


def test_defaults_beat_surprise_on_the_films(shared_data):
    """Surprise 1.1.5's best on these five splits, in the benchmark, is an AUC of 0.7524 and a log-loss of 0.4647."""
    matrix = hs.read_table(shared_data / "movies" / "ratings.txt").to_numpy()
    pairs, liked, scores = np.argwhere(~np.isnan(matrix)), matrix[~np.isnan(matrix)], []
    for seed in range(5):
        is_test = np.random.default_rng(seed).random(len(liked)) < 0.2
        scores.append(
            hs.Recommender().fit(pairs[~is_test], liked[~is_test]).evaluate(pairs[is_test], liked[is_test])
        )
    means = pl.DataFrame(scores).mean()
    assert means["auc"][0] > 0.7524 and means["log_loss"][0] < 0.4647


@pytest.mark.parametrize("header", ["user,item,liked", "who,what,liked"])
def test_codes_that_differ_in_case_stay_apart_and_words_do_not(run, header):
    Path("r.csv").write_text(f"{header}\naB,x7q,1\nAb,Heat,0\naB,X7Q,0\ncd,HEAT,1\n")
    found = facts(run(*FIT, "r.csv", *QUICK, "--json", "--out", "m"))
    assert (found["n_users"], found["n_items"], found["n_rows"]) == (3, 3, 4)
    assert frame(run("predict", "m", "r.csv"))[:, 0].to_list() == ["aB", "Ab", "aB", "cd"]


@pytest.mark.parametrize(("separator", "end"), [("\t", "\n"), ("::", "\n"), ("::", "\r\n")])
def test_the_headerless_files_of_movielens(run, separator, end):
    rows = np.random.default_rng(0).integers([1, 1, 1, 8e8], [900, 400, 6, 9e8], (9000, 4))
    Path("r.dat").write_text("".join(separator.join(map(str, row)) + end for row in rows), newline="")
    run(*FIT, "r.dat", *QUICK, "--threshold", 4, "--out", "m")
    expected = hs.Recommender(3, shrinkage=0.5, n_init=3, threshold=4).fit(rows[:, :2], rows[:, 2])
    assert_frame_equal(hs.load("m").recommend_all(1), expected.recommend_all(1))


def test_the_help_states_the_recommenders_own_defaults(run):
    shown = run(*FIT, "--help").out
    assert "0.001" in shown and "1e-10" not in shown and "replicated" not in shown


def test_pairs_with_a_new_user_or_item_are_counted_in_a_note(run, saved, table):
    item = table["item"][0]
    pl.DataFrame({"user": ["u7", "u7", "u8", "nobody"], "item": [item, "?!", "?!", item]}).write_csv("p.csv")
    notes = run("predict", "m", "p.csv").err
    assert "the user of 1 pair" in notes and "the item of 2 pairs" in notes
    assert "never seen" not in run("predict", "m", "ratings.csv").err
