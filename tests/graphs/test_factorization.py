from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from halfseen.graphs.factorization import factorize
from tests.graphs.naive import is_independent, random_graph, random_joint, random_question


def check(graph):
    result = factorize(graph)
    assert result.exact == nx.is_chordal(graph)
    assert {frozenset(clique) for clique in result.cliques} == set(map(frozenset, nx.find_cliques(graph)))
    if result.exact:
        assert (result.cycle, result.added_edges) == (None, [])
        assert nx.is_directed_acyclic_graph(result.dag)
        assert result.dag.to_undirected().adj == graph.adj
        assert not list(nx.dag.v_structures(result.dag))
        return
    cycle = result.cycle
    assert result.dag is None
    assert len(set(cycle)) == len(cycle) >= 4
    assert nx.is_path(graph, [*cycle, cycle[0]])
    assert graph.subgraph(cycle).number_of_edges() == len(cycle)
    filled = nx.Graph([*graph.edges, *result.added_edges])
    assert filled.number_of_edges() == graph.number_of_edges() + len(result.added_edges)
    assert nx.is_chordal(filled)
    assert not any(nx.is_chordal(nx.restricted_view(filled, [], [edge])) for edge in result.added_edges)


def test_every_graph_of_up_to_six_nodes():
    for graph in nx.graph_atlas_g()[1:209]:
        check(graph)


def test_random_graphs_and_those_that_are_nearly_chordal():
    rng = np.random.default_rng(0)
    for _ in range(120):
        graph = random_graph(rng, rng.integers(7, 14), directed=False)
        check(graph)
        graph.add_edges_from(factorize(graph).added_edges)
        graph.add_edge(*rng.choice(len(graph), 2, replace=False).tolist())
        check(graph)


def test_the_directed_graph_has_the_same_independences():
    rng = np.random.default_rng(1)
    for _ in range(60):
        graph = random_graph(rng, 6, directed=False)
        graph.add_edges_from(factorize(graph).added_edges)
        undirected, directed = random_joint(rng, graph), random_joint(rng, factorize(graph).dag)
        for _ in range(8):
            question = random_question(rng, graph)
            assert is_independent(directed, *question) == is_independent(undirected, *question)


def test_the_star():
    result = factorize("X2 -- X1 -- X3")
    assert str(result) == "P(X1) P(X2|X1) P(X3|X1)"
    assert result.latex == r"P(X_{1})\,P(X_{2} \mid X_{1})\,P(X_{3} \mid X_{1})"


def test_the_square():
    result = factorize("A -- B -- C -- D -- A")
    assert (result.exact, result.cycle) == (False, ["A", "B", "C", "D"])
    assert str(result) == "(1/Z) ψ(A,B) ψ(A,D) ψ(B,C) ψ(C,D)"
    assert result.latex == r"\frac{1}{Z}\,\psi(A,B)\,\psi(A,D)\,\psi(B,C)\,\psi(C,D)"
    assert result.added_edges == [("B", "D")]


def test_a_directed_graph_gives_its_own_product():
    result = factorize("C -> D, A -> C, B -> C")
    assert str(result) == "P(A) P(B) P(C|A,B) P(D|C)"
    assert set(result.dag.edges) == {("C", "D"), ("A", "C"), ("B", "C")}


def test_names_stay_text():
    result = factorize(nx.DiGraph([("cost_$", r"a|\b")]))
    assert str(result) == r'P(cost_$) P("a|\\b"|cost_$)'
    assert result.latex.endswith(r"P(\text{a\textbar{}\textbackslash{}b} \mid \text{cost\_\$})")


def test_a_later_change_to_the_graph_does_not_reach_the_result():
    graph = nx.cycle_graph(4)
    result = factorize(graph)
    graph.clear()
    assert (len(result.cliques), len(result.added_edges)) == (4, 1)


@pytest.mark.parametrize("graph", [nx.cycle_graph(20_000), nx.wheel_graph(20_001)], ids=["ring", "wheel"])
def test_a_long_cycle(graph):
    result = factorize(graph)
    assert len(result.cycle) == 20_000
    assert len(result.added_edges) == 20_000 - 3


def test_exponentially_many_cliques_are_not_listed():
    result = factorize(nx.Graph((a, b) for a, b in combinations(range(90), 2) if a // 3 != b // 3))
    assert (len(result.cycle), result.cliques) == (4, None)
    assert str(result) == "(1/Z) Π_C ψ(C)"


def test_quadratically_many_chords_are_not_listed():
    result = factorize(nx.random_regular_graph(6, 3000, seed=0))
    assert result.added_edges is None
    assert repr(result).endswith("too many to list")
