"""Fitting scorers out of fold, and then their weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, tee

import numpy as np

from skhtc._decisions.query import HeldOut, Query
from skhtc._graph.names import is_catch_all, readable_names
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._labels.validation import ENOUGH_HELD_OUT, ValidationPlan
from skhtc._stacking.folds import Fold
from skhtc._stacking.scorer import Corpus, Documents, Scorer, Weights
from skhtc._stacking.selection_bias import SampleCheck
from skhtc._stacking.self_training import has_rows_to_guess, with_guesses
from skhtc._stacking.stack import N_LISTED, Stack
from skhtc._stacking.stacker import KINSHIP, Stacker
from skhtc._utils.ragged import Array

HALFWAY_DOCUMENTS = 20  # with so many, a prior weight lies halfway between its two values
FEW_DOCUMENTS = 400  # with fewer, ten folds in place of five
# In logits, for a label without documents whose name says only that nothing else fits.
CATCH_ALL_OFFSET = -1.0
MAX_HIDDEN_SHARE = 0.1  # of the labels, that a fold leaves out with all their documents
# In logits. In the folds, hidden labels shared their probability with those that had no documents.
UNSEEN_LABEL_BONUS = 0.8
# Without held-out rows, a label is one of several if it has 15% of a softer softmax.
UNFITTED_SOFTENING, UNFITTED_NODE_BIAS = 0.5, 1.75
NO_ROWS = np.zeros(0, dtype=int)
REFIT_PENALTY = 30.0  # weights that cross-validation has fitted are a firmer prior than fixed ones


def fit_stack(
    corpus: Corpus,
    kinds: Sequence[type[Scorer]],
    plan: ValidationPlan | None,
    validation: Documents | None,
) -> tuple[Stack, ValidationPlan, list[Fold]]:
    """The stack, and a fold for each part of the plan, which by default is the stack's own.

    `validation` has the documents of a plan that the user gave.
    """
    data, space = corpus.data, corpus.space
    kinds = [kind for kind in kinds if kind.suits_huge_spaces or not space.is_huge]
    own_plan = _cross_validation(corpus, plan)
    plan = own_plan if plan is None else plan
    parts = own_plan.folds + ([] if plan is own_plan else plan.folds)
    left_out = [_with_hidden_labels(corpus, fold, n) for n, fold in enumerate(own_plan.folds)]
    left_out += parts[len(left_out) :]
    n_own, n_listed = len(own_plan.folds), N_LISTED if space.is_large else None

    def weigh(fitted: Iterator[list[Scorer]]) -> tuple[Stack, list[Fold]]:
        folds = []
        for rows in parts:
            documents, labels = corpus.documents.held_out(rows), _deduplicated(data, rows)
            folds.append(Fold(next(fitted), documents, labels, n_listed).settled())
        scorers = next(fitted)
        stacker = _fit_stacker(corpus, scorers, folds[:n_own])
        return Stack(scorers, stacker, n_listed=n_listed), folds

    usable = [kind for kind in kinds if data.assigned.nnz or not kind.needs_documents]
    if has_rows_to_guess(corpus):
        unknown = [np.union1d(rows, np.flatnonzero(data.is_vague)) for rows in [*left_out, NO_ROWS]]
        # The drafts are needed twice, and those of a large hierarchy are too large to keep.
        to_weigh, drafts = (fit_scorers(corpus, usable, unknown) for _ in range(2))
        to_weigh, drafts = (to_weigh, drafts) if space.is_large else tee(drafts)
        draft, _ = weigh(to_weigh)
        stack, folds = weigh(_self_trained(corpus, kinds, draft, drafts, left_out))
    else:
        stack, folds = weigh(fit_scorers(corpus, usable, left_out))
    if validation is not None:
        given = Fold(stack.scorers, corpus.with_terms(validation), plan.source, n_listed)
        return stack, plan, [given]
    return stack, plan, folds if plan is own_plan else folds[n_own:]


def fit_scorers(
    corpus: Corpus, kinds: Sequence[type[Scorer]], folds: list[Array]
) -> Iterator[list[Scorer]]:
    """One of each kind that has not seen each fold, and last those that have seen all."""
    fitted = [kind.fit_folds(corpus, folds) for kind in kinds]
    for _ in range(len(folds) + 1):
        yield [next(of_kind) for of_kind in fitted]


def _self_trained(
    corpus: Corpus,
    kinds: Sequence[type[Scorer]],
    stack: Stack,
    drafts: Iterator[list[Scorer]],
    folds: list[Array],
) -> Iterator[list[Scorer]]:
    """Each fold makes its own guesses. Those of all rows would give away its held-out labels."""
    for fold, draft in zip([*folds, NO_ROWS], drafts, strict=False):
        guessed = with_guesses(corpus, replace(stack, scorers=draft))
        readers = {type(scorer): scorer for scorer in draft if not scorer.needs_documents}
        yield [
            readers.get(kind) or next(kind.fit_folds(guessed, [fold] if len(fold) else []))
            for kind in kinds
        ]


def _fit_stacker(corpus: Corpus, scorers: list[Scorer], folds: list[Fold]) -> Stacker:
    space, has_learned = corpus.space, any(scorer.needs_documents for scorer in scorers)
    prior = prior_weights(scorers, space.n_documents if has_learned else 0)
    stacker = Stacker(space, prior, {"blend": 1.0}, catch_all_offsets(space), KINSHIP)
    if not folds and space.multilabel:
        softer = {name: UNFITTED_SOFTENING * weight for name, weight in prior.items()}
        node_weights = {"blend": 1.0, "constant": UNFITTED_NODE_BIAS}
        return replace(stacker, weights=softer, node_weights=node_weights)
    if not folds:
        return stacker
    fitted = stacker.fit(chain(*folds)).weights
    if "undocumented" in fitted:
        fitted["undocumented"] += UNSEEN_LABEL_BONUS * _hidden_share(space) / MAX_HIDDEN_SHARE
    stacker = replace(stacker, weights=SampleCheck.of(corpus, scorers).hedge(fitted, prior))
    return _with_node_weights(stacker, folds)


def with_costly_scorer(
    stack: Stack, corpus: Corpus, scorer: Scorer, folds: list[Fold]
) -> tuple[Stack, list[Fold]]:
    """Add one that has gone without these folds, but not through the stack's cross-validation."""
    stacker, check = stack.stacker, SampleCheck.of(corpus, stack.scorers)
    # On an unfair sample it has learned that other labels do not occur, so it counts for less.
    own = {name: check.trust * prior.with_documents for name, prior in scorer.priors.items()}
    weights = stacker.weights | own
    stacker = replace(stacker, weights=weights, node_weights=stacker.node_weights | own)
    folds = [replace(fold, scorers=[*fold.scorers, scorer]) for fold in folds]
    if folds:
        fitted = stacker.fit(chain(*folds), l2_penalty=REFIT_PENALTY).weights
        weights = {n: check.trust * fitted[n] + (1 - check.trust) * weights[n] for n in weights}
        stacker = replace(stacker, weights=weights)
        stacker = _with_node_weights(stacker, folds)
    return replace(stack, scorers=[*stack.scorers, scorer], stacker=stacker), folds


def score_folds(
    stack: Stack, folds: list[Fold], plan: ValidationPlan, query: Query
) -> HeldOut | None:
    return HeldOut.of([stack.scores_of(signals, query) for signals, _ in chain(*folds)], plan)


def _with_node_weights(stacker: Stacker, folds: list[Fold]) -> Stacker:
    """With several labels a document. A signal that has no weight yet starts from 0."""
    if not stacker.space.multilabel:
        return stacker
    signals, _ = next(iter(folds[0]))
    zeros = dict.fromkeys(["blend", *signals.of_nodes, "inner", "constant"], 0.0)
    stacker = replace(stacker, node_weights=zeros | stacker.node_weights)
    return stacker.fit_nodes(chain(*folds))


def prior_weights(scorers: list[Scorer], n_documents: int) -> Weights:
    share = n_documents / (n_documents + HALFWAY_DOCUMENTS)
    return {
        name: (1 - share) * prior.without_documents + share * prior.with_documents
        for scorer in scorers
        for name, prior in scorer.priors.items()
    }


def catch_all_offsets(space: LabelSpace) -> Array:
    graph, names = space.graph, readable_names(space.graph)
    is_vague = [is_catch_all(names[n]) and not graph.descriptions[n] for n in space.candidates]
    return CATCH_ALL_OFFSET * (is_vague & (space.label_counts[space.candidates] == 0))


def _cross_validation(corpus: Corpus, plan: ValidationPlan | None) -> ValidationPlan:
    data = corpus.data
    if plan is not None and plan.folds and len(plan) >= min(data.can_judge.sum(), ENOUGH_HELD_OUT):
        return plan
    is_quick = not (corpus.space.is_large or has_rows_to_guess(corpus))
    n_folds = 10 if is_quick and len(data) < FEW_DOCUMENTS else 5
    # In stratified folds, a label that is common by chance would seem sure to stay so.
    return ValidationPlan.cross_validation(data, corpus.seed, n_folds, stratified=False)


def _deduplicated(data: TrainingSet, rows: Array) -> TrainingSet:
    """The copies of a text share its weight, or the stack would be bent to suit that text."""
    fingerprints = data.sketch.fingerprints[rows]
    _, texts, n_copies = np.unique(fingerprints, return_inverse=True, return_counts=True)
    return replace(
        data.labels_of(rows), weights=(data.weights * data.can_judge)[rows] / n_copies[texts]
    )


def _hidden_share(space: LabelSpace) -> float:
    counts = space.label_counts[space.candidates]
    # Where many labels have one document, the folds hide enough of them by themselves.
    share = min(MAX_HIDDEN_SHARE, np.mean(counts == 0)) - np.sum(counts == 1) / space.n_documents
    return max(0.0, float(share))


def _with_hidden_labels(corpus: Corpus, fold: Array, number: int) -> Array:
    """Leave out all documents of a few labels too, to learn how far a name alone is trusted."""
    counts, share = corpus.space.label_counts, _hidden_share(corpus.space)
    seen = np.random.default_rng(corpus.seed).permutation(np.flatnonzero(counts))
    size = round(share * len(seen))
    # Hiding a common label would teach that much of the data lies under labels without documents.
    hideable = seen[counts[seen] <= share * corpus.space.n_documents]
    has_hidden = corpus.data.assigned[:, hideable[number * size :][:size]].sum(axis=1) > 0
    return np.union1d(fold, np.flatnonzero(has_hidden)) if has_hidden.mean() < 0.5 else fold
