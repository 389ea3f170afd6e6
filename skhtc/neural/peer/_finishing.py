"""After training: the documents' final vectors, and the stack that is fitted to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skhtc._decisions.query import HeldOut
from skhtc._encoders.encoder import states_or_tokens
from skhtc._encoders.tokens import Sequences
from skhtc._inputs.inputs import Inputs
from skhtc._labels.training_set import TrainingSet
from skhtc._scorers.corpus import build_corpus, sample_of_pool
from skhtc._scorers.label_texts import LabelTexts
from skhtc._scorers.names import LabelEmbeddings
from skhtc._stacking.fitting import fit_stack, score_folds, with_costly_scorer
from skhtc._stacking.folds import Fold
from skhtc._stacking.scorer import Corpus, Documents, Scorer
from skhtc._stacking.stack import Stack
from skhtc._tfidf.tfidf import NoTermsError
from skhtc._utils.ragged import Array
from skhtc.neural._network import Batches, infer_arrays
from skhtc.neural._settings import Run
from skhtc.neural.peer._model import PeerModel
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._stacking import NetworkScores
from skhtc.neural.peer._stages import PeerStages
from skhtc.neural.peer._states import FrozenLayers, through_upper_layers
from skhtc.neural.peer._warm_start import WarmStartState


@dataclass
class Finishing:
    """Every text is encoded as `predict` will encode it, so that held-out rows score alike."""

    model: PeerModel
    network: PeerNetwork
    stages: PeerStages
    frozen: FrozenLayers
    states: Sequences  # what the frozen layers made of the trainer's rows
    held_out_states: Sequences  # and of the plan's source
    run: Run

    def __post_init__(self) -> None:
        model, network, trainer = self.model, self.network, self.stages.trainer
        is_tuned = network.n_frozen_layers is not None
        self._documents: Batches = self.states
        trainer.held_out = self.held_out_states
        self._encoder = (
            model.in_eight_bits(network.encoder, trainer.hardware)
            if is_tuned
            else self.frozen.in_eight_bits
        )
        if is_tuned and self._encoder is not None:
            self._documents = through_upper_layers(self.states, network, model)
            trainer.held_out = through_upper_layers(self.held_out_states, network, model)
            network.freeze(None)
        model.adopt(network, self._encoder)

    def stack(
        self,
        kinds: list[type[Scorer]],
        data: TrainingSet,
        unlabelled: Inputs | None,
        earlier: WarmStartState | None,
    ) -> tuple[Array | None, HeldOut | None]:
        """Give the model its stack. Return the vectors of `data`, and the held-out scores."""
        model, plan, query = self.model, self.run.plan, self.run.query
        earlier = earlier if earlier is not None and earlier.keeps_encoder else None
        is_wanted = bool(kinds) and (earlier is None or earlier.model.stack is not None)
        corpus = self._corpus(data, unlabelled, earlier) if is_wanted else None
        if corpus is None:
            return None, self.stages.trainer.score_held_out(self.network, query)
        self.stages.trainer.progress.describe("stacking")
        if earlier is None:
            stack, folds = self._fitted_stack(corpus, kinds)
        else:
            stack, folds = self._earlier_stack(corpus, kinds, earlier)
        model.features, model.stack = corpus.features, stack
        return corpus.documents.vectors, score_folds(stack, folds, plan, query)

    def _fitted_stack(self, corpus: Corpus, kinds: list[type[Scorer]]) -> tuple[Stack, list[Fold]]:
        validation = None if self.run.validation is None else self._held_out
        stack, _, folds = fit_stack(corpus, kinds, self.run.plan, validation)
        for fold in folds:
            fold.documents.network_scores = self._held_out.network_scores
        return with_costly_scorer(stack, corpus, NetworkScores(corpus.space), folds)

    def _earlier_stack(
        self, corpus: Corpus, kinds: list[type[Scorer]], earlier: WarmStartState
    ) -> tuple[Stack, list[Fold]]:
        plan, folds = self.run.plan, []
        if plan:
            stack, labels = (
                earlier.stack(corpus, kinds, plan.folds),
                plan.source.labels_of(plan.rows),
            )
            documents = corpus.with_terms(self._held_out)
            folds.append(Fold(stack.scorers, documents, labels, stack.n_listed))
        return earlier.stack(corpus, kinds, []), folds

    @cached_property
    def _held_out(self) -> Documents:
        network, plan, hardware = self.network, self.run.plan, self.run.hardware
        batches = self.stages.trainer.held_out
        outputs = infer_arrays(network, batches, plan.rows, hardware, network.label_scores)
        scores, vectors = hardware.agree_on(outputs)
        return Documents(plan.source.X.take(plan.rows), vectors=vectors, network_scores=scores)

    def _corpus(
        self, data: TrainingSet, unlabelled: Inputs | None, earlier: WarmStartState | None
    ) -> Corpus | None:
        """None if neither the documents nor the names have any words."""
        space, seed, n_threads = data.space, self.run.seed, self.model.n_threads
        self.stages.trainer.progress.describe("encoding")
        vectors = self._vectors(self._documents, len(data))
        label_texts = LabelTexts.of(space)
        embeddings = LabelEmbeddings.of(label_texts, self._encode(label_texts.to_encode()))
        pool = None
        if (others := sample_of_pool(unlabelled, space, seed)) is not None:
            pool = Documents(others, vectors=self._encode(self.model.texts(others)))
        features = None if earlier is None else earlier.model.features
        try:
            return build_corpus(data, vectors, embeddings, pool, seed, n_threads, features)
        except NoTermsError:
            return None

    def _encode(self, texts: list[str]) -> Array:
        batches = states_or_tokens(self._encoder, self.model.tokenizer.with_tokens(texts))
        return self._vectors(batches, len(texts))

    def _vectors(self, batches: Batches, n_rows: int) -> Array:
        if n_rows == 0:
            return np.zeros((0, self.network.width), dtype=np.float16)
        vectors = self.stages.vectors(self.network, batches, np.arange(n_rows))
        return self.run.hardware.agree_on(vectors.astype(np.float16))
