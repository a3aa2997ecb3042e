"""A package, so that `python -m tests...` finds this folder before any installed one of the same name."""
