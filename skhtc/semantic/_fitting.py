"""From a hierarchy and whatever documents there are to a semantic model."""

import numpy as np

from skhtc._decisions.query import BEST_LABEL, HeldOut
from skhtc._encoders.sentence_encoder import SentenceEncoder
from skhtc._labels.space import LabelSpace
from skhtc._scorers.corpus import build_corpus, sample_of_pool
from skhtc._scorers.label_texts import LabelTexts, label_documents
from skhtc._scorers.names import LabelEmbeddings
from skhtc._stacking.fitting import fit_stack, score_folds
from skhtc._stacking.scorer import Documents, Scorer
from skhtc._utils.progress import Progress
from skhtc.base._problem import FitRequest
from skhtc.semantic._model import SemanticModel, texts_for

SPARED_SHARE, MIN_POOL_TO_SPARE, MAX_SPARED = 0.2, 100, 500  # for `reject_share`


def check_has_words(space: LabelSpace) -> None:
    if space.n_documents:
        return
    is_silent = np.array([not text for text in label_documents(space)])
    if 2 * is_silent.sum() > len(is_silent):
        examples = space.graph.at(space.candidates[is_silent][:3])
        raise ValueError(
            f"The hierarchy's leaves are bare codes, such as {examples}, so without labelled "
            "documents nothing says what they mean. Give them names, or use with_descriptions."
        )


def fit_semantic(
    request: FitRequest,
    label_texts: LabelTexts,
    kinds: list[type[Scorer]],
    encoder: SentenceEncoder,
    progress: Progress,
    *,
    calibrate: bool,
) -> tuple[SemanticModel, HeldOut | None]:
    data, n_jobs = request.data, encoder.n_jobs
    others = sample_of_pool(request.unlabelled, data.space, request.seed), request.validation
    texts, names = texts_for(encoder, data.X), label_texts.to_encode()
    encoder.tokenizer = encoder.tokenizer.trained_on([*texts, *names])
    progress.add(len(texts) + len(names) + sum(len(X or []) for X in others))
    progress.describe("encoding")
    vectors, of_names = np.split(encoder([*texts, *names], progress), [len(texts)])
    pool, validation = (
        None if X is None else Documents(X, vectors=encoder(texts_for(encoder, X), progress))
        for X in others
    )

    progress.describe("learning")
    embeddings = LabelEmbeddings.of(label_texts, of_names)
    spared = None
    if pool is not None and not len(data) and len(pool) >= MIN_POOL_TO_SPARE:
        # The names move towards the pool, so its own texts would seem too familiar.
        n_spared = min(int(SPARED_SHARE * len(pool)), MAX_SPARED)
        spared, pool = pool.take(slice(n_spared)), pool.take(slice(n_spared, None))
    corpus = build_corpus(data, vectors, embeddings, pool, request.seed, n_jobs)
    stack, plan, folds = fit_stack(corpus, kinds, request.plan, validation)
    model = SemanticModel(encoder, corpus.features, stack)
    if spared is not None:
        model.pool_familiarities = stack.scores(corpus.with_terms(spared), BEST_LABEL).familiarity
    if not calibrate and request.plan is None:
        return model, None
    return model, score_folds(stack, folds, plan, request.query)
