"""Each of PeerHTC's formulas against a version written out with loops."""

import itertools
import math

import numpy as np
import pytest
import torch
from helpers import SHOP, bundles, shop
from scipy import sparse
from scipy.stats import spearmanr

from skhtc import Hierarchy
from skhtc._encoders.hardware import Hardware
from skhtc._labels.training_set import TrainingSet
from skhtc.neural.peer._losses import weighted_nodes, weighted_paths
from skhtc.neural.peer._network import Paths
from skhtc.neural.peer._tied_head import TiedHead
from skhtc.neural.peer.paper._confusion import confusion_of, importance_of
from skhtc.neural.peer.paper._head import FlattenedHead, attend
from skhtc.neural.peer.paper._label_encoder import LabelEncoder, group_bounds
from skhtc.neural.peer.paper._relevancy import adjacency_of, random_adjacency, rank_profiles

CPU = Hardware(torch.device("cpu"), torch.float32)
DAG = Hierarchy.from_dict({"a": ["c", "d", "f"], "b": ["d"], "d": ["e", "f"]})


@pytest.fixture(autouse=True)
def seeded():
    with CPU.seeded(0), torch.no_grad():
        yield


def training_set(hierarchy, labels, multilabel=False):
    indicator = hierarchy.encode(labels).astype(bool)
    return TrainingSet(
        None,
        indicator,
        hierarchy.graph.most_specific(indicator),
        np.ones(len(labels)),
        hierarchy.graph,
        multilabel,
    )


@pytest.mark.parametrize("strategy", ["level_wise", "whole_hierarchy"])
def test_the_gcn_equations_1_and_2(strategy):
    space = training_set(SHOP, shop()[1]).space
    adjacency = random_adjacency(group_bounds(space, strategy), None, 0)
    gcn, V = LabelEncoder(5, 3, space, strategy, adjacency).peers, torch.randn(8, 5)
    groups = [range(3), range(3, 7), range(7, 8)] if strategy == "level_wise" else [range(8)]
    expected = []
    for group, layer in zip(groups, gcn.layers, strict=True):
        layer.bias.normal_()
        A = torch.tensor(adjacency.toarray()[np.ix_(group, group)])
        expected.append((A @ V[group] @ layer.lin.weight.T + layer.bias).relu())
    torch.testing.assert_close(gcn(V), torch.cat(expected))
    assert gcn.strengths.requires_grad and len(gcn.strengths) == sum(len(g) ** 2 for g in groups)


@pytest.mark.parametrize("direction", ["bottom_up", "top_down"])
def test_the_tree_lstm(direction):
    space = training_set(DAG, ["c", "e", "e", "f", "b"]).space
    lstm, V = getattr(LabelEncoder(5, 3, space, None, None), direction), torch.randn(6, 5)

    def state(node):
        heard = DAG.children(node) if direction == "bottom_up" else DAG.parents(node)
        counts = [space.counts[DAG.index(n)] if direction == "bottom_up" else 1 for n in heard]
        states = list(map(state, heard))
        summed = sum(
            (n / sum(counts) * h for n, (h, _) in zip(counts, states, strict=True)), torch.zeros(3)
        )
        own = lstm.from_input(V[DAG.index(node)])
        i, o, u = (own[:9] + lstm.from_sum(summed)).chunk(3)
        cell = i.sigmoid() * u.tanh() + sum(
            (own[9:] + lstm.from_each(h)).sigmoid() * c for h, c in states
        )
        return o.sigmoid() * cell.tanh(), cell

    torch.testing.assert_close(lstm(V), torch.stack([state(node)[0] for node in DAG]))


def test_attention_and_both_heads_ignore_padding():
    states, labels, lengths = torch.randn(2, 4, 6), torch.randn(3, 6), [4, 2]
    mask = torch.arange(4) < torch.tensor(lengths)[:, None]
    tied, flattened = TiedHead(3, 6, 6, 4.0, 0.25), FlattenedHead(3, 6, 6, (5, 4), 0.0)
    tied.free.normal_()

    def weights(tokens, label):
        exponentials = torch.tensor([math.exp(token @ label) for token in tokens])
        return exponentials / exponentials.sum()

    for d, length in enumerate(lengths):
        tokens = states[d, :length]
        for k, label in enumerate(labels):
            torch.testing.assert_close(
                attend(states @ labels.T, mask)[d, :length, k], weights(tokens, label)
            )
            feature = (weights(tokens, label * tied.sharpness) @ tokens + tokens.mean(dim=0)) / 2
            torch.testing.assert_close(
                tied(states, labels, mask)[d, k], feature @ (label / 4 + tied.free[k])
            )
        narrow = flattened.narrow(tokens)
        features = torch.cat([weights(narrow, label) @ narrow for label in labels])
        torch.testing.assert_close(flattened(states, labels, mask)[d], flattened.layers(features))


def test_nearly_even_attention_trains_on_the_mean_of_the_real_tokens():
    states, labels, lengths = torch.randn(2, 4, 6), torch.randn(3, 6), [4, 2]
    mask = torch.arange(4) < torch.tensor(lengths)[:, None]
    head = TiedHead(3, 6, 6, 0.01, 0.25)
    head.free.normal_()
    head.bias.normal_()
    means = torch.stack([states[d, :length].mean(dim=0) for d, length in enumerate(lengths)])
    trained = head.train()(states, labels, mask)
    torch.testing.assert_close(trained, means @ (labels / 4 + head.free).T + head.bias)
    torch.testing.assert_close(head.eval()(states, labels, mask), trained, atol=0.05, rtol=0)


def as_adjacency(similarity, n_peers=None):
    rows = []
    for k in range(6):
        row = np.array([0 if j == k else abs(similarity(k, j)) for j in range(6)])
        row[np.argsort(-row)[n_peers or 6 :]] = 0
        rows.append(row / (row.sum() or 1) + np.eye(6)[k])
    return np.array(rows)


def test_rank_correlation_equation_3():
    P = np.random.default_rng(0).random((30, 6)).round(1)  # with ties
    P[:, 2] = 0.5
    expected = as_adjacency(
        lambda k, j: 0 if 2 in (k, j) else spearmanr(P[:, k], P[:, j]).statistic
    )
    np.testing.assert_allclose(
        adjacency_of(rank_profiles(P), [0, 6], None).toarray(), expected, atol=1e-6
    )


@pytest.mark.parametrize("n_peers", [None, 2])
def test_cosine_equation_4(n_peers):
    H = np.random.default_rng(0).normal(size=(6, 4))
    expected = as_adjacency(
        lambda k, j: H[k] @ H[j] / math.hypot(*H[k]) / math.hypot(*H[j]), n_peers
    )
    np.testing.assert_allclose(adjacency_of(H, [0, 6], n_peers).toarray(), expected, atol=1e-6)


def test_confusion_weights_and_loss_equations_5_and_6():
    indicator = SHOP.encode(bundles(3)[1]).astype(bool)
    Y = indicator.toarray()
    P = np.random.default_rng(0).random(Y.shape).astype(np.float32)
    C, beta = np.zeros((8, 8)), np.ones(Y.shape)
    for k, j in itertools.product(range(8), repeat=2):
        documents = [d for d in range(len(Y)) if Y[d, k] and not Y[d, j]]
        C[k, j] = P[documents, j].mean() if documents else 0
    for d, k in zip(*np.nonzero(Y), strict=True):
        beta[d, k] += sum(math.exp(1.2 * C[k, j]) - 1 for j in range(8) if not Y[d, j])
    confusion = confusion_of(indicator, sparse.csr_array(P))
    np.testing.assert_allclose(confusion.toarray(), C, atol=1e-6)
    importance = importance_of(indicator, confusion, 1.2)
    np.testing.assert_allclose(importance.toarray(), beta * Y, rtol=1e-5)
    loss = weighted_nodes(importance, training_set(SHOP, bundles(3)[1]), CPU)
    losses = loss((torch.tensor(P).logit(), None), np.arange(len(Y)))
    np.testing.assert_allclose(
        losses, -(beta * np.log(np.where(Y, P, 1 - P))).sum(axis=1), rtol=1e-4
    )


def test_the_loss_over_paths():
    labels = ["c", "e", "b"]
    data, logits = training_set(DAG, labels), torch.randn(3, 6)
    beta = data.indicator.multiply(np.arange(1, 7, dtype=np.float32)).tocsr()
    losses = weighted_paths(beta, data, Paths(data.space), CPU)((logits, None), np.arange(3))
    path = {label: [DAG.index(n) for n in (*DAG.ancestors(label), label)] for label in labels}
    for d, label in enumerate(labels):
        p = torch.stack([logits[d, path[end]].sum() for end in labels]).softmax(dim=0)
        under = {
            k: sum(p[n] for n, end in enumerate(labels) if k in path[end]) for k in path[label]
        }
        smoothed = -0.9 * p[d].log() - 0.1 * p.log().mean()
        of_nodes = -sum((k + 1) * under[k].log() for k in under) / len(under)
        torch.testing.assert_close(losses[d], (DAG.index(label) + 1) * smoothed + of_nodes)
