"""Reading taxonomy files."""
