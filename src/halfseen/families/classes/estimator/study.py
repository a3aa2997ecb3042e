"""Comparing numbers of classes, for Python users."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

from halfseen.data.frames import in_library, library_of
from halfseen.errors import InputError
from halfseen.families.classes.analysis.assess import Assessor, Requests
from halfseen.families.classes.analysis.findings import Findings
from halfseen.families.classes.comparison import Comparison
from halfseen.families.classes.estimator.beside import ROLES
from halfseen.families.classes.estimator.inference import split_requests
from halfseen.families.classes.estimator.latent_class import LatentClass
from halfseen.families.classes.fit import compare
from halfseen.families.classes.result import ClassFit
from halfseen.families.presentation import Presentable


class Study(Presentable):
    """Models with different numbers of classes. Whatever else is asked of a study, its best model answers."""

    def __init__(self, models: dict[int, LatentClass], library: str = "polars") -> None:
        self.models = models
        self._library = library

    @classmethod
    def from_result(cls, result: Comparison) -> Self:
        return cls({fit.n_classes: LatentClass.from_result(fit) for fit in result.fits})

    @property
    def table(self) -> Any:
        """A row for each number of classes."""
        return in_library(self._library, Comparison(tuple(map(_with_goodness, self.models.values()))).table())

    @property
    def best_k(self) -> int:
        return self._comparison().best.n_classes

    @property
    def best(self) -> LatentClass:
        """The identified model with the lowest BIC."""
        return self.models[self.best_k]

    def assess(self, X: Any = None, **options: Any) -> Self:
        """`LatentClass.assess` for every model."""
        requests, columns = split_requests(options)
        assessor = self.best._assessor_for(X, columns)
        for fit in assessor.study(self._comparison(), requests).fits:
            self.models[fit.n_classes].result_, self.models[fit.n_classes]._assessor = fit, assessor
        return self

    def _comparison(self) -> Comparison:
        return Comparison(tuple(model.result_ for model in self.models.values()))

    def _fitted(self) -> Comparison:
        best = self.best
        return Comparison(tuple(model._assessed(is_chosen=model is best) for model in self.models.values()))

    def __getstate__(self) -> dict[str, Any]:
        self._fitted()
        return vars(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "models":
            raise AttributeError(name)
        return getattr(self.best, name)

    def __repr__(self) -> str:
        return f"Study(k={list(self.models)}, best_k={self.best_k})"


def compare_classes(
    X: Any, ks: Iterable[int] = range(1, 7), *, sample_weight: Any = None, **options: Any
) -> Study:
    """Fit each number of classes in `ks`, and choose by BIC.

    `options` are those of `LatentClass`, of its `fit` (such as `covariates`) and of its `assess` (such as `blrt`).
    """
    requests, options = split_requests(options)
    columns = {role: options.pop(role, None) for role in ROLES}
    template = LatentClass(**options)
    if template.init is not None or not isinstance(ks, Iterable):
        raise InputError(
            "compare_classes takes several numbers of classes, such as range(1, 7), and no init."
        )
    settings = template._settings(template.n_init)
    survey, names = template._survey(X, sample_weight, columns)
    requests.check(survey)
    assessor, models = Assessor(survey, {"sample_weight": sample_weight, **columns}), {}
    for fit in compare(survey, ks, settings, template.smoothing).fits:
        models[fit.n_classes] = LatentClass(fit.n_classes, **options)._adopt(fit, names, X)
        models[fit.n_classes]._assessor = assessor
    study = Study(models, library_of(X))
    return study if requests == Requests() else study.assess(**vars(requests))


def _with_goodness(model: LatentClass) -> ClassFit:
    """The table needs no other finding, and so does not wait for them."""
    fit, assessor = model.result_, model._assessor
    if fit.findings is not None or assessor is None:
        return fit
    return replace(fit, findings=Findings(goodness=assessor.goodness(fit, Requests())))
