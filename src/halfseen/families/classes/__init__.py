"""Latent class analysis.

The plain model is in the files here: `kernels`, `patterns`, `model`, `result` and `fit`, in that order. `survey/`
prepares a table, `covariates/` extends the model, `analysis/` examines a fit, and `report/` and `estimator/` show it.
"""
