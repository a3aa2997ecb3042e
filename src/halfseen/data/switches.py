"""Which of a column's categories means that the thing is absent."""

from collections.abc import Sequence

from halfseen.arrays import Value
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
    "never",
    "control",
    "healthy",
)
_INITIALS = {"f": {"t"}, "n": {"y", "p"}}
"""Each means off only beside its opposite, and not among F and M, or N and S."""


def off_code(item: Item) -> int | None:
    """None unless exactly one category is 0 or a word such as no."""
    keys = [answer_key(category) for category in item.categories]
    off = [code for code, key in enumerate(keys) if key in _OFF or _is_off_initial(key, keys)]
    return off[0] if len(off) == 1 else None


def _is_off_initial(key: Value, keys: Sequence[Value]) -> bool:
    return key in _INITIALS and set(keys) <= {key, *_INITIALS[str(key)]}
