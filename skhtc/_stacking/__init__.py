"""Stacked generalisation (Wolpert, 1992): weighing scorers on rows that they have not seen."""
