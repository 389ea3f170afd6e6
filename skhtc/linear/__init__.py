"""The linear estimator, its solver and its text features."""
