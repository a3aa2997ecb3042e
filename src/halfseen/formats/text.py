"""Bytes and text from a path or standard input, gzipped or not."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

import numpy as np

from halfseen.errors import InputError
from halfseen.formats.output import NoRoomError, PathLike, temporary_room

MOST_UNZIPPED_BYTES = 2**30
_MOST_ZIP_RATIO = 100  # of a gzip file that unzips to more
_MOST_HELD_BYTES = 2**27  # of a stream; a longer one waits in a temporary file
_GZIP_MARK = b"\x1f\x8b"


def source_name(path: PathLike) -> str:
    """What a message calls the file."""
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[BinaryIO]:
    """A seekable stream of a file, or of standard input for `-`; unzipped if it is gzip."""
    name = source_name(path)
    try:
        with ExitStack() as closing:
            is_piped = str(path) == "-"
            stream = (
                sys.stdin.buffer if is_piped else closing.enter_context(Path(path).expanduser().open("rb"))
            )
            if is_piped or not stream.seekable():
                stream = closing.enter_context(_spooled(_blocks(stream)))
            if peek(stream, 2) == _GZIP_MARK:
                stream = closing.enter_context(_spooled(_unzipped(stream, name)))
            yield stream
    except NoRoomError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def plain_file(stream: BinaryIO) -> Path | None:
    """Where any process finds these very bytes, if anywhere."""
    return Path(stream.name).resolve() if isinstance(stream, io.BufferedReader) else None


def seen_here(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"Cannot read {path}: it is not there. Every worker must see it under this path.")
    return path


def by_lines(stream: BinaryIO, name: str, encoding: str | None, glance: int) -> tuple[BinaryIO, str | None]:
    """A stream that can be cut at each byte 10, and its encoding. Other text is converted in memory."""
    start = peek(stream, glance)
    if b"\0" in start or b"\n" not in start:
        return io.BytesIO(as_utf8(stream.read(), name, encoding)), None
    return stream, encoding


@dataclass(frozen=True)
class Span:
    """Whole lines of a plain file, for another process to read."""

    path: Path
    start: int
    stop: int
    name: str
    encoding: str | None

    def read(self) -> bytes:
        with open_bytes(seen_here(self.path)) as stream:
            stream.seek(self.start)
            return as_utf8(stream.read(self.stop - self.start), self.name, self.encoding)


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


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: stream.read(2**22), b"")


@contextmanager
def _spooled(blocks: Iterator[bytes]) -> Iterator[BinaryIO]:
    with SpooledTemporaryFile(_MOST_HELD_BYTES) as content:
        for block in blocks:
            with temporary_room():
                content.write(block)
                content.flush()
        content.seek(0)
        yield cast(BinaryIO, content)


def _unzipped(zipped: BinaryIO, name: str) -> Iterator[bytes]:
    try:
        with gzip.open(zipped) as stream:
            for block in _blocks(cast(BinaryIO, stream)):
                if stream.tell() > _MOST_ZIP_RATIO * zipped.tell():
                    check_unzipped_size(stream.tell(), name)
                yield block
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Fetch or make it again.") from error
