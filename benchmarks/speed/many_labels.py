"""The linear estimator beside PECOS on generated data: one wide parent, and a large tree."""

import pickle
import subprocess
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.baselines.environments import python_of
from benchmarks.measuring import Table

CASES = {
    "20,000 children of one parent": (20_000, False),
    "100,000 leaves of a tree": (100_000, True),
}
N_FEATURES, GROUP = 60_000, 50


def generate(n_labels: int) -> tuple[Any, Any, Any, Any]:
    """Four training rows a label, and 5,000 test rows, of 12 features each.

    Four features belong to the label and two to its group, each replaced at random 30% of the time,
    and six are Zipf noise.
    """
    rng = np.random.default_rng(0)
    y = np.append(np.repeat(np.arange(n_labels), 4), rng.integers(n_labels, size=5000))
    of_labels = rng.integers(N_FEATURES, size=(n_labels, 4))
    of_groups = rng.integers(N_FEATURES, size=(n_labels // GROUP, 2))
    own = np.hstack([of_labels[y], of_groups[y // GROUP]])
    own = np.where(rng.random(own.shape) < 0.3, rng.integers(N_FEATURES, size=own.shape), own)
    columns = np.hstack([own, rng.zipf(1.3, (len(y), 6)) % N_FEATURES])
    entries = np.ones(columns.size, np.float32), columns.ravel(), np.arange(len(y) + 1) * 12
    X = sparse.csr_matrix(entries, (len(y), N_FEATURES))
    X.sum_duplicates()
    X.data[:] = np.repeat(np.diff(X.indptr) ** -0.5, np.diff(X.indptr))
    return X[:-5000], y[:-5000], X[-5000:], y[-5000:]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--libraries", nargs="+", default=["skhtc", "pecos"])


def run(options: Any) -> None:
    worker = Path(__file__).parents[1] / "baselines" / "many_labels.py"
    for case, (n_labels, is_tree) in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            X, y, X_test, true = generate(n_labels)
            for name, matrix, labels in ("train", X, y), ("test", X_test, true):
                sparse.save_npz(f"{scratch}/{name}.npz", matrix, compressed=False)
                np.save(f"{scratch}/{name}.npy", labels)
            for library in options.libraries:
                python = python_of(library, options.cache)
                subprocess.run([python, worker, library, scratch, str(is_tree)], check=True)
                cells = pickle.loads(Path(scratch, "result.pickle").read_bytes())
                Table(options, "many_labels").write({"Labels": case, "Library": library}, cells)
