"""The scorers that any estimator can stack."""
