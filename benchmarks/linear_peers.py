"""LocalPerNodeLinear beside scikit-learn, HiClass, PECOS, napkinXC and LibMultiLabel.

Each peer is installed from PyPI in an environment of its own, and each run is a new process.
"""

import pickle
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA_SETS, HERE, argument_parser, load, scores, show
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from skhtc import TextFeatures

# PECOS's linear models need numpy 1, and none of its deep-learning dependencies.
INSTALLS = {
    "hiclass": [["hiclass==5.0.8"]],
    "pecos": [["--no-deps", "libpecos==1.2.8"], ["numpy<2", "scipy<1.14", "scikit-learn"]],
    "napkinxc": [["napkinxc==0.7.2", "scikit-learn"]],
    "libmultilabel": [["libmultilabel==0.10.0"]],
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
    ("PECOS", "TextFeatures", "pecos", "svm"),
]


def python_of(library: str, environments: Path) -> str:
    if library not in INSTALLS:
        return sys.executable
    folder = environments / library
    python = str(folder / "bin" / "python")
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        for packages in INSTALLS[library]:
            subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        (folder / "installed").touch()
    return python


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


def main() -> None:
    parser = argument_parser(__doc__, DATA_SETS)
    parser.add_argument("--environments", type=Path, default=HERE / ".peers")
    parser.add_argument("--libraries", nargs="+", default=[run[2] for run in RUNS])
    parser.add_argument("--skip", nargs="+", default=[], help="titles of runs")
    parser.add_argument("--split", default="test")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=40, help="seconds for each run")
    options = parser.parse_args()
    for name in options.sets:
        (train, labels), (test, true) = (
            load(options.data, name, s) for s in ("train", options.split)
        )
        rows, of_hiclass = [], None
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(Path(scratch), train, labels, test)
            for title, source, library, variant in RUNS:
                if library not in options.libraries or title in options.skip:
                    continue
                if isinstance(labels[0], set) and (library == "hiclass" or variant == "local"):
                    continue  # HiClass takes one path a document
                python = python_of(library, options.environments)
                command = [
                    python,
                    HERE / "linear_worker.py",
                    library,
                    variant,
                    source,
                    scratch,
                    options.repeats,
                ]
                row = {"set": name, "input": source, "model": title}
                try:
                    subprocess.run(list(map(str, command)), check=True, timeout=options.timeout)
                except subprocess.SubprocessError as error:
                    is_slow = isinstance(error, subprocess.TimeoutExpired)
                    note = f"over {options.timeout:g} s" if is_slow else "crashed"
                    rows.append(row | {"note": note})
                    continue
                result, predicted = pickle.loads(Path(scratch, "result.pickle").read_bytes())
                if title == "HiClass, LinearSVC":
                    of_hiclass = np.array(predicted)
                elif variant == "local" and of_hiclass is not None:
                    result["as HiClass"] = np.mean(of_hiclass == predicted)
                rows.append(row | result | scores(true, predicted))
        show(rows)


if __name__ == "__main__":
    main()
