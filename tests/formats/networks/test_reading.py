import gzip
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from halfseen.errors import InputError
from halfseen.formats.networks.files import read_description
from tests.formats.networks.samples import entries

BIF = """network rain { property url = http://example.org/rain; }
variable A { type discrete [ 2 ] { yes, no }; }
variable B { type discrete [ 2 ] { <5, très haut }; }
variable C { type discrete [ 2 ] { on, off }; }
probability ( A ) { table 0.2, 0.8; }
probability ( B ) { table 0.5, 0.5; }
probability ( C | A, B ) {
  (no, <5) 0.3, 0.7;
  (yes, très haut) 0.2, 0.8;
  (yes, <5) 0.1, 0.9;
  (no, très haut) 0.4, 0.6;
}
"""
JAVABAYES = """// no commas, and quotes
network "rain" { //3 variables
}
variable "A" { property "position = (1; 2)" ; type discrete[2] { "yes" "no" }; }
variable "B" { type discrete[2] { "<5" "très haut" }; /* two
lines */ }
variable "C" { type discrete[2] { on off }; }
probability ( "A" ) { default 0.2 .8; }
probability ( "B" ) { table 5e-1 0.5 ; }
probability ( "C" "A" "B" ) { table 0.1 0.2 0.3 0.4 0.9 0.8 0.7 0.6; }
"""
HUGIN = """class rain { inputs = (); % a "comment
node A { label = "100%; sure"; states = ("yes" "no"); }
discrete node B { states = ("<5" "très haut"); position = (1 2); }
node C { states = (on off); }
potential (A |) { data = (20 80); }
potential (B) { data = (1 1); experience = (10); }
potential (C | A B) { model_nodes = (); model_data = (if (A == "yes", 1, 2));
  data = (((1 9) % yes <5
  (2 8)) ((3 7) (4 6))); }
}
"""
XMLBIF = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF VERSION="0.3"><NETWORK><NAME>rain</NAME>
<VARIABLE TYPE="nature"><NAME> A </NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE><NAME>B</NAME><OUTCOME>&lt;5</OUTCOME><OUTCOME>très haut</OUTCOME></VARIABLE>
<variable><name>C</name><outcome>on</outcome><outcome>off</outcome></variable>
<DEFINITION><FOR>A</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
<DEFINITION><FOR>B</FOR><TABLE>0.5 0.5</TABLE></DEFINITION>
<DEFINITION><FOR>C</FOR><GIVEN>A</GIVEN><GIVEN>B</GIVEN>
<TABLE>0.1 0.9 0.2 0.8 <!-- no --> 0.3 0.7 0.4 0.6</TABLE></DEFINITION>
</NETWORK></BIF>
"""
XDSL = """<smile version="1.0" id="rain"><nodes>
<cpt id="A"><state id="yes"/><state id="no"/><probabilities>0.2 0.8</probabilities></cpt>
<cpt id="B"><state id="&lt;5"/><state id="très haut"/><probabilities>0.5 0.5</probabilities></cpt>
<cpt id="C"><state id="on"/><state id="off"/><parents>A B</parents>
<probabilities>0.1 0.9 0.2 0.8 0.3 0.7 0.4 0.6</probabilities></cpt>
</nodes><extensions><genie app="GeNIe"/></extensions></smile>
"""
AGRUM_XDSL = XDSL.replace("GeNIe", "aGrUM 3.3.1").replace("0.2 0.8 0.3 0.7", "0.3 0.7 0.2 0.8")
SPECIAL_XDSL = """<smile id="special"><nodes>
<cpt id="A"><state id="a"/><state id="b"/><state id="c"/><probabilities>0.2 0.3 0.5</probabilities></cpt>
<deterministic id="D"><state id="x"/><state id="y"/><parents>A</parents>
<resultingstates>y x y</resultingstates></deterministic>
<noisymax id="N"><state id="ill"/><state id="well"/><parents>A</parents><strengths>1 2 0</strengths>
<parameters>0.9 0.1 0.4 0.6 0 1 0.01 0.99</parameters></noisymax>
</nodes></smile>
"""
TWINS = {
    "bif": BIF,
    "javabayes": JAVABAYES,
    "hugin": HUGIN,
    "xmlbif": XMLBIF,
    "xdsl": XDSL,
    "agrum": AGRUM_XDSL,
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("dialect", TWINS)
def test_every_dialect_gives_the_same_network(read, dialect, encoding):
    network = read(TWINS[dialect].replace("\n", "\r\n"), encoding=encoding)
    assert network.states() == {"A": ("yes", "no"), "B": ("<5", "très haut"), "C": ("on", "off")}
    assert network.nodes[0].table.tolist() == [0.2, 0.8]
    assert network.nodes[2].parents == ("A", "B")
    assert network.nodes[2].table[..., 0].tolist() == [[0.1, 0.2], [0.3, 0.4]]


def test_an_xml_declaration_names_the_encoding(read):
    text = XMLBIF.replace("ISO-8859-1", "windows-1250").replace("très", "żółć")
    assert read(text, encoding="cp1250").nodes[1].states[1] == "żółć haut"


def test_gzip(read, tmp_path):
    (tmp_path / "rain.bif.gz").write_bytes(gzip.compress(BIF.encode()))
    assert entries(read_description(tmp_path / "rain.bif.gz")) == entries(read(BIF))


def test_a_default_row_fills_the_rest(read):
    assert entries(read(BIF.replace("(yes, <5)", "default"))) == entries(read(BIF))


def test_intervals_as_states(read):
    assert read(BIF.replace("<5", "[0_5)").replace("yes", "(1_2]")).nodes[2].table[0, 0, 0] == 0.1


def test_a_structure_without_probabilities(read):
    node = read(BIF[: BIF.index("  (no, <5)")] + "}").nodes[2]
    assert (node.parents, node.table) == (("A", "B"), None)


def test_hugin_states_without_labels(read):
    text = HUGIN.replace('("yes" "no")', '("" ""); subtype = interval; state_values = (0 5 infinity)')
    assert read(text).nodes[0].states == ("0 - 5", "5 - infinity")


def test_deterministic_and_noisy_nodes(read):
    _, fixed, noisy = read(SPECIAL_XDSL).nodes
    assert fixed.table.tolist() == [[0, 1], [1, 0], [0, 1]]
    assert noisy.noisy.links[0].tolist() == [[0, 1], [0.9, 0.1], [0.4, 0.6]]
    assert (noisy.noisy.off, noisy.noisy.ranking, noisy.noisy.leak.tolist()) == ((0,), (1, 0), [0.01, 0.99])


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (BIF, "0.1, 0.9", "0.1, 0.8", "'C' given A = yes, B = <5 add up to 0.9"),
        (BIF, "0.1, 0.9", "0.1", "line 10: The row (yes, <5) of 'C' has 1 number,"),
        (
            BIF,
            "0.8;\n  (yes, <5) 0.1,",
            "0.8, 0.1;\n  (yes, <5)",
            "line 9: The row (yes, très haut) of 'C' has 3",
        ),
        (BIF, "0.1, 0.9", "0,1, 0,9", "line 10: The row (yes, <5) of 'C' has 4"),
        (BIF, "0.1, 0.9", "0.1, O.9", "line 10: The row (yes, <5) of 'C' holds 'O.9'"),
        (BIF, "0.1, 0.9;", "0.1, 0.9", "line 10: This row should begin with 2 states"),
        (BIF, "(yes, <5)", "(Yes, <5)", "line 10: 'Yes' is not a state of 'A'. Did you mean 'yes'?"),
        (BIF, "(yes, <5)", "(no, <5)", "0 rows for 'C' given A = yes, B = <5"),
        (BIF, "(yes, <5)", "(yes, <5) 1, 0; (yes, <5)", "2 rows for 'C' given A = yes, B = <5"),
        (BIF, "C | A, B", "C | A, D", "line 7: 'C' has the parent 'D', which is not a node"),
        (BIF, "( A ) { table 0.2, 0.8; }", "( A | C ) { default 1, 0; }", "cycle: A -> C -> A"),
        (BIF, "( B )", "( A )", "line 6: 'A' is given probabilities twice"),
        (BIF, "probability ( B ) { table 0.5, 0.5; }", "", "'B' is declared but has no probabilities"),
        (BIF, "[ 2 ] { on", "[ 3 ] { on", "line 4: 'C' should have 3 states"),
        (BIF, "discrete [ 2 ] { on, off }", "continuous", "'C' is a node of the kind 'continuous'"),
        (BIF, "off };", "off }", "line 4: '}' is not BIF"),
        (BIF, "0.6;\n}", "0.6;", "ends too soon"),
        (HUGIN, "node C", "decision C", "line 4: 'C' is a node of the kind 'decision'"),
        (HUGIN, "discrete node", "continuous node", "'B' is a node of the kind 'continuous'"),
        (HUGIN, "node C {", "instance C : other (a = b) {", "'C' is a node of the kind 'instance'"),
        (HUGIN, "(3 7)", "(0 0)", "weights of 'C' given A = no, B = <5"),
        (HUGIN, "(20 80)", "(-20 -80)", "weights of 'A'"),
        (HUGIN, "(3 7) (4 6)", "(3 7 4) (6)", "has the row (3 7 4)"),
        (HUGIN, "\n  data = (((", "\n  fading = (((", "'C' is given by expressions"),
        (HUGIN, "(1 1);", "(1 1)", "line 6"),
        (XMLBIF, '"nature"', '"utility"', "line 4: 'A' is a node of the kind 'utility'"),
        (XMLBIF, "0.5 0.5", "0.5", "line 8: The table of 'B' has 1 number, but the states call for 2"),
        (XMLBIF, "&lt;", "<", "line 5: The XML is faulty"),
        (XMLBIF, "]>", '<!ENTITY word "text"> ]>', "entity 'word' is not expanded"),
        (XMLBIF, "]>", '<!ENTITY word SYSTEM "other.txt"> ]>', "entity 'word' is not expanded"),
        (XMLBIF, "BIF", "html", "This XML is a <html>"),
        (XDSL, "</nodes>", '<decision id="act"/></nodes>', "line 6: 'act' is a node of the kind 'decision'"),
        (XDSL, "</nodes>", "</nodes><dynamic/>", "dynamic"),
        (SPECIAL_XDSL, "1 2 0", "1 1 0", "must number each state of 'A' once"),
        (SPECIAL_XDSL, "y x y", "y x z", "'z' is not a state of 'D'"),
    ],
    ids=lambda value: value[:24],
)
def test_faults_name_file_place_and_cause(read, text, old, new, message):
    assert old in text
    with pytest.raises(InputError, match=f"network[:,] .*{re.escape(message)}"):
        read(text.replace(old, new))


def test_a_huge_table_is_refused_before_it_is_allocated(read):
    names = [f"P{number}" for number in range(28)]
    variables = "".join(f"variable {name} {{ type discrete [2] {{ a, b }}; }}" for name in names)
    with pytest.raises(InputError, match="beyond the limit"):
        read(f"{variables} probability ( P0 | {', '.join(names[1:])} ) {{ default 1, 0; }}")


PIECES = [
    *'(){}[];,|"\\<>&%=\n -',
    "",
    "/*",
    "//",
    "nan",
    "inf",
    "1e999",
    "1e308",
    "-1",
    "table",
    "node",
    "->",
]


@settings(max_examples=500, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    text=st.sampled_from([*TWINS.values(), SPECIAL_XDSL, 'A -> "B c" <- D, E -> A # note\nF']),
    edits=st.lists(st.tuples(st.integers(0, 999), st.integers(0, 12), st.sampled_from(PIECES)), max_size=3),
)
def test_a_damaged_file_gives_a_network_or_an_input_error(read, text, edits):
    for place, length, piece in edits:
        start = place % (len(text) + 1)
        text = text[:start] + piece + text[start + length :]
    try:
        network = read(text)
    except InputError:
        return
    assert all(node.table is None or node.table.sum(-1) == pytest.approx(1) for node in network.nodes)
