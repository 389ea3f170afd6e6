"""Do PeerHTC's peer graph and tau help? Each variant beside the model with neither, seed by seed.

A seed draws the training texts and the initial weights. The main stage starts afresh, as in the
paper, so that every variant has the same training and differs only in its graph and weights.
"""

from typing import Any

import pandas as pd
from common import Results, argument_parser, load, sample, scores, show
from scipy import stats

import skhtc
from skhtc.neural.peer import _model

VARIANTS: dict[str, dict[str, Any]] = {
    "neither": {"gcn_strategy": None, "tau": 0},
    "whole hierarchy": {"tau": 0},
    "level-wise": {"gcn_strategy": "level_wise", "tau": 0},
    "tau 1.2": {"gcn_strategy": None},
    "whole hierarchy, tau 1.2": {},
    "whole hierarchy, tau 2.4": {"tau": 2.4},
}
HEADS: dict[str, dict[str, Any]] = {
    "paper": {
        "head": "flattened",
        "loss": "bce",
        "label_dim": 16,
        "head_learning_rate": 2e-3,
        "warmup_epochs": 6,
        "epochs": 20,
    },
    "default": {"word_model": False},  # which would hide what the network gains
    "network": {
        "word_model": False,
        "n_exemplars": 0,
        "frozen_layers": 4,
        "epochs": 2,
        "batch_size": 32,
    },
}
NARROW_LAYERS = (512,)


def measure(options: Any, name: str, head: str, variant: str, seed: int) -> dict[str, float]:
    train = sample(*load(options.data, name, "train"), options.rows, seed)
    texts, true = sample(*load(options.data, name, options.split), options.rows)
    clf = skhtc.PeerHTCClassifier(
        options.encoder,
        freeze_encoder=not options.fine_tune,
        retrain=True,
        max_length=100,
        validation_fraction=0.1,
        memory=options.results / "cache",
        random_state=seed,
        **{"batch_size": 64} | HEADS[head] | VARIANTS[variant],
    )
    return scores(true, clf.fit(*train).predict(texts))


def gains(runs: pd.DataFrame, metric: str) -> pd.Series:
    """In points: the mean of "neither", and the others' gains on it with their 95% intervals."""
    table = 100 * runs.pivot(index="seed", columns="variant", values=metric)
    table = table[runs["variant"].unique()]
    differences = table.sub(table["neither"], axis=0)
    margins = stats.t.ppf(0.975, len(table) - 1) * differences.sem()
    cells = differences.mean().map("{:+.1f}".format) + margins.map(" ± {:.1f}".format)
    cells["neither"] = f"{table['neither'].mean():.1f}"
    return cells


def main() -> None:
    parser = argument_parser(__doc__, ["clinc150", "mwpd_products", "reuters21578"])
    parser.add_argument("--heads", nargs="+", choices=HEADS, default=["paper", "default"])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=3000, help="to train on, and to test on")
    parser.add_argument("--encoder", default="auto")
    parser.add_argument("--split", default="test")
    parser.add_argument("--fine-tune", action="store_true")
    options = parser.parse_args()
    _model.FLATTENED_LAYERS = NARROW_LAYERS  # the paper's take hours without a GPU
    results = Results(options.results, "peer_ablation")
    setting = {name: getattr(options, name) for name in ("rows", "encoder", "split", "fine_tune")}
    for name in options.sets:
        for head in options.heads:
            for seed in range(options.seeds):
                for variant in dict.fromkeys(["neither", *options.variants]):
                    key = {"set": name, "head": head, "variant": variant, "seed": seed} | setting
                    results.run(key, measure, options, name, head, variant, seed)
    show(
        {"set": name, "head": head, "metric": metric, **gains(runs, metric)}
        for (name, head), runs in pd.DataFrame(results.rows).groupby(["set", "head"], sort=False)
        for metric in ("hF1", "macro-F1")
    )


if __name__ == "__main__":
    main()
