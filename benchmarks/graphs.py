"""Graph questions beside NetworkX, which gives no reasons, and network files beside pyAgrum and pgmpy."""

import gc
import json
import signal
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np

import halfseen as hs
from benchmarks.harness import HALFSEEN, agree, command, data_folder, duration, figure, ratio, timed
from halfseen.formats.networks.files import read_description, write_description

SIZES = (100, 10_000, 100_000)
PATIENCE = 3  # seconds, after which a peer is stopped


def band(n_nodes, n_parents):
    """Each node's parents are among the 50 before it, so paths are long."""
    random = np.random.default_rng(0)
    parents = (random.integers(max(0, node - 50), node, n_parents) for node in range(1, n_nodes))
    return nx.DiGraph((f"n{one}", f"n{node}") for node, own in enumerate(parents, 1) for one in own)


def glued_triangles(n_nodes):
    random, edges = np.random.default_rng(0), [(0, 1)]
    for node in range(2, n_nodes):
        edges += [(end, node) for end in edges[random.integers(len(edges))]]
    return nx.Graph(edges)


def afresh(graph, question):
    """Without the remembered check for cycles, as for a first question."""
    graph.__networkx_cache__.clear()
    return question()


def beside(work, ours, theirs):
    """Time both, unless the peer runs out of patience."""

    def stop(*_):
        raise TimeoutError

    gc.collect()
    seconds, our_answer = timed(ours, repeats=2, warm_up=False)
    signal.signal(signal.SIGALRM, stop)
    signal.alarm(PATIENCE)
    try:
        their_seconds, their_answer = timed(theirs, repeats=1, warm_up=False)
        signal.alarm(0)
    except TimeoutError:
        return figure(work, f"halfseen {duration(seconds):>9}   NetworkX stopped after {PATIENCE} s")
    if their_seconds < PATIENCE / 3:
        their_seconds = min(their_seconds, timed(theirs, repeats=1, warm_up=False)[0])
    agree(work, our_answer, their_answer)
    return ratio(work, seconds, "NetworkX", their_seconds)


def bench_separation():
    """The first and last node. We also find the path, its colliders and a minimal separating set."""
    for n_parents in (1, 2):
        for n_nodes in SIZES:
            _separation(f"{n_nodes:,} nodes, parents each: {n_parents}", band(n_nodes, n_parents))


def _separation(work, graph):
    first, last = "n0", f"n{len(graph) - 1}"
    given = {f"n{node}" for node in range(10, len(graph) - 1, 20)} - set(nx.shortest_path(graph, first, last))
    beside(
        work,
        lambda: afresh(graph, lambda: hs.separation(graph, first, last, given).separated),
        lambda: nx.is_d_separator(graph, first, last, given),
    )
    bare, _ = timed(lambda: sum(graph.has_node(end) for _, ends in graph.adjacency() for end in ends))
    figure("  one bare pass over its edges", duration(bare))


def bench_factorize():
    """We also give the product or the cycle. Then the whole text, with cliques and chords if not chordal."""
    shapes = {
        "chordal": glued_triangles,
        "ring": nx.cycle_graph,
        "grid": lambda n_nodes: nx.grid_2d_graph(round(n_nodes**0.5), round(n_nodes**0.5)),
    }
    for name, make in shapes.items():
        for n_nodes in SIZES:
            _factorize(f"{name}, {n_nodes:,} nodes", make(n_nodes))


def _factorize(work, graph):
    beside(work, lambda: afresh(graph, lambda: hs.factorize(graph).exact), lambda: nx.is_chordal(graph))
    figure("  with the whole text", duration(timed(lambda: repr(hs.factorize(graph)), 1, warm_up=False)[0]))


def bench_command():
    """A whole process that reads a tree from an edge list and answers one question."""
    script = (
        "import sys, networkx as nx; path, a, b = sys.argv[1:]; "
        "print(nx.is_d_separator(nx.read_edgelist(path, delimiter=' -> ', create_using=nx.DiGraph), a, b, set()))"
    )
    with tempfile.TemporaryDirectory() as folder:
        for n_nodes in SIZES:
            question = (Path(folder, "edges.txt"), "n0", f"n{n_nodes - 1}")
            nx.write_edgelist(band(n_nodes, 1), question[0], delimiter=" -> ", data=False)
            ours, answer = timed(lambda q=question: command(*HALFSEEN, "graph", "separated", *q, "--json"), 1)
            theirs, verdict = timed(lambda q=question: command(sys.executable, "-c", script, *q), 1)
            agree("separation", json.loads(answer)["separated"], verdict.strip() == "True")
            ratio(f"{n_nodes:,} nodes", ours, "NetworkX", theirs)


def bench_files():
    """From a file to checked tables, in a process that has read one before."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("alarm", "pigs", "pathfinder"):
            published = data_folder() / "networks" / f"{name}.bif"
            _read(published, "BIF")
            for ending, reader in ((".bifxml", "XMLBIF"), (".net", None), (".xdsl", "XDSL")):
                write_description(read_description(published), Path(folder, name + ending))
                _read(Path(folder, name + ending), reader)


def _read(path, pgmpy_format):
    import pyagrum
    from pgmpy import readwrite

    ours, network = timed(lambda: read_description(path))
    theirs, other = timed(lambda: pyagrum.loadBN(str(path)))
    squares = [(other.cpt(node.name).toarray() ** 2).sum() for node in network.nodes]
    agree(path.name, [(node.table**2).sum() for node in network.nodes], squares, rtol=1e-5)
    ratio(path.name, ours, "pyAgrum", theirs)
    if pgmpy_format:
        reader = getattr(readwrite, f"{pgmpy_format}Reader")
        ratio("", ours, "pgmpy", timed(lambda: reader(str(path)).get_model(), 1, warm_up=False)[0])
