"""The settings common to everything that is fitted by EM."""

from dataclasses import dataclass

from halfseen.errors import check_number

MAX_ITER = 20_000
TOL = 1e-10
MOST_STARTS = 100_000


@dataclass(frozen=True)
class Settings:
    max_iter: int = MAX_ITER
    """Passes over the rows that one start may take."""
    tol: float | None = TOL
    """A start has converged when what it can still gain is below this share of its objective."""
    accelerate: bool = True
    starts: int | None = None
    """None searches until the best fit is replicated or the budget is spent."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("max_iter (--max-iter)", self.max_iter, 0, whole=True)
        check_number("random_state (--seed)", self.seed, 0, whole=True)
        if self.tol is not None:
            check_number("tol (--tol)", self.tol, 0)
        if self.starts is not None:
            check_number("n_init (--starts)", self.starts, 1, MOST_STARTS, whole=True)
