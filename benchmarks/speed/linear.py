"""LocalPerNodeLinear beside scikit-learn, HiClass, PECOS, napkinXC and LibMultiLabel.

Each peer is installed from PyPI in an environment of its own, and each run is a new process.
"""

import pickle
import subprocess
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.baselines.environments import python_of
from benchmarks.data import (
    SETS,
    train_and,
)
from benchmarks.measuring import Cells, Table, scores
from benchmarks.models import add_choices
from skhtc import TextFeatures

WORKER = Path(__file__).parents[1] / "baselines" / "linear.py"
TABLES = {
    "words": "linear_on_a_matrix",
    "text": "linear_on_texts",
    "TextFeatures": "linear_on_texts",
}
# The title, the input, the library and its variant.
RUNS = [
    ("skhtc h-SVM", "words", "skhtc", "svm"),
    ("skhtc h-LR", "words", "skhtc", "lr"),
    ("PECOS", "words", "pecos", "svm"),
    ("PECOS, logistic", "words", "pecos", "lr"),
    ("napkinXC, logistic", "words", "napkinxc", "lr"),
    ("LibMultiLabel", "words", "libmultilabel", "svm"),
    ("HiClass, LinearSVC", "words", "hiclass", "svm"),
    ("skhtc LocalClassifier", "words", "skhtc", "local"),
    ("HiClass, logistic", "words", "hiclass", "lr"),
    ("skhtc, word features", "text", "skhtc", "words"),
    ("skhtc, default", "text", "skhtc", "default"),
    ("scikit-learn LinearSVC", "text", "scikitlearn", "svm"),
    ("PECOS, TfidfVectorizer", "text", "pecos", "svm"),
    ("PECOS, own vectoriser", "text", "pecos", "own"),
    ("PECOS, skhtc's features", "TextFeatures", "pecos", "svm"),
]


def write_inputs(folder: Path, train: list[str], labels: list[Any], test: list[str]) -> None:
    (folder / "labels.pickle").write_bytes(pickle.dumps(labels))
    (folder / "texts.pickle").write_bytes(pickle.dumps((train, test)))
    words = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
    for source, vectoriser in ("words", words), ("TextFeatures", TextFeatures()):
        for number, X in enumerate([vectoriser.fit_transform(train), vectoriser.transform(test)]):
            X.sort_indices()
            sparse.save_npz(
                folder / f"{source}-{number}.npz", sparse.csr_matrix(X), compressed=False
            )


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, SETS, [title for title, *_ in RUNS])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=40, help="seconds for each run")


def measure(
    options: Any, folder: str, true: list[Any], source: str, library: str, variant: str
) -> Cells:
    command = (
        python_of(library, options.cache),
        WORKER,
        library,
        variant,
        source,
        folder,
        options.repeats,
    )
    try:
        subprocess.run(list(map(str, command)), check=True, timeout=options.timeout)
    except subprocess.TimeoutExpired:
        return {"Fit, s": f"over {options.timeout:g}"}
    except subprocess.CalledProcessError:
        return {"Fit, s": "crashed"}
    cells, predicted = pickle.loads(Path(folder, "result.pickle").read_bytes())
    return cells | {"hF1": scores(true, predicted)["hF1"]}


def run(options: Any) -> None:
    for name in options.sets:
        train, test = train_and(options.data, name, options.split)
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(Path(folder), *train, test.texts)
            for title, source, library, variant in RUNS:
                takes_one_path = library == "hiclass" or variant == "local"
                if title in options.models and not (takes_one_path and train.is_multilabel):
                    arguments = options, folder, test.labels, source, library, variant
                    key = {"Data": name, "Model": title}
                    Table(options, TABLES[source]).fill(key, "Fit, s", measure, *arguments)
