"""Noisy-OR as a classifier: each input that is on may, on its own, bring about the outcome."""
