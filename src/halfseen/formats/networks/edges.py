"""Edge lists as people type them: `A -> B -> C, D <- B`, or `A -- B`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from halfseen.errors import InputError, note
from halfseen.formats.networks.description import Description, Node
from halfseen.formats.networks.syntax import STRING, quoted, unquoted

# Word processors turn hyphens into dashes and arrows. A single dash is an edge only between spaces.
_LINK = r"<[-–—=]{1,9}>|↔|[-–—=]{1,9}>|[→⟶⇒]|<[-–—]{1,9}|[←⟵]|--++|—|(?<=\s)[-–](?=\s)"
HAS_LINK = re.compile(_LINK)
_NAME = rf"""{STRING}|'[^'\n]*+'(?!\w)|“[^”\n]*+”|(?:[\w.]++|(?!{_LINK})(?:[^\s,;"#]|(?<=\S)#|[^\S\n]))++"""
_TOKEN = re.compile(
    rf"[^\S\n]*+(?:(?P<link>{_LINK})|(?P<end>[,;\n]|#.*|\Z)|(?P<name>{_NAME})|(?P<stray>(?s:.+)))"
)
_DOT_SYNTAX = re.compile(r"[{}]|\[\w+ ?=")
_PLAIN_NAME = re.compile(r"\w+")
_EXAMPLE = "Write edges such as A -> B or A -- B, set apart by commas, semicolons or line ends."


@dataclass(frozen=True)
class EdgeList:
    nodes: tuple[str, ...]
    edges: tuple[tuple[str, str], ...]
    directed: bool

    def described(self) -> Description:
        """The structure of a Bayesian network, with no states and no tables."""
        if not self.directed:
            start, end = self.edges[0]
            raise InputError(f"{start} -- {end} has no direction. A Bayesian network needs arrows: A -> B.")
        parents: dict[str, list[str]] = {name: [] for name in self.nodes}
        for parent, child in self.edges:
            parents[child].append(parent)
        return Description("", tuple(Node(name, parents=tuple(given)) for name, given in parents.items()))


@dataclass(frozen=True)
class _Chain:
    """Names as they were typed, with a link between each and the next."""

    line: int
    names: list[str]
    links: list[str]
    beside_comma: bool

    def fault(self, cause: str) -> InputError:
        return InputError(f"line {self.line}: {cause}")


def read(text: str) -> EdgeList:
    chains = list(_chains(text))
    if not any(chain.links for chain in chains):
        raise InputError(f"There is no network here: not BIF, XMLBIF, .net or .xdsl, and no edge. {_EXAMPLE}")
    names = {typed: _name(typed) for chain in chains for typed in chain.names}
    nodes = dict.fromkeys(names.values())
    arrows: dict[tuple[str, str], None] = {}
    lines: dict[tuple[str, str], None] = {}
    for chain in chains:
        _refuse_ambiguity(chain, nodes)
        for link, (left, right) in zip(
            chain.links, pairwise(map(names.__getitem__, chain.names)), strict=True
        ):
            leftward, rightward = link[0] in "<←⟵↔", link[-1] in ">→⟶⇒↔"
            if leftward and rightward:
                raise chain.fault(f"{left} {link} {right} points both ways. Name the common cause as a node.")
            if left == right:
                raise chain.fault(f"{left} {link} {right} is a cycle: it joins a node to itself. Remove it.")
            (arrows if leftward or rightward else lines)[(right, left) if leftward else (left, right)] = None
            if arrows and lines:
                mix = f"{' -> '.join(next(iter(arrows)))} and {' -- '.join(next(iter(lines)))}"
                raise chain.fault(f"The edges {mix} mix directed and undirected kinds. Use one kind.")
    return EdgeList(tuple(nodes), tuple(arrows or lines), directed=bool(arrows))


def _chains(text: str) -> Iterator[_Chain]:
    names: list[str] = []
    links: list[str] = []
    line, after_comma = 1, False
    for link, end, name, stray in _TOKEN.findall(text):
        expects_name = len(names) == len(links)
        if name and expects_name:
            names.append(name)
        elif link and not expects_name:
            links.append(link)
        elif name or link or stray:
            raise InputError(f"line {line}: {name or link or stray[0]!r} is out of place. {_EXAMPLE}")
        elif links and expects_name:
            raise InputError(f"line {line}: No node follows {names[-1].strip()} {links[-1]}. {_EXAMPLE}")
        else:
            if names:
                yield _Chain(line, names, links, after_comma or end == ",")
            names, links, line, after_comma = [], [], line + (end == "\n"), end == ","


def _name(typed: str) -> str:
    typed = typed.strip()
    return typed[1:-1] if len(typed) > 1 and typed[0] + typed[-1] in ("''", "“”") else unquoted(typed)


def _is_two_nodes_perhaps(typed: str, nodes: dict[str, None]) -> bool:
    """Inside a chain, `Lung cancer` is one node, but `A -> B C -> D` may be two edges without their comma."""
    words = typed.split()
    if len(words) != 2:
        return False
    are_names = words[0] == words[1] or max(map(len, words)) <= 3 or not nodes.keys().isdisjoint(words)
    return are_names or typed == typed.strip()


def _refuse_ambiguity(chain: _Chain, nodes: dict[str, None]) -> None:
    """What could be meant in two ways would otherwise give another graph without a word."""
    for place, typed in enumerate(chain.names):
        name = typed.strip()
        if name.isidentifier() or _name(typed) != name:
            continue
        if _DOT_SYNTAX.search(name) or (not chain.links and re.search("[<>]", name)):
            raise chain.fault(f"{name!r} is not an edge. {_EXAMPLE} Put such a name in quotes.")
        if 0 < place < len(chain.links) and _is_two_nodes_perhaps(typed, nodes):
            raise chain.fault(f"Is {name!r} one node or two? Put it in quotes, or a comma between.")
    if chain.beside_comma and not chain.links:
        raise chain.fault(
            f"{chain.names[0].strip()!r} stands beside a comma with no edge. Write each edge in full "
            "(A -> B, A -> C), and put a node that has no edges on its own line or after a semicolon."
        )


def spelled(name: object) -> str:
    return str(name) if _PLAIN_NAME.fullmatch(str(name)) else quoted(name)


def write(description: Description) -> Iterator[str]:
    if any(node.states for node in description.nodes):
        note("An edge list holds the arrows alone: the states and probabilities were not written.")
    with_children = {parent for node in description.nodes for parent in node.parents}
    for node in description.nodes:
        yield from (f"{spelled(parent)} -> {spelled(node.name)}\n" for parent in node.parents)
        if not node.parents and node.name not in with_children:
            yield f"{spelled(node.name)}\n"
