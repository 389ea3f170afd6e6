"""The job around the model: tables as X, out-of-scope texts, and planted wrong labels."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import argument_parser, load, read_rows, show

import skhtc


def tables(options: Any) -> None:
    def frame(split: str) -> tuple[pd.DataFrame, list[str]]:
        rows = pd.DataFrame(read_rows(options.data, "mwpd_products", split))
        return rows, load(options.data, "mwpd_products", split)[1]

    (train, y), results = frame("train"), []
    for columns in ["text"], ["text", "shop_category", "description"]:
        clf = skhtc.LocalPerNodeLinear().fit(train[columns], y)
        splits = {split: frame(split) for split in ("dev", "test")}
        scores = {split: clf.score(X[columns], true) for split, (X, true) in splits.items()}
        results.append({"mwpd_products columns": ", ".join(columns)} | scores)
    show(results)


def models(options: Any) -> dict[str, Any]:
    semantic = skhtc.SemanticClassifier(memory=options.memory)
    return {"linear": skhtc.LocalPerNodeLinear(), "semantic": semantic}


def out_of_scope(options: Any) -> None:
    results = []
    for model, clf in models(options).items():
        clf.set_params(reject_share=0.05).fit(*load(options.data, "clinc150", "train"))
        results.append({"model": model})
        for split in "oos_test", "test":
            texts = [row["text"] for row in read_rows(options.data, "clinc150", split)]
            results[-1][f"turned away, {split}"] = pd.isna(clf.predict(texts)).mean()
    show(results)


def wrong_labels(options: Any) -> None:
    results = []
    for name in options.sets:
        texts, labels = load(options.data, name, "train")
        classes, codes = np.unique(labels, return_inverse=True)
        rng = np.random.default_rng(0)
        planted = rng.permutation(len(texts))[: len(texts) // 20]
        codes[planted] += rng.integers(1, len(classes), len(planted))
        results.append({"planted rows among the top suspects": name})
        for model, clf in models(options).items():
            issues = skhtc.find_label_issues(clf, texts, classes[codes % len(classes)])
            results[-1][model] = issues.index[: len(planted)].isin(planted).mean()
    show(results)


def main() -> None:
    parser = argument_parser(__doc__, ["clinc150", "naics2012", "mwpd_products"])
    parser.add_argument("--memory", type=Path, help="where vectors are cached")
    options = parser.parse_args()
    options.memory = options.memory or options.results / "vectors"
    tables(options)
    out_of_scope(options)
    wrong_labels(options)


if __name__ == "__main__":
    main()
