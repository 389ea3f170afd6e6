"""Documents a second of the neural estimators, beside the same work in plain PyTorch."""

from argparse import ArgumentParser
from functools import partial
from typing import Any

import torch

import skhtc
from benchmarks.baselines.plain import BATCH_SIZE, PaddedCNN, PlainClassifier, fine_tune
from benchmarks.data import (
    load,
)
from benchmarks.measuring import Table, scores, timed
from benchmarks.models import MINILM
from skhtc.neural.cnn._vectors import starting_vectors

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.cuda.get_device_name() if HAS_GPU else "cpu"
# The data set, training and test documents, epochs and tokens.
WORKLOADS = {
    "short": ("clinc150", 15000 if HAS_GPU else 3000, 1000, 3, 256),
    "long": ("20newsgroups", 11314 if HAS_GPU else 448, 192, 2, 256),
    "short CNN": ("clinc150", 15000, 4500, 4, 400),
    "long CNN": ("20newsgroups", 11314, 3000, 3, 400),
}


def describe(clf: Any, fit_seconds: float, n_trained: int, test: Any) -> dict[str, Any]:
    training = getattr(clf, "training_seconds", None) or sum(
        epoch["seconds"] for epoch in clf.history_
    )
    clf.predict(test[0][:2])
    seconds, predicted = timed(lambda: clf.predict(test[0]))
    return {
        "Trained a second": n_trained / training,
        "Rest of the fit, s": fit_seconds - training,
        "Predicted a second": len(test[0]) / seconds,
        "hF1": scores(test[1], predicted)["hF1"],
    }


def compare(options: Any, workload: str, fits: Any) -> None:
    name, n_train, n_test, epochs, max_length = WORKLOADS[workload]
    train = load(options.data, name, "train").sample(n_train)
    test = load(options.data, name, "test").sample(n_test)

    def measure(fit: Any) -> dict[str, Any]:
        seconds, clf = timed(fit)
        return describe(clf, seconds, n_train * epochs, test)

    for title, fit in fits(train, epochs, max_length).items():
        title += ", compiled" if options.compile and title == "PeerHTC" else ""
        key = {"Device": DEVICE, "Workload": workload, "Model": title}
        Table(options, "neural_speed").fill(key, "hF1", measure, fit)


def peer(workload: str, options: Any) -> None:
    def fits(train: Any, epochs: int, max_length: int) -> dict[str, Any]:
        budget = {"epochs": epochs - 1, "max_length": max_length, "validation_fraction": 0.0}
        ours = skhtc.PeerHTCClassifier(
            options.encoder, batch_size=BATCH_SIZE, compile=options.compile, **budget
        )

        def plain(dtype: torch.dtype) -> Any:
            return fine_tune(
                options.encoder, *train, epochs=epochs, max_length=max_length, dtype=dtype
            )

        models = {
            "PeerHTC": lambda: ours.fit(*train),
            "plain, float32": lambda: plain(torch.float32),
            "plain, bfloat16": lambda: plain(torch.bfloat16),
        }
        if HAS_GPU:
            authors = skhtc.PeerHTCClassifier.from_paper(
                encoder=options.encoder, precision="float32", warmup_epochs=1, **budget
            )
            models["the authors' sizes, float32"] = lambda: authors.fit(*train)
        return models

    compare(options, workload, fits)


def cnn(options: Any) -> None:
    def fits(train: Any, epochs: int, max_length: int) -> dict[str, Any]:
        settings = {"schedule": "linear", "decoder": "best_path", "validation_fraction": 0.0}
        ours = skhtc.LocalPerNodeCNN.from_paper(epochs=epochs, **settings)

        def plain() -> Any:
            # The same words, for the same network.
            tokenizer = starting_vectors(None, train[0], 1, max_length, 0)[0].backend
            hierarchy = skhtc.Hierarchy.from_paths(train[1])
            network = PaddedCNN(
                lambda texts: [encoding.ids or [0] for encoding in tokenizer.encode_batch(texts)],
                tokenizer.get_vocab_size(),
                len(hierarchy),
            )
            return PlainClassifier(network, hierarchy, "local", torch.float32).fit(*train, epochs)

        return {"LocalPerNodeCNN": lambda: ours.fit(*train), "plain": plain}

    for workload in ("short CNN", "long CNN"):
        compare(options, workload, fits)


PARTS = {"short": partial(peer, "short"), "long": partial(peer, "long"), "cnn": cnn}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased" if HAS_GPU else MINILM)
    parser.add_argument("--compile", action="store_true")


def run(options: Any) -> None:
    for part in options.parts:
        PARTS[part](options)
