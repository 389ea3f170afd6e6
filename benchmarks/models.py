"""The estimators under the names that the tables give them."""

from argparse import ArgumentParser
from typing import Any

import skhtc

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MODELS = ["PeerHTC", "PeerHTC frozen", "Semantic", "Linear", "CNN"]
ENSEMBLES = {"Ensemble": ["Semantic", "PeerHTC"], "Quick ensemble": ["Semantic", "Linear"]}


def add_choices(parser: ArgumentParser, sets: list[str], models: list[str] | None = None) -> None:
    parser.add_argument("--sets", nargs="+", default=sets)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--encoder", default=MINILM, help="its name or folder")
    if models:
        parser.add_argument("--models", nargs="+", default=models)


def make(model: str, options: Any, **parameters: Any) -> Any:
    """With the defaults, but that a semantic model keeps its vectors."""
    if model in ENSEMBLES:
        members = [(member, make(member, options)) for member in ENSEMBLES[model]]
        return skhtc.HierarchicalEnsemble(members, **parameters)
    if model.startswith("PeerHTC"):
        clf = skhtc.PeerHTCClassifier(options.encoder, freeze_encoder=model == "PeerHTC frozen")
    elif model == "Semantic":
        clf = skhtc.SemanticClassifier(options.encoder, memory=options.cache / "vectors")
    else:
        clf = getattr(skhtc, f"LocalPerNode{model}")()
    return clf.set_params(**parameters)
