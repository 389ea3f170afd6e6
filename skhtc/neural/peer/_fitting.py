"""From a training set to a PeerHTC model, afresh or from an earlier one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import joblib
import numpy as np
from filelock import FileLock

from skhtc._decisions.query import HeldOut
from skhtc._graph.names import readable_names
from skhtc._utils.memory import cache_folder
from skhtc._utils.ragged import Array
from skhtc.neural._estimator import Run
from skhtc.neural.peer._confusion import importance_of
from skhtc.neural.peer._inheritance import Inheritance
from skhtc.neural.peer._label_encoder import group_bounds
from skhtc.neural.peer._model import PeerModel
from skhtc.neural.peer._named_rows import with_named_rows, with_rows_in_front
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._record import NO_DOCUMENT, Record
from skhtc.neural.peer._relevancy import random_adjacency
from skhtc.neural.peer._stages import MAIN, Stages, WarmUp, label_embeddings
from skhtc.neural.peer._states import COST_OF_SCORING
from skhtc.text._inputs import Inputs
from skhtc.text._language import choose_encoder
from skhtc.text._pretrained import USUAL_LENGTH
from skhtc.text._runtime import LEAST_EIGHT_BIT_COSINE
from skhtc.text._tokens import Sequences
from skhtc.text._transformers import layers_of, load_encoder, load_tokenizer

if TYPE_CHECKING:
    from skhtc.neural.peer._estimator import PeerHTCClassifier

_AMPLE_DOCUMENTS = 10  # of a label
_USUAL_EPOCHS, _FEW_EPOCHS = 3, 2
_SHARPEST = 4.0
_TOKEN_DROPOUT, _TOKENS_A_TEXT = 0.1, 64
_RATE_TIMES_WIDTH = 2e-4 * 384


class Origin(NamedTuple):
    """An untrained model, with the encoder that it starts from."""

    model: PeerModel
    encoder: Any
    identity: Any  # differs whenever the encoder does


@dataclass
class Fit:
    """One training of a network, with the parameters of `settings`."""

    settings: "PeerHTCClassifier"
    given: Run
    unlabelled: Inputs | None
    inheritance: Inheritance | None

    @cached_property
    def _run(self) -> Run:
        """In front of the user's rows come names, and then exemplars whose texts are absent."""
        given, data = self.given, self.given.data
        if self.inheritance is not None:
            absent = self.inheritance.absent
            labels = absent.labels[absent.exemplars].indices.tolist()
            data = with_rows_in_front(data, [""] * len(labels), labels)
        if self.settings.head == "tied":
            data = with_named_rows(data)
        n_added = len(data) - len(given.data)
        rows = np.append(np.arange(n_added), given.rows + n_added)
        if self.inheritance is not None:
            rows = self.inheritance.rows_to_study(data, rows, n_added, given.seed)
        return given._replace(data=data, rows=rows)

    @property
    def _n_added(self) -> int:
        return len(self._run.data) - len(self.given.data)

    def train(self) -> tuple[PeerModel, HeldOut | None]:
        settings, run, inheritance = self.settings, self._run, self.inheritance
        if settings.memory is not None and run.hardware.n_ranks > 1:
            raise ValueError("memory cannot be used with several ranks. Use checkpoint instead.")
        origin = self._pretrained() if inheritance is None else self._inherited(inheritance)
        model, tokenizer = origin.model, origin.model.tokenizer
        texts = run.data.X.texts(tokenizer.max_length)
        model.tokenizer = tokenizer.trained_on(texts)
        tokens, others = tokenizer(texts), None
        if self.unlabelled is not None:
            others = tokenizer(self.unlabelled.texts(tokenizer.max_length))
        remembered = np.zeros(0) if inheritance is None else inheritance.exemplar_directions()
        key, warm_up_key = self._keys(tokens, others, origin.identity)
        n_passes = self._epochs + self._warm_up_passes
        remedy = "a lower max_length" if self._is_frozen else "freeze_encoder=True"
        advice = f"Use a GPU or {remedy}."
        with settings._trainer(
            run, tokens, key=key, n_passes=n_passes, usual_dropout=_TOKEN_DROPOUT, advice=advice
        ) as trainer:
            stages = Stages(
                trainer,
                tokens,
                model,
                origin.encoder,
                n_frozen_layers=self._count_frozen_layers(origin.encoder),
                tokens_a_text=_TOKENS_A_TEXT if settings.token_dropout == "auto" else None,
                encoder_rate=self._encoder_rate(origin.encoder),
                head_rate=self._head_rate,
                n_peers=settings.n_peers,
                n_exemplars=settings.n_exemplars if model.sums_paths else 0,
                cache_folder=cache_folder(settings.memory),
                n_names=self._n_added - len(remembered),
                remembered=remembered,
            )
            model, network = self._start_main_stage(stages, others, warm_up_key)
            importance = run.data.indicator.astype(np.float32)
            if model.confusion is not None:
                importance = importance_of(run.data.indicator, model.confusion, settings.tau)
            stages.train(network, MAIN, self._epochs, importance)
            earlier = None
            if inheritance is not None and inheritance.keeps_encoder:
                earlier = inheritance.aids(model.space)
            exemplars, model.aids, held_out = stages.finish(
                network, run.query, earlier, reads_words=settings.word_model
            )
        model.weights, model.history = network.weights(), trainer.history
        model.label_embeddings, model.record = label_embeddings(network), self._record(exemplars)
        model.adopt(network, stages.reader)
        return model, held_out and HeldOut(held_out.scores, held_out.rows - self._n_added)

    def _pretrained(self) -> Origin:
        settings, data = self.settings, self._run.data
        texts = data.X.texts(USUAL_LENGTH)
        names = readable_names(data.graph)
        source = choose_encoder(settings.encoder, settings.revision, texts, names, settings.prompt)
        if setting := source.conventions.beyond_pooling:
            raise ValueError(
                f"The encoder {source.name!r} has {setting}, which PeerHTCClassifier would drop, "
                "as it works on the tokens' states. Use another, or SemanticClassifier."
            )
        tokenizer = load_tokenizer(source, settings.max_length)
        tokenizer.check_can_represent(texts, source.name)
        encoder, space = load_encoder(source), data.space
        sums_paths = settings.loss == "auto" and not data.multilabel
        path_length = space.counts.sum() / space.n_documents if sums_paths else 2.0
        adjacency = None
        if settings.gcn_strategy is not None:
            bounds = group_bounds(space, settings.gcn_strategy)
            adjacency = random_adjacency(bounds, settings.n_peers, self._run.seed)
        model = PeerModel(
            tokenizer=tokenizer,
            weights={},
            device=settings.device,
            precision=settings.precision,
            history=[],
            space=space,
            encoder_name=source.name,
            encoder_config=encoder.config_json,
            pooling=source.conventions.pooling[0],
            head=settings.head,
            sharpness=_SHARPEST * self._ampleness**2,
            tie=0.5 / float(path_length),
            label_dim=settings.label_dim,
            gcn_strategy=settings.gcn_strategy,
            adjacency=adjacency,
            sums_paths=sums_paths,
            dropout=float(settings.dropout),
        )
        return Origin(model, encoder, source.identity)

    def _inherited(self, inheritance: Inheritance) -> Origin:
        earlier = inheritance.model
        model = replace(
            earlier,
            weights={},
            device=self.settings.device,
            precision=self.settings.precision,
            space=self._run.data.space,
            adjacency=inheritance.peer_graph(),
            relevancy=inheritance.between_nodes(earlier.relevancy),
            confusion=inheritance.between_nodes(earlier.confusion),
            dropout=float(self.settings.dropout),
            allows_eight_bits=True,
            eight_bit_cosine=LEAST_EIGHT_BIT_COSINE,
        )
        return Origin(model, earlier.running[0].encoder, earlier.weights)

    def _keys(self, *inputs: Any) -> tuple[str, str]:
        """Of the whole fit, and of its warm-up."""
        settings, (data, rows, hardware, seed, _) = self.settings, self._run
        if settings.memory is None and settings.checkpoint is None:  # hashing takes a moment
            return "", ""
        digest = joblib.hash((inputs, rows, seed, repr(hardware.dtype)))
        of_main_stage = "tau", "adjacency", "epochs"
        return (
            settings._fingerprint(data, digest),
            settings._fingerprint(data, digest, ignore=of_main_stage),
        )

    @property
    def _lacks_earlier_texts(self) -> bool:
        return self.inheritance is not None and self.inheritance.keeps_encoder

    @property
    def _is_frozen(self) -> bool:
        return self.settings.freeze_encoder or self._lacks_earlier_texts

    @property
    def _epochs(self) -> int:
        settings = self.settings
        if self.inheritance is not None and settings.epochs == "auto":
            return _FEW_EPOCHS
        n_rows = len(self._run.rows)
        if settings.head != "tied":
            return settings._count_epochs(n_rows, 2 * _USUAL_EPOCHS)
        # The tied head starts from what is known, and soon has a few documents a label by heart.
        usual = _USUAL_EPOCHS if self._ampleness == 1 else _FEW_EPOCHS
        return settings._count_epochs(n_rows, usual, fewest_steps=100 if self._is_frozen else 150)

    @property
    def _warm_up_passes(self) -> float:
        settings = self.settings
        is_needed = settings.gcn_strategy is not None or settings.tau > 0
        is_done = self.inheritance is not None
        return settings.warmup_epochs + COST_OF_SCORING if is_needed and not is_done else 0

    def _count_frozen_layers(self, encoder: Any) -> int | None:
        """None stands for the whole encoder."""
        wanted, n_layers = self.settings.frozen_layers, len(layers_of(encoder))
        if self._is_frozen:
            return None
        if isinstance(wanted, str):
            return n_layers // 2
        if wanted and wanted >= n_layers:
            remedy = f"fewer than its {n_layers} layers" if n_layers else "0 with this architecture"
            raise ValueError(f"frozen_layers={wanted} does not suit the encoder. Use {remedy}.")
        return int(wanted)

    def _encoder_rate(self, encoder: Any) -> float:
        if not isinstance(rate := self.settings.learning_rate, str):
            return rate
        return _RATE_TIMES_WIDTH / max(encoder.config.hidden_size, 384)

    @property
    def _head_rate(self) -> float:
        settings = self.settings
        if not isinstance(settings.head_learning_rate, str):
            return settings.head_learning_rate
        if settings.head == "flattened":
            return 1e-4
        return self._ampleness * (3e-3 if self._is_frozen else 1e-3)

    @property
    def _ampleness(self) -> float:
        """With few documents a label, large steps and sharp attention would undo a good start."""
        per_label = len(self.given.rows) / len(self._run.data.space.candidates)
        return float(np.clip(per_label / _AMPLE_DOCUMENTS, 0.03, 1))

    def _start_main_stage(
        self, stages: Stages, unlabelled: Sequences | None, key: str
    ) -> tuple[PeerModel, PeerNetwork]:
        model = stages.model
        if self.inheritance is not None:
            network = stages.start(model.adjacency)
            self.inheritance.hand_to(network)
            return model, network
        if not self._warm_up_passes:
            return model, stages.start(model.adjacency)
        warm_up = self._warm_up(stages, unlabelled, key)
        graphs = warm_up.rank_graphs
        if graphs and self.settings.adjacency == "embedding":
            graphs = stages.peer_graphs(warm_up.label_embeddings)
        adjacency, relevancy = stages.settle(graphs) if graphs else (None, None)
        found = {"adjacency": adjacency, "relevancy": relevancy, "confusion": warm_up.confusion}
        return replace(model, **found), stages.start(adjacency, warm_up.weights)

    def _warm_up(self, stages: Stages, unlabelled: Sequences | None, key: str) -> WarmUp:
        """Run the warm-up, or fetch it from `memory`."""
        settings, trainer, folder = self.settings, stages.trainer, stages.cache_folder
        compute = partial(
            stages.warm_up, settings.warmup_epochs, unlabelled, keep_weights=not settings.retrain
        )
        if folder is None:
            return compute()
        memory = settings.memory
        if not isinstance(memory, joblib.Memory):
            memory = joblib.Memory(folder, verbose=0)
        # Whoever comes second waits for the first, and then finds the result.
        with FileLock(folder / f"skhtc-{key}.lock"):
            warm_up = memory.cache(_warm_up, ignore=["compute"])(key, compute)
        if not trainer.history:
            trainer.progress.skip(self._warm_up_passes * len(trainer.rows))
            trainer.history = warm_up.history
        return warm_up

    def _record(self, exemplar_rows: Array) -> Record:
        data, rows = self.given.data, self.given.data.trainable
        is_held_out = ~np.isin(rows, self.given.rows)
        record = Record(data.sketch.fingerprints[rows], data.most_specific[rows], is_held_out, rows)
        if self.inheritance is not None:
            record = self.inheritance.absent.followed_by(record)
        # So far each document of the run counts as an exemplar.
        n_names = self._n_added + len(rows) - len(record.exemplars)
        documents = np.append(np.full(n_names, NO_DOCUMENT), record.exemplars)
        return record._replace(exemplars=documents[exemplar_rows])


def _warm_up(key: str, compute: Callable[[], WarmUp]) -> WarmUp:
    return compute()
