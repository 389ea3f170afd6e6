"""After training: the documents' final vectors, and the stack that is fitted to them."""

from dataclasses import dataclass, replace

import numpy as np

from skhtc._decisions.query import HeldOut
from skhtc._encoders.tokens import Sequences
from skhtc._inputs.inputs import Inputs
from skhtc._labels.training_set import TrainingSet
from skhtc._scorers.corpus import build_corpus, sample_of_pool
from skhtc._scorers.label_texts import LabelTexts
from skhtc._scorers.names import LabelEmbeddings
from skhtc._scorers.prototypes import NO_ROW
from skhtc._stacking.fitting import Fold, fit_stack, score_folds, with_costly_scorer
from skhtc._stacking.scorer import Corpus, Documents, Scorer
from skhtc._tfidf.tfidf import NoTermsError
from skhtc._utils.ragged import Array
from skhtc.neural._network import Batches, infer_arrays
from skhtc.neural._settings import Run
from skhtc.neural._training import HeldOutTexts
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
    kept: Sequences  # what the frozen layers made of the trainer's rows
    run: Run

    def __post_init__(self) -> None:
        network, trainer = self.network, self.stages.trainer
        self._documents: Batches = self.kept
        if network.n_frozen_layers is None:
            self._encoder = self.frozen.in_eight_bits
        elif encoder := self.model.in_eight_bits(network.encoder, trainer.hardware):
            self._encoder = encoder
            self._documents = through_upper_layers(self.kept, network, self.model)
            held_out = through_upper_layers(trainer.held_out.sequences, network, self.model)
            trainer.held_out = HeldOutTexts(self.run.plan, held_out)
            network.freeze(None)
        else:
            self._encoder = None
        self.model.adopt(network, self._encoder)

    def stack(
        self,
        kinds: list[type[Scorer]],
        data: TrainingSet,
        unlabelled: Inputs | None,
        earlier: WarmStartState | None,
    ) -> tuple[Array | None, HeldOut | None]:
        """Give the model its stack. Return the vectors of `data`, and the held-out scores."""
        model, trainer, (_, plan, hardware, _, query) = self.model, self.stages.trainer, self.run
        earlier = earlier if earlier is not None and earlier.keeps_encoder else None
        is_wanted = bool(kinds) and (earlier is None or earlier.model.stack is not None)
        corpus = self._corpus(data, unlabelled, earlier) if is_wanted else None
        if corpus is None:
            return None, trainer.score_held_out(self.network, query)
        scores, validation = None, None
        if plan:
            function, sequences = self.network.label_scores, trainer.held_out.sequences
            scores, vectors = hardware.agree_on(
                infer_arrays(self.network, sequences, plan.rows, hardware, function)
            )
            held_out = Documents(
                plan.source.X.take(plan.rows), vectors=vectors, network_scores=scores
            )
            validation = held_out if plan.validation is not None else None
        trainer.progress.describe("stacking")
        if earlier is None:
            stack, _, folds = fit_stack(corpus, kinds, plan, validation)
            folds = [
                f._replace(documents=replace(f.documents, network_scores=scores)) for f in folds
            ]
            stack = with_costly_scorer(stack, corpus, NetworkScores(model.space), folds)
        else:
            stack, folds = earlier.stack(corpus, kinds, []), []
            if plan:
                scorers = earlier.stack(corpus, kinds, plan.folds).scorers
                folds = [
                    Fold(scorers, corpus.with_terms(held_out), plan.source.labels_of(plan.rows))
                ]
        model.features, model.stack = corpus.features, stack
        return corpus.documents.vectors, score_folds(stack, folds, plan, query, model.n_threads)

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
        if data is not self.run.data:  # it has absent exemplars
            own = self.run.data.source_rows
            own = np.arange(len(self.run.data)) if own is None else own
            data.source_rows = np.pad(own, (0, len(data) - len(own)), constant_values=NO_ROW)
        features = None if earlier is None else earlier.model.features
        try:
            return build_corpus(data, vectors, embeddings, pool, seed, n_threads, features)
        except NoTermsError:
            return None

    def _encode(self, texts: list[str]) -> Array:
        tokens = self.model.tokenizer(texts)
        batches = (
            tokens if self._encoder is None else self._encoder.token_states(texts, tokens.lengths)
        )
        return self._vectors(batches, len(texts))

    def _vectors(self, batches: Batches, n_rows: int) -> Array:
        if n_rows == 0:
            return np.zeros((0, self.network.width), dtype=np.float16)
        vectors = self.stages.vectors(self.network, batches, np.arange(n_rows))
        return self.run.hardware.agree_on(vectors.astype(np.float16))
