"""From a model's scores to probabilities and answers."""
