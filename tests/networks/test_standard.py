"""The published networks, and files as other programs write them."""

import numpy as np
import pytest

import halfseen as hs
from tests.networks import naive


@pytest.mark.parametrize(
    "name", ["asia", "child", "alarm", "insurance", "hepar2", "pathfinder", "pigs", "munin1"]
)
def test_posteriors_equal_those_of_pyagrum(shared_data, tmp_path, name):
    gum = pytest.importorskip("pyagrum")
    net = hs.read_network(shared_data / "networks" / f"{name}.bif")
    hs.write_network(net, tmp_path / "net.bifxml")
    rows, engine = naive.patchy(net, 200), gum.ShaferShenoyInference(gum.loadBN(str(tmp_path / "net.bifxml")))
    posteriors, scores = net.predict_proba(rows), net.score_samples(rows)
    for number, row in enumerate(rows.head(10).to_dicts()):
        engine.setEvidence({node: state for node, state in row.items() if state})
        engine.makeInference()
        for node in (node for node in row if row[node] is None):
            np.testing.assert_allclose(posteriors[node][number], engine.posterior(node).toarray(), atol=1e-6)
        assert scores[number] == pytest.approx(np.log(engine.evidenceProbability()), abs=1e-4)


def test_a_noisy_or_equals_its_full_table(shared_data):
    folder = shared_data / "networks" / "dialects"
    noisy, full = (hs.read_network(folder / f"cancer_{name}.xdsl") for name in ("noisy_or", "full_table"))
    rows = naive.patchy(full, 300, blank=0.5)
    np.testing.assert_allclose(noisy.score_samples(rows), full.score_samples(rows), atol=1e-9)
    assert noisy.impute(rows).equals(full.impute(rows))


def test_genies_records_fit_its_network(run, shared_data):
    folder = shared_data / "networks" / "dialects"
    run("fit", "network", folder / "cancer_or.xdsl", folder / "cancer_or_records.txt", "--out", "m.xdsl")
    given, fitted = hs.read_network(folder / "cancer_or.xdsl"), hs.read_network("m.xdsl")
    for cause, link in given.links("LungCancer").items():
        np.testing.assert_allclose(fitted.links("LungCancer")[cause], link, atol=0.1)


def test_every_file_answers_a_query(shared_data):
    for path in (shared_data / "networks" / "dialects").iterdir():
        if path.suffix != ".txt":
            marginals = hs.read_network(path).marginals().values()
            np.testing.assert_allclose([np.sum(marginal.probabilities) for marginal in marginals], 1)
