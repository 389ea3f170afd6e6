"""X, once it is checked: texts, a table or a matrix."""
