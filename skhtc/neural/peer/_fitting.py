"""One run of PeerHTC's training: encoding, Algorithm 1, and then the stack."""

from dataclasses import replace
from functools import partial

import joblib
import numpy as np

from skhtc._decisions.query import HeldOut
from skhtc._encoders.encoder import states_or_tokens
from skhtc._encoders.tokens import SampledTokens, Sequences
from skhtc._inputs.inputs import Inputs
from skhtc._utils.memory import cache_folder
from skhtc.neural._settings import Run
from skhtc.neural._training import Trainer, monitoring
from skhtc.neural.peer import _settings as auto
from skhtc.neural.peer._finishing import Finishing
from skhtc.neural.peer._model import PeerModel
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._origin import Origin
from skhtc.neural.peer._rows import TrainingRows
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
    return _Fit(settings, unlabelled, earlier, run).train()


class _Fit:
    def __init__(
        self, settings: PeerSettings, pool: Inputs | None, earlier: WarmStartState | None, run: Run
    ) -> None:
        self.settings, self.pool, self.earlier, self.run = settings, pool, earlier, run
        self.rows = TrainingRows(settings, run, earlier)
        data, space = self.rows.with_names, run.data.space
        self.sufficiency = auto.data_sufficiency(len(run.rows), len(space.candidates))
        if earlier is None:
            self.origin = Origin.pretrained(settings, data, self.sufficiency, run.seed)
        else:
            self.origin = Origin.earlier(settings, space, earlier)
        model = self.origin.model
        self.texts, self.validation, self.unlabelled = (
            model.tokenizer.with_tokens([] if X is None else model.texts(X))
            for X in (data.X, run.validation, pool)
        )
        model.tokenizer = model.tokenizer.trained_on(self.texts.texts)
        self.n_frozen_layers = settings.n_frozen_layers(self.origin.encoder)

    def train(self) -> tuple[PeerModel, HeldOut | None]:
        settings, run, rows = self.settings, self.run, self.rows
        key, warm_up_key = self._keys()
        work = sum(self._epochs) * len(rows.to_train_on)
        remedy = "a lower max_length" if settings.freeze_encoder else "freeze_encoder=True"
        with monitoring(
            settings.loop, run.hardware, key, work, f"Use a GPU or {remedy}."
        ) as monitors:
            trainer = Trainer(settings.loop, run, rows.with_names, rows.to_train_on, monitors)
            frozen, states, held_out_states = self._run_frozen_layers(trainer)

            stages = self._stages(trainer, frozen)
            model, network = self._start_main_stage(stages, warm_up_key)
            main_stage(stages, network, model.confusion, settings.tau)
            network.exemplars = None
            if settings.n_exemplars and self.earlier is None:
                # A few documents distort the vectors more than they improve them.
                share = auto.share_of_fine_tuning(len(run.data))
                network.interpolate_encoder(self.origin.encoder, share)
            model.weights, model.history = network.weights(), trainer.history
            model.label_embeddings = network.label_embeddings()

            finishing = Finishing(model, network, stages, frozen, states, held_out_states, run)
            data = rows.with_absent
            vectors, held_out = finishing.stack(settings.scorers, data, self.pool, self.earlier)
        model.record = rows.record(vectors)
        return model, held_out

    @property
    def _epochs(self) -> tuple[int, int]:
        """Of the warm-up, and of the main stage."""
        settings, n_rows = self.settings, len(self.rows.to_train_on)
        if self.earlier is not None:
            return 0, settings.loop.count_epochs(n_rows, auto.FEW_EPOCHS, min_steps=0)
        warm_up = settings.warmup_epochs if settings.needs_warm_up else 0
        return warm_up, settings.epochs(n_rows, self.sufficiency)

    def _keys(self) -> tuple[str, str]:
        """Of the whole fit, and of its warm-up."""
        loop = self.settings.loop
        if self.settings.memory is None and loop.checkpoint is None:  # hashing takes a moment
            return "", ""
        tokens = self.texts.tokens, self.validation.tokens, self.unlabelled.tokens
        digest = joblib.hash((tokens, self.origin.identity, self.rows.to_train_on))
        of_main_stage = "tau", "adjacency", "epochs"
        return loop.fingerprint(self.run, digest), loop.fingerprint(self.run, digest, of_main_stage)

    def _run_frozen_layers(self, trainer: Trainer) -> tuple[FrozenLayers, Sequences, Sequences]:
        """Feed the trainer their states. Return all those of its rows, and of the plan's source."""
        (model, encoder, _), tokens = self.origin, self.texts.tokens
        smallest = replace(model, head="tied", adjacency=None)  # only its encoder is used
        network = build_network(smallest, encoder, self.n_frozen_layers, trainer, {})
        folder = cache_folder(self.settings.memory)
        frozen = FrozenLayers(model, network, trainer.hardware, trainer.progress, folder)
        cost = COST_OF_ENCODING
        if self.n_frozen_layers is not None:
            cost = COST_OF_LOWER_LAYERS * len(tokens.items) / self._sampled(tokens).lengths.sum()
        states = frozen.run(self.texts, cost)
        held_out = frozen.run(self.validation, cost) if self.validation.texts else states
        # Lower states hold each token's context, so the upper layers can train on a sample of them.
        # The same does to compare epochs.
        if self.n_frozen_layers is not None and states is not tokens:
            trainer.feed(self._sampled(states), self._sampled(held_out), auto.TOKEN_DROPOUT)
        else:
            trainer.feed(states, held_out, auto.TOKEN_DROPOUT)
        if len(directions := self.rows.absent.directions):
            n_documents = len(self.run.data)
            length = np.linalg.norm(mean_states(network, trainer, n_documents), axis=1).mean()
            stand_in(states, n_documents + np.arange(len(directions)), length * directions)
        return frozen, states, held_out

    def _sampled(self, whole: Sequences) -> SampledTokens:
        if self.settings.loop.token_dropout != "auto":
            return SampledTokens(whole, whole.lengths)
        return SampledTokens(whole, np.minimum(whole.lengths, auto.TOKENS_A_TEXT))

    def _stages(self, trainer: Trainer, frozen: FrozenLayers) -> PeerStages:
        settings, (model, encoder, _) = self.settings, self.origin
        draws_neighbours = model.sums_paths and not settings.freeze_encoder
        whole_encoder = frozen.in_eight_bits if settings.freeze_encoder else None
        return PeerStages(
            trainer,
            model,
            encoder,
            self.n_frozen_layers,
            self._epochs,
            settings.encoder_rate(encoder),
            settings.head_rate(self.sufficiency),
            n_exemplars=settings.n_exemplars if draws_neighbours else 0,
            n_documents=len(self.run.data),
            first_name=len(self.rows.with_absent),
            unlabelled=None
            if self.pool is None
            else states_or_tokens(whole_encoder, self.unlabelled),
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
