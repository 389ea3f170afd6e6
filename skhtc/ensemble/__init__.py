"""Stacking whole estimators."""

from skhtc.ensemble._estimator import HierarchicalEnsemble

__all__ = ["HierarchicalEnsemble"]
