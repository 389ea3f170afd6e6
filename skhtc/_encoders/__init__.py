"""Pretrained encoders: finding, tokenising, running and caching."""
