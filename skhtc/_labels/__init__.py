"""Any form of Y to and from a sparse node indicator; the training set and its hold-out splits."""
