"""The PeerHTC estimator."""

import copy
import os
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

from skhtc._decisions.decisions import Decisions
from skhtc._decisions.query import HeldOut
from skhtc._encoders.pretrained import ENCODER, MAX_LENGTH, PROMPT, REVISION
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc.base._problem import FitRequest
from skhtc.hierarchy import Hierarchy
from skhtc.neural._estimator import SHARE, NeuralClassifier, documented
from skhtc.neural.peer._fitting import fit_peer
from skhtc.neural.peer._model import PeerModel
from skhtc.neural.peer._settings import PeerSettings
from skhtc.neural.peer._warm_start import WarmStartState, graph_with_earlier_labels
from skhtc.neural.peer.paper._head import FLATTENED_LAYERS

_MOST_HEAD_WEIGHTS = 1_000_000_000
_MOST_PEER_EDGES = 4_000_000


@documented
@dataclass(eq=False, repr=False)
class PeerHTCClassifier(NeuralClassifier):
    """PeerHTC (Song, Wang and Yang, 2023): a transformer helped by the links between labels.

    Label embeddings pass through a TreeLSTM over the hierarchy and a GCN over peer labels, and
    then attend to the text. A warm-up stage finds which labels are peers and which are confused;
    the main stage trains with that graph, and with more weight on the confusable documents.

    Held-out documents then weigh the network beside the scorers of :class:`SemanticClassifier`,
    which read its fine-tuned vectors.

    The defaults are tuned for accuracy and speed; :meth:`from_paper` gives the published model.

    Parameters
    ----------
    {encoder}
    gcn_strategy : {"whole_hierarchy", "level_wise"} or None, default="whole_hierarchy"
        Whether any labels may be peers (eq. 2), or only those of one level (eq. 1), or none.
    adjacency : {"rank", "embedding"}, default="rank"
        Peers by the rank correlation of the warm-up's probabilities (eq. 3), or by the cosine of
        its label embeddings (eq. 4).
    tau : float, default=1.2
        How much confusable documents are weighted up (eq. 6). With 0 and no `gcn_strategy`, this
        is the paper's NA model, and there is no warm-up.
    head : {"tied", "flattened"}, default="tied"
        "tied" starts each label from its name, descriptions and documents, can answer every leaf of
        a given hierarchy, and scales to many labels.
        "flattened" is the paper's, with 2.6 million weights a label at ``label_dim=256``.
    loss : {"auto", "bce"}, default="auto"
        "auto" is a softmax over paths where each document has one, and otherwise the paper's
        binary cross-entropy.
    label_dim : int, default=64
        The width of the TreeLSTM and the GCN.
    n_peers : int or None, default=16
        How many peers each label keeps. None keeps all.
    n_exemplars : int, default=32
        Under the softmax over paths, training draws each text towards up to this many documents of
        its label. A warm start rehearses as many if their texts are absent. 0 also turns off the
        scorers that read vectors: names, centroids, neighbours and regressions.
    word_model : bool, default=True
        Whether a linear model of the words is one of the scorers. It knows the brands and codes
        that an encoder blurs.
    {mentions}
    epochs : int or "auto", default="auto"
        The passes of the main stage. "auto" is 3, or 2 with under ten documents a label or in a
        warm start, or 6 for the flattened head. Small data gets more.
    warmup_epochs : int, default=1
        The passes of the warm-up. After a long one, the training labels are no longer confused
        and `tau` does little.
    retrain : bool, default=False
        Whether to start the main stage afresh, and not from the warm-up's weights.
    learning_rate : float or "auto", default="auto"
        The highest learning rate of the encoder. "auto" is 2e-4 at MiniLM's width of 384, and
        falls in proportion for wider ones.
    head_learning_rate : float or "auto", default="auto"
        The highest learning rate of the rest. "auto" suits `head`, `freeze_encoder` and the data.
    dropout : float, default=0.0
        The rate of dropout in the encoder under the tied head, and in the flattened head.
    token_dropout : float or "auto", default="auto"
        The share of tokens left out of each training text. "auto" is 0.1. On a CPU it also trains
        the layers above `frozen_layers` on 64 tokens of a long text, drawn anew in each epoch,
        and validates each epoch on as many.
    freeze_encoder : bool, default=False
        Whether to encode each text once and train only the rest, which is many times faster.
    frozen_layers : int or "auto", default="auto"
        How many of the encoder's first layers stay as they are. "auto" is half of a BERT's or a
        RoBERTa's, and none of another's.
    warm_start : bool, default=False
        Whether `fit` continues the fitted model, on more rows or a revised hierarchy. Pass the
        earlier rows too if you have them: it finds the new ones, and rehearses some of the others.
    memory : str, path or joblib.Memory, optional
        Where to cache the warm-up, so that fits that differ only in `tau`, `adjacency` or `epochs`
        share it, across processes too. On a CPU it also keeps what the frozen layers made of each
        text, for all folds and candidates: 768 bytes a token with MiniLM.
    {shared_loop}
    {shared_parameters}
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar. "auto" does so in a terminal or a notebook.

    Attributes
    ----------
    {shared_attributes}
    encoder_ : str
        The name or folder of the encoder in use.
    adjacency_ : sparse array of shape (n_nodes, n_nodes), or None
        The peer graph that the warm-up found, with which the main stage starts.
    relevancy_ : sparse array of shape (n_nodes, n_nodes), or None
        The same, among the labels of each level. Across levels, a label's own ancestors and
        descendants crowd out its other peers.
    confusion_ : sparse array of shape (n_nodes, n_nodes), or None
        The warm-up's confusion (eq. 5).
    label_embeddings_ : ndarray of shape (n_nodes, width)
        H*, after training.
    weights_ : dict
        The weight of each signal, or nothing if the network decides alone; see :doc:`/methods`.
    history_ : list of dict
        Each epoch's ``stage``, ``epoch``, ``loss``, ``validation_score`` and ``seconds``.

    Examples
    --------
    >>> from skhtc import PeerHTCClassifier
    >>> texts = ["a fast serve", "a late goal", "a quantum field", "a living cell"]
    >>> labels = ["Sport > Tennis", "Sport > Football", "Science > Physics", "Science > Biology"]
    >>> PeerHTCClassifier(freeze_encoder=True).fit(texts, labels).predict(["Wimbledon final"])
    array(['Sport > Tennis'], dtype=object)
    """

    stored_kind = "peer"
    _model_type = PeerModel

    encoder: str | os.PathLike[str] = parameter("auto", ENCODER)
    _: KW_ONLY
    revision: str | None = parameter(None, REVISION)
    prompt: str | None = parameter(None, PROMPT)
    max_length: int | str = parameter("auto", MAX_LENGTH)
    gcn_strategy: str | None = parameter(
        "whole_hierarchy", check.one_of("whole_hierarchy", "level_wise", None)
    )
    adjacency: str = parameter("rank", check.one_of("rank", "embedding"))
    tau: float = parameter(1.2, check.number(0, 20))
    head: str = parameter("tied", check.one_of("tied", "flattened"))
    loss: str = parameter("auto", check.one_of("auto", "bce"))
    label_dim: int = parameter(64, check.integer(1))
    n_peers: int | None = parameter(16, check.NONE | check.integer(1))
    n_exemplars: int = parameter(32, check.integer(0))
    word_model: bool = parameter(True, check.BOOLEAN)
    mentions: bool = parameter(True, check.BOOLEAN)
    warmup_epochs: int = parameter(1, check.integer(1))
    retrain: bool = parameter(False, check.BOOLEAN)
    learning_rate: float | str = parameter("auto", check.POSITIVE | check.AUTO)
    head_learning_rate: float | str = parameter("auto", check.POSITIVE | check.AUTO)
    dropout: float = parameter(0.0, SHARE)
    freeze_encoder: bool = parameter(False, check.BOOLEAN)
    frozen_layers: int | str = parameter("auto", check.integer(0) | check.AUTO)
    warm_start: bool = parameter(False, check.BOOLEAN)
    memory: Any = parameter(None, check.MEMORY)

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """The published model and settings, on bert-base-uncased.

        The paper gives no number of epochs, so each stage runs up to 20, with early stopping.

        Parameters
        ----------
        **overrides
            Parameters that replace the published ones.

        Returns
        -------
        estimator : PeerHTCClassifier
            An unfitted estimator.
        """
        published: dict[str, Any] = {
            "encoder": "google-bert/bert-base-uncased",
            "head": "flattened",
            "loss": "bce",
            "label_dim": 256,
            "n_peers": None,
            "n_exemplars": 0,
            "word_model": False,
            "mentions": False,
            "epochs": 20,
            "warmup_epochs": 20,
            "retrain": True,
            "learning_rate": 1e-5,
            "head_learning_rate": 1e-5,
            "dropout": 0.1,
            "token_dropout": 0.0,
            "max_length": 100,
            "frozen_layers": 0,
            "batch_size": 64,
            "schedule": "constant",
            "weight_decay": 1e-7,
            "validation_fraction": 15 / 85,
            "multilabel": "per_node",
            "decoder": "threshold",
            "threshold": 0.5,
            "calibrate": False,
        }
        return cls(**published | overrides)

    @documented
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        X_unlabeled: Any = None,
    ) -> Self:
        """Run both stages. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        {labelled}
        {groups}
        {validation}
        X_unlabeled : documents like `X`, optional
            Find the peers on these documents, and not on `X`: the paper's "rank-test". The scorers
            use them as :class:`SemanticClassifier`'s do.

        Returns
        -------
        {fitted}
        """
        self._check_parameters()
        request, problem = self._read(X, y, sample_weight, groups, X_val, y_val)
        if X_unlabeled is not None:
            if self.adjacency != "rank" or self.gcn_strategy is None:
                raise ValueError("X_unlabeled needs adjacency='rank' and a gcn_strategy.")
            owner = type(self).__name__
            X_unlabeled = problem.schema.check(X_unlabeled, "X_unlabeled", owner, least_rows=1)
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return self._fit(replace(request, unlabelled=X_unlabeled), problem)
        if X_unlabeled is not None:
            raise ValueError("warm_start keeps the peers that it has, so it takes no X_unlabeled.")
        model, data = self._model, request.data
        wider = graph_with_earlier_labels(model, data) if self.hierarchy is None else None
        reader = copy.copy(self)
        # A few new rows may happen to have one label each.
        if model.space.multilabel and not self._is_told_multilabel:
            reader.multilabel = "per_node"
        reader.hierarchy = self.hierarchy if wider is None else Hierarchy(wider)
        if wider is not None or model.space.multilabel != data.multilabel:
            request, problem = reader._read(X, y, sample_weight, groups, X_val, y_val)
        if wider is not None and model.record is not None:  # it is still only inferred
            problem.codec.is_given = self.label_codec_.is_given
        self._check_can_continue(model, request.data.multilabel)
        return self._fit(replace(request, earlier=self.predictor_), problem)

    def _check_size(self, n_nodes: int) -> None:
        n_weights = n_nodes * 2 * self.label_dim * FLATTENED_LAYERS[0]
        if self.head == "flattened" and (n_weights > _MOST_HEAD_WEIGHTS or n_nodes > 1000):
            raise ValueError(
                f"head='flattened' cannot handle {n_nodes:,} labels: it would have {n_weights:,} "
                f"weights, and need {16 * n_weights / 1e9:.0f} GB to train. Use head='tied'."
            )
        n_edges = n_nodes * min(self.n_peers or n_nodes, n_nodes)
        if self.gcn_strategy is not None and n_edges > _MOST_PEER_EDGES:
            raise ValueError(
                f"n_peers={self.n_peers} gives {n_nodes:,} labels {n_edges:,} links, over the "
                f"limit of {_MOST_PEER_EDGES:,}. Set n_peers to at most "
                f"{_MOST_PEER_EDGES // n_nodes}."
            )

    def _check_can_continue(self, model: PeerModel, multilabel: bool) -> None:
        kept = {name: getattr(model, name) for name in ("head", "label_dim", "gcn_strategy")}
        changed = [name for name, value in kept.items() if getattr(self, name) != value]
        if self.encoder != "auto" and os.fspath(self.encoder) != model.encoder_name:
            changed.append("encoder")
        if self.prompt not in (None, model.tokenizer.prompt):
            changed.append("prompt")
        if not multilabel and (self.loss == "auto") != model.sums_paths:
            changed.append("loss")
        if multilabel != model.space.multilabel:
            changed.append("the number of labels a document")
        if changed:
            raise ValueError(
                f"warm_start cannot continue a model after a change of {' and '.join(changed)}. "
                "Set warm_start=False to start afresh."
            )

    def _fit_model(
        self,
        request: FitRequest,
        earlier: WarmStartState | None = None,
        *,
        has_calibration: bool = False,
    ) -> tuple[PeerModel, HeldOut | None]:
        self._check_size(len(request.data.graph))
        settings = self._settings(PeerSettings, loop=self._loop)
        plan: Any = partial(self._plan, for_stacking=bool(settings.scorers))
        if earlier is not None and self.validation_fraction != 0:
            plan = partial(earlier.plan, usual=plan)
        train = partial(fit_peer, settings, request.unlabelled, earlier)
        return self._train_by_plan(request, plan, train, has_calibration=has_calibration)

    def _fit_with_decisions(self, request: FitRequest) -> tuple[Any, Decisions, HeldOut | None]:
        if request.earlier is None:
            return super()._fit_with_decisions(request)
        before: Any = request.earlier
        data = request.data
        earlier = WarmStartState(
            before.model, before.decisions, data.graph, data.sketch.fingerprints
        )
        data = earlier.counted_in(data)
        keeps = self.calibrate and request.plan is None and earlier.keeps_calibration(data)
        model, held_out = self._fit_model(
            replace(request, data=data), earlier, has_calibration=keeps
        )
        decisions = Decisions.fit(data, held_out if self.calibrate else None)
        if keeps:
            decisions = decisions.calibrated_like(earlier.decisions, *earlier.pairs)
        return model, decisions.after(earlier.decisions), held_out

    def _reads_names(self) -> bool:
        return self.head == "tied"

    @property
    def weights_(self) -> dict[str, float]:
        return {} if self._model.stack is None else dict(self._model.stack.stacker.weights)

    @property
    def encoder_(self) -> str:
        return self._model.encoder_name

    @property
    def adjacency_(self) -> Any:
        return self._model.adjacency

    @property
    def relevancy_(self) -> Any:
        return self._model.relevancy

    @property
    def confusion_(self) -> Any:
        return self._model.confusion

    @property
    def label_embeddings_(self) -> Any:
        return self._model.label_embeddings
