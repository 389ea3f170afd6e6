"""The small waits: import, first compilation, one document, scoring, grid search, save and load."""

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import skhtc
from benchmarks.baselines.environments import python_of
from benchmarks.data import (
    SETS,
    train_and,
)
from benchmarks.measuring import Table, timed
from benchmarks.models import add_choices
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


def start_up(cache: Path) -> dict[str, float]:
    data = "import skhtc; texts, labels = skhtc.datasets.load_api_docs(return_X_y=True)"
    with tempfile.TemporaryDirectory() as kernels:
        cold, warm = (
            seconds_in_new_process(data, FIRST_USE, NUMBA_CACHE_DIR=kernels) for _ in range(2)
        )
    ours = "from skhtc.metrics import hierarchical_f1_score as f1"
    hiclass = (
        "from hiclass.metrics import f1",
        "f1(true, predicted)",
        python_of("hiclass", cache),
    )
    return {
        "Import, after sklearn": seconds_in_new_process("import sklearn", "import skhtc"),
        "Import, after sklearn.svm": seconds_in_new_process("import sklearn.svm", "import skhtc"),
        "First fit, compiling": cold,
        "First fit, cached": warm,
        "A million scores": seconds_in_new_process(MILLION_PATHS + ours, "f1(true, predicted)"),
        "A million scores, HiClass": seconds_in_new_process(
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
            "One text, ms": one_by_one(clf),
            "In scikit-learn, ms": one_by_one(pipeline),
            "2 x 3 grid, s": timed(lambda: search.fit(*train))[0],
            "Save, s": timed(lambda: clf.save(folder))[0],
            "Load, s": timed(lambda: skhtc.load(folder))[0],
        }


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, SETS)


def run(options: Any) -> None:
    for wait, seconds in start_up(options.cache).items():
        Table(options, "start_up").write({"Wait": wait}, {"Seconds": seconds})
    for name in options.sets:
        train, test = train_and(options.data, name, options.split)
        Table(options, "interfaces").fill({"Data": name}, "Load, s", on_data, train, test.texts)
