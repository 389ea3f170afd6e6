"""PeerHTC's own parameters, and what their "auto" values stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skhtc._encoders.huggingface import layers_of
from skhtc._scorers.corpus import SCORERS
from skhtc._scorers.linear import TermClassifier
from skhtc._scorers.mentions import Mentions
from skhtc._stacking.scorer import Scorer
from skhtc.neural._settings import LoopSettings

# With fewer documents a label, large steps and sharp attention would undo the tied head's start.
SUFFICIENT_DOCUMENTS, MIN_SUFFICIENCY = 10, 0.03
EPOCHS, FEW_EPOCHS, FLATTENED_EPOCHS = 3, 2, 6
MIN_STEPS, MIN_FROZEN_STEPS = 150, 100  # small data gets more epochs, to make so many
ENCODER_RATE, AT_WIDTH = 2e-4, 384  # a wider encoder's learning rate is lower in proportion
HEAD_RATE, FROZEN_HEAD_RATE, FLATTENED_HEAD_RATE = 1e-3, 3e-3, 1e-4
ATTENTION_SHARPNESS = 4.0
TOKEN_DROPOUT = 0.1
# The scorers' encoder keeps all that fine-tuning changed only with so many documents.
DOCUMENTS_TO_KEEP_ALL = 6000
TOKENS_A_TEXT = 64  # that the upper layers train on in an epoch, on a CPU
# A label with fewer documents also trains on its name and on some of its descriptions.
ENOUGH_DOCUMENTS, MAX_DESCRIPTIONS = 8, 8


@dataclass(frozen=True)
class PeerSettings:
    """Each field but `loop` is the estimator's parameter of that name."""

    loop: LoopSettings
    encoder: Any
    revision: str | None
    prompt: str | None
    max_length: int | str
    gcn_strategy: str | None
    adjacency: str
    tau: float
    head: str
    loss: str
    label_dim: int
    n_peers: int | None
    n_exemplars: int
    word_model: bool
    mentions: bool
    warmup_epochs: int
    retrain: bool
    learning_rate: float | str
    head_learning_rate: float | str
    dropout: float
    freeze_encoder: bool
    frozen_layers: int | str
    memory: Any
    device: str
    precision: str

    @property
    def needs_warm_up(self) -> bool:
        return self.gcn_strategy is not None or self.tau > 0

    @property
    def scorers(self) -> list[type[Scorer]]:
        """Those that are stacked with the network."""
        is_on = {TermClassifier: self.word_model, Mentions: self.mentions}
        return [kind for kind in SCORERS if is_on.get(kind, self.n_exemplars > 0)]

    def epochs(self, n_rows: int, data_sufficiency: float) -> int:
        if self.head != "tied":
            return self.loop.count_epochs(n_rows, FLATTENED_EPOCHS)
        # The tied head starts from what is known, and soon has a few documents a label by heart.
        usual = EPOCHS if data_sufficiency == 1 else FEW_EPOCHS
        min_steps = MIN_FROZEN_STEPS if self.freeze_encoder else MIN_STEPS
        return self.loop.count_epochs(n_rows, usual, min_steps)

    def n_frozen_layers(self, encoder: Any) -> int | None:
        """None stands for the whole encoder."""
        wanted, n_layers = self.frozen_layers, len(layers_of(encoder))
        if self.freeze_encoder:
            return None
        if isinstance(wanted, str):
            return n_layers // 2
        if wanted and wanted >= n_layers:
            remedy = f"fewer than its {n_layers} layers" if n_layers else "0 with this architecture"
            raise ValueError(f"frozen_layers={wanted} does not suit the encoder. Use {remedy}.")
        return int(wanted)

    def encoder_rate(self, encoder: Any) -> float:
        if not isinstance(self.learning_rate, str):
            return self.learning_rate
        return ENCODER_RATE * min(1, AT_WIDTH / encoder.config.hidden_size)

    def head_rate(self, data_sufficiency: float) -> float:
        if not isinstance(self.head_learning_rate, str):
            return self.head_learning_rate
        if self.head == "flattened":
            return FLATTENED_HEAD_RATE
        return data_sufficiency * (FROZEN_HEAD_RATE if self.freeze_encoder else HEAD_RATE)


def data_sufficiency(n_documents: int, n_labels: int) -> float:
    return float(np.clip(n_documents / n_labels / SUFFICIENT_DOCUMENTS, MIN_SUFFICIENCY, 1))


def share_of_fine_tuning(n_documents: int) -> float:
    return min(1.0, (n_documents / DOCUMENTS_TO_KEEP_ALL) ** 0.5)
