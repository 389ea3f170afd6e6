"""The estimator contract: all of the road from X and Y to answers but the model."""
