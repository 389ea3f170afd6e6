"""Helpers that know nothing of labels or models."""
