"""Bytes and text from a path or standard input, gzipped or not."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from halfseen.errors import InputError
from halfseen.formats.output import PathLike

MOST_UNZIPPED_BYTES = 2**30
_GZIP_MARK = b"\x1f\x8b"


def source_name(path: PathLike) -> str:
    """What a message calls the file."""
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[BinaryIO]:
    """A seekable stream of a file, or of standard input for `-`; unzipped if it is gzip."""
    try:
        with (
            io.BytesIO(sys.stdin.buffer.read())
            if str(path) == "-"
            else Path(path).expanduser().open("rb") as file
        ):
            stream: BinaryIO = file if file.seekable() else io.BytesIO(file.read())
            yield _unzipped(stream, source_name(path)) if peek(stream, 2) == _GZIP_MARK else stream
    except OSError as error:
        raise InputError(f"Cannot read {source_name(path)}: {error.strerror or error}.") from error


def peek(stream: BinaryIO, size: int) -> bytes:
    """The first bytes of a stream, which is left at its start."""
    start = stream.read(size)
    stream.seek(0)
    return start


def read_bytes(path: PathLike) -> bytes:
    """All that `open_bytes` gives."""
    with open_bytes(path) as stream:
        return stream.read()


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The text of a file, without a byte-order mark, every line ending in LF."""
    return as_utf8(read_bytes(path), source_name(path), encoding).decode()


def as_utf8(raw: bytes, name: str, encoding: str | None = None) -> bytes:
    """Text as UTF-8 without a byte-order mark, every line ending in LF. Plain ASCII is not copied."""
    if encoding or not raw.isascii() or b"\0" in raw:
        raw = _decoded(raw, name, encoding).lstrip("\ufeff").encode(errors="replace")
        if b"\0" in raw:
            raise _not_text(name, "it holds NUL bytes")
    return _with_line_feeds(raw) if b"\r" in raw else raw


def _with_line_feeds(raw: bytes) -> bytes:
    signs = np.frombuffer(raw, np.uint8)
    if (signs.take(np.flatnonzero(signs == ord("\r")) + 1, mode="clip") == ord("\n")).all():
        return raw.replace(b"\r", b"")  # ten times faster than replacing a pair of bytes
    return raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _decoded(raw: bytes, name: str, encoding: str | None) -> str:
    try:
        return raw.decode(encoding or "utf-8")
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}. Try one such as utf-8 or cp1250.") from error
    except UnicodeError as error:
        if encoding:
            raise InputError(f"{name} is not {encoding} text ({error}). Name another encoding.") from error
    from charset_normalizer import from_bytes

    guess = from_bytes(raw, cp_isolation=["utf_16", "cp1252"], threshold=1.0).best()
    if guess is None:
        raise _not_text(name, "its bytes fit none of them")
    return str(guess)


def _not_text(name: str, cause: str) -> InputError:
    return InputError(
        f"{name} is not text in UTF-8, UTF-16 or Windows-1252: {cause}. "
        "If it is text, name its encoding with --encoding (encoding= in Python)."
    )


def check_unzipped_size(size: int, name: str) -> None:
    if size > MOST_UNZIPPED_BYTES:
        limit = f"{MOST_UNZIPPED_BYTES / 2**30:g} GiB"
        raise InputError(f"{name} unzips to more than the limit of {limit}. Give it as a plain text file.")


def _unzipped(zipped: BinaryIO, name: str) -> BinaryIO:
    content = io.BytesIO()
    try:
        with gzip.open(zipped) as stream:
            while content.write(stream.read(2**22)):
                check_unzipped_size(content.tell(), name)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Fetch or make it again.") from error
    content.seek(0)
    return content
