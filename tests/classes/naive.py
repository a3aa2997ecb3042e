"""Slow and obvious latent classes, to test the fast ones against. Codes are rows × items, with −1 for blank."""

import numpy as np
from scipy.special import logsumexp


def random_model(rng, sizes, n_classes, concentration=1.0):
    shares = rng.dirichlet(np.full(n_classes, 5.0))
    return shares, [rng.dirichlet(np.full(size, concentration), n_classes) for size in sizes]


def draw(rng, shares, probs, n_rows, blank=0.0):
    classes = rng.choice(len(shares), n_rows, p=shares)
    columns = [(rng.random((n_rows, 1)) > table.cumsum(axis=1)[classes, :-1]).sum(axis=1) for table in probs]
    return np.where(rng.random((n_rows, len(probs))) < blank, -1, np.column_stack(columns))


def survey(n_rows=400, sizes=(2, 3, 2, 4, 2, 3), n_classes=3, blank=0.1, seed=0):
    """Answers as floats, with NaN for blank."""
    rng = np.random.default_rng(seed)
    codes = draw(rng, *random_model(rng, sizes, n_classes, 0.5), n_rows, blank)
    return np.where(codes < 0, np.nan, codes)


def infer(shares, probs, codes, row_logs=0.0):
    """Posteriors and each row's log-likelihood."""
    with np.errstate(divide="ignore", invalid="ignore"):
        joint = np.tile(np.log(shares), (len(codes), 1)) + row_logs
        for table, answers in zip(probs, codes.T, strict=True):
            joint[answers >= 0] += np.log(table.T)[answers[answers >= 0]]
        scores = logsumexp(joint, axis=1)
        return np.nan_to_num(np.exp(joint - scores[:, None])), scores


def counts(posterior, probs, codes):
    return [
        np.column_stack([posterior[answers == category].sum(axis=0) for category in range(table.shape[1])])
        for table, answers in zip(probs, codes.T, strict=True)
    ]


def textbook_step(shares, probs, codes):
    posterior, _ = infer(shares, probs, codes)
    members = posterior.sum(axis=0)
    skipped = [posterior[answers < 0].sum(axis=0)[:, None] for answers in codes.T]
    parts = zip(counts(posterior, probs, codes), skipped, probs, strict=True)
    return members / len(codes), [(seen + blank * old) / members[:, None] for seen, blank, old in parts]
