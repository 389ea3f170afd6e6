"""Do PeerHTC's peer graph and tau help? Each variant beside the model with neither, seed by seed.

A seed draws the training texts and the initial weights. The main stage starts afresh, as in the
paper, so that every variant has the same training and differs only in its graph and weights.
"""

from argparse import ArgumentParser
from itertools import product
from typing import Any

import joblib
import pandas as pd
from scipy import stats

import skhtc
from benchmarks.data import (
    train_and,
)
from benchmarks.measuring import Table, scores
from benchmarks.models import add_choices
from skhtc.neural.peer import _model

VARIANTS: dict[str, dict[str, Any]] = {
    "Neither": {"gcn_strategy": None, "tau": 0},
    "Whole hierarchy": {"tau": 0},
    "Level-wise": {"gcn_strategy": "level_wise", "tau": 0},
    "Tau 1.2": {"gcn_strategy": None},
    "Whole and 1.2": {},
    "Whole and 2.4": {"tau": 2.4},
}
HEADS: dict[str, dict[str, Any]] = {
    "Flattened": {
        "head": "flattened",
        "loss": "bce",
        "label_dim": 16,
        "head_learning_rate": 2e-3,
        "warmup_epochs": 6,
        "epochs": 20,
    },
    "Tied": {"frozen_layers": 4, "epochs": 2, "batch_size": 32},
}
# The scorers would hide what the network gains.
NETWORK_ALONE = {"word_model": False, "mentions": False, "n_exemplars": 0}
NARROW_LAYERS = (512,)


def measure(options: Any, name: str, head: str, variant: str, seed: int) -> dict[str, float]:
    train, test = train_and(options.data, name, options.split)
    train, (texts, true) = train.sample(options.rows, seed), test.sample(options.rows)
    clf = skhtc.PeerHTCClassifier(
        options.encoder,
        freeze_encoder=not options.fine_tune,
        retrain=True,
        max_length=100,
        validation_fraction=0.1,
        memory=options.cache / "warm-ups",
        random_state=seed,
        **{"batch_size": 64} | NETWORK_ALONE | HEADS[head] | VARIANTS[variant],
    )
    return scores(true, clf.fit(*train).predict(texts))


def gains(runs: pd.DataFrame, metric: str) -> pd.Series:
    """In points: the mean of "Neither", and the others' gains on it with their 95% intervals."""
    table = 100 * runs.pivot(index="seed", columns="variant", values=metric)
    table = table[runs["variant"].unique()]
    differences = table.sub(table["Neither"], axis=0)
    margins = stats.t.ppf(0.975, len(table) - 1) * differences.sem()
    cells = differences.mean().map("{:+.1f}".format) + margins.map(" ± {:.1f}".format)
    cells["Neither"] = f"{table['Neither'].mean():.1f}"
    return cells


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, ["clinc150", "mwpd_products", "reuters21578"])
    parser.add_argument("--heads", nargs="+", choices=HEADS, default=["Flattened"])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=3000, help="to train on, and to test on")
    parser.add_argument("--fine-tune", action="store_true")


def run(options: Any) -> None:
    _model.FLATTENED_LAYERS = NARROW_LAYERS  # the paper's take hours without a GPU
    table = Table(options, "peer_ablation")
    remembered = joblib.Memory(options.cache if options.resume else None, verbose=0).cache(measure)
    variants = dict.fromkeys(["Neither", *options.variants])
    for name, head in product(options.sets, options.heads):
        runs = pd.DataFrame(
            {"seed": seed, "variant": variant} | remembered(options, name, head, variant, seed)
            for seed, variant in product(range(options.seeds), variants)
        )
        key = {
            "Encoder": "Fine-tuned" if options.fine_tune else "Frozen",
            "Head": head,
            "Data": name,
        }
        for metric in "hF1", "Macro-F1":
            table.write(key | {"Score": metric}, gains(runs, metric).to_dict())
