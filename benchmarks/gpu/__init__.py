"""What needs a GPU. "all" runs every piece."""
