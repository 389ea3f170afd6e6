"""The branches of a local classifier, and the search through them."""
