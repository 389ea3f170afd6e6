"""The losses, with a weight for each true label of each document."""

import numpy as np
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from skhtc._encoders.hardware import Hardware
from skhtc._labels.training_set import TrainingSet
from skhtc._utils.ragged import Array
from skhtc.neural._training import Loss
from skhtc.neural.peer._exemplars import Exemplars
from skhtc.neural.peer._network import Paths
from skhtc.neural.peer.paper._head import weighted_bce

Output = tuple[Tensor, Tensor]

LABEL_SMOOTHING = 0.1
NEIGHBOUR_SHARPNESS = 20.0  # times a cosine
NEIGHBOUR_CREDIT_POWER = 4  # of the share of its path that an exemplar has in common with a text


def weighted_nodes(importance: sparse.csr_array, data: TrainingSet, hardware: Hardware) -> Loss:
    importance = sparse.csr_array(importance.multiply(data.targets(data.space)))
    descendants = data.graph.lineage.T.tocsr()

    def loss(output: Output, rows: Array) -> Tensor:
        logits = output[0]
        if data.partial.nnz:  # nothing is known below such a label
            is_unknown = (data.partial[rows] @ descendants) > data.indicator[rows]
            logits = logits.masked_fill(hardware.tensor(is_unknown.toarray()), -1e4)
        return weighted_bce(logits, hardware.tensor(importance[rows].toarray()))

    return loss


def weighted_paths(
    importance: sparse.csr_array, data: TrainingSet, paths: Paths, hardware: Hardware
) -> Loss:
    """For one label a document: the log-loss of the label, plus the mean of its path's nodes."""
    # A partial label has only the second term, which is its marginal likelihood.
    columns = data.assigned[:, data.space.candidates].argmax(axis=1).astype(np.int64)
    label_weights = importance.multiply(data.assigned).sum(axis=1)

    def loss(output: Output, rows: Array) -> Tensor:
        log_probabilities = paths(output[0])
        of_label = functional.cross_entropy(
            log_probabilities,
            hardware.tensor(columns[rows]),
            reduction="none",
            label_smoothing=LABEL_SMOOTHING,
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
    paths = data.space.paths.T.tocsr()

    def loss(output: Output, rows: Array) -> Tensor:
        own = np.flatnonzero(place_of[rows] >= 0)
        texts, places = hardware.tensor(own), hardware.tensor(place_of[rows[own]])
        similarities = (NEIGHBOUR_SHARPNESS * output[1]) @ exemplars.directions.clone().T
        # A text is not its own neighbour.
        similarities = similarities.index_put((texts, places), similarities.new_full((), -1e4))
        exemplars.update(places, output[1][texts])
        truth = data.indicator[rows]
        shared = (truth @ paths).toarray() / np.diff(truth.indptr).astype(np.float32)[:, None]
        credit = hardware.tensor(shared**NEIGHBOUR_CREDIT_POWER)[:, exemplars.columns]
        return (
            other(output, rows) - ((similarities.softmax(dim=1) * credit).sum(dim=1) + 1e-4).log()
        )

    return loss
