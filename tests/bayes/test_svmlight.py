import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import halfseen as hs
from halfseen.formats import svmlight


def parse(text):
    return svmlight.parse("f", np.frombuffer(text.encode(), np.uint8))


@pytest.fixture
def read(tmp_path):
    def read_content(content, *arguments):
        (tmp_path / "f").write_bytes(content.encode() if isinstance(content, str) else content)
        X, y = hs.read_svmlight(tmp_path / "f", *arguments)
        return X.toarray().tolist(), y.to_list()

    return read_content


TEXT = "# head\n0110 3:2 1:1 # remark 9:1\n\n+1\tqid:4\t2:0  1:-.5e1 \n1,7\n 2:1\nC# 1:1#\né 0:3"
ROWS = [[0, 1, 0, 2], [0, -5, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [3, 0, 0, 0]]


def test_comments_zeros_disorder_and_empty_rows(read):
    expected = ROWS, ["0110", "+1", "1,7", None, "C#", "é"]
    for content in (TEXT, TEXT.replace("\n", "\r\n"), TEXT.encode("utf-16"), gzip.compress(TEXT.encode())):
        assert read(content) == expected
    assert read(TEXT, 2)[0] == [row[:2] for row in ROWS]
    assert read(TEXT, 5)[0] == [[*row, 0] for row in ROWS]


@given(st.floats(-1e300, 1e300), st.sampled_from(["r", ".6f", ".3e", ".15g", "+.25f", ".0f", ".2E"]))
def test_numbers_are_read_as_python_reads_them(number, style):
    written = repr(number) if style == "r" else format(number, style)
    values = parse(f"a 1:{written} 2:2").values
    assert values[0] == pytest.approx(float(written), rel=5e-16, abs=1e-320)


@pytest.mark.parametrize(
    "feature",
    ["3", "3:", ":1", "-3:1", "3:x", "3:1x", "3:nan", "3:1e999", "3:1e", "3:.", "3.5:1", "3:1:2", "3:1,5"],
)
def test_a_faulty_feature_is_named_with_its_line(feature):
    with pytest.raises(hs.InputError, match=f"f, line 3: '{feature}' is not a feature"):
        parse(f"a 1:1\n\nb 1:1 {feature}\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("b 2:1 2:1", "index 2 occurs twice"),
        ("b 5:0 1:1 5:1", "index 5 occurs twice"),
        (f"b {'9' * 30}:1", "limit"),
    ],
)
def test_repeated_and_huge_indices(line, message):
    with pytest.raises(hs.InputError, match=f"line 2: .*{message}"):
        parse(f"a 2:1\n{line}")


@given(st.text("01 9:.#-e\n\tq,", max_size=40))
def test_any_text_gives_rows_or_an_input_error(text):
    try:
        lines = parse(text)
    except hs.InputError:
        return
    assert len(lines.labels) == len(lines.starts) - 1 == len(lines.numbers)
    assert lines.starts[-1] == len(lines.indices) <= text.count(":")


def test_a_file_in_several_pieces_agrees_with_scikit_learn(tmp_path):
    X, path = sparse.random_array((4000, 500), density=0.02, format="csr", rng=0), str(tmp_path / "f")
    X.data[: X.nnz * 2 // 3] = 1
    X.data[-1000:] *= 1e-7
    dump_svmlight_file(X, np.arange(4000), path, comment="x" * 200_000)
    assert len(svmlight.whole_lines((tmp_path / "f").read_bytes())) > 1
    found, labels = hs.read_svmlight(path)
    np.testing.assert_allclose(found.toarray(), load_svmlight_file(path)[0].toarray(), rtol=1e-15)
    assert labels.to_list() == list(map(str, range(4000)))
    n_lines = (tmp_path / "f").read_text().count("\n")
    with (tmp_path / "f").open("a") as file:
        file.write("1 2:x\n")
    with pytest.raises(hs.InputError, match=f"line {n_lines + 1:,}:"):
        hs.read_svmlight(path)
