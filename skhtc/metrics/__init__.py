"""Scores, scorers, reports and plots for hierarchical predictions."""

from ._plots._confusion import HierarchicalConfusionDisplay
from ._plots._curves import BackOffDisplay, ReliabilityDisplay
from ._plots._training import PeerRelevancyDisplay, TrainingHistoryDisplay
from ._plots._tree import HierarchyScoreDisplay
from ._probabilities import (
    hierarchical_average_precision_score,
    hierarchical_calibration_error,
    hierarchical_log_loss,
)
from ._report import HierarchicalReport, hierarchical_report
from ._scorer import hierarchical_scorer
from ._scores import (
    hierarchical_accuracy_score,
    hierarchical_f1_score,
    hierarchical_fbeta_score,
    hierarchical_precision_recall_fscore_support,
    hierarchical_precision_score,
    hierarchical_recall_score,
    tree_distance,
)

__all__ = [
    "BackOffDisplay",
    "HierarchicalConfusionDisplay",
    "HierarchicalReport",
    "HierarchyScoreDisplay",
    "PeerRelevancyDisplay",
    "ReliabilityDisplay",
    "TrainingHistoryDisplay",
    "hierarchical_accuracy_score",
    "hierarchical_average_precision_score",
    "hierarchical_calibration_error",
    "hierarchical_f1_score",
    "hierarchical_fbeta_score",
    "hierarchical_log_loss",
    "hierarchical_precision_recall_fscore_support",
    "hierarchical_precision_score",
    "hierarchical_recall_score",
    "hierarchical_report",
    "hierarchical_scorer",
    "tree_distance",
]
