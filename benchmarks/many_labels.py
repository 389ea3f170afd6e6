"""The linear estimator beside PECOS on generated data: one wide parent, and a large tree."""

import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from linear_worker import peak_megabytes
from scipy import sparse

CASES = {"20,000 children": (20_000, False), "100,000 leaves": (100_000, True)}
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
    result = {"fit s": time.perf_counter() - start}
    next(run)
    start = time.perf_counter()
    best = run.send(X_test)
    result |= {"top 5 s": time.perf_counter() - start, "accuracy": float(np.mean(best == true))}
    result["MB above imports"] = peak_megabytes() - before
    (folder / "result.pickle").write_bytes(pickle.dumps(result))


def main() -> None:
    import argparse

    from common import HERE, show
    from linear_peers import python_of

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environments", type=Path, default=HERE / ".peers")
    parser.add_argument("--libraries", nargs="+", default=["skhtc", "pecos"])
    options, rows = parser.parse_args(), []
    for case, (n_labels, is_tree) in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            X, y, X_test, true = generate(n_labels)
            for name, matrix, labels in ("train", X, y), ("test", X_test, true):
                sparse.save_npz(f"{scratch}/{name}.npz", matrix, compressed=False)
                np.save(f"{scratch}/{name}.npy", labels)
            for library in options.libraries:
                python = python_of(library, options.environments)
                subprocess.run(
                    [python, __file__, "work", library, scratch, str(is_tree)], check=True
                )
                result = pickle.loads(Path(scratch, "result.pickle").read_bytes())
                rows.append({"case": case, "library": library} | result)
    show(rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["work"]:
        work(sys.argv[2], Path(sys.argv[3]), sys.argv[4] == "True")
    else:
        main()
