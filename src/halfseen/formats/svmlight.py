"""The svmlight format: `label index:value ...` on each line. Any run of whole lines can be parsed on its own."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.arrays import Floats, Ints
from halfseen.compiled.jit import bare_kernel, exact_kernel, inlined
from halfseen.compiled.sparse import first_repeat
from halfseen.errors import InputError

MOST_INDEX = 2**26
_LEAST_PIECE_BYTES, _MOST_PIECE_BYTES = 1 << 18, 1 << 25
_FEATURE = re.compile(rb"(?m)^[^\s#]*[ \t]+(qid:\d+[ \t]+)?\d+:[-+.\d]")

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _E = b"\t\n #+-.0:e"
_QID = tuple(b"qid:")
_POWERS = np.array([float(f"1e{power}") for power in range(309)])
_ONE, _TEN = np.uint64(1), np.uint64(10)
_FULL = np.uint64(10**18)

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Lines:
    """The rows of some lines, in compressed form. Zeros that are written out are kept."""

    labels: pl.Series
    """As written; null for a row that begins with a feature."""
    numbers: Ints
    """Of each row's line in the file."""
    starts: Ints
    indices: Ints
    values: Floats | None
    """None where all are 1."""


def looks_like_svmlight(text: bytes) -> bool:
    return _FEATURE.search(text, 0, 1 << 20) is not None


def whole_lines(text: bytes) -> list[tuple[Bytes, int]]:
    """Views of the text that end at line ends, each with the number of its first line."""
    count = 1 if len(text) < 2 * _LEAST_PIECE_BYTES else -(-len(text) // (2 * _MOST_PIECE_BYTES)) * 2
    ends = sorted(
        {0, *(text.find(b"\n", len(text) * i // count) + 1 or len(text) for i in range(1, count + 1))}
    )
    pieces = [np.frombuffer(text, np.uint8)[first:stop] for first, stop in pairwise(ends)]
    first_lines = np.cumsum([1, *(_count_marks(piece)[0] for piece in pieces[:-1])]).tolist()
    return list(zip(pieces, first_lines, strict=False))


def parse(name: str, text: Bytes, first_line: int = 1) -> Lines:
    """Whole lines of UTF-8 with LF line ends, from the file that messages call `name`."""
    if not len(text) or text[-1] != _NEWLINE:
        text = np.frombuffer(text.tobytes() + b"\n", np.uint8)
    n_lines, n_colons = _count_marks(text)
    starts, numbers = np.zeros(n_lines + 1, np.int64), np.empty(n_lines, np.int64)
    indices, values = np.empty(n_colons, np.int32), np.empty(n_colons)
    labels = np.empty(len(text) + n_lines, np.uint8)
    fault, n_rows, label_bytes, has_values, is_sorted = _parse(text, starts, numbers, indices, values, labels)
    if fault >= 0:
        raise _feature_error(name, text, first_line, fault)
    starts, numbers = starts[: n_rows + 1], numbers[:n_rows] + first_line
    indices = indices[: starts[-1]]
    if not is_sorted and (at := first_repeat(starts, indices, indices.max() + 1)) >= 0:
        line = numbers[np.searchsorted(starts, at, "right") - 1]
        raise InputError(
            f"{name}, line {line:,}: index {indices[at]} occurs twice. Give each feature once a line."
        )
    written = pl.Series("label", [labels[:label_bytes].tobytes().decode()]).str.split("\n")[0][:n_rows]
    written = written.alias("label").replace("", None)
    return Lines(written, numbers, starts, indices, values[: starts[-1]] if has_values else None)


def _feature_error(name: str, text: Bytes, first_line: int, at: int) -> InputError:
    token = text[at : at + 60].tobytes().split(b" ")[0].split(b"\n")[0].decode(errors="replace")
    place = f"{name}, line {first_line + np.count_nonzero(text[:at] == _NEWLINE):,}"
    index = re.match(r"[0-9]+(?=:)", token)
    if index and int(index[0]) > MOST_INDEX:
        return InputError(
            f"{place}: index {index[0]} is above the limit of {MOST_INDEX:,}. Renumber the features."
        )
    return InputError(
        f"{place}: {token!r} is not a feature. After the label, write INDEX:VALUE with a whole index, 0 or more, "
        "and a finite number, as in 12:0.5."
    )


@exact_kernel
def _count_marks(text: Bytes) -> tuple[int, int]:
    """The numbers of line ends and of colons."""
    n_lines = n_colons = 0
    for first in range(0, len(text), 1 << 15):
        part = text[first : first + (1 << 15)]
        lines = colons = np.uint16(0)  # narrow sums fill the vectors
        for at in range(len(part)):
            lines = np.uint16(lines + np.uint16(part[at] == _NEWLINE))
            colons = np.uint16(colons + np.uint16(part[at] == _COLON))
        n_lines, n_colons = n_lines + int(lines), n_colons + int(colons)
    return n_lines, n_colons


@bare_kernel
def _parse(
    text: Bytes, starts: Ints, numbers: Ints, indices: Ints, values: Floats, labels: Bytes
) -> tuple[int, int, int, bool, bool]:
    """Fill the arrays. The text ends in a line end, which stops every loop.

    Gives the place of a faulty feature or −1, the rows, the bytes of the labels, whether `values` has been
    filled, and whether every row's indices ascend.
    """
    at = entry = np.uint64(0)
    row = label_bytes = 0
    has_values, is_sorted = False, True
    for line in range(len(numbers)):
        at = _after_spaces(text, at)
        if not _ends_line(text[at]):
            at, label_bytes = _copy_label(text, at, labels, label_bytes)
            previous = -1
            at = _after_spaces(text, at)
            while not _ends_line(text[at]):
                token = at
                at, index, value = _feature(text, at)
                if index >= 0:
                    if value != 1.0 and not has_values:
                        values[:entry], has_values = 1.0, True
                    if has_values:
                        values[entry] = value
                    indices[entry] = index
                    entry += _ONE
                    is_sorted &= index > previous
                    previous = index
                elif _is_query(text, token):
                    at = _end_of_token(text, token)
                else:
                    return int(np.int64(token)), 0, 0, False, False
                at = _after_spaces(text, at)
            numbers[row], starts[row + 1] = line, entry
            row += 1
        while text[at] != _NEWLINE:
            at += _ONE
        at += _ONE
    return -1, row, label_bytes, has_values, is_sorted


@inlined
def _ends_line(sign: int) -> bool:
    return (sign == _NEWLINE) | (sign == _HASH)


@inlined
def _ends_token(sign: int) -> bool:
    return (sign == _SPACE) | (sign == _TAB) | _ends_line(sign)


@inlined
def _after_spaces(text: Bytes, at: np.uint64) -> np.uint64:
    while (text[at] == _SPACE) | (text[at] == _TAB):
        at += _ONE
    return at


@inlined
def _end_of_token(text: Bytes, at: np.uint64) -> np.uint64:
    while not _ends_token(text[at]):
        at += _ONE
    return at


@inlined
def _is_query(text: Bytes, at: np.uint64) -> bool:
    for sign in _QID:
        if text[at] != sign:
            return False
        at += _ONE
    return True


@inlined
def _copy_label(text: Bytes, first: np.uint64, labels: Bytes, filled: int) -> tuple[np.uint64, int]:
    """A first token with a colon is a feature, and the label is empty. A # inside a label, as in C#, is kept."""
    at, stop = first, filled
    while (text[at] != _SPACE) & (text[at] != _TAB) & (text[at] != _NEWLINE):
        if text[at] == _COLON:
            at, stop = first, filled
            break
        labels[stop] = text[at]
        at, stop = at + _ONE, stop + 1
    labels[stop] = _NEWLINE
    return at, stop + 1


@inlined
def _digits(text: Bytes, at: np.uint64, number: np.uint64) -> tuple[np.uint64, np.uint64, int]:
    """Append digits to a number. Gives where they end, the number, and how many did not fit into it."""
    dropped = 0
    while np.uint8(text[at] - _ZERO) < 10:
        if number < _FULL:
            number = number * _TEN + np.uint64(text[at] - _ZERO)
        else:
            dropped += 1
        at += _ONE
    return at, number, dropped


@inlined
def _feature(text: Bytes, first: np.uint64) -> tuple[np.uint64, int, float]:
    """Where INDEX:VALUE ends, its index or −1 if it is faulty, and its value."""
    at, index, _ = _digits(text, first, np.uint64(0))
    if (at == first) | (text[at] != _COLON) | (index > np.uint64(MOST_INDEX)):
        return at, -1, 0.0
    at += _ONE
    digit = np.uint8(text[at] - _ZERO)
    if digit < 10 and text[at + _ONE] == _SPACE:
        return at + _ONE, int(np.int64(index)), float(digit)
    at, value = _number(text, at)
    return at, int(np.int64(index)) if np.isfinite(value) and _ends_token(text[at]) else -1, value


@inlined
def _number(text: Bytes, at: np.uint64) -> tuple[np.uint64, float]:
    """Correctly rounded up to 15 digits, and to the last bit or two beyond. NaN if there is no number."""
    is_negative = text[at] == _MINUS
    first = at + np.uint64(is_negative | (text[at] == _PLUS))
    at, digits, power = _digits(text, first, np.uint64(0))
    is_number = at > first
    if text[at] == _POINT:
        first = at + _ONE
        at, digits, dropped = _digits(text, first, digits)
        power -= int(np.int64(at - first)) - dropped
        is_number |= at > first
    if text[at] | 0x20 == _E:
        sign = text[at + _ONE]
        first = at + _ONE + np.uint64((sign == _MINUS) | (sign == _PLUS))
        at, exponent, _ = _digits(text, first, np.uint64(0))
        power += int(np.int64(min(exponent, np.uint64(9999)))) * (-1 if sign == _MINUS else 1)
        is_number &= at > first
    value = float(digits)
    while power < -308:
        value, power = value / _POWERS[308], power + 308
    value = value / _POWERS[-power] if power <= 0 else value * (_POWERS[power] if power <= 308 else np.inf)
    return at, (-value if is_negative else value) if is_number else np.nan
