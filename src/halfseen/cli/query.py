from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from halfseen.cli.node_flags import Do, MemoryLimit, NetworkEncoding, Pairs, by_node
from halfseen.cli.options import Json, TableOut
from halfseen.cli.output import print_json
from halfseen.data.coding import Item
from halfseen.data.tally import BLANK
from halfseen.errors import InputError
from halfseen.families.networks.posterior import Posterior, marginal_table, probability_document
from halfseen.families.networks.storage import open_network
from halfseen.formats.networks.files import file_of
from halfseen.formats.output import check_outputs
from halfseen.report.terminal import as_text


def command(
    model: str,
    /,
    *nodes: str,
    given: Pairs = (),
    do: Do = (),
    each: bool = False,
    json: Json = False,
    out: TableOut = None,
    memory_limit: MemoryLimit = None,
    encoding: NetworkEncoding = None,
) -> None:
    """Give the exact joint posterior of some nodes of a Bayesian network.

    For example: halfseen query example:asia lung --given smoke=yes --given xray=yes

    Parameters
    ----------
    model
        A network file, a saved network, or example:asia.
    nodes
        The nodes to ask about. With none, every node is given on its own.
    given
        Evidence, as NODE=STATE; or soft evidence, as NODE=0.8,0.2 with a likelihood for each state.
    each
        Give each node's posterior on its own, not their joint posterior.
    """
    check_outputs([out], [file_of(model)])
    network, each = open_network(model, encoding).with_memory_limit(memory_limit), each or not nodes
    said, done = by_node("--given", given, network.nodes), by_node("--do", do, network.nodes)
    evidence = {node: _evidence(network.items[node], str(text)) for node, text in said.items()}
    targets = [name for node in nodes for name in ([node] if node in network.nodes else node.split(","))]
    if stray := [name for name in targets if "=" in name and name not in network.nodes]:
        raise InputError(f"{stray[0]} needs a flag of its own: --given {stray[0]}, or --do {stray[0]}.")
    posteriors = network.query(targets or None, evidence, done, each)
    table = marginal_table(posteriors) if each else posteriors[0].frame()
    if out is not None:
        from halfseen.formats.tables import write_table

        write_table([table], out)
    if json:
        print_json(_facts(posteriors, each))
    elif out is None:
        conditions = [f"{node} = {text}" for node, text in said.items()]
        conditions += [f"do({node} = {state})" for node, state in done.items()]
        subject = "each node" if each else ", ".join(posteriors[0].nodes)
        title = f"P({subject} | {', '.join(conditions)})" if conditions else f"P({subject})"
        print(as_text(probability_document(title, table, is_whole=True)))


def _evidence(item: Item, text: str) -> str | list[float]:
    """Numbers with commas are likelihoods, unless they spell a state."""
    if "," in text and item.code_of(text) == BLANK:
        with suppress(ValueError):
            return [float(part) for part in text.split(",")]
    return text


def _facts(posteriors: Sequence[Posterior], each: bool) -> dict[str, Any]:
    states = {node: own for posterior in posteriors for node, own in posterior.states.items()}
    by_name = {posterior.nodes[0]: posterior.probabilities for posterior in posteriors}
    probabilities = by_name if each else posteriors[0].probabilities
    log_evidence = posteriors[0].log_evidence
    return {
        "nodes": list(states),
        "states": states,
        "probabilities": probabilities,
        "log_evidence": log_evidence,
    }
