"""From labelled documents and their vectors to a corpus, and the scorers to fit to it."""

from typing import Any

import numpy as np

from skhtc._inputs.inputs import Inputs, Texts
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._scorers.label_counts import LabelCounts
from skhtc._scorers.label_texts import label_documents
from skhtc._scorers.linear import TermClassifier, VectorClassifier
from skhtc._scorers.mentions import Mentions
from skhtc._scorers.name_adaptation import with_adapted_names
from skhtc._scorers.name_terms import NameTerms
from skhtc._scorers.names import LabelEmbeddings, Names
from skhtc._scorers.prototypes import Prototypes
from skhtc._stacking.scorer import Corpus, Documents, Scorer
from skhtc._tfidf.features import Features
from skhtc._tfidf.tfidf import TfIdfSettings, choose_analyzer
from skhtc._utils.ragged import Array

# In the order in which they run: some read the signals of those before them.
SCORERS: list[type[Scorer]] = [
    Names,
    NameTerms,
    Mentions,
    LabelCounts,
    VectorClassifier,
    TermClassifier,
    Prototypes,
]

# Of unlabelled documents, and of those times the labels.
MAX_POOL, MAX_POOL_MATCHES = 50_000, 50_000_000


def sample_of_pool(pool: Inputs | None, space: LabelSpace, seed: int) -> Inputs | None:
    if pool is None or pool.is_blank().all():
        return None
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(~pool.is_blank()))
    return pool.take(rows[: min(MAX_POOL, MAX_POOL_MATCHES // len(space.candidates))])


def build_corpus(
    data: TrainingSet,
    vectors: Array,
    embeddings: LabelEmbeddings,
    pool: Documents | None,
    seed: int,
    n_jobs: int | None,
    features: Features | None = None,
) -> Corpus:
    """`vectors` are those of `data`. Unless they are given, TF-IDF features are fitted here."""
    names = data.X.imitate(label_documents(data.space))
    if features is None:
        features, terms, name_terms = _fit_features(data.X, names, n_jobs)
    else:
        terms, name_terms = (features.transform(X, n_jobs) for X in (data.X, names))
    documents = Documents(data.X, features, terms, vectors)
    of_labels = Documents(names, features, name_terms, embeddings.of_labels())
    corpus = Corpus(data, documents, seed, n_jobs, of_labels, embeddings)
    if pool is None:
        return corpus
    corpus.pool = corpus.with_terms(pool)
    return with_adapted_names(corpus, corpus.pool)


def _fit_features(X: Inputs, names: Inputs, n_jobs: int | None) -> tuple[Features, Any, Any]:
    """One vocabulary for the documents and the labels' texts, and the TF-IDF of each."""
    settings = TfIdfSettings()
    if isinstance(X, Texts):  # by the documents alone, however many the names are
        settings = TfIdfSettings(choose_analyzer(X.values) if len(X) else "word+char")
    features, terms = Features.fit(X.append(names), settings, n_jobs)
    return features, terms[: len(X)], terms[len(X) :]
