"""Tables of answers, and the latent class peers, for the benchmarks that need them."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import halfseen as hs
from benchmarks.harness import data_folder, run_r


def generated(n_rows, n_items, n_categories, n_classes, blank, dtype=np.float64):
    """Codes from 0, drawn from a latent class model, with NaN for blanks."""
    rng = np.random.default_rng(0)
    classes = rng.integers(n_classes, size=n_rows)
    X = np.zeros((n_rows, n_items), dtype)
    for j in range(n_items):
        bounds = rng.dirichlet(np.ones(n_categories), n_classes).cumsum(axis=1).T[:-1]
        chance = rng.random(n_rows)
        answers = sum(chance > bound[classes] for bound in bounds)
        X[:, j] = np.where(rng.random(n_rows) < blank, np.nan, answers)
    return X


def real(name):
    """The house votes without the party, or the films, as 0, 1 and NaN."""
    if name == "films":
        return hs.read_table(data_folder() / "movies/ratings.txt").to_numpy().astype(float)
    votes = hs.read_table(data_folder() / "tables/house-votes-84.data").drop("0")
    return votes.select((pl.all() == "y").cast(pl.Float64)).to_numpy()


def stepmix(X, n_classes, **options):
    from stepmix.stepmix import StepMix

    measurement = "binary_nan" if np.nanmax(X) == 1 else "categorical_nan"
    return StepMix(n_classes, measurement=measurement, verbose=0, progress_bar=0, **options).fit(X)


def polca(X, code):
    """The numbers that R code prints. In it, `lca(k, ...)` is poLCA on X without standard errors."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pl.DataFrame(X + 1, nan_to_null=True).cast(pl.Int16).write_csv(path)
        printed = run_r(f"""suppressMessages(library(poLCA)); options(digits=15); d <- read.csv('{path.as_posix()}')
            f <- as.formula(paste0('cbind(', paste(names(d), collapse=','), ')~1'))
            lca <- function(k, ...) poLCA(f, d, nclass=k, na.rm=FALSE, calc.se=FALSE, verbose=FALSE, ...)
            now <- function() as.numeric(Sys.time()); {code}""")
    return np.array(printed.split(), dtype=float)
