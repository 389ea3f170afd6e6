"""A names-first classifier over a frozen sentence encoder."""
