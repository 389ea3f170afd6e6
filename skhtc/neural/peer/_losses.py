"""The losses, with a weight for each true label of each document."""

import numpy as np
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from ..._rows import Array
from ..._training_set import TrainingSet
from .._hardware import Hardware
from .._training import Loss
from ._network import Paths

_SMOOTHING = 0.1


def weighted_bce(importance: sparse.csr_array, hardware: Hardware) -> Loss:
    """The paper's loss. `importance` is beta at the true labels; elsewhere beta is 1."""

    def loss(logits: Tensor, rows: Array) -> Tensor:
        beta = hardware.tensor(importance[rows].toarray())
        is_true = (beta > 0).float()
        return functional.binary_cross_entropy_with_logits(
            logits, is_true, beta + 1 - is_true, reduction="none"
        ).sum(dim=1)

    return loss


def weighted_paths(
    importance: sparse.csr_array, data: TrainingSet, paths: Paths, hardware: Hardware
) -> Loss:
    """For one label a document: the log-loss of the label, plus the mean of its path's nodes."""
    ends = data.tips.indices[: len(data.trainable)]
    columns = np.searchsorted(data.space.ends, ends)
    end_weights = importance[data.trainable, ends]

    def loss(logits: Tensor, rows: Array) -> Tensor:
        log_probabilities = paths(logits)
        of_label = functional.cross_entropy(
            log_probabilities,
            hardware.tensor(columns[rows]),
            reduction="none",
            label_smoothing=_SMOOTHING,
        )
        beta = hardware.tensor(importance[rows].toarray())
        of_nodes = -(beta * (paths.under_nodes(log_probabilities) + 1e-10).log()).sum(dim=1)
        return hardware.tensor(end_weights[rows]) * of_label + of_nodes / (beta > 0).sum(dim=1)

    return loss
