"""The local-per-node CNN estimator."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skhtc._decisions.query import HeldOut
from skhtc._encoders.hardware import Hardware
from skhtc._labels.training_set import TrainingSet
from skhtc._local.branches import Branches
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.ragged import Array, SparseRows
from skhtc.base._problem import FitRequest
from skhtc.neural._estimator import SHARE, NeuralClassifier, documented
from skhtc.neural._settings import Run
from skhtc.neural._training import Loss, Stage, Trainer, monitoring
from skhtc.neural.cnn._model import CNNModel
from skhtc.neural.cnn._vectors import NOT_SAVED, starting_vectors

_MOST_SMOOTHED = 7


def local_loss(branches: Branches, data: TrainingSet, smoothing: float, hardware: Hardware) -> Loss:
    """Binary cross-entropy, in which each head hears only its parent's documents."""
    members, positives = (matrix.tocsr() for matrix in branches.examples(data))
    # Among many siblings, the negatives' smoothing must not add up to a label of its own.
    n_siblings = np.diff(branches.starts)[branches.runs]
    low, high = smoothing * np.minimum(1, _MOST_SMOOTHED / n_siblings), 1 - smoothing
    heads_of_run = SparseRows.one_each(branches.runs).select(~branches.is_certain)
    heads_of_run = heads_of_run.to_csr(members.shape[1]).T.tocsr()

    def loss(logits: Tensor, rows: Array) -> Tensor:
        documents, heads = (members[rows] @ heads_of_run).nonzero()
        if len(heads) == 0:  # there is nothing to choose
            return 0 * logits.sum(dim=1)
        targets = np.where(positives[rows[documents], heads], high, low[heads])
        places = hardware.tensor(documents.astype(np.int64))
        losses = functional.binary_cross_entropy_with_logits(
            logits[places, hardware.tensor(heads.astype(np.int64))],
            hardware.tensor(targets.astype(np.float32)),
            reduction="none",
        )
        return losses.new_zeros(len(rows)).index_add(0, places, losses)

    return loss


@documented
@dataclass(eq=False, repr=False)
class LocalPerNodeCNN(NeuralClassifier):
    """One convolutional trunk with a binary head for each node (Krendzelak and Jakab).

    Each head learns from its node's documents and those of the node's siblings. The defaults are
    tuned for accuracy; :meth:`from_paper` gives the published settings.

    Parameters
    ----------
    embeddings : str, path or mapping, optional
        None learns word vectors from scratch (CNN-rand). Otherwise a word2vec, GloVe or fastText
        ``.vec`` file, which needs gensim; a mapping of words to vectors; or a Hugging Face
        encoder, by name or folder, for its token table. Of a file or a mapping, the model keeps
        only the words of the training texts.
    freeze_embeddings : bool, default=True
        Whether pretrained vectors stay fixed (CNN-stat), or train on.
    embedding_dim : int, default=128
        The length of vectors that are learned from scratch.
    filter_sizes : tuple of int, default=(1, 2)
        The widths of the filters, in tokens.
    n_filters : int, default=1024
        The number of filters of each width.
    epochs : int or "auto", default="auto"
        The passes over the training documents. "auto" is 10, or 16 with frozen vectors, and more
        for small data.
    learning_rate : float, default=0.002
        The highest learning rate of AdamW.
    dropout : float, default=0.3
        The share of the pooled features that training drops.
    label_smoothing : float, default=0.05
        How far the heads' targets lie from 0 and 1.
    token_dropout : float or "auto", default="auto"
        The share of tokens left out of each training text. "auto" is 0.4 if the texts average
        over 50 tokens, and otherwise 0.1.
    max_length : int, default=400
        How many tokens of each text are read.
    {shared_loop}
    {shared_parameters}
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar. "auto" does so in a terminal or a notebook.

    Attributes
    ----------
    {shared_attributes}
    history_ : list of dict
        Each epoch's ``stage``, ``epoch``, ``loss``, ``validation_score`` and ``seconds``.

    Examples
    --------
    >>> from skhtc import LocalPerNodeCNN
    >>> texts = ["a fast serve", "a late goal", "a quantum field", "a living cell"]
    >>> labels = ["Sport > Tennis", "Sport > Football", "Science > Physics", "Science > Biology"]
    >>> LocalPerNodeCNN().fit(texts, labels).predict(["What a fast serve"])
    array(['Sport > Tennis'], dtype=object)
    """

    stored_kind = "cnn"
    _model_type = CNNModel

    embeddings: Any = parameter(
        None,
        check.NONE
        | check.instance_of(
            "a file, an encoder or a mapping of words to vectors", str, os.PathLike, Mapping
        )
        | check.Rule("gensim's KeyedVectors", lambda value: hasattr(value, "index_to_key")),
    )
    _: KW_ONLY
    freeze_embeddings: bool = parameter(True, check.BOOLEAN)
    embedding_dim: int = parameter(128, check.integer(1))
    filter_sizes: tuple[int, ...] = parameter(
        (1, 2),
        check.Rule(
            "a tuple of positive integers",
            lambda value: (
                isinstance(value, tuple | list)
                and bool(value)
                and all(map(check.integer(1).accepts, value))
            ),
        ),
    )
    n_filters: int = parameter(1024, check.integer(1))
    learning_rate: float = parameter(0.002, check.POSITIVE)
    dropout: float = parameter(0.3, SHARE)
    label_smoothing: float = parameter(0.05, check.number(0, 0.5, closed="left"))
    max_length: int = parameter(400, check.integer(4))

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """The published CNN-rand, decoded top-down. Pass `embeddings` for CNN-stat.

        The paper gives no dropout, so it is the usual 0.5. Nor does it give the text length or
        the number of epochs, which keep their defaults.

        Parameters
        ----------
        **overrides
            Parameters that replace the published ones.

        Returns
        -------
        estimator : LocalPerNodeCNN
            An unfitted estimator.
        """
        published: dict[str, Any] = {
            "filter_sizes": (3, 4, 5),
            "n_filters": 128,
            "learning_rate": 0.001,
            "dropout": 0.5,
            "label_smoothing": 0.0,
            "token_dropout": 0.0,
            "batch_size": 64,
            "schedule": "constant",
            "weight_decay": 0.0,
            "decoder": "top_down",
            "threshold": 0.5,
            "calibrate": False,
        }
        return cls(**published | overrides)

    def _fit_model(self, request: FitRequest) -> tuple[CNNModel, HeldOut | None]:
        return self._train_by_plan(request, self._plan, self._train)

    def _train(self, run: Run) -> tuple[CNNModel, HeldOut | None]:
        (data, _, hardware, seed, query), rows, loop = run, run.rows, self._loop
        branches, texts = Branches.of(data.space), data.X.texts(self.max_length)
        with hardware.seeded(seed):
            tokenizer, table = starting_vectors(
                self.embeddings,
                [texts[row] for row in rows],
                self.embedding_dim,
                self.max_length,
                seed,
            )
            model = CNNModel(
                tokenizer=tokenizer,
                weights={"table": table},
                device=self.device,
                precision=self.precision,
                history=[],
                branches=branches,
                widths=tuple(map(int, self.filter_sizes)),
                n_filters=self.n_filters,
                dropout=self.dropout,
            )
            network = model.build()
        trains_table = self.embeddings is None or not self.freeze_embeddings
        network.table.data = torch.tensor(table)
        network.table.requires_grad_(trains_table)
        network.to(hardware.device)
        tokens = tokenizer(texts)
        epochs = loop.count_epochs(len(rows), 10 if trains_table else 16)
        trained: list[Tensor] = [p for p in network.parameters() if p.requires_grad]
        loss = local_loss(branches, data, self.label_smoothing, hardware)
        stage = Stage("main", 1, epochs, loss, [(trained, self.learning_rate)])
        others = tokens
        if run.validation is not None:
            others = tokenizer(run.validation.texts(self.max_length))
        key = (
            loop.fingerprint(run, (tokens, others, table, trains_table)) if loop.checkpoint else ""
        )
        advice = "Use a GPU, a lower max_length, or LocalPerNodeLinear."
        dropout = 0.4 if tokens.lengths.mean() > 50 else 0.1
        with monitoring(loop, hardware, key, epochs * len(rows), advice) as monitors:
            trainer = Trainer(loop, run, data, rows, monitors)
            trainer.feed(tokens, others, dropout)
            trainer.train(network, stage)
            held_out = trainer.score_held_out(network, query)
        return replace(model, weights=network.weights(), history=trainer.history), held_out

    @property
    def _stored_instead(self) -> dict[str, Any]:
        is_named = isinstance(self.embeddings, str | os.PathLike | None)
        return {} if is_named else {"embeddings": NOT_SAVED}
