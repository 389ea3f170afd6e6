"""Displays in the style of scikit-learn's. Matplotlib is imported only to draw."""
