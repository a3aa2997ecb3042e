"""Files are written whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir

from halfseen.errors import InputError
from halfseen.formats.folders import members

PathLike = str | os.PathLike[str]


class NoRoomError(OSError):
    """The temporary folder takes no more."""


@contextmanager
def temporary_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoRoomError(
            f"Cannot keep the data in the temporary folder {gettempdir()}: {error.strerror or error}. "
            "Make room there, or name a larger folder in the environment variable TMPDIR."
        ) from error


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Give a scratch path with the same ending, which takes the place of `path` if the block succeeds."""
    target = Path(path).expanduser()
    if target.is_char_device() or target.is_fifo():  # such as /dev/null, which must not be replaced
        yield target
        return
    target = target.resolve()
    scratch = target.with_name(f".{os.urandom(4).hex()}.{target.name[-100:]}")
    try:
        scratch.touch(mode=target.stat().st_mode if target.exists() else 0o666)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work is done, an output that would replace another file in use or has no folder."""
    sources = [
        Path(file).expanduser() for path in inputs if path is not None for file in members(str(path))[0]
    ]
    taken: set[Path] = set()
    for output in (Path(path).expanduser() for path in outputs if path is not None):
        if output.is_dir():
            raise InputError(f"Cannot write {output}: it is a folder. Name a file.")
        if not output.parent.is_dir():
            raise InputError(f"Cannot write {output}: there is no folder {output.parent}.")
        if output.is_file() and any(source.exists() and output.samefile(source) for source in sources):
            raise InputError(f"{output} is an input, and would be overwritten. Name another file.")
        if output.resolve() in taken:
            raise InputError(f"{output} is named for two outputs. Give each a file of its own.")
        taken.add(output.resolve())
