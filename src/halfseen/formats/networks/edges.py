"""Edge lists as people type them: `A -> B -> C, D <- B`, or `A -- B`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from unicodedata import normalize

from halfseen.errors import InputError, note
from halfseen.formats.networks.description import Description, Node
from halfseen.formats.networks.syntax import STRING, quoted, unquoted

# Word processors turn hyphens into dashes and arrows. A single dash is an edge only between spaces.
_LINK = r"(?=[-–—=<→⟶⇒←⟵↔])(?:<?[-–—=]{1,9}>|<[-–—]{1,9}|[→⟶⇒←⟵↔]|--++|—|(?<=\s)[-–](?=\s))"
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


def read(text: str) -> EdgeList:
    if not HAS_LINK.search(text):
        raise InputError(f"There is no network here: not BIF, XMLBIF, .net or .xdsl, and no edge. {_EXAMPLE}")
    reader = _Reader()
    for link, end, name, stray in _TOKEN.findall(text):
        if name:
            reader.name(name)
        elif link:
            reader.link(link)
        elif stray:
            raise reader.out_of_place(stray[0])
        else:
            reader.end(end)
    return reader.edge_list()


class _Reader:
    """Takes names, links and ends of statements. What could be meant in two ways is refused, not guessed."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}  # by how they were typed
        self.arrows: dict[tuple[str, str], None] = {}
        self.lines: dict[tuple[str, str], None] = {}
        self.spaced_inside_chains: list[tuple[int, str]] = []
        self.line = 1
        self.last_name = self.open_link = ""
        self.is_chain = self.is_after_comma = False

    def name(self, typed: str) -> None:
        if typed not in self.names:
            if _DOT_SYNTAX.search(typed) and not _is_quoted(typed):
                raise self.not_an_edge(typed)
            self.names[typed] = _name(typed) if _is_quoted(typed) else _as_it_looks(typed)
        if self.open_link:
            self.edge(self.names[self.last_name], self.open_link, self.names[typed])
        elif self.last_name:
            raise self.out_of_place(typed)
        self.last_name, self.open_link, self.is_chain = typed, "", bool(self.open_link)

    def link(self, link: str) -> None:
        if self.open_link or not self.last_name:
            raise self.out_of_place(link)
        if self.is_chain and len(self.last_name.split()) == 2 and not _is_quoted(self.last_name):
            self.spaced_inside_chains.append((self.line, self.last_name))
        self.open_link = link

    def edge(self, left: str, link: str, right: str) -> None:
        leftward, rightward = link[0] in "<←⟵↔", link[-1] in ">→⟶⇒↔"
        if leftward and rightward:
            raise self.fault(f"{left} {link} {right} points both ways. Name the common cause as a node.")
        if left == right:
            raise self.fault(f"{left} {link} {right} is a cycle: it joins a node to itself. Remove it.")
        edges = self.arrows if leftward or rightward else self.lines
        edges[(right, left) if leftward else (left, right)] = None
        if self.arrows and self.lines:
            mix = f"{' -> '.join(next(iter(self.arrows)))} and {' -- '.join(next(iter(self.lines)))}"
            raise self.fault(f"The edges {mix} mix directed and undirected kinds. Use one kind.")

    def end(self, sign: str) -> None:
        if self.open_link:
            raise self.fault(f"No node follows {self.last_name.strip()} {self.open_link}. {_EXAMPLE}")
        if self.last_name and not self.is_chain:
            self.lone_node(self.last_name, self.is_after_comma or sign == ",")
        self.last_name, self.is_after_comma = "", sign == ","
        self.line += sign == "\n"

    def lone_node(self, typed: str, is_beside_comma: bool) -> None:
        if re.search("[<>]", typed) and not _is_quoted(typed):
            raise self.not_an_edge(typed)
        if is_beside_comma:
            raise self.fault(
                f"{typed.strip()!r} stands beside a comma with no edge. Write each edge in full "
                "(A -> B, A -> C), and put a node that has no edges on its own line or after a semicolon."
            )

    def edge_list(self) -> EdgeList:
        nodes = dict.fromkeys(self.names.values())
        for line, typed in self.spaced_inside_chains:
            if _is_two_nodes_perhaps(typed, nodes):
                raise InputError(
                    f"line {line}: Is {typed.strip()!r} one node or two? Put it in quotes, or a comma between."
                )
        if not nodes:
            raise InputError(f"There are only comments. {_EXAMPLE}")
        return EdgeList(tuple(nodes), tuple(self.arrows or self.lines), directed=not self.lines)

    def fault(self, cause: str) -> InputError:
        return InputError(f"line {self.line}: {cause}")

    def out_of_place(self, text: str) -> InputError:
        return self.fault(f"{text[:60]!r} is out of place. {_EXAMPLE}")

    def not_an_edge(self, typed: str) -> InputError:
        return self.fault(f"{typed.strip()[:60]!r} is not an edge. {_EXAMPLE} Put such a name in quotes.")


def _name(typed: str) -> str:
    typed = typed.strip()
    return typed[1:-1] if len(typed) > 1 and typed[0] + typed[-1] in ("''", "“”") else unquoted(typed)


def _as_it_looks(typed: str) -> str:
    """Kinds of space and ways to write an accent cannot be seen, and must not make two nodes of one."""
    return normalize("NFC", " ".join(typed.split()))


def _is_quoted(typed: str) -> bool:
    return _name(typed) != typed.strip()


def _is_two_nodes_perhaps(typed: str, nodes: dict[str, None]) -> bool:
    """Inside a chain, `Lung cancer` is one node, but `A -> B C -> D` may be two edges without their comma."""
    words = typed.split()
    are_names = words[0] == words[1] or max(map(len, words)) <= 3 or not nodes.keys().isdisjoint(words)
    return are_names or typed == typed.strip()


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
