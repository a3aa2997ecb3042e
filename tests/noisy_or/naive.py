"""Noisy-OR by enumerating the states of every blank."""

from itertools import product

import numpy as np


def completions(row, rates):
    """Each way to fill the row, with its probability given what is seen."""
    for states in product(*([0, 1] if np.isnan(cell) else [cell] for cell in row)):
        states = np.array(states)
        yield states, np.where(np.isnan(row), np.where(states, rates, 1 - rates), 1).prod()


def chance(row, probs, leak, rates):
    return sum(share * (1 - (1 - leak) * ((1 - probs) ** x).prod()) for x, share in completions(row, rates))


def log_likelihood(X, y, weights, probs, leak, rates):
    chances = np.array([chance(row, probs, leak, rates) for row in X])
    return weights @ np.log(np.where(y, chances, 1 - chances))


def em_step(X, y, weights, probs, leak, rates):
    on, fired, leaked = np.zeros(len(probs)), np.zeros(len(probs)), 0.0
    for row, shown, weight in zip(X, y, weights, strict=True):
        seen = chance(row, probs, leak, rates) if shown else 1 - chance(row, probs, leak, rates)
        for x, share in completions(row, rates):
            absent = (1 - leak) * ((1 - probs) ** x).prod()
            on += weight * share * (1 - absent if shown else absent) / seen * x
            fired += weight * share * shown / seen * x * probs
            leaked += weight * share * shown / seen * leak
    return fired / np.maximum(on, 1e-300), leaked / weights.sum(), on / weights.sum()


def cases(n_rows, n_inputs=5, seed=0, rate=0.3, leak=0.1):
    rng = np.random.default_rng(seed)
    X, probs = (rng.random((n_rows, n_inputs)) < rate).astype(float), np.linspace(0, 0.8, n_inputs)
    return X, (rng.random(n_rows) > (1 - leak) * ((1 - probs) ** X).prod(axis=1)).astype(int), probs
