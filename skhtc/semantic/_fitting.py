"""From a hierarchy and whatever documents there are to a semantic model."""

import numpy as np
from scipy import sparse

from skhtc._decisions.query import HeldOut, Query
from skhtc._graph.names import is_catch_all, readable_names
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array
from skhtc.semantic._adapting import adapt_names
from skhtc.semantic._blend import Blend
from skhtc.semantic._glossary import Glossary, Wording, label_vectors
from skhtc.semantic._learning import Learner
from skhtc.semantic._model import SemanticModel, texts_for
from skhtc.semantic._signals import Documents, Names
from skhtc.text._encoder import SentenceEncoder
from skhtc.text._features import Features
from skhtc.text._inputs import Inputs, Texts
from skhtc.text._tfidf import TfIdfSettings, choose_analyzer

_MOST_UNLABELLED, _MOST_MATCHES = 50_000, 50_000_000
_TERMS_BESIDE_VECTORS = 0.13
# In log-odds, for a label without documents whose name says only that nothing else fits.
_CATCH_ALL_HANDICAP = -1.0


def check_has_words(wording: Wording, space: LabelSpace) -> None:
    is_silent = np.array([not text for text in wording.documents(space)])
    if space.n_documents == 0 and 2 * is_silent.sum() > len(is_silent):
        examples = space.graph.at(space.candidates[is_silent][:3])
        raise ValueError(
            f"The hierarchy's leaves are bare codes, such as {examples}, so without labelled "
            "documents nothing says what they mean. Give them names, or use with_descriptions."
        )


def fit_semantic(
    data: TrainingSet,
    wording: Wording,
    unlabelled: Inputs | None,
    encoder: SentenceEncoder,
    progress: Progress,
    *,
    query: Query,
    calibrate: bool,
    seed: int,
) -> tuple[SemanticModel, HeldOut | None]:
    space, words, others = data.space, wording.texts(), []
    if unlabelled is not None:
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(~unlabelled.is_blank()))
        unlabelled = unlabelled.take(
            rows[: min(_MOST_UNLABELLED, _MOST_MATCHES // len(space.candidates))]
        )
        others = texts_for(encoder, unlabelled)
    texts = [*texts_for(encoder, data.X), *words, *others]
    encoder.tokenizer = encoder.tokenizer.trained_on([*texts[: len(data.trainable)], *words])
    progress.add(len(texts))
    progress.describe("encoding")
    vectors, of_words, of_others = np.split(
        encoder(texts, progress), np.cumsum([len(data), len(words)])
    )
    progress.describe("learning")
    vector_of = dict(zip(words, of_words.astype(np.float32), strict=True))
    vector_of[""] = np.zeros(vectors.shape[1], dtype=np.float32)
    of_labels = label_vectors(wording, space, vector_of.__getitem__)
    features, terms = _fit_features(data, wording, encoder.n_jobs)

    def names_at(of_labels: Array) -> Names:
        glossary = Glossary.of(of_labels, wording, space, vector_of.__getitem__)
        return Names(glossary, terms[len(data) :].T.tocsr())

    if unlabelled:
        documents = Documents(
            of_others.astype(np.float32), features.transform(unlabelled, encoder.n_jobs)
        )
        shares = np.array([1, _TERMS_BESIDE_VECTORS], dtype=np.float32)
        of_labels = adapt_names(
            of_labels,
            documents.vectors,
            lambda moved: np.tensordot(shares, names_at(moved).signals(documents), 1),
        )
    names = names_at(of_labels)
    model = SemanticModel(encoder, features, names, None, Blend.usual(space, _handicaps(space)))
    if space.n_documents:
        learner = Learner(data, vectors, terms, of_labels, names, of_others, seed, encoder.n_jobs)
        model.lessons, model.blend, held_out = learner.learn(
            model.blend, query, calibrate=calibrate
        )
        return model, held_out
    if data.held_out is None:
        return model, None
    return model, HeldOut(model.scores(data.X.take(data.held_out), query), data.held_out)


def _fit_features(
    data: TrainingSet, wording: Wording, n_jobs: int | None
) -> tuple[Features, sparse.csr_array]:
    """TF-IDF of the documents, and then of one text for each label."""
    training, names = data.X.take(data.trainable), data.X.imitate(wording.documents(data.space))
    settings = TfIdfSettings()
    if isinstance(training, Texts):  # by the documents alone, however many the names are
        analyzer = choose_analyzer(training.values) if len(training) else "word+char"
        settings = TfIdfSettings(analyzer)
    features, terms = Features.fit(training.append(names), settings, n_jobs)
    if data.n_validation:
        terms = features.transform(data.X.append(names), n_jobs)
    return features, terms


def _handicaps(space: LabelSpace) -> Array:
    graph, names = space.graph, readable_names(space.graph)
    is_vague = [is_catch_all(names[n]) and not graph.descriptions[n] for n in space.candidates]
    return _CATCH_ALL_HANDICAP * (is_vague & (space.label_counts[space.candidates] == 0))
