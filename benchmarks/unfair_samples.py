"""hF1 when the labelled rows are no fair sample of a pool, beside having no labels at all."""

from typing import Any

import numpy as np
import pandas as pd
from common import MINILM, Results, argument_parser, first_rows, load, sample, show, taxonomy

import skhtc

SETS = ["clinc150", "onet_titles", "mwpd_products", "naics2012", "wos_sample", "20newsgroups"]
SAMPLES = ["none", "100 least sure", "300 least sure", "300 of a third", "the same, no pool"]
MODELS = ["semantic", "ensemble", "peer-frozen"]


def make(options: Any, model: str, name: str) -> Any:
    hierarchy = taxonomy(options.data, name)
    semantic = skhtc.SemanticClassifier(MINILM, memory=options.memory, hierarchy=hierarchy)
    if model == "ensemble":
        members = [("semantic", semantic), ("linear", skhtc.LocalPerNodeLinear())]
        return skhtc.HierarchicalEnsemble(members)
    if model == "peer-frozen":
        return skhtc.PeerHTCClassifier(MINILM, freeze_encoder=True, hierarchy=hierarchy)
    return semantic


def rows_of_a_third(labels: list[str], seed: int) -> np.ndarray:
    """The first 300 under a random third of the top nodes, drawn again if those have fewer."""
    tops, rng = np.array([label.split(" > ")[0] for label in labels]), np.random.default_rng(seed)
    while True:
        distinct = rng.permutation(np.unique(tops))
        rows = np.flatnonzero(np.isin(tops, distinct[: len(distinct) // 3]))
        if len(rows) >= 300:
            return rows[:300]


def measure(options: Any, model: str, name: str, chosen: str) -> dict[str, float]:
    pool, labels = map(pd.Series, first_rows(*load(options.data, name, "train"), options.pool))
    test = sample(*load(options.data, name, options.split), options.rows)
    by_names = make(options, "semantic", name).fit()
    if chosen == "none":
        return {"hF1": by_names.score(*test)}
    if chosen.endswith("least sure"):
        rows = np.argsort(by_names.predict_top_k(pool, 1)[1][:, 0])[: int(chosen.split()[0])]
    else:
        rows = rows_of_a_third(labels.tolist(), options.seed)
    has_pool = chosen == "300 of a third" and model == "semantic"
    others = {"X_unlabeled": pool.drop(rows)} if has_pool else {}
    return {"hF1": make(options, model, name).fit(pool[rows], labels[rows], **others).score(*test)}


def main() -> None:
    parser = argument_parser(__doc__, SETS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS[:1])
    parser.add_argument("--samples", nargs="+", choices=SAMPLES, default=SAMPLES)
    parser.add_argument("--pool", type=int, default=4000)
    parser.add_argument("--rows", type=int, default=1500, help="to test on")
    parser.add_argument("--split", default="test")
    parser.add_argument("--seed", type=int, default=2, help="of the third")
    parser.add_argument("--memory", help="where vectors are cached")
    options = parser.parse_args()
    options.memory = options.memory or options.results / "vectors"
    results = Results(options.results, "unfair_samples")
    setting = {name: getattr(options, name) for name in ("pool", "rows", "split", "seed")}
    for model in options.models:
        for name in options.sets:
            for chosen in options.samples:
                key = {"model": model, "set": name, "sample": chosen} | setting
                results.run(key, measure, options, model, name, chosen)
    table = pd.DataFrame(results.rows).pivot(index=["model", "set"], columns="sample", values="hF1")
    show(table[options.samples].reset_index())


if __name__ == "__main__":
    main()
