"""The flags of `halfseen fit classes` that make a fit a study."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from halfseen.cli.options import Names
from halfseen.families.classes.analysis.assess import REPLICATE_STARTS, REPLICATES, Requests
from halfseen.families.classes.survey.prepared import Roles


@Parameter(name="*", group="Covariates, outcomes and survey design")
@dataclass(frozen=True, kw_only=True)
class RoleFlags:
    covariates: Names = ()
    """Columns that predict the class. Numbers are quantities unless named in --categorical."""
    steps: int = 1
    """1 fits classes and covariates together; 3 forms the classes first, and corrects for misclassification."""
    distal: Names = ()
    """Outcomes to compare between the classes, by BCH."""
    survey_weights: str | None = None
    """The column of sampling weights. For counts of equal rows, use --counts."""
    strata: str | None = None
    """The column of strata."""
    cluster: str | None = None
    """The column of clusters (primary sampling units), within the strata."""

    def roles(self) -> Roles:
        return Roles(**vars(self))


@Parameter(name="*", group="Errors and tests")
@dataclass(frozen=True, kw_only=True)
class RequestFlags:
    errors: str | None = None
    """Standard errors by hessian (the default), sandwich (under a survey design), scores, bootstrap or none."""
    blrt: bool = False
    """Test each K against K - 1 by the bootstrap likelihood ratio."""
    bootstrap_fit: Annotated[bool | None, Parameter(negative="--no-bootstrap-fit")] = None
    """Bootstrap the p-values of G² and X². By default only where they need it and it is quick."""
    residuals: Annotated[bool | None, Parameter(negative="--no-residuals")] = None
    """Bivariate residuals. By default unless the table is very wide."""
    replicates: int = REPLICATES
    """Of each bootstrap."""
    replicate_starts: int = REPLICATE_STARTS
    """For each model in each replicate of --blrt."""

    def requests(self) -> Requests:
        return Requests(**vars(self))
