"""One run of PeerHTC's training: encoding, Algorithm 1, and then the stack."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import joblib
import numpy as np

from skhtc._decisions.query import HeldOut
from skhtc._encoders.tokens import SampledTokens, Sequences
from skhtc._inputs.inputs import Inputs
from skhtc._labels.exemplars import choose_exemplars
from skhtc._labels.training_set import TrainingSet
from skhtc._scorers.label_texts import LabelTexts
from skhtc._utils.memory import cache_folder
from skhtc._utils.ragged import Array
from skhtc.neural._settings import Run
from skhtc.neural._training import HeldOutTexts, Trainer, monitoring
from skhtc.neural.peer import _settings as auto
from skhtc.neural.peer._finishing import Finishing
from skhtc.neural.peer._model import PeerModel
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._origin import Origin
from skhtc.neural.peer._record import TrainingRecord
from skhtc.neural.peer._settings import PeerSettings
from skhtc.neural.peer._stages import PeerStages, build_network, mean_states
from skhtc.neural.peer._states import FrozenLayers, stand_in
from skhtc.neural.peer._warm_start import WarmStartState
from skhtc.neural.peer._warm_up_cache import agreed_graphs, cached_warm_up
from skhtc.neural.peer.paper._algorithm import Peers, main_stage, warm_up

# Of running a text through a frozen encoder, in passes of the head over it, and of running its
# tokens through the frozen half, in passes of training the other half.
COST_OF_ENCODING, COST_OF_LOWER_LAYERS = 8.0, 0.15


def fit_peer(
    settings: PeerSettings, unlabelled: Inputs | None, earlier: WarmStartState | None, run: Run
) -> tuple[PeerModel, HeldOut | None]:
    if settings.memory is not None and run.hardware.n_ranks > 1:
        raise ValueError("memory cannot be used with several ranks. Use checkpoint instead.")
    if earlier is not None and earlier.keeps_encoder:
        settings = replace(settings, freeze_encoder=True)
    return _Fit(settings, run, unlabelled, earlier).train()


@dataclass
class _Fit:
    settings: PeerSettings
    run: Run
    unlabelled: Inputs | None
    earlier: WarmStartState | None

    def train(self) -> tuple[PeerModel, HeldOut | None]:
        settings, run, loop, data = self.settings, self.run, self.settings.loop, self._with_names
        model, encoder, identity = self._origin()
        sources = data.X, run.validation, self.unlabelled
        texts = [[] if X is None else model.texts(X) for X in sources]
        model.tokenizer = model.tokenizer.trained_on(texts[0])
        tokens = list(map(model.tokenizer, texts))
        key, warm_up_key = self._keys(tokens, identity)
        rows, n_frozen_layers = self._rows_to_train_on(), settings.n_frozen_layers(encoder)
        epochs = self._epochs(len(rows))
        remedy = "a lower max_length" if settings.freeze_encoder else "freeze_encoder=True"
        advice = f"Use a GPU or {remedy}."
        with monitoring(loop, run.hardware, key, sum(epochs) * len(rows), advice) as monitors:
            held_out = HeldOutTexts(run.plan, tokens[0])
            trainer = Trainer(
                loop,
                data,
                rows,
                tokens[0],
                held_out,
                auto.TOKEN_DROPOUT,
                run.hardware,
                run.seed,
                *monitors,
            )
            smallest = replace(model, head="tied", adjacency=None)  # only its encoder is used
            network = build_network(smallest, encoder, n_frozen_layers, trainer, {})
            frozen = FrozenLayers(
                model, network, run.hardware, trainer.progress, cache_folder(settings.memory)
            )
            kept, unlabelled = self._run_frozen_layers(frozen, trainer, texts, tokens)
            stages = PeerStages(
                trainer,
                model,
                encoder,
                n_frozen_layers,
                epochs,
                settings.encoder_rate(encoder),
                settings.head_rate(self._sufficiency),
                n_exemplars=settings.n_exemplars
                * (model.sums_paths and not settings.freeze_encoder),
                n_documents=len(run.data),
                first_name=len(self._with_absent),
                unlabelled=unlabelled,
            )
            model, network = self._start_main_stage(stages, warm_up_key)
            main_stage(stages, network, model.confusion, settings.tau)
            network.exemplars = None
            model.weights, model.history = network.weights(), trainer.history
            model.label_embeddings = network.label_embeddings()
            finishing = Finishing(model, network, stages, frozen, kept, run)
            vectors, scores = finishing.stack(
                settings.scorers, self._with_absent, self.unlabelled, self.earlier
            )
        model.record = self._record(vectors)
        return model, scores

    @cached_property
    def _sufficiency(self) -> float:
        return auto.data_sufficiency(len(self.run.rows), len(self.run.data.space.candidates))

    @cached_property
    def _absent(self) -> TrainingRecord:
        """The documents that an earlier model had, and that are not given again."""
        empty = TrainingRecord.empty(len(self.run.data.graph))
        return empty if self.earlier is None else self.earlier.absent

    @cached_property
    def _with_absent(self) -> TrainingSet:
        """The documents, and then blank ones for the absent exemplars."""
        data, labels = self.run.data, self._absent.labels[self._absent.exemplars]
        n_absent = labels.shape[0]
        return data.with_examples(data.X.imitate([""] * n_absent), labels) if n_absent else data

    @cached_property
    def _with_names(self) -> TrainingSet:
        """Those, and then the names and descriptions of the labels that have few documents."""
        data, space = self._with_absent, self.run.data.space
        if self.settings.head != "tied":
            return data
        label_texts, texts, columns = LabelTexts.of(space), [], []
        counts = data.most_specific.sum(axis=0)[space.candidates]
        for column in np.flatnonzero(counts < auto.ENOUGH_DOCUMENTS):
            name, context = label_texts.phrasings[column][0], label_texts.contexts[column]
            described = label_texts.descriptions[column][: auto.MAX_DESCRIPTIONS]
            own = list(filter(None, dict.fromkeys([name, context, *described])))
            texts += own
            columns += [column] * len(own)
        return (
            data.with_examples(data.X.imitate(texts), space.own_labels[columns]) if texts else data
        )

    def _rows_to_train_on(self) -> Array:
        n_documents = len(self.run.data)
        rows = np.append(self.run.rows, np.arange(n_documents, len(self._with_names)))
        if self.earlier is None:
            return rows
        return self.earlier.rows_to_study(self._with_names, rows, n_documents, self.run.seed)

    def _epochs(self, n_rows: int) -> tuple[int, int]:
        """Of the warm-up, and of the main stage."""
        settings = self.settings
        if self.earlier is not None:
            return 0, settings.loop.count_epochs(n_rows, auto.FEW_EPOCHS, min_steps=0)
        warm_up = settings.warmup_epochs if settings.needs_warm_up else 0
        return warm_up, settings.epochs(n_rows, self._sufficiency)

    def _origin(self) -> Origin:
        if self.earlier is None:
            return Origin.pretrained(
                self.settings, self._with_names, self._sufficiency, self.run.seed
            )
        return Origin.earlier(self.settings, self.run.data.space, self.earlier)

    def _keys(self, *inputs: Any) -> tuple[str, str]:
        """Of the whole fit, and of its warm-up."""
        loop = self.settings.loop
        if self.settings.memory is None and loop.checkpoint is None:  # hashing takes a moment
            return "", ""
        digest = joblib.hash((inputs, self._rows_to_train_on()))
        of_main_stage = "tau", "adjacency", "epochs"
        return loop.fingerprint(self.run, digest), loop.fingerprint(self.run, digest, of_main_stage)

    def _run_frozen_layers(
        self,
        frozen: FrozenLayers,
        trainer: Trainer,
        texts: list[list[str]],
        tokens: list[Sequences],
    ) -> tuple[Sequences, Any]:
        """Hand the trainer their states. Return those of its rows, and the unlabelled batches."""
        is_whole, lengths = frozen.network.n_frozen_layers is None, tokens[0].lengths
        if not is_whole and self.settings.loop.token_dropout == "auto":
            lengths = np.minimum(lengths, auto.TOKENS_A_TEXT)
        cost = (
            COST_OF_ENCODING
            if is_whole
            else COST_OF_LOWER_LAYERS * len(tokens[0].items) / lengths.sum()
        )
        kept = trainer.sequences = frozen.run(texts[0], tokens[0], cost)
        if not is_whole and kept is not tokens[0]:
            # These states hold each token's context, so the upper layers can train on a sample.
            trainer.sequences = SampledTokens(kept, lengths)
        of_held_out = frozen.run(texts[1], tokens[1], cost) if texts[1] else kept
        trainer.held_out = HeldOutTexts(self.run.plan, of_held_out)
        if len(self._absent.exemplars):
            states = mean_states(frozen.network, trainer, len(self.run.data))
            rows = np.arange(len(self.run.data), len(self._with_absent))
            stand_in(kept, rows, np.linalg.norm(states, axis=1).mean() * self._absent.directions)
        if not texts[2]:
            return kept, None
        encoder = frozen.in_eight_bits if is_whole else None
        return kept, tokens[2] if encoder is None else encoder.token_states(
            texts[2], tokens[2].lengths
        )

    def _start_main_stage(self, stages: PeerStages, key: str) -> tuple[PeerModel, PeerNetwork]:
        settings, model, trainer = self.settings, stages.model, stages.trainer
        if not stages.epochs[0]:
            network = stages.start(model.adjacency)
            if self.earlier is not None:
                self.earlier.hand_to(network)
            return model, network
        peers = Peers(model.space, model.gcn_strategy, settings.n_peers)
        run_it = partial(warm_up, stages, model.adjacency, peers, retrain=settings.retrain)
        found = cached_warm_up(run_it, trainer, settings.memory, key, stages.epochs[0])
        graphs = found.by_rank if settings.adjacency == "rank" else found.by_embedding
        adjacency, relevancy = agreed_graphs(graphs, trainer) if graphs else (None, None)
        model = replace(model, adjacency=adjacency, relevancy=relevancy, confusion=found.confusion)
        return model, stages.start(adjacency, found.weights)

    def _record(self, vectors: Array | None) -> TrainingRecord:
        data, exemplars = self.run.data, np.zeros(0, dtype=int)
        is_held_out = ~np.isin(np.arange(len(data)), self.run.rows)
        if vectors is not None:
            exemplars = choose_exemplars(data.strata, self.settings.n_exemplars, self.run.seed)
        directions = np.zeros((0, 0)) if vectors is None else vectors[exemplars]
        own = TrainingRecord(
            data.sketch.fingerprints, data.most_specific, is_held_out, exemplars, directions
        )
        return self._absent.followed_by(own)
