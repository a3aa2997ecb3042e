import json
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from tests.saved.make import ratings, survey

_ANSWERS = survey().select("id", "cough", "fever", "sleep", "pain", "ill")
_EDGES = "U -> cough, U -> fever, U -> sleep, U -> pain, U -> ill"


class Family(NamedTuple):
    table: pl.DataFrame
    before: tuple[str, ...]
    """The words between `fit` and the data."""
    flags: tuple[str, ...]
    coded: str
    """A column of small whole numbers."""
    uses: tuple[str, ...] = ("predict", "score")
    """The commands that take its model and a table."""

    def fit(self, data, *flags):
        return "fit", *self.before, data, *self.flags, *flags


_ALL = ("predict", "score", "impute")
FAMILIES = {
    "classes": Family(_ANSWERS, ("classes",), ("--k", "2", "--starts", "2"), "pain", _ALL),
    "bayes": Family(_ANSWERS, ("bayes",), ("--label", "ill"), "pain"),
    "tasks": Family(_ANSWERS, ("bayes",), ("--label", "cough,fever"), "pain"),
    "noisy-or": Family(_ANSWERS.drop("sleep", "pain"), ("noisy-or",), ("--target", "ill"), "fever", _ALL),
    "network": Family(_ANSWERS, ("network", _EDGES), ("--hidden", "U=2", "--starts", "2"), "pain", _ALL),
    "clusters": Family(_ANSWERS, ("clusters",), ("--k", "3"), "pain"),
    "recommender": Family(
        ratings(),
        ("recommender",),
        ("--threshold", "4", "--k", "2", "--shrinkage", "1", "--starts", "1"),
        "rating",
    ),
}


@pytest.fixture(params=FAMILIES)
def family(request, run):
    """A family, with its table in clean.csv."""
    FAMILIES[request.param].table.write_csv("clean.csv")
    return FAMILIES[request.param]


@pytest.fixture
def fitted(family, run):
    """The facts of the family's fit to clean.csv, which is saved as `model`."""
    facts = json.loads(run(*family.fit("clean.csv", "--json", "--out", "model")).out)
    assert Path("model").exists()
    return facts
