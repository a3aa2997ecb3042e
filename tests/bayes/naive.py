"""Slow, obvious naive Bayes, straight from the formulas."""

import itertools

import numpy as np
from scipy.special import logsumexp


def binary_log_likelihoods(X, members, test, present=1.0, total=2.0):
    """`members` is rows × classes. NaN is blank."""
    probs = (members.T @ (X > 0) + present) / (members.T @ ~np.isnan(X) + total)
    return (test > 0) @ np.log(probs).T + (test <= 0) @ np.log(1 - probs).T


def count_log_likelihoods(X, members, test, pseudo=1.0):
    counts = members.T @ np.nan_to_num(X) + pseudo
    return np.nan_to_num(test) @ np.log(counts / counts.sum(axis=1, keepdims=True)).T


def category_log_likelihoods(X, members, test):
    scores = np.zeros((len(test), members.shape[1]))
    for seen, new in zip(X.T, test.T, strict=True):
        values = np.unique(seen[~np.isnan(seen)])
        scores += count_log_likelihoods(seen[:, None] == values, members, new[:, None] == values)
    return scores


LOG_LIKELIHOODS = {
    "binary": binary_log_likelihoods,
    "counts": count_log_likelihoods,
    "categories": category_log_likelihoods,
}


def joint_logs(kind, X, members, test):
    sizes = members.sum(axis=0) + 1
    return LOG_LIKELIHOODS[kind](X, members, test) + np.log(sizes / sizes.sum())


def normalized(logs):
    return np.exp(logs - logsumexp(logs, axis=1, keepdims=True))


def em(kind, X, y, weights, n_iter, hard=False, alternate=False, unlabelled_weight=1.0):
    """The rows' weighted memberships after the iterations, and the log-likelihood after each."""
    eye, unseen = np.eye(y.max() + 1), y < 0
    weights = weights * np.where(unseen, unlabelled_weight, 1)
    members, history = eye[y] * (weights * ~unseen)[:, None], []
    for iteration in range(n_iter + 1):
        logs = joint_logs(kind, X, members, X)
        scores = np.where(
            unseen, logs.max(axis=1) if hard else logsumexp(logs, axis=1), logs[range(len(y)), y]
        )
        history.append(weights @ scores)
        if iteration == n_iter:
            return members, history
        shares = eye[logs.round(9).argmax(axis=1)] if hard else normalized(logs)
        if alternate and iteration == 0:
            shares[unseen] = eye[np.arange(unseen.sum()) % len(eye)]
        members = np.where(unseen[:, None], shares, eye[y]) * weights[:, None]


def all_vectors(n_labels):
    return np.array(list(itertools.product((0, 1), repeat=n_labels)))


def latent_posteriors(margins, shares, rates):
    """Rows × all label vectors."""
    vectors = all_vectors(margins.shape[1])
    by_state = vectors @ np.log(rates).T + (1 - vectors) @ np.log(1 - rates).T + np.log(shares)
    return normalized(margins @ vectors.T + logsumexp(by_state, axis=1))


def draw(kind, seed, n_rows=60, n_features=7, n_classes=3, blank=0.0):
    """Rows whose features depend on their class. Every class occurs."""
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(n_classes), rng.integers(n_classes, size=n_rows - n_classes))
    rates = rng.uniform(0.1, 0.9, (n_classes, n_features))[y]
    X = rng.poisson(2 * rates) if kind == "counts" else rng.binomial(1 if kind == "binary" else 3, rates)
    return np.where(rng.random(X.shape) < blank, np.nan, X), y
