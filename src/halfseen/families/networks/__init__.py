"""Bayesian networks: exact inference, and learning by EM with hidden nodes and blank cells."""
