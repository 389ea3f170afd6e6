"""The data sets; docs/benchmarks.rst says where they come from."""

import json
import lzma
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skhtc import Hierarchy

SHORT_SETS = ["clinc150", "naics2012", "onet_titles", "mwpd_products"]
LONG_SETS = ["wos_sample", "reuters21578", "20newsgroups", "arxiv2025"]
SETS = SHORT_SETS + LONG_SETS
POOL = 4000  # the rows among which few are labelled
DEV_ROWS = 1500  # of the training set, where there is no dev file


class Rows(NamedTuple):
    texts: list[str]
    labels: list[Any]

    def take(self, rows: Any) -> "Rows":
        return Rows([self.texts[row] for row in rows], [self.labels[row] for row in rows])

    def first(self, size: int | None) -> "Rows":
        """The subsets on which few labels are measured."""
        return self.take(np.random.RandomState(0).permutation(len(self.texts))[:size])

    def sample(self, size: int, seed: int = 0) -> "Rows":
        return self.take(np.random.default_rng(seed).permutation(len(self.texts))[:size])

    def without(self, labels: set[Any]) -> "Rows":
        own = [row if self.is_multilabel else {row} for row in self.labels]
        return self.take([row for row in range(len(own)) if own[row].isdisjoint(labels)])

    @property
    def is_multilabel(self) -> bool:
        return isinstance(self.labels[0], set)


def read_rows(folder: Path | None, name: str, split: str) -> list[dict[str, Any]]:
    if folder is None:
        sys.exit("Pass --data, or set SKHTC_DATA. See docs/benchmarks.rst.")
    with lzma.open(folder / name / f"{split}.jsonl.xz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def splits_of(folder: Path | None, name: str) -> list[str]:
    has_dev = folder is not None and (folder / name / "dev.jsonl.xz").exists()
    return ["train", "dev", "test"] if has_dev else ["train", "test"]


def load(folder: Path, name: str, split: str) -> Rows:
    """Texts with a label each or, if some document has other than one, a set of them."""
    documents = read_rows(folder, name, split)
    labels: list[Any] = [set(d.get("labels") or map(" > ".join, d["paths"])) for d in documents]
    if all(len(row) == 1 for row in labels):
        labels = [row.pop() for row in labels]
    return Rows([document["text"] for document in documents], labels)


def train_and(folder: Path, name: str, split: str) -> tuple[Rows, Rows]:
    """The training rows, and those of "dev" or "test"."""
    train = load(folder, name, "train")
    if split in splits_of(folder, name):
        return train, load(folder, name, split)
    rows, shuffled = range(len(train.texts)), train.first(None)
    return shuffled.take(rows[:-DEV_ROWS]), shuffled.take(rows[-DEV_ROWS:])


def unseen_leaves(hierarchy: Hierarchy) -> set[Any]:
    """A random tenth, whose documents some benchmarks remove."""
    leaves = np.random.RandomState(0).permutation(hierarchy.leaves)
    return set(leaves[: len(leaves) // 10].tolist())


def taxonomy(folder: Path, name: str, *, described: bool = True) -> Hierarchy:
    """The hierarchy of all labels in any split, with the definitions if the set has them."""
    if name == "finna_stw":
        stw = Hierarchy.read(Path(os.environ["SKHTC_TAXONOMIES"], "stw-skos.ttl"))
        return stw.with_assignable(node for node in stw if "/descriptor/" in str(node))
    rows = [row for split in splits_of(folder, name) for row in read_rows(folder, name, split)]
    hierarchy = Hierarchy.from_paths(path for row in rows for path in row["paths"])
    if not (described and (folder / name / "nodes.jsonl.xz").exists()):
        return hierarchy
    nodes = read_rows(folder, name, "nodes")
    definitions = {" > ".join(node["path"]): node["description"] for node in nodes}
    return hierarchy.with_descriptions({node: definitions[node] for node in hierarchy})


def flattened(hierarchy: Hierarchy) -> Hierarchy:
    """The assignable concepts as a flat list."""
    concepts = hierarchy.assignable or hierarchy.leaves
    names = {node: hierarchy.name(node) for node in concepts}
    flat = Hierarchy.from_edges([(None, node) for node in concepts], names=names)
    described = flat.with_descriptions({node: hierarchy.descriptions(node) for node in concepts})
    return described.with_assignable("all")
