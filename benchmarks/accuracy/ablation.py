"""Switch off each signal and special case in turn, and see how hF1 moves on the dev files.

A cell has the lowest and the highest change over the sets, in points.
"""

from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

from benchmarks.data import POOL, SETS, taxonomy, train_and, unseen_leaves
from benchmarks.measuring import Table
from benchmarks.models import add_choices, make
from skhtc._scorers.corpus import SCORERS
from skhtc._stacking import fitting

SIZES = {
    "No labels": 0,
    "Unlabelled": 0,
    "200 labels": 200,
    "All labels": None,
    "A tenth unseen": 4000,
}
TEST_ROWS = 1500


def constant(name: str, value: Any) -> Any:
    return lambda: patch(f"skhtc.{name}", value)


def signal(name: str) -> Any:
    scorer = next(scorer for scorer in SCORERS if name in scorer.priors)
    others = {other: prior for other, prior in scorer.priors.items() if other != name}
    return lambda: patch.object(scorer, "priors", others)


# These leave the fitted scorers as they are, so all of them can share one fit of those.
OF_THE_STACKER = {f"``{name}``": signal(name) for scorer in SCORERS for name in scorer.priors} | {
    "Expected hF1": constant("_stacking.fitting.KINSHIP", 0),
    "Unseen-label bonus": constant("_stacking.fitting.UNSEEN_LABEL_BONUS", 0),
    "Catch-all offset": constant("_stacking.fitting.CATCH_ALL_OFFSET", 0),
}
OF_THE_SCORERS = {
    "Hidden labels": constant("_stacking.fitting._hidden_share", lambda space: 0.0),
    "Ten folds on small data": constant("_stacking.fitting.FEW_DOCUMENTS", 0),
    "Templates": constant("_scorers.label_texts.TEMPLATES", ()),
    "The singular": constant("_scorers.label_texts.in_the_singular", str),
    "Ancestors' names": constant("_scorers.names.CONTEXT_WEIGHT", 0),
    "Descriptions": constant("_scorers.names.DESCRIPTION_WEIGHT", 0),
    "Subtree means": constant("_scorers.names.PATH_WEIGHT", 0),
    "Centring the names": constant("_scorers.names.CENTRING", 0),
    "Whitening": constant("_scorers.prototypes.SHRINKAGE", 1e6),
    "Names in the centroids": constant("_scorers.prototypes.NAME_AS_DOCUMENTS", 1e-3),
}
OF_THE_POOL = {
    "Sinkhorn steps": constant("_scorers.name_adaptation.N_SINKHORN_STEPS", 0),
    "TF-IDF in the adaptation": constant("_scorers.name_adaptation.TERMS_WEIGHT", 0),
    "Holding back codes": constant("_scorers.name_adaptation.NAME_SIMILARITIES", (-2, -1)),
}
OF_THE_TRAINING = {
    "Neighbour loss": constant("neural.peer._stages.with_neighbours", lambda other, *_: other),
    "Names as training rows": constant("neural.peer._settings.ENOUGH_DOCUMENTS", 0),
    "Label smoothing": constant("neural.peer._losses.LABEL_SMOOTHING", 0.0),
    "Token dropout": constant("neural.peer._settings.TOKEN_DROPOUT", 0.0),
    "Care with few documents": constant("neural.peer._settings.MIN_SUFFICIENCY", 1),
    "Interpolating the encoder": constant("neural.peer._settings.DOCUMENTS_TO_KEEP_ALL", 1),
    "Starting from centroids": constant("neural.peer._tied_head.LABEL_SHARPNESS", 0),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, [name for name in SETS if name != "arxiv2025"], ["Semantic"])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--switches", nargs="+", help="by default, all")
    parser.set_defaults(split="dev")


def switches_of(model: str, size: str) -> dict[str, Any]:
    if model != "Semantic":
        return OF_THE_TRAINING if SIZES[size] != 0 else {}
    return OF_THE_POOL if size == "Unlabelled" else OF_THE_STACKER | OF_THE_SCORERS


def changes(options: Any, model: str, name: str, size: str, switches: dict) -> dict[str, float]:
    train, test = train_and(options.data, name, options.split)
    clf = make(
        model, options, hierarchy=taxonomy(options.data, name), multilabel=test.is_multilabel
    )
    # With one label a document, calibrating changes no answer.
    clf.set_params(calibrate=test.is_multilabel)
    pool = {"X_unlabeled": train.first(POOL).texts} if size == "Unlabelled" else {}
    train = train.first(SIZES[size])
    if size == "A tenth unseen":
        train = train.without(unseen_leaves(clf.hierarchy))
    fit_scorers, fitted = fitting.fit_scorers, []

    def fit_once(*arguments: Any) -> Any:
        fitted[:] = fitted or fit_scorers(*arguments)
        return iter(fitted)

    def score(switch: Any, *, shares_scorers: bool) -> float:
        sharing = patch.object(fitting, "fit_scorers", fit_once if shares_scorers else fit_scorers)
        with switch(), sharing:
            return clf.fit(*train, **pool).score(*test.sample(TEST_ROWS))

    usual = score(nullcontext, shares_scorers=model == "Semantic")
    found = {
        title: 100 * (score(switch, shares_scorers=title in OF_THE_STACKER) - usual)
        for title, switch in switches.items()
    }
    print(
        name, size, f"{usual:.4f}", {title: round(c, 2) for title, c in found.items()}, flush=True
    )
    return found


def run(options: Any) -> None:
    table = Table(options, "ablation")
    for model in options.models:
        for size in options.sizes:
            switches = switches_of(model, size)
            switches = {t: s for t, s in switches.items() if t in (options.switches or switches)}
            by_set = [changes(options, model, name, size, switches) for name in options.sets]
            for title in switches:
                own = [of_set[title] for of_set in by_set]
                cell = f"{min(own):+.1f} to {max(own):+.1f}" if any(own) else "none"
                table.write({"Model": model, "Without": title}, {size: cell})
