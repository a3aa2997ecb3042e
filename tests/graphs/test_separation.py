from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest

from halfseen.errors import InputError
from halfseen.graphs.blanket import blanket_roles, markov_blanket, moral_graph
from halfseen.graphs.separation import separation
from tests.graphs.naive import is_independent, random_graph, random_joint, random_question


def check_path(graph, answer):
    path, given = answer.path, set(answer.given)
    assert len(set(path)) == len(path)
    assert path[0] in answer.first
    assert path[-1] in answer.second
    for (start, end), arrow in zip(pairwise(path), answer.arrows, strict=True):
        assert graph.has_edge(*((end, start) if arrow == "<-" else (start, end)))
    colliders = {
        node
        for before, node, after in zip(path, path[1:], path[2:], strict=False)
        if graph.is_directed() and graph.has_edge(before, node) and graph.has_edge(after, node)
    }
    assert colliders == set(answer.colliders)
    assert given.isdisjoint(set(path) - colliders)
    for collider, observed in answer.colliders.items():
        distances = nx.shortest_path_length(graph, collider)
        assert observed in given
        assert distances[observed] == min(distances[node] for node in given & distances.keys())


@pytest.mark.parametrize("directed", [True, False])
def test_separation_is_conditional_independence_in_random_tables(directed):
    rng, answers = np.random.default_rng(0), []
    for _ in range(150):
        graph = random_graph(rng, rng.integers(3, 8), directed)
        joint = random_joint(rng, graph)
        for _ in range(6):
            first, second, given = random_question(rng, graph)
            answer = separation(graph, first, second, given)
            assert answer.separated == is_independent(joint, first, second, given)
            answers.append(answer.separated)
    assert 0.2 < np.mean(answers) < 0.8


@pytest.mark.parametrize("directed", [True, False])
def test_every_path_is_open_and_every_separator_minimal(directed):
    rng = np.random.default_rng(1)

    def separates(nodes):
        if directed:
            return nx.is_d_separator(graph, first, second, set(nodes))
        rest = graph.subgraph(set(graph) - set(nodes))
        return not any(nx.has_path(rest, a, b) for a in first for b in second)

    for _ in range(700):
        graph = random_graph(rng, rng.integers(3, 11), directed)
        first, second, given = random_question(rng, graph)
        answer = separation(graph, first, second, given)
        assert answer.separated == separates(given)
        if not answer:
            check_path(graph, answer)
        others = set(graph) - first - second
        if answer.separator is None:
            assert not any(separates(nodes) for size in range(3) for nodes in combinations(others, size))
            assert not separates(others)
        else:
            assert answer.separator <= others
            assert separates(answer.separator)
            assert not any(separates(answer.separator - {node}) for node in answer.separator)


def test_the_reason_names_the_collider_and_its_observed_descendant():
    answer = separation("A -> C <- B, C -> D -> E", "A", "B", given={"E"})
    assert answer.path == ["A", "C", "B"]
    assert str(answer).splitlines() == [
        "{A} and {B} are not separated given {E}.",
        "Open path: A -> C <- B",
        "The collider C is open because its descendant E is observed.",
        "Nothing need be observed to separate them.",
    ]


def test_sets_can_be_inseparable_although_no_edge_joins_them():
    assert separation("A -> C <- B, C -> D", {"A", "D"}, "B").separator is None


def test_a_long_chain_needs_no_recursion():
    chain = nx.path_graph(20_000, nx.DiGraph)
    assert separation(chain, 19_999, 0).path == list(range(19_999, -1, -1))
    assert separation(chain, 0, 19_999, given=7)


def test_a_tuple_that_is_a_node_is_one_node():
    assert separation(nx.grid_2d_graph(2, 2), (0, 0), (1, 1), given=((0, 1), (1, 0)))


def test_anything_with_a_graph_method_serves():
    class Network:
        def graph(self):
            return nx.DiGraph([("A", "B"), ("B", "C")])

    assert separation(Network(), "A", "C", "B")


def test_a_cycle_is_noticed_after_the_graph_or_the_graph_behind_a_view_changes():
    graph = nx.DiGraph([("A", "B"), ("B", "C")])
    view = graph.subgraph("ABC")
    assert not separation(graph, "A", "C")
    assert not separation(view, "A", "C")
    graph.add_edge("C", "A")
    for changed in (graph, view):
        with pytest.raises(InputError, match="cycle"):
            separation(changed, "A", "C")


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (("A -> B -> C -> A, C -> D", "A", "D"), "cycle: A -> B -> C -> A"),
        (("A -> B, B -- C", "A", "C"), "A -> B and B -- C mix"),
        (("A -> B -> C", {"A", "B"}, "C", "B"), "first set and the given set hold 'B'"),
        (("A -> B -> C", "A", "A"), "first set and the second set hold 'A'"),
        (("smoke -> cancer", "smoke", "Cancr"), "no node 'Cancr'. Did you mean 'cancer'"),
        (("A -> B", "AB", "B"), "no node 'AB'"),
        (("A -> B", [], "B"), "no node in the first set"),
        ((nx.Graph([(1, 1), (1, 2)]), 1, 2), "joins 1 to itself"),
        (([("A", "B")], "A", "B"), "A list is not a graph"),
    ],
)
def test_faults_are_named(question, message):
    with pytest.raises(InputError, match=message):
        separation(*question)


@pytest.mark.parametrize("directed", [True, False])
def test_a_blanket_shields_its_nodes_and_has_none_to_spare(directed):
    rng = np.random.default_rng(2)
    for _ in range(100):
        graph = random_graph(rng, 6, directed)
        joint, centre = random_joint(rng, graph), random_question(rng, graph)[0]
        blanket = markov_blanket(graph, centre)
        assert is_independent(joint, centre, set(graph) - centre - blanket, blanket)
        assert not any(is_independent(joint, centre, {node}, blanket - {node}) for node in blanket)
        assert blanket == nx.node_boundary(moral_graph(graph), centre)


def test_a_blanket_by_role():
    roles = blanket_roles("P -> X -> C <- S, C -> D", "X")
    assert roles == {"parents": ["P"], "children": ["C"], "other parents of children": ["S"]}
