"""Which of a column's categories means that the thing is absent."""

from halfseen.data.coding import Item
from halfseen.formats.spelling import answer_key

_OFF = (
    0,
    "false",
    "no",
    "absent",
    "none",
    "off",
    "negative",
    "normal",
    "f",
    "n",
    "never",
    "control",
    "healthy",
)


def off_code(item: Item) -> int | None:
    """None unless exactly one category is 0 or a word such as no."""
    keys = [answer_key(category) for category in item.categories]
    off = [code for code, key in enumerate(keys) if key in _OFF]
    return off[0] if len(off) == 1 else None
