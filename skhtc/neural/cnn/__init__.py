"""A convolutional trunk with a binary head for each node."""
