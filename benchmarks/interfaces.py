"""The small waits: import, first compilation, one document, scoring, grid search, save and load."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import DATA_SETS, HERE, argument_parser, load, show, timed
from linear_peers import python_of
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import skhtc
from skhtc.model_selection import HierarchicalKFold

FIRST_USE = "skhtc.LocalPerNodeLinear().fit(texts, labels).predict(texts)"
MILLION_PATHS = """
import numpy as np
paths = np.array([[f"a{n % 10}", f"b{n % 100}", f"c{n}"] for n in range(1000)])
rng = np.random.default_rng(0)
true, predicted = paths[rng.integers(1000, size=(2, 1_000_000))]
"""


def seconds_in_new_process(
    setup: str, code: str, python: str = sys.executable, **env: str
) -> float:
    script = f"from time import time\n{setup}\nstart = time()\n{code}\nprint(time() - start)"
    run = subprocess.run(
        [python, "-c", script], check=True, capture_output=True, env=os.environ | env
    )
    return float(run.stdout)


def start_up(environments: Path) -> dict[str, float]:
    data = "import skhtc; texts, labels = skhtc.datasets.load_api_docs(return_X_y=True)"
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (
            seconds_in_new_process(data, FIRST_USE, NUMBA_CACHE_DIR=cache) for _ in range(2)
        )
    ours = "from skhtc.metrics import hierarchical_f1_score as f1"
    hiclass = (
        "from hiclass.metrics import f1",
        "f1(true, predicted)",
        python_of("hiclass", environments),
    )
    return {
        "import, after sklearn": seconds_in_new_process("import sklearn", "import skhtc"),
        "import, after sklearn.svm": seconds_in_new_process("import sklearn.svm", "import skhtc"),
        "first fit, compiling": cold,
        "first fit, cached": warm,
        "a million scores": seconds_in_new_process(MILLION_PATHS + ours, "f1(true, predicted)"),
        "a million scores, HiClass": seconds_in_new_process(
            MILLION_PATHS + hiclass[0], *hiclass[1:]
        ),
    }


def on_data(train: Any, texts: list[str]) -> dict[str, float]:
    def one_by_one(model: Any) -> float:
        remaining = iter(texts)
        return 1000 * timed(lambda: model.predict([next(remaining)]), 200)[0]

    clf = skhtc.LocalPerNodeLinear().fit(*train)
    if isinstance(train[1][0], set):
        flat, y = OneVsRestClassifier(LinearSVC()), MultiLabelBinarizer().fit_transform(train[1])
    else:
        flat, y = LinearSVC(), train[1]
    pipeline = make_pipeline(TfidfVectorizer(sublinear_tf=True), flat).fit(train[0], y)
    search = GridSearchCV(clf, {"C": [0.3, 3]}, cv=HierarchicalKFold(3))
    with tempfile.TemporaryDirectory() as folder:
        return {
            "one text ms": one_by_one(clf),
            "scikit-learn ms": one_by_one(pipeline),
            "2 x 3 grid s": timed(lambda: search.fit(*train))[0],
            "save s": timed(lambda: clf.save(folder))[0],
            "load s": timed(lambda: skhtc.load(folder))[0],
        }


def main() -> None:
    parser = argument_parser(__doc__, DATA_SETS)
    parser.add_argument("--environments", type=Path, default=HERE / ".peers")
    options = parser.parse_args()
    show(
        [{"what": what, "seconds": value} for what, value in start_up(options.environments).items()]
    )
    rows = []
    for name in options.sets:
        train, test = (load(options.data, name, split) for split in ("train", "test"))
        rows.append({"set": name} | on_data(train, test[0]))
    show(rows)


if __name__ == "__main__":
    main()
