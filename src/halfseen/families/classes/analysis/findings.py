"""What is learned about a fit from its rows, beyond the estimates. All of it is saved with the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from halfseen.arrays import Bools, Floats
from halfseen.errors import InputError, check_number
from halfseen.families.classes.survey.variables import Variable

Method = Literal["hessian", "sandwich", "scores", "bootstrap"]
TIE = 1e-3
"""A replicate's statistic this far below the observed one counts as reaching it: fits are no more precise."""


class Wald(NamedTuple):
    statistic: float | None
    df: int
    p: float | None


@dataclass(frozen=True)
class Spread:
    """The uncertainty of an estimate shaped classes × columns, of which the contrasts between classes count."""

    covariance: Floats
    """Classes × columns × classes × columns."""
    loose: Floats
    """Classes × columns × any: directions in which the data do not hold the estimate."""
    dof: float | None = None
    """Of the survey design."""

    def __post_init__(self) -> None:
        if self.loose.ndim != 3 or self.covariance.shape != self.loose.shape[:2] * 2:
            raise InputError("A covariance does not suit its estimates.")

    def reordered(self, order: Sequence[int]) -> Self:
        return replace(self, covariance=self.covariance[order][:, :, order], loose=self.loose[order])

    def errors(self, contrasts: Floats) -> Floats:
        """Contrasts × columns, for contrasts × classes."""
        variance = np.einsum("ck,cm,kdmd->cd", contrasts, contrasts, self.covariance)
        return errors_from(variance, np.square(np.tensordot(contrasts, self.loose, 1)).sum(axis=2))

    def wald(self, values: Floats, contrasts: Floats, columns: Sequence[int]) -> Wald:
        """The test that these contrasts are 0 in these columns. Under a design it is judged as an F."""
        from scipy.special import chdtrc, fdtrc

        picker = np.kron(contrasts, np.eye(values.shape[1])[list(columns)])
        covariance = picker @ self.covariance.reshape(values.size, -1) @ picker.T
        drift = np.square(picker @ self.loose.reshape(values.size, -1)).sum(axis=1)
        scale = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        correlations, df = covariance / np.outer(scale, scale), len(picker)
        if (drift > scale**2).any() or np.linalg.eigvalsh(correlations)[0] < 1e-10:
            return Wald(None, df, None)
        z = picker @ values.ravel() / scale
        statistic = float(z @ np.linalg.solve(correlations, z))
        if self.dof is None:
            return Wald(statistic, df, float(chdtrc(df, statistic)))
        left = self.dof - df + 1
        p = float(fdtrc(df, left, statistic * left / self.dof / df)) if left > 0 else None
        return Wald(statistic, df, p)


@dataclass(frozen=True)
class Errors:
    """Standard errors. NaN stands for none: the estimate is on the boundary, or the data do not determine it."""

    method: Method
    shares: Floats
    probs: Floats
    boundary: Bools
    """Classes × (the share, and then the cells)."""
    coefficients: Spread | None = None
    replicates: int = 0

    def reordered(self, order: Sequence[int]) -> Self:
        shares, probs, boundary = self.shares[order], self.probs[order], self.boundary[order]
        spread = self.coefficients and self.coefficients.reordered(order)
        return replace(self, shares=shares, probs=probs, boundary=boundary, coefficients=spread)


@dataclass(frozen=True)
class Goodness:
    """The observed table of the complete rows against the expected one."""

    g2: float
    x2: float
    df: float
    n_complete: float
    is_sparse: bool
    """There are fewer than five rows for each cell."""
    p_g2: float | None = None
    p_x2: float | None = None
    replicates: int = 0
    """Of the bootstrap behind the p-values, or 0 if they are from the chi-squared distribution."""


@dataclass(frozen=True)
class RatioTest:
    """The bootstrap likelihood-ratio test of K classes against K − 1."""

    statistic: float
    statistics: Floats
    """Of the replicates."""
    starts: int
    """For each model of each replicate."""

    def __post_init__(self) -> None:
        if self.statistics.ndim != 1:
            raise InputError("The ratio test must have one statistic for each replicate.")

    @property
    def replicates(self) -> int:
        return len(self.statistics)

    @property
    def exceedances(self) -> int:
        return int((self.statistics >= self.statistic - TIE).sum())

    @property
    def p(self) -> float:
        return (1 + self.exceedances) / (1 + self.replicates)


@dataclass(frozen=True)
class Distal:
    """An outcome by class: its means, or the probabilities of its categories."""

    variable: Variable
    estimates: Floats
    """Classes × levels."""
    spread: Spread
    n_rows: float

    def __post_init__(self) -> None:
        shape = self.estimates.shape
        if shape != self.spread.loose.shape[:2] or shape[1] != len(self.variable.levels):
            raise InputError(f"The estimates of {self.variable.name!r} do not suit its levels.")

    def reordered(self, order: Sequence[int]) -> Self:
        return replace(self, estimates=self.estimates[order], spread=self.spread.reordered(order))

    def test(self, contrasts: Floats) -> Wald:
        columns = range(self.variable.categories is not None, self.estimates.shape[1])
        return self.spread.wald(self.estimates, contrasts, columns)


@dataclass(frozen=True)
class Findings:
    errors: Errors | None = None
    goodness: Goodness | None = None
    classification: Floats | None = None
    """Classes × classes: the posterior mass of each true class among the rows assigned to each class."""
    residuals: Floats | None = None
    """Items × items."""
    ratio_test: RatioTest | None = None
    distal: tuple[Distal, ...] = ()
    remarks: tuple[str, ...] = ()
    """What was left out, and why."""

    def figures(self) -> dict[str, float | None]:
        """For a fit's row in a comparison."""
        figures = {name: getattr(self.goodness, name, None) for name in ("g2", "x2", "df", "p_g2", "p_x2")}
        if self.ratio_test is not None:
            figures |= {"blrt_statistic": self.ratio_test.statistic, "blrt_p": self.ratio_test.p}
        return figures

    def check(self, n_classes: int, n_items: int, n_cells: int, n_terms: int) -> None:
        k, errors = n_classes, self.errors
        expected: list[tuple[np.ndarray | None, tuple[int, ...]]]
        expected = [(self.classification, (k, k)), (self.residuals, (n_items, n_items))]
        expected += [(outcome.estimates[:, 0], (k,)) for outcome in self.distal]
        if errors is not None:
            expected += [
                (errors.shares, (k,)),
                (errors.probs, (k, n_cells)),
                (errors.boundary, (k, 1 + n_cells)),
            ]
            if errors.coefficients is not None:
                expected.append((errors.coefficients.loose.sum(axis=2), (k, n_terms)))
        if any(array is not None and array.shape != shape for array, shape in expected):
            raise InputError("The errors and diagnostics do not suit the classes and items.")

    def reordered(self, order: Sequence[int]) -> Self:
        return replace(
            self,
            errors=self.errors and self.errors.reordered(order),
            classification=None if self.classification is None else self.classification[order][:, order],
            distal=tuple(outcome.reordered(order) for outcome in self.distal),
        )


def errors_from(variance: Floats, drift: Floats | float = 0.0) -> Floats:
    """NaN where there is no variance, or where loose directions would add more than there is."""
    return np.sqrt(np.where((variance > 0) & (variance >= drift), variance, np.nan))


def against_first(n_classes: int) -> Floats:
    """The contrasts of each later class with class 0."""
    return np.eye(n_classes)[1:] - np.eye(n_classes)[0]


def interval(values: Floats, errors: Floats, level: float, dof: float | None) -> tuple[Floats, Floats]:
    from scipy.special import ndtri, stdtrit

    check_number("level (--level)", level, 0.5, 0.999999)
    half = errors * (ndtri((1 + level) / 2) if dof is None else stdtrit(dof, (1 + level) / 2))
    return values - half, values + half


def probability_interval(
    values: Floats, errors: Floats, level: float, dof: float | None
) -> tuple[Floats, Floats]:
    """Symmetric on the logit scale, and so within 0 and 1."""
    from scipy.special import expit, logit

    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = interval(logit(values), errors / (values * (1 - values)), level, dof)
    return expit(low), expit(high)
