"""The rivals: other libraries, and the networks that a user would write by hand."""
