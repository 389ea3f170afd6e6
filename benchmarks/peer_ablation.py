"""Table 3 of the PeerHTC paper: NA, six peer-label variants, the whole method and a flat model.

With a GPU: three seeds on reuters21578 and naics2012. Without: one seed on naics2012's service
sectors, 51 to 81. Every model gets the same documents and the same number of epochs in all.
"""

from typing import Any

import pandas as pd
import torch
from common import MINILM, Results, argument_parser, load, scores
from plain import BATCH_SIZE, fine_tune

import skhtc

EPOCHS = 5
VARIANTS: dict[str, dict[str, Any]] = {
    "flat": {},
    "NA": {"gcn_strategy": None, "tau": 0, "epochs": EPOCHS},
    **{
        f"OPL, {strategy}, {source}": {
            "gcn_strategy": strategy,
            "adjacency": source.split("-")[0],
            "tau": 0,
        }
        for strategy in ("whole_hierarchy", "level_wise")
        for source in ("rank-train", "rank-test", "embedding")
    },
    "PeerHTC": {},
    "PeerHTC, retrained after the warm-up": {"retrain": True},
}


def measure(variant: str, seed: int, train: Any, test: Any, memory: Any) -> dict[str, float]:
    if variant == "flat":
        dtype = torch.bfloat16 if torch.cuda.is_available() else torch.float32
        clf: Any = fine_tune(MINILM, *train, epochs=EPOCHS, max_length=256, dtype=dtype, seed=seed)
    else:
        budget = {"epochs": EPOCHS - 1, "batch_size": BATCH_SIZE, "validation_fraction": 0.0}
        clf = skhtc.PeerHTCClassifier(
            random_state=seed, memory=memory, **budget | VARIANTS[variant]
        )
        clf.fit(*train, X_unlabeled=test[0] if variant.endswith("rank-test") else None)
    return scores(test[1], clf.predict(test[0]))


def services(texts: list[str], labels: list[str]) -> tuple[list[str], list[str]]:
    kept = [row for row, label in enumerate(labels) if "51" <= label[:2] <= "81"]
    return [texts[row] for row in kept], [labels[row] for row in kept]


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    has_gpu = torch.cuda.is_available()
    results = Results(options.results, "peer_ablation")
    for name in ["reuters21578", "naics2012"] if has_gpu else ["naics2012"]:
        train, test = (load(options.data, name, split) for split in ("train", "test"))
        if not has_gpu:
            name, train, test = f"{name}, services", services(*train), services(*test)
        for seed in range(3 if has_gpu else 1):
            for variant in VARIANTS:
                key = {"set": name, "variant": variant, "seed": seed}
                results.run(key, measure, variant, seed, train, test, options.results / "cache")
    table = pd.DataFrame(results.rows).groupby(["set", "variant"], sort=False)[["hF1", "macro-F1"]]
    print(table.agg(["mean", "std"]).round(4).to_string())


if __name__ == "__main__":
    main()
