"""The thresholds for several labels, against searching and against loops."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from skhtc import Hierarchy
from skhtc._decisions.thresholds import MACRO_SHARES, Thresholds
from skhtc._labels.training_set import TrainingSet
from skhtc._utils.ragged import SparseRows

N_ROWS, N_NODES = 20_000, 12


@pytest.fixture(scope="module")
def case():
    """Calibrated probabilities, of nodes from common and easy to rare and hard."""
    rng = np.random.default_rng(0)
    spreads, centres = np.linspace(3.5, 1.2, N_NODES), np.linspace(-1, -5, N_NODES)
    probabilities = expit(centres + spreads * rng.normal(size=(N_ROWS, N_NODES)))
    truth = rng.random(probabilities.shape) < probabilities
    graph, indicator = Hierarchy.from_paths(list("abcdefghijkl")).graph, sparse.csr_array(truth)
    labels = TrainingSet(None, indicator, indicator, np.ones(N_ROWS), graph, True)
    rows = SparseRows.from_table(np.arange(N_NODES), probabilities)
    return probabilities, truth, Thresholds.fit(rows, labels, labels.space)


def blend_of_f1s(chosen, truth, macro_share):
    hits, sizes = (chosen & truth).sum(axis=0), chosen.sum(axis=0) + truth.sum(axis=0)
    return (1 - macro_share) * 2 * hits.sum() / sizes.sum() + macro_share * np.mean(
        2 * hits / sizes
    )


@pytest.mark.parametrize(("goal", "share"), [("micro", 0), ("balanced", 0.4), ("macro", 1)])
def test_each_goal_is_nearly_as_good_as_a_search_and_beats_its_opposite(case, goal, share):
    probabilities, truth, thresholds = case

    def score(limits):
        return blend_of_f1s(probabilities >= limits, truth, share)

    searched = np.full(N_NODES, 0.5)
    for node in [*range(N_NODES)] * 2:
        trials = [np.where(np.arange(N_NODES) == node, t, searched) for t in np.arange(1, 30) / 50]
        searched = max(trials, key=score)
    ours = score(thresholds.for_goal(goal))
    assert ours > score(searched) - 0.008
    assert ours > score(0.5)
    assert ours > score(thresholds.for_goal("macro" if goal == "micro" else "micro"))


def test_the_balanced_thresholds_equal_their_formula(case):
    probabilities, truth, thresholds = case
    micro = max(blend_of_f1s(probabilities >= t, truth, 0) for t in np.linspace(0.05, 0.7, 27)) / 2
    chosen, counts = probabilities >= 0.25, truth.sum(axis=0)
    hits, sizes = (chosen & truth).sum(axis=0), chosen.sum(axis=0) + counts
    for node in range(N_NODES):
        alike = [
            n
            for n in range(N_NODES)
            if int(math.log(counts[n] + 1)) == int(math.log(counts[node] + 1))
        ]
        borrowed = (2 * hits[alike].sum() + micro) / (sizes[alike].sum() + 1)
        own = max((2 * hits[node] + 5 * borrowed) / (sizes[node] + 5) / 2, 0.05)
        share = thresholds.macro_shares["balanced"]
        pull = share * counts.mean() / counts[node]
        expected = ((1 - share) * micro + pull * own) / (1 - share + pull)
        assert thresholds.for_goal("balanced")[node] == pytest.approx(expected)


def among_hopeless_nodes(rng, n_rows):
    """Two common nodes and forty rare ones: their probabilities, and the truth."""
    common = expit(2 * rng.normal(size=(n_rows, 2)))
    rare = 0.07 * (rng.random((n_rows, 40)) < 0.2) * rng.uniform(1, 3, (n_rows, 40))
    probabilities = np.hstack([common, rare])
    return probabilities, rng.random(probabilities.shape) < probabilities


def fitted_to(probabilities, truth):
    graph = Hierarchy.from_paths([f"node {n:02}" for n in range(42)]).graph
    indicator = sparse.csr_array(truth)
    labels = TrainingSet(None, indicator, indicator, np.ones(len(truth)), graph, True)
    return Thresholds.fit(SparseRows.from_table(np.arange(42), probabilities), labels, labels.space)


def test_balanced_thresholds_cost_little_micro_f1_among_many_hopeless_nodes():
    probabilities, truth = among_hopeless_nodes(np.random.default_rng(0), 5000)
    thresholds = fitted_to(probabilities, truth)
    unbounded = replace(thresholds, macro_shares=MACRO_SHARES)

    def micro_f1(thresholds, goal):
        return blend_of_f1s(probabilities >= thresholds.for_goal(goal), truth, 0)

    least = micro_f1(thresholds, "micro") - 0.002
    assert micro_f1(unbounded, "balanced") < least <= micro_f1(thresholds, "balanced")


@pytest.mark.parametrize("seed", range(8))
def test_lucky_hits_on_few_rows_do_not_make_balanced_thresholds_costly(seed):
    rng = np.random.default_rng(seed)
    probabilities, truth = among_hopeless_nodes(rng, 40_000)
    thresholds = fitted_to(probabilities[:400], truth[:400])
    micro, balanced = (
        blend_of_f1s(probabilities >= thresholds.for_goal(goal), truth, 0)
        for goal in ("micro", "balanced")
    )
    assert balanced > micro - 0.004
