import json
import subprocess
import sys
from pathlib import Path

import pytest

import halfseen as hs

COLLIDER = "A -> C <- B, C -> D"


def facts(run, *arguments):
    return json.loads(run("graph", *arguments, "--json").out)


def test_separated(run):
    assert "its descendant D is observed" in run("graph", "separated", COLLIDER, "A", "B", "--given", "D").out
    assert facts(run, "separated", COLLIDER, "A", "B", "--given", "D") == {
        "separated": False,
        "path": ["A", "C", "B"],
        "colliders": {"C": "D"},
        "separator": [],
    }


@pytest.mark.parametrize("given", [["B,C"], ["{B, C}"], ["B", "--given", "C"]])
def test_ways_to_give_a_set(run, given):
    assert facts(run, "separated", "A -- B -- D -- C -- A", "A", "D", "--given", *given)["separated"]


def test_a_name_with_a_comma(run):
    assert facts(run, "blanket", 'A -> "10, up"', "10, up")["blanket"] == ["A"]


def test_every_kind_of_source_gives_the_same_answer(run):
    network = hs.read_network("example:asia")
    network.save("asia.hs")
    run("convert", "example:asia", "asia.net")
    run("convert", "example:asia", "asia.txt")
    expected = {"smoke", "either", "tub"}
    assert hs.markov_blanket(network, "lung") == expected
    for source in ("example:asia", "asia.hs", "asia.net", "asia.txt", Path("asia.txt").read_text()):
        assert set(facts(run, "blanket", source, "lung")["blanket"]) == expected


def test_the_moral_graph_is_an_edge_list(run):
    Path("moral.txt").write_text(run("graph", "blanket", f"{COLLIDER}; all alone").out)
    assert facts(run, "factorize", "moral.txt")["cliques"] == [["A", "C", "B"], ["C", "D"], ["all alone"]]
    assert facts(run, "blanket", COLLIDER)["added_edges"] == [["A", "B"]]


def test_factorize(run):
    assert run("graph", "factorize", "X2 -- X1 -- X3").out.startswith("P(X1) P(X2|X1) P(X3|X1)\n")
    assert run("graph", "factorize", "A -> B", "--latex").out == "P(A)\\,P(B \\mid A)\n"
    square = facts(run, "factorize", "A -- B -- C -- D -- A")
    assert (square["exact"], square["cycle"], square["added_edges"]) == (False, list("ABCD"), [["B", "D"]])


@pytest.mark.parametrize(
    ("question", "caption"),
    [
        (["separated", COLLIDER, "A", "B", "--given", "D"], "not separated given {D}"),
        (["blanket", COLLIDER, "A"], "blanket of {A}"),
        (["blanket", COLLIDER], "moral graph"),
        (["factorize", "A -- B -- C"], "as arrows"),
        (["factorize", "A -- B -- C -- D -- A"], "no chord"),
    ],
)
def test_plots(run, question, caption):
    run("graph", *question, "--plot", "graph.svg")
    assert caption in Path("graph.svg").read_text()


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (["factorize", "A -> B -> A"], "cycle: A -> B -> A"),
        (["factorize", "A -> B -- C"], "A -> B and B -- C mix"),
        (["separated", COLLIDER, "A,B", "B"], "hold 'B'"),
        (["blanket", COLLIDER, "E"], "no node 'E'"),
        (["factorize", "lacking.bif"], "Cannot read lacking.bif"),
        (["factorize", COLLIDER, "--plot", "graph.doc"], ".png, .svg or .pdf"),
    ],
)
def test_faults_exit_with_one_message(run, question, message):
    outcome = run("graph", *question, code=2)
    assert message in outcome.err
    assert not outcome.out


def test_typed_edges_load_no_heavy_library():
    script = "import sys; from halfseen.cli.app import run; run(['graph', 'factorize', 'A -- B']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "networkx" in loaded.split()
    assert not {"sklearn", "polars", "numba", "matplotlib", "lark", "scipy"} & set(loaded.split())
