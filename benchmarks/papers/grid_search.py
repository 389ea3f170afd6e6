"""The manual's grid search over tau and the GCN strategy, inside a Pipeline, on wos_sample."""

import tempfile
import time
from argparse import ArgumentParser
from typing import Any

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.data import (
    train_and,
)
from benchmarks.measuring import Table, timed
from skhtc import PeerHTCClassifier
from skhtc.metrics import hierarchical_scorer
from skhtc.model_selection import HierarchicalKFold


def squeeze(texts: list[str]) -> list[str]:
    return [" ".join(text.split()) for text in texts]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--set", default="wos_sample")


def run(options: Any) -> None:
    train, test = train_and(options.data, options.set, "test")
    with tempfile.TemporaryDirectory() as cache:
        peer = PeerHTCClassifier(freeze_encoder=True, max_length=128, memory=cache)
        search = GridSearchCV(
            Pipeline([("clean", FunctionTransformer(squeeze)), ("peer", peer)]),
            {"peer__tau": [0, 2.4], "peer__gcn_strategy": ["level_wise", "whole_hierarchy"]},
            scoring=hierarchical_scorer("f1"),
            cv=HierarchicalKFold(3),
            error_score="raise",
        )
        seconds, _ = timed(lambda: search.fit(*train), clock=time.process_time)
        means = search.cv_results_["mean_test_score"]
        cells = {
            "Fit, s": seconds,
            "Lowest / highest candidate": (means.min(), means.max()),
            "Deviation of the folds": search.cv_results_["std_test_score"].mean(),
            "Test hF1": search.score(*test),
        }
    Table(options, "grid_search").write({"Data": options.set}, cells)
