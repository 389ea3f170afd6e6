"""A small shop's data in every form of Y, and estimators small enough to fit in a moment."""

import json
import lzma
import shutil
import string
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import skhtc

WORDS = {
    "Home > Lamps": "lamp bulb shade",
    "Home > Other": "sofa chair table",
    "Toys > Other": "kite ball puzzle",
    "Toys > Dolls > Rag": "doll cloth stitched",
    "Books": "novel author chapter",
    "Home": "house indoor living",
}
FILLERS = ["new", "cheap", "great", "small", "large", "red", "blue", "sale"]
SHOP = skhtc.Hierarchy.from_paths(WORDS)
ESTIMATORS = ["svm", "semantic", "local", "cnn", "peer", "ensemble"]
# Ways in which a training text recurs.
COPIES = {
    "none": None,
    "exact": str,
    "in capitals": str.upper,
    "without the last word": lambda text: text.rpartition(" ")[0] or text,
    "with a suffix": lambda text: f"{text} (sent from my phone)",
}
# PeerHTC without its scorers, which would hide what the network has learned.
NETWORK_ALONE = {"n_exemplars": 0, "word_model": False, "mentions": False}


def shop(n_each=12, seed=0, noise=0.0):
    """Texts and their paths, sorted by path. `noise` is the share that describe a random path."""
    rng = np.random.default_rng(seed)
    labels = [label for label in WORDS for _ in range(n_each)]
    topics = [rng.choice(list(WORDS)) if rng.random() < noise else label for label in labels]
    words = [[*rng.choice(WORDS[topic].split(), 3), *rng.choice(FILLERS, 2)] for topic in topics]
    return [" ".join(rng.permutation(row)) for row in words], labels


def bundles(n_each=12, seed=0, noise=0.0):
    """Texts with one or two leaves each."""
    pairs = [pair for pair in zip(*shop(n_each, seed, noise), strict=True) if pair[1] != "Home"]
    rng = np.random.default_rng(seed)
    rows = [[pair, pairs[rng.integers(len(pairs))]][: 1 + n % 2] for n, pair in enumerate(pairs)]
    return [" ".join(t for t, _ in row) for row in rows], [{y for _, y in row} for row in rows]


def catalogue(n_each, seed=0, noise=0.3):
    """Texts over 384 leaves, with a word for each node. `noise` is the share that are at random."""
    rng = np.random.default_rng(seed)
    paths = [(t, g, leaf) for t in range(6) for g in range(8) for leaf in range(8)]

    def letters(number):
        return "".join(string.ascii_lowercase[number // 26**n % 26] for n in range(6))

    def word(depth, path):
        path = paths[rng.integers(len(paths))] if rng.random() < noise else path
        return letters(zlib.crc32(str((path[:depth], rng.integers(2))).encode()))

    rows = [path for path in paths for _ in range(n_each)]
    texts = [" ".join(word(depth, path) for depth in (3, 2, 1, 3, 2, 1)) for path in rows]
    return texts, [f"t{t} > g{t}.{g} > l{leaf}" for t, g, leaf in rows]


def read_data_set(file):
    """Texts, and the set of each one's paths."""
    with lzma.open(file, "rt", encoding="utf-8") as lines:
        documents = [json.loads(line) for line in lines]
    labels = [{" > ".join(path) for path in document["paths"]} for document in documents]
    return [document["text"] for document in documents], labels


def precision_of(answers, true):
    """An ancestor of the true label counts as right."""
    return np.mean(
        [f"{t} > ".startswith(f"{a} > ") for a, t in zip(answers, true, strict=True) if a]
    )


def levels(labels, pad):
    return [(label.split(" > ") + [pad] * 2)[:3] for label in labels]


ONE_PATH_FORMS = {
    "strings": list,
    "levels": lambda y: np.array(levels(y, "")),
    "frame": lambda y: pd.DataFrame(levels(y, None), columns=["a", "b", "c"]),
    "ragged": lambda y: [label.split(" > ") for label in y],
    "one-path lists": lambda y: [[label.split(" > ")] for label in y],
    "one-path indicator": lambda y: SHOP.encode(y).toarray(),
}
SEVERAL_FORMS = {
    "sets": list,
    "lists of paths": lambda y: [
        [label.split(" > ") for label in sorted(row, key=SHOP.index)] for row in y
    ],
    "dense": lambda y: SHOP.encode(y).toarray(),
    "sparse": lambda y: sparse.csr_matrix(SHOP.encode(y)),
    "indicator frame": lambda y: pd.DataFrame(SHOP.encode(y).toarray(), columns=SHOP.nodes).iloc[
        :, ::-1
    ],
}
FORMS = [*ONE_PATH_FORMS, *SEVERAL_FORMS]


def data_in(form):
    """Texts, Y, and the hierarchy that this form needs."""
    texts, labels = shop() if form in ONE_PATH_FORMS else bundles()
    needs_hierarchy = form in ("one-path indicator", "dense", "sparse")
    return texts, (ONE_PATH_FORMS | SEVERAL_FORMS)[form](labels), SHOP if needs_hierarchy else None


def build_tiny_encoder(folder):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = [*" ".join(WORDS.values()).split(), *FILLERS, *string.ascii_lowercase]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tokens += [f"##{letter}" for letter in string.ascii_lowercase]
    BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 48}
    config = BertConfig(vocab_size=len(tokens), num_hidden_layers=1, num_attention_heads=2, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = BertModel(config)
    model.embeddings.word_embeddings.weight.data *= 10  # so that words outweigh positions
    model.save_pretrained(folder)
    return str(folder)


def deeper_encoder(encoder, folder, kind="bert"):
    """A two-layer encoder, none of whose weights is at its neutral value."""
    import torch
    import transformers

    shutil.copytree(encoder, folder, dirs_exist_ok=True)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(kind, vocab_size=100, num_hidden_layers=2, **sizes)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(config)
        for weights in model.parameters():
            weights += 0.15 * torch.randn_like(weights)
    model.save_pretrained(folder)
    return folder


def make_estimator(kind, encoder, /, **parameters):
    if kind == "svm":
        return skhtc.LocalPerNodeLinear(**{"n_jobs": 1} | parameters)
    if kind == "semantic":
        return skhtc.SemanticClassifier(**{"encoder": encoder, "n_jobs": 1} | parameters)
    if kind == "local":
        return skhtc.LocalClassifier(**{"n_jobs": 1} | parameters)
    if kind == "ensemble":
        members = [(name, make_estimator(name, encoder)) for name in ("svm", "cnn")]
        return skhtc.HierarchicalEnsemble(members, **parameters)
    quick = {"batch_size": 16, "epochs": 8, "precision": "float32", "token_dropout": 0.0}
    quick |= {"validation_fraction": 0}  # "auto" would add an extra fit to calibrate on
    if kind == "cnn":
        sizes = {"embedding_dim": 16, "n_filters": 16, "learning_rate": 0.05, "dropout": 0.1}
        return skhtc.LocalPerNodeCNN(**quick | sizes | parameters)
    sizes = {"encoder": encoder, "label_dim": 4, "learning_rate": 0.01, "head_learning_rate": 0.05}
    return skhtc.PeerHTCClassifier(**quick | sizes | parameters)


def run_python(code, *arguments, **options):
    """Run code in a new interpreter that can import this module, and return what it prints."""
    setup = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    command = [sys.executable, "-c", setup + code, *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()


def kill_after(n_finished, monkeypatch):
    """Interrupt training once. The list that it returns gets an item for each epoch begun."""
    from skhtc.neural._training import Trainer

    run_epoch, epochs = Trainer._run_epoch, []

    def run_until_killed(*arguments):
        epochs.append(1)
        if len(epochs) == n_finished + 1:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(Trainer, "_run_epoch", run_until_killed)
    return epochs
