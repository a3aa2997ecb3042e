"""What an earlier halfseen saved must open in this one. `make.py` made the files."""

import io

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import halfseen as hs
from halfseen.families.kinds import KINDS, load_result
from tests.saved.make import HERE, MODELS, new_rows


def test_every_kind_has_a_file():
    assert {load_result(HERE / f"{name}.model").kind for name in MODELS} == set(KINDS)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_opens_and_gives_its_recorded_predictions(run, name):
    model = HERE / f"{name}.model"
    assert str(hs.load(model).summary()).strip() == run("show", model).out.strip()
    predictions = pl.read_csv(io.StringIO(run("predict", model, new_rows(name)).out))
    assert_frame_equal(predictions, pl.read_csv(HERE / f"{name}.csv"), rel_tol=1e-9, abs_tol=1e-12)
