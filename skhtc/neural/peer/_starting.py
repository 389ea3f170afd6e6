"""Starting the tied head as a classifier by names and centroids."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from skhtc.neural.peer._exemplars import Exemplars
from skhtc.neural.peer._heads import TiedHead
from skhtc.neural.peer._network import PeerNetwork

_EMBEDDING_LENGTH = 5.0
_NAME_AS_DOCUMENTS = 2.0
_LABEL_SHARPNESS = 15.0  # a label's own part of its logit, as a multiple of a cosine
_FEWEST_FOR_A_MEAN = 3


def start_head(
    network: PeerNetwork, exemplars: Exemplars, is_name: Tensor, mean_states: Tensor
) -> None:
    """`is_name` marks the exemplars that are names; `mean_states` are of some documents."""
    paths, head, space = network.paths, network.head, network.space
    names, documents = (_sums(exemplars.subset(keep)) for keep in (is_name, ~is_name))
    of_labels = _unit(documents + _NAME_AS_DOCUMENTS * _unit(names))
    assert isinstance(head, TiedHead)
    of_nodes = torch.zeros_like(network.embeddings)
    of_nodes = _unit(of_nodes.index_add(0, paths.nodes, of_labels[paths.labels]))
    network.embeddings.data = _EMBEDDING_LENGTH * of_nodes
    if not space.multilabel:
        is_last = torch.tensor(space.is_full_label, device=of_nodes.device)[:, None]
        scale = _LABEL_SHARPNESS / mean_states.norm(dim=1).mean()
        head.free.data = scale * of_nodes * is_last
    # Otherwise a label that leans towards what all texts share would be favoured for every text.
    scoring = head.tie * network.embeddings.data + head.free.data
    head.bias.data -= scoring @ mean_states.mean(dim=0)


def _sums(exemplars: Exemplars) -> Tensor:
    """Of each label's directions, without what all of them share."""
    directions = exemplars.directions
    centred = _unit(directions - directions.sum(dim=0) / (len(directions) + _FEWEST_FOR_A_MEAN))
    sums = directions.new_zeros(exemplars.n_labels, directions.shape[1])
    return sums.index_add(0, exemplars.columns, centred)


def _unit(vectors: Tensor) -> Tensor:
    return normalize(vectors, eps=1e-4)
