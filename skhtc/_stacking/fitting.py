"""Fitting scorers out of fold, and then their weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skhtc._decisions.query import HeldOut, Query
from skhtc._graph.names import is_catch_all, readable_names
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._labels.validation import ENOUGH_HELD_OUT, ValidationPlan
from skhtc._stacking.scorer import Corpus, Documents, Scorer, Signals, Weights
from skhtc._stacking.selection_bias import SampleCheck
from skhtc._stacking.stack import Stack, chunks, signals_of
from skhtc._stacking.stacker import KINSHIP, Stacker
from skhtc._utils.ragged import Array

HALFWAY_DOCUMENTS = 20  # with so many, a prior weight lies halfway between its two values
FEW_DOCUMENTS = 400  # with fewer, ten folds in place of five
# In logits, for a label without documents whose name says only that nothing else fits.
CATCH_ALL_OFFSET = -1.0
MAX_HIDDEN_SHARE = 0.1  # of the labels, that a fold leaves out with all their documents
REFIT_PENALTY = 30.0  # weights that cross-validation has fitted are a firmer prior than fixed ones


class Fold(NamedTuple):
    """Some held-out documents, with scorers that have not seen them."""

    scorers: list[Scorer]
    documents: Documents
    labels: TrainingSet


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
    kinds = [kind for kind in kinds if len(data) or not kind.needs_documents]
    own_plan = _cross_validation(data, plan, corpus.seed)
    plan = own_plan if plan is None else plan
    left_out = [_with_hidden_labels(corpus, fold, n) for n, fold in enumerate(own_plan.folds)]
    left_out += [] if plan is own_plan else plan.folds
    *of_folds, scorers = fit_scorers(corpus, kinds, left_out)

    def folds_of(plan: ValidationPlan, fitted: list[list[Scorer]]) -> list[Fold]:
        return [
            Fold(own, corpus.documents.held_out(rows), _deduplicated(data, rows))
            for own, rows in zip(fitted, plan.folds, strict=False)
        ]

    prior = prior_weights(scorers, space.n_documents)
    stacker = Stacker(space, prior, {"blend": 1.0}, catch_all_offsets(space), KINSHIP)
    folds = folds_of(own_plan, of_folds)
    if folds:
        fitted = stacker.fit(examples_in(folds)).weights
        weights = SampleCheck.of(corpus, scorers).hedge(fitted, stacker.weights)
        stacker = replace(stacker, weights=weights)
    if folds and space.multilabel:
        stacker = with_node_signals(stacker, folds[0]).fit_nodes(examples_in(folds), n_positive=1)
    if validation is not None:
        folds = [Fold(scorers, corpus.with_terms(validation), plan.source)]
    elif plan is not own_plan:
        folds = folds_of(plan, of_folds[len(folds) :])
    return Stack(scorers, stacker), plan, folds


def fit_scorers(
    corpus: Corpus, kinds: Sequence[type[Scorer]], folds: list[Array]
) -> list[list[Scorer]]:
    """One of each kind that has not seen each fold, and last those that have seen all."""
    return list(map(list, zip(*(kind.fit_folds(corpus, folds) for kind in kinds), strict=True)))


def with_costly_scorer(stack: Stack, corpus: Corpus, scorer: Scorer, folds: list[Fold]) -> Stack:
    """Add one that has gone without these folds, but not through the stack's cross-validation."""
    stacker, check = stack.stacker, SampleCheck.of(corpus, stack.scorers)
    # On an unfair sample it has learned that other labels do not occur, so it counts for less.
    own = {name: check.trust * prior.with_documents for name, prior in scorer.priors.items()}
    weights = stacker.weights | own
    stacker = replace(stacker, weights=weights, node_weights=stacker.node_weights | own)
    folds = [fold._replace(scorers=[*fold.scorers, scorer]) for fold in folds]
    if folds:
        fitted = stacker.fit(examples_in(folds), l2_penalty=REFIT_PENALTY).weights
        weights = {n: check.trust * fitted[n] + (1 - check.trust) * weights[n] for n in weights}
        stacker = replace(stacker, weights=weights)
    if folds and corpus.space.multilabel:
        stacker = with_node_signals(stacker, folds[0]).fit_nodes(examples_in(folds), n_positive=1)
    return Stack([*stack.scorers, scorer], stacker)


def examples_in(folds: list[Fold]) -> Iterator[tuple[Signals, TrainingSet]]:
    for scorers, documents, labels in folds:
        rows = np.arange(len(labels))
        for chunk in chunks(len(rows), len(labels.graph)):
            yield signals_of(scorers, documents.take(chunk)), labels.labels_of(rows[chunk])


def score_folds(
    stack: Stack, folds: list[Fold], plan: ValidationPlan, query: Query, n_jobs: int | None
) -> HeldOut | None:
    # A costly scorer is the same in every fold.
    stacks = (replace(stack, scorers=f.scorers + stack.scorers[len(f.scorers) :]) for f in folds)
    scores = [
        s.scores(fold.documents, query, n_jobs) for s, fold in zip(stacks, folds, strict=True)
    ]
    return HeldOut.of(scores, plan)


def with_node_signals(stacker: Stacker, fold: Fold) -> Stacker:
    """With a weight, 0 if it is new, for each signal that these scorers give the nodes."""
    names = [*signals_of(fold.scorers, fold.documents.take(slice(1))).of_nodes]
    zeros = dict.fromkeys(["blend", *names, "commonness", "inner", "constant"], 0.0)
    return replace(stacker, node_weights=zeros | stacker.node_weights)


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


def _cross_validation(data: TrainingSet, plan: ValidationPlan | None, seed: int) -> ValidationPlan:
    if plan is not None and plan.folds and len(plan) >= min(len(data), ENOUGH_HELD_OUT):
        return plan
    n_folds = 10 if len(data) < FEW_DOCUMENTS else 5
    # In stratified folds, a label that is common by chance would seem sure to stay so.
    return ValidationPlan.cross_validation(data, seed, n_folds, stratified=False)


def _deduplicated(data: TrainingSet, rows: Array) -> TrainingSet:
    """The copies of a text share its weight, or the stack would be bent to suit that text."""
    fingerprints = data.sketch.fingerprints[rows]
    _, texts, n_copies = np.unique(fingerprints, return_inverse=True, return_counts=True)
    return replace(data.labels_of(rows), weights=data.weights[rows] / n_copies[texts])


def _hidden_share(space: LabelSpace) -> float:
    counts = space.label_counts[space.candidates]
    # Where many labels have one document, the folds hide enough of them by themselves.
    share = min(MAX_HIDDEN_SHARE, np.mean(counts == 0)) - np.sum(counts == 1) / space.n_documents
    return max(0.0, float(share))


def _with_hidden_labels(corpus: Corpus, fold: Array, number: int) -> Array:
    """Leave out all documents of a few labels too, to learn how far a name alone is trusted."""
    seen = np.flatnonzero(corpus.space.label_counts)
    seen = np.random.default_rng(corpus.seed).permutation(seen)
    size = round(_hidden_share(corpus.space) * len(seen))
    has_hidden = corpus.data.most_specific[:, seen[number * size :][:size]].sum(axis=1) > 0
    return np.union1d(fold, np.flatnonzero(has_hidden)) if has_hidden.mean() < 0.5 else fold
