"""Cross-validation for hierarchical labels."""

from skhtc.model_selection._folds import HierarchicalKFold
from skhtc.model_selection._out_of_fold import cross_val_proba

__all__ = ["HierarchicalKFold", "cross_val_proba"]
