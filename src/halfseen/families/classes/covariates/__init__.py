"""Classes whose shares depend on covariates."""
