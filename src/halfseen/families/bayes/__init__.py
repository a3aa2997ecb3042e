"""Naive Bayes: one label, some of it unseen."""
