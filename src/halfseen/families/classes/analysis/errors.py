"""Standard errors from the information, by the delta method."""

from functools import partial

import numpy as np

from halfseen.arrays import Floats
from halfseen.families.classes.analysis.findings import Errors, Method, Spread, errors_from
from halfseen.families.classes.analysis.information import Inverse, Parameters, invert
from halfseen.families.classes.analysis.scores import Explicit, Scores, variance_of_total
from halfseen.families.classes.survey.cases import Cases
from halfseen.families.classes.survey.prepared import Survey


def analytic_errors(parameters: Parameters, survey: Survey, method: Method) -> Errors:
    size, k = parameters.size, parameters.estimate.n_classes
    prior_information = survey.fitted.sum(parameters.prior_information)
    covariance = np.zeros((size + k, size + k))  # the shares also vary with the sample's covariates
    if method == "scores":
        products = variance_of_total(survey, partial(Scores, parameters))[:size, :size]
        inverse = invert(products, parameters.scale(products.diagonal()))
    else:
        inverse = parameters.observed(survey.fitted)
    covariance[:size, :size] = inverse.matrix
    if method == "sandwich":
        covariance[size:, size:] = np.eye(k) / parameters.n_rows
        covariance = covariance @ variance_of_total(survey, partial(Scores, parameters)) @ covariance
    elif method == "hessian" and survey.is_regression:
        covariance[size:, size:] = variance_of_total(survey, partial(_prior_shares, parameters))
    own = parameters.slices[-1]
    slopes = prior_information[:, 0][:, parameters.others].reshape(k, -1) / parameters.n_rows
    jacobian = np.hstack([slopes, np.eye(k)])
    loose = np.vstack([inverse.loose, np.zeros((k, inverse.loose.shape[1]))])
    shares = _delta(jacobian, covariance, loose, slice(own.start, None))
    probs = [_delta(parameters.jacobian(c).T, covariance, loose, parameters.slices[c]) for c in range(k)]
    spread = None
    if survey.is_regression and k > 1:
        spread = coefficient_spread(parameters, survey, Inverse(covariance[own, own], loose[own]))
    return marked(parameters, method, np.column_stack([shares, probs]), spread)


def marked(
    parameters: Parameters, method: Method, errors: Floats, spread: Spread | None, replicates: int = 0
) -> Errors:
    """From classes × (the share, and then the cells). An error that is only rounding is none."""
    errors = np.where(parameters.boundary | (errors < 1e-12), np.nan, errors)
    return Errors(method, errors[:, 0], errors[:, 1:], parameters.boundary, spread, replicates)


def coefficient_spread(parameters: Parameters, survey: Survey, whitened: Inverse) -> Spread:
    """From the whitened coefficients of all classes but the largest, to all classes in the user's units."""
    assert survey.terms is not None
    k, d = parameters.estimate.n_classes, len(survey.terms.names)
    jacobian = np.kron(np.eye(k)[:, parameters.others], survey.terms.basis.T)
    covariance, loose = jacobian @ whitened.matrix @ jacobian.T, jacobian @ whitened.loose
    return Spread(covariance.reshape(k, d, k, d), loose.reshape(k, d, loose.shape[1]), survey.dof)


def _delta(jacobian: Floats, covariance: Floats, loose: Floats, own: slice) -> Floats:
    variance = ((jacobian @ covariance[own, own]) * jacobian).sum(axis=1)
    return errors_from(variance, np.square(jacobian @ loose[own]).sum(axis=1))


def _prior_shares(parameters: Parameters, block: Cases) -> Explicit:
    estimate = parameters.estimate
    return Explicit((estimate.priors(block) - estimate.shares[:, np.newaxis]) / parameters.n_rows)
