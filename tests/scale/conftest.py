import logging

import numpy as np
import polars as pl
import pytest

from halfseen.data import disk, sparse_files
from halfseen.data.workers import client_for_files, on_workers
from halfseen.formats.tables import delimited, parquet


@pytest.fixture(scope="session")
def cluster():
    """A client of two worker processes, which is neither the current one nor the one for files."""
    with on_workers(2, None, threads=1):
        client = client_for_files.get()
        client_for_files.set(None)
        for handler in logging.getLogger("distributed").handlers:  # Dask has silenced those of caplog too
            handler.setLevel(logging.NOTSET)
        yield client


@pytest.fixture
def client(cluster):
    with cluster.as_current():
        yield cluster


@pytest.fixture
def cut_small(monkeypatch):
    """Call it, and files are read in pieces of a few kilobytes, which go to disk."""

    def cut(piece_bytes=4096):
        monkeypatch.setattr(disk, "MOST_HELD_BYTES", 0)
        monkeypatch.setattr(delimited, "FIRST_PIECE_BYTES", piece_bytes // 2)
        monkeypatch.setattr(delimited, "PIECE_BYTES", piece_bytes)
        monkeypatch.setattr(parquet, "SLICE_CELLS", piece_bytes)
        monkeypatch.setattr(sparse_files, "TEXT_BYTES", piece_bytes)

    return cut


@pytest.fixture(scope="session")
def survey():
    """Too varied to collapse, so that its rows stay in their source. "rare" appears in the last row alone."""
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 2, 6000)
    answers = (
        rng.random((14, len(classes), 1)) > rng.dirichlet([1.5] * 3, (14, 2)).cumsum(2)[:, classes]
    ).sum(2)
    answers[rng.random(answers.shape) < 0.08] = 3
    columns = {f"q{j}": pl.Series([1, 2, 3, None]).gather(codes) for j, codes in enumerate(answers)}
    words = pl.Series(["low", "mid", "high", None]).gather(answers[0]).scatter(len(classes) - 1, "rare")
    labels = pl.Series(["no", "yes", None]).gather(np.where(rng.random(len(classes)) < 0.6, 2, classes))
    return pl.DataFrame(columns | {"q0": words, "y": labels})


@pytest.fixture(scope="session")
def switches():
    """Binary causes, and two outcomes of them."""
    rng = np.random.default_rng(1)
    causes = (rng.random((3000, 8)) < 0.3).astype(int)
    outcomes = (rng.random((3000, 2)) > 0.9 * np.exp(-causes @ rng.random((8, 2)) / 2)).astype(int)
    return pl.DataFrame(np.hstack([causes, outcomes]), [*(f"x{j}" for j in range(8)), "y", "z"])


@pytest.fixture(scope="session")
def ratings():
    """In no order, so that each user's ratings are spread over all pieces."""
    rng = np.random.default_rng(2)
    users, items = rng.integers(0, 300, 5000), rng.integers(0, 40, 5000)
    liked = rng.random(5000) < np.where(users % 2 == items % 2, 0.85, 0.25)
    return pl.DataFrame({"user": [f"u{user}" for user in users], "item": items, "liked": liked.astype(int)})
