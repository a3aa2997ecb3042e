import polars as pl
import pytest

import halfseen as hs
from tests.recommender.naive import planted


@pytest.fixture(scope="session")
def ratings():
    """A long table of three strong taste groups, and each user's group."""
    users, items, liked, groups = planted(300, 40, 20, n_groups=3)
    names = {"user": [f"u{user}" for user in users], "item": [f"Film {item}" for item in items]}
    return pl.DataFrame({**names, "liked": liked}), groups


@pytest.fixture(scope="session")
def table(ratings):
    return ratings[0]


@pytest.fixture(scope="session")
def model(table):
    return hs.Recommender(3, shrinkage=0.5, n_init=3).fit(table)
