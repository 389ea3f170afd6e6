"""The losses, with a weight for each true label of each document."""

import numpy as np
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from skhtc._labels.training_set import TrainingSet
from skhtc._utils.ragged import Array
from skhtc.neural._training import Loss
from skhtc.neural.peer._exemplars import Exemplars
from skhtc.neural.peer._network import Paths
from skhtc.text._hardware import Hardware

Output = tuple[Tensor, Tensor]

_SMOOTHING = 0.1
_SHARPNESS = 20.0


def weighted_bce(importance: sparse.csr_array, hardware: Hardware) -> Loss:
    """The paper's loss. `importance` is beta at the true labels; elsewhere beta is 1."""

    def loss(output: Output, rows: Array) -> Tensor:
        beta = hardware.tensor(importance[rows].toarray())
        is_true = (beta > 0).float()
        return functional.binary_cross_entropy_with_logits(
            output[0], is_true, beta + 1 - is_true, reduction="none"
        ).sum(dim=1)

    return loss


def weighted_paths(
    importance: sparse.csr_array, data: TrainingSet, paths: Paths, hardware: Hardware
) -> Loss:
    """For one label a document: the log-loss of the label, plus the mean of its path's nodes."""
    labels = data.most_specific.indices[: len(data.trainable)]
    columns = np.searchsorted(data.space.candidates, labels)
    label_weights = importance[data.trainable, labels]

    def loss(output: Output, rows: Array) -> Tensor:
        log_probabilities = paths(output[0])
        of_label = functional.cross_entropy(
            log_probabilities,
            hardware.tensor(columns[rows]),
            reduction="none",
            label_smoothing=_SMOOTHING,
        )
        beta = hardware.tensor(importance[rows].toarray())
        of_nodes = -(beta * (paths.under_nodes(log_probabilities) + 1e-10).log()).sum(dim=1)
        return hardware.tensor(label_weights[rows]) * of_label + of_nodes / (beta > 0).sum(dim=1)

    return loss


def with_neighbours(
    other: Loss, exemplars: Exemplars, exemplar_rows: Array, data: TrainingSet, hardware: Hardware
) -> Loss:
    """Add a loss that draws each text towards the exemplars that share most of its path.

    This is neighbourhood components analysis, against each exemplar's latest direction.
    """
    place_of = np.full(len(data), -1)
    place_of[exemplar_rows] = np.arange(len(exemplar_rows))
    paths = data.graph.lineage[data.space.candidates].T.tocsr().astype(np.float32)

    def loss(output: Output, rows: Array) -> Tensor:
        own = np.flatnonzero(place_of[rows] >= 0)
        texts, places = hardware.tensor(own), hardware.tensor(place_of[rows[own]])
        similarities = (_SHARPNESS * output[1]) @ exemplars.directions.clone().T
        # A text is not its own neighbour.
        similarities = similarities.index_put((texts, places), similarities.new_full((), -1e4))
        exemplars.update(places, output[1][texts])
        truth = data.indicator[rows]
        shared = (truth @ paths).toarray() / np.diff(truth.indptr).astype(np.float32)[:, None]
        credit = hardware.tensor(shared**4)[:, exemplars.columns]
        return (
            other(output, rows) - ((similarities.softmax(dim=1) * credit).sum(dim=1) + 1e-4).log()
        )

    return loss
