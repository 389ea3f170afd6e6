"""finna_stw with the STW thesaurus and with a flat list, beside Annif's ensemble."""

import json
import os
import subprocess
import tempfile
import time
import warnings
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.baselines import annif_ensemble
from benchmarks.baselines.environments import python_of
from benchmarks.data import Rows, flattened, taxonomy, train_and
from benchmarks.measuring import Cells, Table, apart, peak_gigabytes, timed
from benchmarks.models import add_choices, make
from skhtc.metrics import f1_at_k, ndcg_at_k

ANNIF, TARGET, N_SPLITS = "Annif's ensemble", 0.7, 10


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, ["finna_stw"], [ANNIF, "Linear", "Semantic"])
    parser.add_argument("--parts", nargs="+", default=["ranking", "precision"])


def cells_of(true: Any, suggestions: Any, hierarchy: Any, *costs: float) -> Cells:
    scores = (metric(true, suggestions, hierarchy=hierarchy) for metric in (f1_at_k, ndcg_at_k))
    columns = "F1@5", "nDCG@5", "Fit, s", "Top 5, s", "Peak GB"
    return dict(zip(columns, [*scores, *costs], strict=True))


def of_annif(options: Any) -> Cells:
    train, test = train_and(options.data, "finna_stw", options.split)
    job = {"texts": train.texts, "labels": list(map(sorted, train.labels)), "questions": test.texts}
    job["vocabulary"] = os.path.join(os.environ["SKHTC_TAXONOMIES"], "stw-skos.ttl")
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "job.json")).write_text(json.dumps(job))
        command = [python_of("annif", options.cache), "-P", annif_ensemble.__file__, file]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = json.loads(printed.splitlines()[-1])
    costs = found["fit"], found["top"], found["peak"]
    return cells_of(test.labels, found["suggestions"], taxonomy(options.data, "finna_stw"), *costs)


def of_ours(options: Any, model: str) -> Cells:
    train, test = train_and(options.data, "finna_stw", options.split)
    hierarchy = taxonomy(options.data, "finna_stw")
    flat = make(model, options, hierarchy=flattened(hierarchy))
    clf = make(model, options, hierarchy=hierarchy)
    if model == "Semantic":
        clf.set_params(memory=None)
    fit_seconds, _ = timed(lambda: clf.fit(*train), clock=time.process_time)
    seconds, (best, _) = timed(lambda: clf.predict_top_k(test.texts, 5), clock=time.process_time)
    cells = cells_of(test.labels, best, hierarchy, fit_seconds, seconds, peak_gigabytes())
    best, _ = flat.fit(*train).predict_top_k(test.texts, 5)
    return cells | {"F1@5, flat list": f1_at_k(test.labels, best, hierarchy=hierarchy)}


def exact_precision(options: Any, model: str) -> Cells:
    """The training and test rows are pooled, and split again into parts of the same sizes."""
    train, test = train_and(options.data, "finna_stw", options.split)
    pooled, found = Rows(train.texts + test.texts, train.labels + test.labels), []
    promise = {"target_precision": TARGET, "min_depth": "exact"}
    clf = make(model, options, hierarchy=taxonomy(options.data, "finna_stw"), **promise)
    for seed in range(N_SPLITS):
        rows = np.random.default_rng(seed).permutation(len(pooled.texts))
        fitted, (texts, true) = map(pooled.take, np.split(rows, [len(train.texts)]))
        with warnings.catch_warnings(action="ignore"):  # that nothing can be promised
            answers = clf.fit(*fitted).predict(texts)
        n_right = sum(len(own & labels) for own, labels in zip(answers, true, strict=True))
        n_given = np.array(list(map(len, answers)))
        found.append((n_right / n_given.sum() if n_given.any() else 1, np.mean(n_given > 0)))
    precisions, coverages = np.transpose(found)
    return {
        "Splits that hold": int((precisions >= TARGET).sum()),
        "Lowest / mean precision": (precisions.min(), precisions.mean()),
        "Records answered": coverages.mean(),
    }


def run(options: Any) -> None:
    ranking, precision = Table(options, "subject_indexing"), Table(options, "exact_precision")
    for model in options.models if "ranking" in options.parts else []:
        work = (of_annif, options) if model == ANNIF else (apart, of_ours, options, model)
        ranking.fill({"Model": model}, "F1@5", *work)
    for model in options.models if "precision" in options.parts else []:
        if model != ANNIF:
            precision.fill({"Model": model}, "Records answered", exact_precision, options, model)
