import pytest

FITS = [f"fit {name}" for name in ("classes", "bayes", "noisy-or", "network", "recommender", "clusters")]
GRAPHS = [f"graph {name}" for name in ("separated", "blanket", "factorize")]
OTHERS = ["show", "predict", "score", "impute", "sample", "relabel", "recommend", "query", "convert"]


@pytest.mark.parametrize("command", ["fit", *FITS, "graph", *GRAPHS, *OTHERS])
def test_help_has_an_example(run, command):
    assert f"For example: halfseen {command} " in run(*command.split(), "--help").out
