"""The neural estimators and the training loop that they share."""
