"""The untrained model that a fit starts from: a pretrained encoder's, or an earlier model's."""

from dataclasses import replace
from typing import Any, NamedTuple

from skhtc._encoders.huggingface import load_encoder, load_tokenizer
from skhtc._encoders.language import choose_encoder
from skhtc._encoders.pretrained import USUAL_LENGTH
from skhtc._encoders.runtime import LEAST_EIGHT_BIT_COSINE
from skhtc._graph.names import readable_names
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc.neural.peer._model import PeerModel
from skhtc.neural.peer._settings import ATTENTION_SHARPNESS, PeerSettings
from skhtc.neural.peer._warm_start import WarmStartState
from skhtc.neural.peer.paper._label_encoder import group_bounds
from skhtc.neural.peer.paper._relevancy import random_adjacency

# How much of their embeddings the nodes of a path score against, together, and each node where
# there is no softmax over paths.
PATH_TIE, NODE_TIE = 0.5, 0.25


class Origin(NamedTuple):
    model: PeerModel
    encoder: Any
    identity: Any  # differs whenever the encoder does

    @classmethod
    def pretrained(
        cls, settings: PeerSettings, data: TrainingSet, sufficiency: float, seed: int
    ) -> "Origin":
        space, texts, names = data.space, data.X.texts(USUAL_LENGTH), readable_names(data.graph)
        source = choose_encoder(settings.encoder, settings.revision, texts, names, settings.prompt)
        if setting := source.conventions.beyond_pooling:
            raise ValueError(
                f"The encoder {source.name!r} has {setting}, which PeerHTCClassifier would drop, "
                "as it works on the tokens' states. Use another, or SemanticClassifier."
            )
        tokenizer = load_tokenizer(source, settings.max_length)
        tokenizer.check_can_represent(texts, source.name)
        encoder = load_encoder(source)
        sums_paths = settings.loss == "auto" and not data.multilabel
        path_length = float(space.counts.sum() / space.n_documents)
        adjacency = None
        if settings.gcn_strategy is not None:
            bounds = group_bounds(space, settings.gcn_strategy)
            adjacency = random_adjacency(bounds, settings.n_peers, seed)
        model = PeerModel(
            tokenizer=tokenizer,
            history=[],
            encoder_name=source.name,
            encoder_config=encoder.config_json,
            pooling=source.conventions.pooling[0],
            head=settings.head,
            sharpness=ATTENTION_SHARPNESS * sufficiency**2,
            tie=PATH_TIE / path_length if sums_paths else NODE_TIE,
            label_dim=settings.label_dim,
            gcn_strategy=settings.gcn_strategy,
            adjacency=adjacency,
            sums_paths=sums_paths,
            **_of_this_fit(settings, space),
        )
        return cls(model, encoder, source.identity)

    @classmethod
    def earlier(cls, settings: PeerSettings, space: LabelSpace, state: WarmStartState) -> "Origin":
        earlier = state.model
        model = replace(
            earlier,
            adjacency=state.peer_graph(),
            relevancy=state.between_nodes(earlier.relevancy),
            confusion=state.between_nodes(earlier.confusion),
            allows_eight_bits=True,
            eight_bit_cosine=LEAST_EIGHT_BIT_COSINE,
            has_fixed_scales=True,
            features=None,
            stack=None,
            **_of_this_fit(settings, space),
        )
        return cls(model, earlier.running[0].encoder, earlier.weights)


def _of_this_fit(settings: PeerSettings, space: LabelSpace) -> dict[str, Any]:
    hardware = {"device": settings.device, "precision": settings.precision}
    return {"weights": {}, "space": space, "dropout": float(settings.dropout), **hardware}
