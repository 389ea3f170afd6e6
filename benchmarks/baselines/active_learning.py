"""scikit-activeml's query strategies, with logistic regression on given vectors.

It runs in an environment of its own. It reads arrays from a file, and prints each strategy's rows.
"""

import json
import sys

import numpy as np


def choose(vectors: np.ndarray, labels: np.ndarray, n_rounds: int, size: int, seed: int) -> dict:
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import CoreSet, TypiClust, UncertaintySampling
    from sklearn.linear_model import LogisticRegression

    strategies = {
        "Margin": UncertaintySampling("margin_sampling", random_state=seed),
        "CoreSet": CoreSet(random_state=seed),
        "TypiClust": TypiClust(random_state=seed, cluster_algo_dict={"random_state": seed}),
    }
    clf = SklearnClassifier(LogisticRegression(C=20, max_iter=100), random_state=seed)
    chosen = {}
    for name, strategy in strategies.items():
        known = np.full(len(labels), np.nan)
        for number in range(n_rounds):
            if name == "Margin" and number == 0:  # it has no model yet
                rows = np.random.default_rng(seed).permutation(len(labels))[:size]
            else:
                model = {"clf": clf} if name == "Margin" else {}
                rows = strategy.query(vectors, known, batch_size=size, **model)
            known[rows] = labels[rows]
        chosen[name] = np.flatnonzero(~np.isnan(known)).tolist()
    return chosen


if __name__ == "__main__":
    arrays = np.load(sys.argv[1])
    print(json.dumps(choose(arrays["vectors"], arrays["labels"], *map(int, sys.argv[2:]))))
