"""A hierarchy as index arrays: all that the other packages know of one."""
