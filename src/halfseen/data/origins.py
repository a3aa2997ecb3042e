"""Which file each row of a table came from."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NoReturn

from halfseen.errors import InputError
from halfseen.formats.text import source_name

_ROW = re.compile(r"Row ([\d,]*\d)")


@dataclass(frozen=True)
class Origins:
    files: tuple[str, ...] = ()
    first_rows: tuple[int, ...] = ()

    @classmethod
    def of(cls, files: Sequence[str], sizes: Iterable[tuple[int, int]]) -> "Origins":
        """From the file and the number of rows of each piece."""
        rows = [0] * len(files)
        for file, height in sizes:
            rows[file] += height
        return cls(tuple(map(source_name, files)), tuple(accumulate(rows[:-1], initial=0)))

    def reraise(self, error: InputError) -> NoReturn:
        """Models know a row by its number in the whole table. An error that begins with one gains its file."""
        if not self.files or (found := _ROW.match(str(error))) is None:
            raise error
        row = int(found[1].replace(",", ""))
        file = bisect_right(self.first_rows, row - 1) - 1
        place = f"{self.files[file]}: Row {row - self.first_rows[file]:,}"
        raise InputError(place + str(error)[found.end() :]) from None


NO_FILES = Origins()
