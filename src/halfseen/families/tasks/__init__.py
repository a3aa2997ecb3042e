"""Naive Bayes for several labels a row."""
