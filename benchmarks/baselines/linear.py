"""Runs one library on one data set, in that library's own environment. See speed/linear.py."""

import math
import pickle
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse


def pick(scores: Any, threshold: float, several: bool) -> list[list[int]]:
    """Each row's best column and, for several labels, all others above the threshold."""
    if not sparse.issparse(scores):
        best = scores.argmax(axis=1)
        chosen = (scores > threshold) & several
        chosen[np.arange(len(best)), best] = True
        return [np.flatnonzero(row).tolist() for row in chosen]
    return pick(scores.toarray(), threshold, several)


class Library:
    """Only `fit` and `predict` are timed; `labels` turns the raw output into path strings."""

    def __init__(self, labels: list[Any], variant: str, folder: Path) -> None:
        self.y, self.variant, self.folder = labels, variant, folder
        self.several = isinstance(labels[0], set)
        rows = labels if self.several else [[label] for label in labels]
        self.classes = sorted({label for row in rows for label in row})
        number = {label: column for column, label in enumerate(self.classes)}
        self.numbers = [[number[label] for label in row] for row in rows]
        pairs = np.array([(i, j) for i, row in enumerate(self.numbers) for j in row]).T
        self.indicator = sparse.csr_matrix((np.ones(pairs.shape[1], np.float32), pairs))
        self.model: Any = None

    def vectoriser(self) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        return TfidfVectorizer(sublinear_tf=True, dtype=np.float32)

    def fit(self, X: Any) -> None:
        raise NotImplementedError

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)

    def columns(self, output: Any) -> list[list[int]]:
        return pick(output, 0.0, self.several)

    def labels(self, output: Any) -> list[Any]:
        return [{self.classes[column] for column in row} for row in self.columns(output)]

    def size(self) -> int:
        return len(pickle.dumps(self.model))

    def size_on_disk(self) -> int:
        return sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())


class Skhtc(Library):
    def vectoriser(self) -> None:
        return None

    def fit(self, X: Any) -> None:
        from sklearn.svm import LinearSVC

        from skhtc import LocalClassifier, LocalPerNodeLinear, TextFeatures

        if self.variant == "local":
            local = LocalClassifier(LinearSVC(), decoder="top_down", calibrate=False)
            self.model = local.fit(X, self.y)
            return
        options = {
            "svm": {"calibrate": False},
            "lr": {"estimator": "lr", "calibrate": False},
            "words": {"features": TextFeatures("word")},
            "default": {},
        }
        self.model = LocalPerNodeLinear(**options[self.variant]).fit(X, self.y)

    def labels(self, output: Any) -> list[Any]:
        return output.tolist()

    def size(self) -> int:
        if self.variant == "local":
            return super().size()
        self.model.save(self.folder)
        return self.size_on_disk()


class ScikitLearn(Library):
    def fit(self, X: Any) -> None:
        from sklearn.multiclass import OneVsRestClassifier
        from sklearn.svm import LinearSVC

        if self.several:
            self.model = OneVsRestClassifier(LinearSVC()).fit(X, self.indicator.toarray())
        else:
            self.model = LinearSVC().fit(X, self.indicator.indices)

    def predict(self, X: Any) -> Any:
        return self.model.decision_function(X)


class HiClass(Library):
    def fit(self, X: Any) -> None:
        import hiclass
        from sklearn.linear_model import LogisticRegression
        from sklearn.svm import LinearSVC

        paths = [label.split(" > ") for label in self.y]
        depth = max(map(len, paths))
        if self.variant == "lr":
            self.model = hiclass.LocalClassifierPerNode(LogisticRegression(C=10))
        else:
            self.model = hiclass.LocalClassifierPerParentNode(LinearSVC())
        self.model.fit(X, np.array([path + [""] * (depth - len(path)) for path in paths]))

    def labels(self, output: Any) -> list[Any]:
        return [" > ".join(filter(None, row)) for row in output.tolist()]


class PecosVectoriser:
    def fit_transform(self, texts: list[str]) -> Any:
        from pecos.utils.featurization.text.vectorizers import Tfidf

        self.model = Tfidf.train(texts, {"sublinear_tf": True})
        return self.transform(texts)

    def transform(self, texts: list[str]) -> Any:
        return self.model.predict(texts)


class Pecos(Library):
    def vectoriser(self) -> Any:
        return PecosVectoriser() if self.variant == "own" else super().vectoriser()

    def fit(self, X: Any) -> None:
        from pecos.xmc import Indexer, LabelEmbeddingFactory
        from pecos.xmc.xlinear.model import XLinearModel

        X.sort_indices()
        tree = Indexer.gen(LabelEmbeddingFactory.create(self.indicator, X, method="pifa"))
        logistic = {"solver_type": "L2R_LR_DUAL", "Cp": 10, "Cn": 10, "post_processor": "sigmoid"}
        options = logistic if self.variant == "lr" else {}
        self.model = XLinearModel.train(X, self.indicator, C=tree, **options)

    def prepare(self) -> None:
        """Reload the model in the form that predicts fastest, outside the timings."""
        self.model.save(str(self.folder))
        self.model = type(self.model).load(str(self.folder), is_predict_only=True)

    def predict(self, X: Any) -> Any:
        X.sort_indices()
        return self.model.predict(X, only_topk=10 if self.several else 1)

    def columns(self, output: Any) -> list[list[int]]:
        # Its default score is exp(-1) where the margin is zero.
        return pick(output, 0.4 if self.variant == "lr" else math.exp(-1), self.several)

    size = Library.size_on_disk


class NapkinXC(Library):
    def fit(self, X: Any) -> None:
        from napkinxc.models import PLT

        self.model = PLT(str(self.folder), seed=0)
        self.model.fit(X, self.numbers)

    def prepare(self) -> None:
        self.model.load()

    def predict(self, X: Any) -> Any:
        return self.model.predict_proba(X, top_k=10 if self.several else 1)

    def columns(self, output: Any) -> list[list[int]]:
        return [[row[0][0], *(label for label, p in row if p > 0.5)] for row in output]

    size = Library.size_on_disk


class LibMultiLabel(Library):
    def fit(self, X: Any) -> None:
        from libmultilabel import linear

        self.model = linear.train_1vsrest(self.indicator, X, options="-s 1", verbose=False)

    def predict(self, X: Any) -> Any:
        return np.asarray(self.model.predict_values(X))


LIBRARIES = {kind.__name__.lower(): kind for kind in Library.__subclasses__()}


def run_once(library: Library, train: Any, test: Any) -> tuple[float, float, Any]:
    vectoriser = library.vectoriser() if isinstance(train, list) else None
    start = time.perf_counter()
    library.fit(vectoriser.fit_transform(train) if vectoriser else train)
    fit_seconds = time.perf_counter() - start
    getattr(library, "prepare", lambda: None)()
    start = time.perf_counter()
    output = library.predict(vectoriser.transform(test) if vectoriser else test)
    return fit_seconds, time.perf_counter() - start, output


def main(name: str, variant: str, source: str, folder: Path, repeats: int) -> None:
    warnings.simplefilter("ignore")
    labels = pickle.loads((folder / "labels.pickle").read_bytes())
    if source == "text":
        train, test = pickle.loads((folder / "texts.pickle").read_bytes())
    else:
        train, test = (
            sparse.csr_matrix(sparse.load_npz(folder / f"{source}-{n}.npz")) for n in (0, 1)
        )
    with tempfile.TemporaryDirectory() as scratch:
        library = LIBRARIES[name](labels, variant, Path(scratch))
        runs = [run_once(library, train, test)]
        # The first run pays for imports, so it counts only where it is too slow to repeat.
        if runs[0][0] < 5 or name == "skhtc":
            runs = [run_once(library, train, test) for _ in range(repeats)]
        result = {
            "Fit, s": statistics.median(run[0] for run in runs),
            "Predict, s": statistics.median(run[1] for run in runs),
            "Peak MB": peak_megabytes(),
            "Model MB": library.size() / 1e6,
        }
        (folder / "result.pickle").write_bytes(pickle.dumps((result, library.labels(runs[-1][2]))))


def peak_megabytes() -> float:
    # Unlike getrusage, this does not start from the parent process's peak.
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[4]), int(sys.argv[5]))
