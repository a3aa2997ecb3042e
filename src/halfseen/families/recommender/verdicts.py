"""What a rating means: liked or disliked."""

import numpy as np
import polars as pl

from halfseen.arrays import Bools, Floats, Value
from halfseen.data.table import Piece
from halfseen.errors import InputError
from halfseen.formats.spelling import answer_key

VERDICTS = frozenset({-1, 0, 1})
_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "like", "liked", "up"), 1.0),
    **dict.fromkeys(("false", "no", "n", "dislike", "disliked", "down"), 0.0),
}


def as_rating(cell: Value) -> float | None:
    """A number as it is, and a word for liking or disliking as 1 or 0."""
    key = answer_key(cell)
    return _WORDS.get(key) if isinstance(key, str) else float(key)


def ratings_in(piece: Piece, name: str) -> Floats:
    column = piece.series(name)
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).to_numpy()
    if column.dtype not in (pl.String, pl.Enum, pl.Categorical):
        raise InputError(f"Column {name!r} holds {column.dtype}, not ratings. Leave it out (--ignore).")
    column = column.cast(pl.String)
    ratings = {word: as_rating(word) for word in column.drop_nulls().unique(maintain_order=True)}
    if (word := next((word for word, rating in ratings.items() if rating is None), None)) is not None:
        raise InputError(
            f"{piece.place((column == word).arg_true()[0], name)}: {word!r} is not a rating. Give 1 and 0, yes and "
            "no, or stars; name a code for a blank with --missing; or leave the column out with --ignore."
        )
    return column.replace_strict(ratings, default=None, return_dtype=pl.Float64).to_numpy()


def are_liked(values: Floats, threshold: float | None) -> Bools:
    return values > 0 if threshold is None else values >= threshold


def later_threshold(scale: set[float], threshold: float | None) -> float | None:
    """For ratings after training: a model of stars also takes plain likes and dislikes, where both occur."""
    return None if scale in ({0, 1}, {-1, 1}) and threshold is not None and threshold > 1 else threshold


def check_scale(scale: set[float], threshold: float | None, origin: str) -> None:
    """`scale` is from `scale_of`."""
    if np.inf in map(abs, scale):
        raise InputError(f"A rating in {origin} is infinite. Correct it, or leave it blank.")
    if threshold is None and not (scale <= {0, 1} or scale <= {-1, 1}):
        raise InputError(
            f"The ratings in {origin} run from {min(scale):g} to {max(scale):g}, and are not just 1 and 0. Say "
            "which is the lowest that means liked, as in --threshold 4 (threshold=4 in Python)."
        )


def scale_of(values: Floats) -> set[float]:
    """The lowest and highest ratings, and one between them if there is any."""
    values = values[values == values] if np.isnan(values.sum()) else values
    if not len(values):
        return set()
    low, high = values.min(), values.max()
    between = values[((values > low) & (values < high)).argmax()]
    return {float(low), float(high), float(between)}
