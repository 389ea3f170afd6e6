"""Runs one library on generated data, in its own environment. See speed/many_labels.py."""

import pickle
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from linear import peak_megabytes  # this runs as a script, beside that one
from scipy import sparse

GROUP = 50  # leaves to a parent


def run_skhtc(X: Any, y: Any, is_tree: bool) -> Any:
    import skhtc

    skhtc.LocalPerNodeLinear().fit(X[:2400], y[:2400]).predict_top_k(X[:5], 5)  # loads the kernels
    labels = np.column_stack([y // GROUP**2, y // GROUP, y]) + 2 if is_tree else y
    yield
    clf = skhtc.LocalPerNodeLinear(calibrate=False).fit(X, labels)
    yield
    X_test = yield
    best = clf.predict_top_k(X_test, 5)[0][:, 0]
    yield np.array([int(label.split(" > ")[-1]) - 2 for label in best]) if is_tree else best


def run_pecos(X: Any, y: Any, is_tree: bool) -> Any:
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    Y = sparse.csr_matrix((np.ones(len(y), np.float32), y, np.arange(len(y) + 1)))
    yield
    tree = Indexer.gen(LabelEmbeddingFactory.create(Y, X, method="pifa"))
    model = XLinearModel.train(X, Y, C=tree)
    yield
    with tempfile.TemporaryDirectory() as folder:  # the form that predicts fastest
        model.save(folder)
        del model
        model = XLinearModel.load(folder, is_predict_only=True)
    X_test = yield
    yield np.asarray(model.predict(X_test, only_topk=5).argmax(axis=1)).ravel()


def work(library: str, folder: Path, is_tree: bool) -> None:
    """A run pauses after its imports, after fitting, and when it is ready to predict."""
    X, X_test = (sparse.load_npz(folder / f"{name}.npz") for name in ("train", "test"))
    y, true = (np.load(folder / f"{name}.npy") for name in ("train", "test"))
    run = {"skhtc": run_skhtc, "pecos": run_pecos}[library](X, y, is_tree)
    next(run)
    before, start = peak_megabytes(), time.perf_counter()
    next(run)
    result = {"Fit, s": time.perf_counter() - start}
    next(run)
    start = time.perf_counter()
    best = run.send(X_test)
    result |= {
        "Top 5 of 5,000 rows, s": time.perf_counter() - start,
        "Accuracy": float(np.mean(best == true)),
    }
    result["MB above the imports"] = peak_megabytes() - before
    (folder / "result.pickle").write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    work(sys.argv[1], Path(sys.argv[2]), sys.argv[3] == "True")
