"""The PeerHTC estimator."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import joblib
import numpy as np
from filelock import FileLock

from ... import _validation as check
from ..._training_set import HeldOut, TrainingSet
from ...hierarchy import Hierarchy
from .._estimator import AUTO, LOOP_RULES, SHARE, NeuralClassifier
from .._hub import load_encoder, load_tokenizer
from .._tokens import Sequences, Tokenizer
from ._confusion import importance_of
from ._heads import FLATTENED_LAYERS
from ._label_encoder import group_bounds
from ._model import PeerModel
from ._relevancy import random_adjacency
from ._stages import Stages, WarmUp, label_embeddings
from ._states import COST_OF_ENCODING, COST_OF_SCORING

_MOST_HEAD_WEIGHTS = 1_000_000_000
_MOST_PEER_EDGES = 4_000_000


class PeerHTCClassifier(NeuralClassifier):
    """PeerHTC (Song, Wang and Yang, 2023): a transformer helped by the links between labels.

    Label embeddings pass through a TreeLSTM over the hierarchy and a GCN over peer labels, and
    then attend to the text. A warm-up stage finds which labels are peers and which are confused;
    the main stage trains with that graph, and with more weight on the confusable documents.

    The defaults are tuned for accuracy and speed; :meth:`from_paper` gives the published model.

    Parameters
    ----------
    encoder : str or path, default="sentence-transformers/all-MiniLM-L6-v2"
        A Hugging Face encoder, by name or folder.
    gcn_strategy : {"whole_hierarchy", "level_wise"} or None, default="whole_hierarchy"
        Whether any labels may be peers (eq. 2), or only those of one level (eq. 1), or none.
    adjacency : {"rank", "embedding"}, default="rank"
        Peers by the rank correlation of the warm-up's probabilities (eq. 3), or by the cosine of
        its label embeddings (eq. 4).
    tau : float, default=1.2
        How much confusable documents are weighted up (eq. 6). With 0 and no `gcn_strategy`, this
        is the paper's NA model, and there is no warm-up.
    head : {"tied", "flattened"}, default="tied"
        "tied" starts each label at the embedding of its name, and scales to many labels.
        "flattened" is the paper's, with 2.6 million weights a label at ``label_dim=256``.
    loss : {"auto", "bce"}, default="auto"
        "auto" is a softmax over paths where each document has one, and otherwise the paper's
        binary cross-entropy.
    label_dim : int, default=64
        The width of the TreeLSTM and the GCN.
    n_peers : int or None, default=16
        How many peers each label keeps. None keeps all.
    n_exemplars : int, default=32
        Under the softmax over paths, keep the vectors of up to this many training documents a
        label. Training draws each text towards those of its label, and a prediction favours a label
        whose nearest one is close. It helps rare labels.
    epochs : int or "auto", default="auto"
        Of the main stage. "auto" is 4, or 8 with a frozen encoder, and more for small data.
    warmup_epochs : int, default=1
        After a long warm-up, the training labels are no longer confused and `tau` does little.
    retrain : bool, default=False
        Start the main stage afresh, and not from the warm-up's weights.
    learning_rate : float, default=1e-4
        Of the encoder.
    head_learning_rate : float or "auto", default="auto"
        Of the rest. "auto" suits `head` and `freeze_encoder`.
    dropout : float, default=0.0
        In the encoder under the tied head, and in the flattened head.
    token_dropout : float, default=0.1
        The share of tokens left out of each training text.
    max_length : int, default=256
        Tokens read of each text, at most the encoder's limit.
    freeze_encoder : bool, default=False
        Encode each text once and train only the rest, which is many times faster.
    memory : str, path or joblib.Memory, optional
        Caches the warm-up, so that fits that differ only in `tau`, `adjacency` or `epochs` share
        it, across processes too.
    {shared_loop}
    {shared_parameters}
    verbose : bool or "auto", default="auto"
        Show a progress bar. "auto" does so in a terminal or a notebook.

    Attributes
    ----------
    {shared_attributes}
    adjacency_ : sparse array of shape (n_nodes, n_nodes), or None
        The peer graph that the warm-up found, with which the main stage starts.
    relevancy_ : sparse array of shape (n_nodes, n_nodes), or None
        The same, among the labels of each level. Across levels, a label's own ancestors and
        descendants crowd out its other peers.
    confusion_ : sparse array of shape (n_nodes, n_nodes), or None
        The warm-up's confusion (eq. 5).
    label_embeddings_ : ndarray of shape (n_nodes, width)
        H*, after training.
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

    _rules: ClassVar = LOOP_RULES | {
        "encoder": check.instance_of("a model's name or folder", str, os.PathLike),
        "gcn_strategy": check.one_of("whole_hierarchy", "level_wise", None),
        "adjacency": check.one_of("rank", "embedding"),
        "tau": check.number(0, 20),
        "head": check.one_of("tied", "flattened"),
        "loss": check.one_of("auto", "bce"),
        "label_dim": check.integer(1),
        "n_peers": check.NONE | check.integer(1),
        "n_exemplars": check.integer(0),
        "warmup_epochs": check.integer(1),
        "retrain": check.BOOLEAN,
        "learning_rate": check.POSITIVE,
        "head_learning_rate": check.POSITIVE | AUTO,
        "dropout": SHARE,
        "freeze_encoder": check.BOOLEAN,
        "memory": check.NONE | check.FOLDER | check.instance_of("a joblib.Memory", joblib.Memory),
    }

    def __init__(
        self,
        encoder: str | os.PathLike[str] = "sentence-transformers/all-MiniLM-L6-v2",
        *,
        gcn_strategy: str | None = "whole_hierarchy",
        adjacency: str = "rank",
        tau: float = 1.2,
        head: str = "tied",
        loss: str = "auto",
        label_dim: int = 64,
        n_peers: int | None = 16,
        n_exemplars: int = 32,
        epochs: int | str = "auto",
        warmup_epochs: int = 1,
        retrain: bool = False,
        learning_rate: float = 1e-4,
        head_learning_rate: float | str = "auto",
        dropout: float = 0.0,
        token_dropout: float = 0.1,
        max_length: int = 256,
        freeze_encoder: bool = False,
        memory: Any = None,
        batch_size: int | str = "auto",
        gradient_accumulation: int = 1,
        schedule: str = "linear",
        weight_decay: float = 0.01,
        validation_fraction: float | str = "auto",
        patience: int | None = 5,
        checkpoint: str | os.PathLike[str] | None = None,
        device: str = "auto",
        precision: str = "auto",
        compile: bool = False,
        hierarchy: Hierarchy | None = None,
        decoder: str = "best_path",
        threshold: str | float = "balanced",
        min_confidence: float | None = None,
        target_precision: float | None = None,
        calibrate: bool = True,
        random_state: Any = 0,
        verbose: bool | int | str = "auto",
    ) -> None:
        self.encoder = encoder
        self.gcn_strategy = gcn_strategy
        self.adjacency = adjacency
        self.tau = tau
        self.head = head
        self.loss = loss
        self.label_dim = label_dim
        self.n_peers = n_peers
        self.n_exemplars = n_exemplars
        self.epochs = epochs
        self.warmup_epochs = warmup_epochs
        self.retrain = retrain
        self.learning_rate = learning_rate
        self.head_learning_rate = head_learning_rate
        self.dropout = dropout
        self.token_dropout = token_dropout
        self.max_length = max_length
        self.freeze_encoder = freeze_encoder
        self.memory = memory
        self.batch_size = batch_size
        self.gradient_accumulation = gradient_accumulation
        self.schedule = schedule
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.checkpoint = checkpoint
        self.device = device
        self.precision = precision
        self.compile = compile
        self.hierarchy = hierarchy
        self.decoder = decoder
        self.threshold = threshold
        self.min_confidence = min_confidence
        self.target_precision = target_precision
        self.calibrate = calibrate
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """The published model and settings, on bert-base-uncased.

        The paper gives no number of epochs, so each stage runs up to 20, with early stopping.
        """
        published: dict[str, Any] = {
            "encoder": "google-bert/bert-base-uncased",
            "head": "flattened",
            "loss": "bce",
            "label_dim": 256,
            "n_peers": None,
            "n_exemplars": 0,
            "epochs": 20,
            "warmup_epochs": 20,
            "retrain": True,
            "learning_rate": 1e-5,
            "head_learning_rate": 1e-5,
            "dropout": 0.1,
            "token_dropout": 0.0,
            "max_length": 100,
            "batch_size": 64,
            "schedule": "constant",
            "weight_decay": 1e-7,
            "validation_fraction": 15 / 85,
            "threshold": 0.5,
            "calibrate": False,
        }
        return cls(**published | overrides)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        X_unlabeled: Any = None,
    ) -> Self:
        """Run both stages. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : list, array, Series or one-column frame of n_samples texts
        y : labels, in any of the five forms
            See :doc:`/labels`.
        sample_weight : array-like of shape (n_samples,), optional
        X_val, y_val : optional
            Data to validate and calibrate on, in place of a part of `X`.
        X_unlabeled : texts, optional
            Find the peers on these texts, and not on `X`: the paper's "rank-test".
        """
        if X_unlabeled is not None:
            if self.adjacency != "rank" or self.gcn_strategy is None:
                raise ValueError("X_unlabeled needs adjacency='rank' and a gcn_strategy.")
            X_unlabeled = check.check_texts(X_unlabeled, "X_unlabeled")
        return self._fit(X, y, sample_weight, X_val, y_val, unlabelled=X_unlabeled)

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

    def _fit_model(
        self, data: TrainingSet, seed: int, unlabelled: list[str] | None = None
    ) -> tuple[PeerModel, HeldOut | None]:
        self._check_size(len(data.hierarchy))
        data, rows, hardware, seed = self._set_up(data, seed)
        if self.memory is not None and hardware.n_ranks > 1:
            raise ValueError("memory cannot be used with several ranks. Use checkpoint instead.")
        tokenizer = load_tokenizer(self.encoder, self.max_length, data.X, special=True)
        with hardware.seeded(seed):
            config, pretrained = load_encoder(self.encoder)
        tokens, extra = tokenizer(data.X), tokenizer(unlabelled) if unlabelled else None
        model = self._untrained_model(tokenizer, config, data, seed)
        key = warm_up_key = ""
        if self.memory is not None or self.checkpoint is not None:  # hashing takes a moment
            arrays = {name: tensor.numpy() for name, tensor in pretrained.items()}
            inputs = joblib.hash(
                (tokens, extra, tokenizer, config, arrays, seed, repr(hardware.dtype))
            )
            key = self._fingerprint(data, inputs)
            warm_up_key = self._fingerprint(data, inputs, ignore=("tau", "adjacency", "epochs"))
        epochs = self._count_epochs(len(rows), 8 if self.freeze_encoder else 4)
        n_passes = epochs + self._warm_up_passes + COST_OF_ENCODING * self.freeze_encoder
        advice = (
            "Use a GPU or a lower max_length."
            if self.freeze_encoder
            else "Use a GPU or freeze_encoder=True."
        )
        with self._trainer(
            data, rows, tokens, hardware, seed, key=key, n_passes=n_passes, advice=advice
        ) as trainer:
            rates = None if self.freeze_encoder else self.learning_rate, self._head_rate()
            stages = Stages(
                trainer,
                model,
                pretrained,
                *rates,
                self.n_peers,
                self.n_exemplars * model.sums_paths,
            )
            importance, weights = data.indicator.astype(np.float32), None
            self.adjacency_ = self.relevancy_ = self.confusion_ = None
            if self._warm_up_passes:
                warm_up = self._warm_up(stages, extra, warm_up_key)
                importance, weights = (
                    importance_of(data.indicator, warm_up.confusion, self.tau),
                    warm_up.weights,
                )
                self.confusion_ = warm_up.confusion
                if graphs := warm_up.rank_graphs:
                    if self.adjacency == "embedding":
                        graphs = stages.peer_graphs(warm_up.label_embeddings)
                    self.adjacency_, self.relevancy_ = graphs
            network = stages.start(self.adjacency_, weights)
            stages.train(network, "main", epochs, importance)
            held_out = stages.finish(network)
        self.label_embeddings_ = label_embeddings(network)
        return replace(model, adjacency=self.adjacency_, weights=network.weights()), held_out

    def _untrained_model(
        self, tokenizer: Tokenizer, config: str, data: TrainingSet, seed: int
    ) -> PeerModel:
        bounds = group_bounds(data.space, self.gcn_strategy)
        return PeerModel(
            tokenizer=tokenizer,
            encoder_config=config,
            space=data.space,
            head=self.head,
            label_dim=self.label_dim,
            gcn_strategy=self.gcn_strategy,
            adjacency=random_adjacency(bounds, self.n_peers, seed) if self.gcn_strategy else None,
            sums_paths=self.loss == "auto" and not data.several,
            dropout=float(self.dropout),
            weights={},
            device=self.device,
            precision=self.precision,
        )

    @property
    def _warm_up_passes(self) -> float:
        is_needed = self.gcn_strategy is not None or self.tau > 0
        return self.warmup_epochs + COST_OF_SCORING if is_needed else 0

    def _head_rate(self) -> float:
        if not isinstance(self.head_learning_rate, str):
            return self.head_learning_rate
        return 1e-4 if self.head == "flattened" else 3e-3 if self.freeze_encoder else 1e-3

    def _warm_up(self, stages: Stages, unlabelled: Sequences | None, key: str) -> WarmUp:
        """Run the warm-up, or fetch it from `memory`."""
        compute = partial(
            stages.warm_up, self.warmup_epochs, unlabelled, keep_weights=not self.retrain
        )
        memory, trainer = self.memory, stages.trainer
        if not isinstance(memory, joblib.Memory):
            memory = joblib.Memory(memory and Path(memory).expanduser(), verbose=0)
        if memory.location is None:
            return compute()
        # Whoever comes second waits for the first, and then finds the result.
        with FileLock(Path(memory.location) / f"skhtc-{key}.lock"):
            warm_up = memory.cache(_warm_up, ignore=["compute"])(key, compute)
        if not trainer.history:
            trainer.progress.skip(self._warm_up_passes * len(trainer.rows))
            trainer.history = warm_up.history
        return warm_up

    @property
    def _saved_as(self) -> dict[str, Any]:
        return {"memory": getattr(self.memory, "location", self.memory)}


def _warm_up(key: str, compute: Callable[[], WarmUp]) -> WarmUp:
    return compute()
