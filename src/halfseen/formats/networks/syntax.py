"""How network files spell names, numbers and comments, and what a syntax error says."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from halfseen.arrays import Floats
from halfseen.errors import InputError

if TYPE_CHECKING:
    from lark import Lark, Tree

STRING = r'"[^"\\]*+(?:\\[\s\S][^"\\]*+)*+"'
TRUE_NAME = "halfseen_name"
"""The attribute that keeps a node's name where a format makes us write a stand-in."""
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
_ESCAPED = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPE = re.compile(r"\\.")
_STRING = re.compile(STRING)
_WORD = re.compile(rf'{STRING}|[^\s,"]+')


def quoted(name: object) -> str:
    return '"' + str(name).translate(str.maketrans(_ESCAPES)) + '"'


def unquoted(text: str) -> str:
    text = text.strip()
    if not _STRING.fullmatch(text):
        return text
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[0], escape[0]), text[1:-1])


def words(text: str) -> list[str]:
    """Names, quoted or not, set apart by spaces or commas."""
    return [unquoted(word) for word in _WORD.findall(text)]


def without_comments(text: str, comment: str) -> str:
    """`comment` is a pattern. Line ends stay, so that errors name the right line."""
    # A quote that never closes takes the rest of the text: trying again from each later one is quadratic.
    pattern = rf'{STRING}|"[\s\S]*|{comment}'
    return re.sub(pattern, lambda found: found[0] if found[0][0] == '"' else _line_ends(found[0]), text)


def _line_ends(comment: str) -> str:
    return "\n" * comment.count("\n") or " "


def stand_ins(names: Iterable[str], forbidden: str) -> dict[str, str]:
    """For each name, itself, or a distinct one in which what matches `forbidden` is replaced."""
    chosen = {name: re.sub(forbidden, "_", name) for name in names}
    taken = {name for name, stand_in in chosen.items() if stand_in == name}
    for place, (name, stand_in) in enumerate(chosen.items()):
        if stand_in != name:
            stand_in = stand_in if stand_in[0].isalpha() else f"n{stand_in}"
            while stand_in in taken:
                stand_in += f"_{place}"
            taken.add(stand_in)
            chosen[name] = stand_in
    return chosen


def written_rows(table: Floats, between: str = " ") -> Iterator[str]:
    """Each row with the fewest digits that read back as the same numbers."""
    rows = table.reshape(-1, table.shape[-1])
    for start in range(0, len(rows), 4096):
        yield from (between.join(map(repr, row)) for row in rows[start : start + 4096].tolist())


def parsed(text: str, grammar: str, language: str) -> "Tree[Any]":
    from lark import UnexpectedInput, UnexpectedToken

    try:
        return _parser(grammar).parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise InputError(f"The {language} text ends too soon. Is the file cut short?") from None
        start = error.pos_in_stream or 0
        found = text[start : start + 60].partition("\n")[0]
        raise InputError(
            f"line {error.line}: {found!r} is not {language} at this point. "
            "Look for a lacking semicolon, bracket or quote here or just before."
        ) from None


@cache
def _parser(grammar: str) -> "Lark":
    from lark import Lark

    return Lark(grammar, parser="lalr")
