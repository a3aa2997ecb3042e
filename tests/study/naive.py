"""Slow, obvious versions of what a study computes, and populations to draw samples from."""

import itertools

import numpy as np
from scipy.special import logsumexp, softmax


def draw(rng, n, shares=(0.6, 0.4), sizes=(2, 3, 2, 4, 2), blank=0.0, slopes=None, sharpness=2.5):
    """Answers with NaN for blanks, two covariates, and the classes."""
    k, z = len(shares), rng.normal(size=(n, 2))
    logits = np.log(shares) + (0 if slopes is None else z @ np.asarray(slopes, float).T)
    classes = (rng.gumbel(size=(n, k)) + logits).argmax(axis=1)
    columns = []
    for j, size in enumerate(sizes):
        favourite = (np.arange(k) + j * (np.arange(k) > 1)) % size
        logits = sharpness * (np.arange(size) == favourite[:, None]) * (0.7 + 0.1 * (j % 3))
        columns.append((rng.gumbel(size=(n, size)) + logits[classes]).argmax(axis=1))
    X = np.column_stack(columns).astype(float)
    X[rng.random(X.shape) < blank] = np.nan
    return X, z, classes


class Likelihood:
    """Each row's log-likelihood as a function of baseline logits, for an array whose codes are 0, 1, 2..."""

    def __init__(self, model, X, Z=None):
        self.X, self.k = X, model.n_classes
        self.terms = np.column_stack([np.ones(len(X)), *([] if Z is None else [Z])])
        tables = list(model.item_probs_.values())
        self.sizes = [table.shape[1] for table in tables]
        coef = np.log(model.shares_[1:] / model.shares_[0]) if Z is None else model.coef_
        self.n_coef = coef.size
        self.theta = np.concatenate([coef.ravel(), *(np.log(t[:, 1:] / t[:, :1]).ravel() for t in tables)])

    def split(self, theta):
        coef, *parts = np.split(theta, np.cumsum([self.n_coef, *(self.k * (s - 1) for s in self.sizes)])[:-1])
        logits = np.vstack([np.zeros(self.terms.shape[1]), coef.reshape(-1, self.terms.shape[1])])
        tables = [softmax(np.column_stack([np.zeros(self.k), p.reshape(self.k, -1)]), axis=1) for p in parts]
        return softmax(self.terms @ logits.T, axis=1), tables

    def joint(self, theta):
        priors, tables = self.split(theta)
        logs = np.log(priors)
        for column, table in zip(self.X.T, tables, strict=True):
            logs += np.where(np.isnan(column)[:, None], 0, np.log(table.T[np.nan_to_num(column).astype(int)]))
        return logs

    def rows(self, theta):
        return logsumexp(self.joint(theta), axis=1)

    def scores(self, theta=None):
        return jacobian(self.rows, self.theta if theta is None else theta)

    def information(self, weights):
        return -jacobian(lambda theta: weights @ self.scores(theta), self.theta, 1e-4)

    def errors(self, covariance, weights):
        """Of the mean shares with the covariates held fixed, of the probabilities, and of the coefficients."""

        def delta(function):
            slopes = jacobian(function, self.theta)
            return np.sqrt(np.einsum("ij,jk,ik->i", slopes, covariance, slopes))

        shares = delta(lambda theta: np.average(self.split(theta)[0], axis=0, weights=weights))
        probs = delta(lambda theta: np.hstack(self.split(theta)[1]).ravel()).reshape(self.k, -1)
        return shares, probs, np.sqrt(covariance.diagonal()[: self.n_coef]).reshape(-1, self.terms.shape[1])


def jacobian(function, theta, step=1e-5):
    return np.stack(
        [(function(theta + h) - function(theta - h)) / (2 * step) for h in step * np.eye(len(theta))], -1
    )


def design_variance(scores, strata, clusters):
    variance = 0
    for stratum in np.unique(strata):
        own = strata == stratum
        totals = np.array([scores[own & (clusters == c)].sum(axis=0) for c in np.unique(clusters[own])])
        variance = variance + len(totals) * np.cov(totals.T)
    return variance


def misfit(model, X):
    """G² and X² over every cell of the complete rows' table."""
    X = X[~np.isnan(X).any(axis=1)]
    tables, g2, x2 = list(model.item_probs_.values()), 0.0, 0.0
    for cell in itertools.product(*(range(table.shape[1]) for table in tables)):
        chance = model.shares_ @ np.prod([table[:, c] for table, c in zip(tables, cell, strict=True)], axis=0)
        observed, expected = (cell == X).all(axis=1).sum(), len(X) * chance
        g2 += 2 * observed * np.log(observed / expected) if observed else 0
        x2 += (observed - expected) ** 2 / expected if expected else 0
    return g2, x2


def residual(model, X, a, b, priors=None):
    both = ~np.isnan(X[:, [a, b]]).any(axis=1)
    members = both.sum() * model.shares_ if priors is None else priors[both].sum(axis=0)
    expected = np.einsum("k,ka,kb->ab", members, model.item_probs_[a], model.item_probs_[b])
    observed = np.zeros_like(expected)
    np.add.at(observed, tuple(X[both][:, [a, b]].astype(int).T), 1)
    return ((observed - expected) ** 2 / expected).sum() / np.prod(np.array(expected.shape) - 1)


def flat(se):
    return np.hstack(list(se.item_probs.values()))
