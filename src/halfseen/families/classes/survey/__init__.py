"""A table made ready for fitting, with the columns that are not items: covariates, outcomes and the design."""
