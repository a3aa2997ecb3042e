import pickle
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import halfseen as hs
from halfseen.formats import model_file
from halfseen.formats.networks.description import Node
from tests.networks import naive


@pytest.fixture
def asia():
    return hs.read_network("example:asia")


@given(st.integers(0, 10**6))
def test_soft_evidence_and_interventions_equal_enumeration(seed):
    network, random = naive.random_network(seed, n_nodes=5, zeros=0), np.random.default_rng(seed)
    done, soft, seen, first, second = network.nodes
    held = Node(done.name, done.states, table=np.eye(len(done.states))[-1])
    table = naive.joint(replace(network, nodes=(held, *network.nodes[1:])))
    likelihoods = random.random((3, len(soft.states))) * 5
    weighted = [naive.matching(table, [-1, -1, 0, -1, -1]) * own[:, None, None, None] for own in likelihoods]
    net, do, targets = naive.estimator_of(network), {done.name: done.states[-1]}, [second.name, first.name]
    posterior = net.query(targets, {seen.name: "a", soft.name: list(likelihoods[0])}, do)
    np.testing.assert_allclose(posterior, naive.marginal(weighted[0], [4, 3]), atol=1e-12)
    rows, conditions = pl.DataFrame({seen.name: ["a"] * 3}), {"soft": {soft.name: likelihoods}, "do": do}
    expected = [naive.marginal(own, [4, 3]) for own in weighted]
    np.testing.assert_allclose(
        net.predict_proba(rows, targets, joint=True, **conditions), expected, atol=1e-12
    )
    np.testing.assert_allclose(np.exp(net.score_samples(rows, **conditions)), [own.sum() for own in weighted])


def test_soft_evidence_follows_its_rows_across_blocks(asia):
    odds = np.random.default_rng(0).random((70_000, 2))
    rows = pl.DataFrame({"asia": ["no"] * len(odds)})
    posteriors = asia.predict_proba(rows, "smoke", soft={"smoke": odds})
    np.testing.assert_allclose(posteriors["smoke"], odds / odds.sum(axis=1, keepdims=True))


def test_a_posterior_reads_as_an_array_a_mapping_and_a_table(asia):
    posterior = asia.query(["lung", "bronc"], {"smoke": "YES", "xray": None, "asia": {"no": 1}})
    assert np.asarray(posterior).shape == (2, 2)
    assert posterior["yes", "no"] == pytest.approx(0.1 * 0.4)
    assert posterior.frame().row(1) == ("yes", "no", posterior["yes", "no"])
    assert np.exp(posterior.log_evidence) == pytest.approx(0.5 * 0.99)
    assert "0.040000" in repr(posterior) and "<table" in posterior._repr_html_()
    assert asia.marginals(given={"smoke": "no"})["lung"]["yes"] == pytest.approx(0.01)


def test_marginals_that_are_too_wide_together_are_found_one_by_one():
    pairs = list(combinations(range(32), 2))
    init = dict.fromkeys(range(32), (0.9, 0.1)) | {str(pair): {pair[0]: 0.5, pair[1]: 0.5} for pair in pairs}
    edges = [(cause, str(pair)) for pair in pairs for cause in pair]
    marginals = hs.BayesianNetwork(edges, noisy=list(map(str, pairs)), init=init).marginals()
    assert marginals["(3, 7)"][0] == pytest.approx(0.95**2) and marginals["3"][1] == pytest.approx(0.1)


def test_an_intervention_says_nothing_about_causes(asia):
    assert asia.query("smoke", do={"lung": "yes"})["yes"] == pytest.approx(0.5)
    assert set(asia.sample(200, do={"lung": "yes"})["either"]) == {"yes"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["lungs"],), "Did you mean 'lung'"),
        (([],), "at least one"),
        (("lung", {"smoke": "maybe"}), "'maybe' is not a state of 'smoke'.*'yes', 'no'"),
        (("lung", {"smoke": [0, 0]}), "Soft evidence"),
        (("lung", {"smoke": [1, 2, 3]}), "Soft evidence"),
        (("lung", ["smoke"]), "dictionary"),
        (("asia", {"lung": "yes", "either": "no"}), "impossible: lung = yes, either = no"),
        (("asia", pd.Series({"lung": "yes", "either": "no"})), "impossible: lung = yes, either = no"),
        (("asia", {"lung": "yes"}, pd.Series({"lung": "no"})), "impossible: lung = yes"),
        (("asia", None, ["lung"]), "do is .*dictionary"),
        (("asia", {"lung": "yes"}, {"lung": "no"}), "impossible"),
    ],
)
def test_a_bad_query_is_named(asia, arguments, message):
    with pytest.raises(hs.InputError, match=message):
        asia.query(*arguments)


def test_an_impossible_row_is_named_whichever_node_is_asked_about(asia):
    rows = pl.DataFrame({"lung": ["no"] * 9000 + ["yes"], "either": "no", "tub": "no", "asia": "no"})
    for ask in (asia.impute, asia.predict, lambda rows: asia.predict_proba(rows, ["asia"])):
        with pytest.raises(hs.InputError, match="Row 9,001 is impossible"):
            ask(rows)
    assert np.isinf(asia.score_samples(rows)).nonzero()[0].tolist() == [9000]
    assert asia.score(rows) == -np.inf


def test_an_unknown_value_is_an_error_with_its_place(asia):
    with pytest.raises(hs.InputError, match=r"Row 2, column 'smoke': 'ye' is not a state.*'yes', 'no'"):
        asia.predict_proba(pd.DataFrame({"smoke": ["yes", "ye"]}))


def test_numbers_and_booleans_stand_for_states_of_that_name_and_keep_their_type():
    init = {"A": [0.2, 0.8], "B": [[0.9, 0.1], [0.3, 0.7]]}
    net = hs.BayesianNetwork("A -> B", state_names={"A": ["2", "1"], "B": ["True", "False"]}, init=init)
    assert net.query("B", {"A": 1})[True] == pytest.approx(0.3)
    rows = {"A": [2, None], "B": [None, False]}
    assert net.impute(pl.DataFrame(rows)).rows() == [(2, True), (1, False)]
    assert net.impute(pd.DataFrame(rows))["A"].dtype == float


def test_the_best_completion_is_not_the_best_of_each_cell():
    init = {"A": [0.4, 0.6], "B": [[1, 0, 0], [0, 0.5, 0.5]], "C": [1.0]}
    net = hs.BayesianNetwork([("A", "B")], state_names={"C": ["c"]}, hidden=["B"], init=init)
    rows = pd.DataFrame({"id": ["r"], "A": [np.nan], "C": ["c"]}, index=[7])
    filled = net.impute(rows, probabilities=True)
    assert filled.loc[7, ["id", "A", "B", "A_probability"]].tolist() == ["r", 0, 0, pytest.approx(0.4)]
    assert net.impute(rows, each=True).loc[7, ["A", "B"]].tolist() == [1, 0]


def test_all_forms_of_edges_and_tables_agree(tmp_path):
    cells = np.random.default_rng(0).integers(3, size=(60, 3)).astype(float)
    cells[::7, 1] = np.nan
    (tmp_path / "edges.txt").write_text("1 -> 2\n0 -> 2\n")
    frame = pd.DataFrame(cells)
    forms = [[(1, 2), (0, 2)], nx.DiGraph([(1, 2), (0, 2)]), "1 -> 2, 0 -> 2", tmp_path / "edges.txt"]
    tables = [cells, frame, frame[[2, 0, 1]], pl.DataFrame(cells, schema=list("012"))]
    nets = [hs.BayesianNetwork(edges).fit(rows) for edges, rows in zip(forms, tables, strict=True)]
    assert [net.parents(2) for net in nets] == [[1, 0], [1, 0], ["1", "0"], ["1", "0"]]
    for net, rows in zip(nets, tables, strict=True):
        np.testing.assert_allclose(net.table(2), nets[0].table("2"), atol=1e-9)
        np.testing.assert_allclose(net.predict_proba(rows)[1], nets[0].predict_proba(cells)["1"], atol=1e-9)
    assert isinstance(nets[1].sample(2), pd.DataFrame) and isinstance(nets[0].sample(2), pl.DataFrame)


def test_a_table_without_rows_gives_no_rows(asia):
    rows = asia.sample(0)
    assert asia.predict_proba(rows)["lung"].shape == (0, 2)
    assert asia.impute(rows).shape == (0, 8) and asia.score_samples(rows).shape == (0,)


def test_a_structure_has_a_graph_but_no_answers(tmp_path):
    net = hs.BayesianNetwork([("A", "B")])
    hs.write_network(net, tmp_path / "edges.txt")
    assert list(hs.read_network(tmp_path / "edges.txt").graph().edges) == [("A", "B")]
    with pytest.raises(NotFittedError):
        net.query("A")


def test_given_tables_survive_cloning_and_follow_set_params(asia):
    assert clone(asia).query("smoke")["yes"] == pickle.loads(pickle.dumps(asia)).query("smoke")["yes"] == 0.5
    assert asia.set_params(init=asia.init | {"smoke": [0.1, 0.9]}).query("smoke")["yes"] == pytest.approx(0.1)
    assert (
        asia.score_samples(asia.sample(5).to_numpy()).tolist() == asia.score_samples(asia.sample(5)).tolist()
    )


def test_a_saved_fit_is_the_same_fit(asia, tmp_path):
    rows = naive.patchy(asia, 200).drop("either")
    asia.set_params(hidden=["either"], frozen=["either"]).fit(rows).save(tmp_path / "asia.model")
    loaded = hs.load(tmp_path / "asia.model")
    assert loaded.summary() == asia.summary() and loaded.frozen == loaded.hidden == ["either"]
    assert loaded.score_samples(rows).tolist() == asia.score_samples(rows).tolist()
    assert clone(loaded).fit(rows).log_likelihood_ >= asia.log_likelihood_ - 1


@pytest.mark.parametrize("table", [np.array([0.5, 0.9]), np.ones((2, 2)) / 2, np.array([np.nan, 1]), None])
def test_a_damaged_model_is_refused(asia, tmp_path, table):
    fit = asia._fitted()
    nodes = (replace(fit.network.nodes[0], table=table), *fit.network.nodes[1:])
    fields = {"network": replace(fit.network, nodes=nodes), "coding": fit.coding}
    model_file.save(tmp_path / "bad.model", "network", fields)
    with pytest.raises(hs.InputError, match=r"damaged.*'asia'"):
        hs.load(tmp_path / "bad.model")


def test_it_works_in_a_grid_search(asia):
    search = GridSearchCV(hs.read_network("example:asia", init=None), {"smoothing": [0.1, 1000]}, cv=2)
    assert search.fit(naive.patchy(asia, 300).to_pandas()).best_params_ == {"smoothing": 0.1}


def test_scikit_learn_accepts_it():
    measured = "its table holds measurements, which are refused unless `bins` cuts them"
    by_node = "it picks rows out of what predict_proba gives, which here is a dictionary by node"
    exempt = {
        "check_sample_weight_equivalence_on_dense_data": measured,
        "check_methods_sample_order_invariance": by_node,
    }
    check_estimator(hs.BayesianNetwork(), expected_failed_checks=exempt, on_skip=None)
