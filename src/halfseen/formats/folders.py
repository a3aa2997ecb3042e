"""The files that a folder or a pattern stands for."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from halfseen.errors import InputError, listing, note
from halfseen.formats.spelling import natural_order

_DATA_ENDING = re.compile(r"(?i)\.(csv|tsv|parquet|parq|pq|xlsx|sav|dta|svm|svmlight|libsvm)(\.gz)?$")
_HIVE_BLANK = "__HIVE_DEFAULT_PARTITION__"


def files_in(path: str) -> list[str]:
    """The files to read, in natural order. Any other path stands for itself."""
    files = members(path)
    if files == [path]:
        return files
    if Path(path).expanduser().is_dir() and (data := list(filter(_DATA_ENDING.search, files))):
        if others := [file for file in files if not _DATA_ENDING.search(file)]:
            note(f"Not read, because their endings are not those of data: {listing(others, 4)}.")
        files = data
    if not files:
        raise InputError(f"Cannot read {path}: no file is there. Check the folder or the pattern.")
    return files


def members(path: str) -> list[str]:
    """Without empty files, and those such as `_SUCCESS` and `.crc` that Spark and Dask put beside theirs."""
    place = Path(path).expanduser()
    if path and place.is_dir():
        found = [file for file in place.rglob("*") if not _is_aside(file.relative_to(place).parts)]
    elif re.search(r"[*?[]", path) and not os.path.lexists(place):
        matches = map(Path, glob.glob(str(place), recursive=True))  # noqa: PTH207 (Path.glob takes no root)
        found = [file for file in matches if not _is_aside([file.name]) or _is_aside([place.name])]
    else:
        return [path]
    return sorted((str(file) for file in found if file.is_file() and file.stat().st_size), key=natural_order)


def partition_of(file: str, path: str) -> dict[str, str | None]:
    """The columns that a partitioned data set keeps in the names of its folders, as in `year=2024`."""
    named = Path(path).expanduser().parts
    folders = [part for part in Path(file).expanduser().parent.parts if part not in named]
    pairs = (folder.partition("=") for folder in folders if "=" in folder)
    return {unquote(key): None if value == _HIVE_BLANK else unquote(value) for key, _, value in pairs}


def _is_aside(parts: list[str] | tuple[str, ...]) -> bool:
    return any(part.startswith((".", "_")) and "=" not in part for part in parts)
