"""Where a table starts among the first rows of a file or a sheet, and what its columns are called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from halfseen.arrays import Value
from halfseen.errors import InputError, counted, listing, note
from halfseen.formats.spelling import MISSING_KEYS, answer_key
from halfseen.formats.tables.dialect import Record
from halfseen.formats.tables.formulas import unescaped_cell
from halfseen.formats.tables.reading import Reading

MOST_COLUMNS = 100_000
EMPTY_ROW = "N/A"
"""What is written in a row without any answer, so that it is not taken for a spacer."""
_MOST_TITLES = 30
_WORDS_OF_PROSE = 5
_COLUMNS_ASKED = 200
_ROWS_ASKED = 1000

Row = list[str]


@dataclass(frozen=True)
class Layout:
    first_line: int
    """The line at which the answers start."""
    header: Row | None
    width: int

    @property
    def names(self) -> list[str]:
        if self.header is None:
            return [str(place) for place in range(self.width)]
        return _distinct_names(
            [unescaped_cell(unicodedata.normalize("NFC", cell).strip()) for cell in self._padded_header]
        )

    @property
    def unnamed(self) -> list[bool]:
        return [not cell.strip() for cell in self._padded_header]

    @property
    def _padded_header(self) -> Row:
        cells = self.header or []
        return cells + [""] * (self.width - len(cells))


def find_layout(records: list[Record], name: str, reading: Reading, quoted_line: int = 0) -> Layout:
    """`quoted_line` is a line whose cells are quoted, as names are, above numbers that are not."""
    filled = [record for record in records if not is_blank(record[1])]
    if not filled:
        raise InputError(f"{name} is empty. Give a table with a row for each case.")
    lines, rows = [line for line, _ in filled], [cells for _, cells in filled]
    check_width(max(map(len, rows)), name)
    start = _count_titles(filled, reading)
    if start:
        titles = [" ".join(filter(None, row))[:60] for row in rows[:start]]
        note(f"{name}: skipped {counted(start, 'line')} above the table: {listing(titles, 2)}.")
    first, below = rows[start], rows[start + 1 : start + _ROWS_ASKED]
    has_header = reading.header
    if has_header is None:
        has_header = lines[start] == quoted_line or _is_header(first, below, reading)
    if has_header is None:
        raise InputError(
            f"{name}, line {lines[start]}: {listing(first, 5)} may be the names of the columns or a row of "
            "answers. Say which with --header or --no-header (header=True or header=False in Python)."
        )
    if not has_header:
        return Layout(lines[start], None, _usual_width(rows[start:]))
    if _lacks_row_names(first, below):
        first = ["", *first]
    trailing = below and all(_reach(row) <= len(first) for row in below)
    width = max(len(first), _usual_width(below)) if trailing else len(first)
    last = start + _count_descriptions(filled[start + 1 : start + _ROWS_ASKED], name, reading)
    return Layout(next((line for line, _ in records if line > lines[last]), lines[last] + 1), first, width)


def check_width(width: int, name: str) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, over the limit of {MOST_COLUMNS:,}. Leave some of them out."
        )


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def _reach(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _usual_width(rows: list[Row]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+−-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?", cell.strip()))


def _lacks_row_names(header: Row, below: list[Row]) -> bool:
    """R's write.table gives the column of row names no cell in the header."""
    return (
        len(header) > 1
        and {len(row) for row in below} == {len(header) + 1}
        and len({row[0] for row in below}) == len(below) > 1
        and any(row[-1].strip() for row in below)
    )


def _count_titles(records: list[Record], reading: Reading) -> int:
    rows = [cells for _, cells in records[:_ROWS_ASKED]]
    width = _usual_width(rows[::-1])
    reach = max(_reach(row) for row in rows[-_MOST_TITLES:])
    sparse = any(not cell for row in rows[1:][-_MOST_TITLES:] for cell in row[:reach])
    start = 0
    for place, row in enumerate(rows[: min(_MOST_TITLES, len(rows) - 1)]):
        filled, below = [cell for cell in row if cell.strip()], rows[place + 1 :]
        if all(map(_is_number, filled)) or _names_a_column(row, reading):
            break
        set_apart = records[place + 1][0] > records[place][0] + 1
        alone = _reach(row) == 1 < reach and (len(row) != width or set_apart or not sparse)
        odd = len(row) != width or 2 * len(filled) <= reach
        if not (alone or odd or set_apart) or _recurs(row, below):
            break
        comment = odd and row[0].startswith("#")
        if _lacks_row_names(row, below) and not comment:
            break
        # A header with a cell too few, or above a blank row, is no title unless a header follows it.
        plainly = alone or comment or 3 * len(row) <= width or (odd and set_apart and _reach(row) < reach)
        if (plainly and place == start) or _heads(below, reading):
            start = place + 1
    return start


def _count_descriptions(records: list[Record], name: str, reading: Reading) -> int:
    """The rows between the header and the answers. Only those of Qualtrics are sure to be no answers."""
    rows = [cells for _, cells in records]
    if len(rows) > 1 and rows[1][0].startswith('{"ImportId"'):
        note(f"{name}: skipped the two rows in which Qualtrics describes the questions.")
        return 2
    if len(rows) < 4 or reading.header:
        return 0
    codes = {answer_key(code.rpartition("=")[2]) for code in (*reading.missing, *reading.keep)}
    codes |= {answer_key(category) for categories in reading.known.values() for category in categories}
    cells = [cell for cell in rows[0] if cell.strip()]
    if any(_is_number(cell) or answer_key(cell) in codes for cell in cells):
        return 0
    names, answers = _votes(rows[0], rows[1:], reading)
    if (
        answers
        or names < max(2, 0.75 * len(cells[:_COLUMNS_ASKED]))
        or (len(rows) < 30 and not _over_numbers(rows))
    ):
        return 0
    raise InputError(
        f"{name}, line {records[0][0]}: {listing(cells, 3)} looks like a second header, of units or questions. "
        "Delete that row, or give --header (header=True in Python) if it holds answers."
    )


def _over_numbers(rows: list[Row]) -> bool:
    places = [place for place, cell in enumerate(rows[0]) if cell.strip()]
    return all(_is_number("".join(rows[1][place : place + 1])) for place in places)


def _recurs(row: Row, below: list[Row]) -> bool:
    return all(
        answer_key(cell) in MISSING_KEYS or any(other[place : place + 1] == [cell] for other in below)
        for place, cell in enumerate(row)
    )


def _heads(rows: list[Row], reading: Reading) -> bool:
    """Whether the first of the rows is beyond doubt the header of the others."""
    if len(rows) < 2 or len(rows[0]) > _usual_width(rows[1:]) or all(map(_is_number, rows[0])):
        return False
    names, answers = _votes(rows[0], rows[1:], reading)
    return _names_a_column(rows[0], reading) or (
        2 * names >= _reach(rows[0][:_COLUMNS_ASKED]) and not answers
    )


def _names_a_column(row: Row, reading: Reading) -> bool:
    return any(cell.strip() in reading.named and not cell.strip().isdigit() for cell in row)


def _is_header(first: Row, below: list[Row], reading: Reading) -> bool | None:
    """None if the evidence is divided."""
    if _names_a_column(first, reading):
        return True
    names, answers = _votes(first, below, reading)
    if below and _counts_up(first) and _is_numbering(first, answers, reading):
        return True
    if names or answers:
        return True if names >= 3 * answers else False if answers >= 3 * names else None
    numbered = bool(reading.named) and all(name.isdigit() for name in reading.named)
    return not numbered and not any(map(_is_number, first))


def _counts_up(row: Row) -> bool:
    """The names that pandas gives to the columns of an array."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return cells == [str(place) for place in range(len(cells))]


def _is_numbering(first: Row, answers: int, reading: Reading) -> bool:
    """Whether 0, 1, 2... is a header. A short run of them may well be answers."""
    cells = [cell.strip() for cell in first if cell.strip()]
    if len(cells) > 4:
        return True
    if all(cell in reading.known for cell in cells):
        return any(int(cell) not in map(answer_key, reading.known[cell]) for cell in cells)
    return len(cells) > 2 and answers < len(cells)


def _votes(first: Row, below: list[Row], reading: Reading) -> tuple[int, int]:
    """How many cells of the first row look like the name of their column, and how many like an answer."""
    below = [row[:_COLUMNS_ASKED] for row in below[:_ROWS_ASKED]]
    others = [row for row in below if row != first[:_COLUMNS_ASKED]]
    if 10 * len(others) > 9 * len(below) and len(set(first)) == len(first) > 2:
        below = others  # the header may be repeated, where files were joined
    columns = zip_longest(first[:_COLUMNS_ASKED], *below, fillvalue="")
    votes = Counter(
        _looks_like_name(cell, column, reading.known.get(str(place), ()))
        for place, (cell, *column) in enumerate(columns)
        if cell.strip()
    )
    return votes[True], votes[False]


def _looks_like_name(cell: str, column: Row, known: Sequence[Value]) -> bool | None:
    key = answer_key(cell)
    if cell in column or key in MISSING_KEYS or key in map(answer_key, known):
        return False
    spellings = list(dict.fromkeys(column))[:50]
    answers = [spelling for spelling in spellings if answer_key(spelling) not in MISSING_KEYS]
    if key in map(answer_key, answers):
        return False
    if not answers:
        return None
    if min(cell.count(" "), sum(answer.count(" ") for answer in answers) / len(answers)) >= _WORDS_OF_PROSE:
        return False if len(column) < 2 * len(set(column)) else None
    if _is_number(cell):
        return True if len(answers) <= 12 and len(column) >= 10 * len(answers) else None
    return True if all(map(_is_number, answers)) or len(column) >= 4 * len(set(column)) else None


def _distinct_names(cells: Row) -> list[str]:
    """A nameless first column is the row names of R or the index of pandas; a second `q` becomes `q_2`."""
    taken, repeats, names = set(cells), Counter[str](), []
    for place, cell in enumerate(cells):
        name = stem = cell or (f"column_{place + 1}" if place else "row")
        repeats[stem] += 1
        while name in taken and (repeats[stem] > 1 or not cell):
            name = f"{stem}_{max(repeats[stem], 2)}"
            repeats[stem] += name in taken
        taken.add(name)
        names.append(name)
    return names
