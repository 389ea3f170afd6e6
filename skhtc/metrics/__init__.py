"""Scores, scorers, reports and plots for hierarchical predictions."""

from skhtc.metrics._intervals import ScoreInterval, score_interval
from skhtc.metrics._plots._confusion import HierarchicalConfusionDisplay
from skhtc.metrics._plots._curves import BackOffDisplay, ReliabilityDisplay
from skhtc.metrics._plots._training import PeerRelevancyDisplay, TrainingHistoryDisplay
from skhtc.metrics._plots._tree import HierarchyScoreDisplay
from skhtc.metrics._probabilities import (
    hierarchical_average_precision_score,
    hierarchical_calibration_error,
    hierarchical_log_loss,
)
from skhtc.metrics._ranking import f1_at_k, ndcg_at_k, precision_at_k, recall_at_k
from skhtc.metrics._report import HierarchicalReport, hierarchical_report
from skhtc.metrics._scorer import hierarchical_scorer
from skhtc.metrics._scores import (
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
    "ScoreInterval",
    "TrainingHistoryDisplay",
    "f1_at_k",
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
    "ndcg_at_k",
    "precision_at_k",
    "recall_at_k",
    "score_interval",
    "tree_distance",
]
