"""Every figure of the manual. Run ``python -m benchmarks --help`` in a clone."""
