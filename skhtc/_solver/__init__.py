"""Fitting a binary classifier for each branch, by the built-in solver or by cloning."""
