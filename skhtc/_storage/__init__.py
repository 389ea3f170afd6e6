"""The folder of a saved model, and the plain data in it."""
