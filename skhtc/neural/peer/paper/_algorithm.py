"""Algorithm 1: a warm-up that finds the peers and the confusion, and a main stage with both."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from skhtc._labels.space import LabelSpace
from skhtc._utils.ragged import Array
from skhtc.neural.peer.paper._confusion import confusion_of, importance_of
from skhtc.neural.peer.paper._label_encoder import group_bounds
from skhtc.neural.peer.paper._relevancy import adjacency_of, rank_profiles

WARM_UP, MAIN = range(2)


class Probabilities(NamedTuple):
    """A network's, of being under each node."""

    labels: sparse.csr_array  # (n_documents, n_nodes): the true ones of some training documents
    of_labelled: sparse.csr_array  # the same shape
    to_rank: Array  # (n_documents, n_nodes), of training or of unlabelled documents


class Stages(Protocol):
    """How networks are built, trained and run. The algorithm leaves that open."""

    @property
    def labels(self) -> sparse.csr_array:
        """(n_documents, n_nodes), of the training documents."""

    def start(self, adjacency: sparse.csr_array | None, weights: Any = None) -> Any: ...

    def train(self, network: Any, stage: int, beta: sparse.csr_array) -> None: ...

    def probabilities(self, network: Any) -> Probabilities: ...


class PeerGraphs(NamedTuple):
    own: sparse.csr_array  # the GCN's
    by_level: sparse.csr_array  # which is easier to read


class Peers(NamedTuple):
    """Which labels may be peers (eq. 1 or 2), and how many of them each keeps."""

    space: LabelSpace
    strategy: str | None
    n_peers: int | None

    def graphs(self, profiles: Array) -> PeerGraphs | None:
        if self.strategy is None:
            return None
        bounds = (group_bounds(self.space, strategy) for strategy in (self.strategy, "level_wise"))
        return PeerGraphs(*(adjacency_of(profiles, groups, self.n_peers) for groups in bounds))


class WarmUp(NamedTuple):
    """All that the main stage needs from the first, for any tau and either kind of relevancy."""

    weights: Any  # None if the main stage starts afresh
    by_rank: PeerGraphs | None
    by_embedding: PeerGraphs | None
    confusion: sparse.csr_array


def warm_up(
    stages: Stages, random_graph: sparse.csr_array | None, peers: Peers, *, retrain: bool
) -> WarmUp:
    network = stages.start(random_graph)
    stages.train(network, WARM_UP, beta=stages.labels.astype(np.float32))
    probabilities = stages.probabilities(network)
    return WarmUp(
        weights=None if retrain else network.trained_weights(),
        by_rank=peers.graphs(rank_profiles(probabilities.to_rank)),  # eq. 3
        by_embedding=peers.graphs(network.label_embeddings()),  # eq. 4
        confusion=confusion_of(probabilities.labels, probabilities.of_labelled),  # eq. 5
    )


def main_stage(
    stages: Stages, network: Any, confusion: sparse.csr_array | None, tau: float
) -> None:
    """Train a network that has the peer graph. Without a warm-up, there is no `confusion`."""
    beta = stages.labels.astype(np.float32)
    if confusion is not None:
        beta = importance_of(stages.labels, confusion, tau)  # eq. 6
    stages.train(network, MAIN, beta)
