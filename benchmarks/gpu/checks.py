"""Models that are fitted on a GPU must score as on a CPU, and give the same answers once on one."""

import sys
import tempfile
from argparse import ArgumentParser
from typing import Any

import numpy as np
import torch

import skhtc
from benchmarks.data import (
    load,
)
from benchmarks.measuring import Cells, Table, timed
from benchmarks.models import MINILM

MOST_HF1_LOST, LEAST_AGREEMENT = 0.02, 0.97


def estimators(encoder: str) -> dict[str, Any]:
    return {
        "peer": skhtc.PeerHTCClassifier(encoder),
        "peer, float16": skhtc.PeerHTCClassifier(encoder, precision="float16"),
        "peer, compiled": skhtc.PeerHTCClassifier(encoder, compile=True),
        "peer, frozen": skhtc.PeerHTCClassifier(encoder, freeze_encoder=True),
        "peer, warm start": skhtc.PeerHTCClassifier(encoder, warm_start=True),
        "cnn": skhtc.LocalPerNodeCNN(encoder),
        "semantic": skhtc.SemanticClassifier(encoder),
    }


def measure(options: Any, title: str) -> Cells:
    train = load(options.data, "clinc150", "train").first(options.rows)
    texts, true = load(options.data, "clinc150", "dev").sample(options.rows)
    result, on_cpu = {}, {"precision": "auto", "compile": False}
    for place, device in ("CPU", "cpu"), ("GPU", options.device):
        clf = estimators(options.encoder)[title].set_params(device=device)
        if place == "CPU" and title.startswith("peer"):
            clf.set_params(**on_cpu)
        if getattr(clf, "warm_start", False):
            clf.fit(*train.first(options.rows * 9 // 10))
        result[f"{place} fit, s"], _ = timed(lambda clf=clf: clf.fit(*train))
        result[f"{place} hF1"] = clf.score(texts, true)
    seconds, answers = timed(lambda: clf.predict(texts))
    with tempfile.TemporaryDirectory() as folder:
        clf.save(folder)
        moved = skhtc.load(folder).set_params(device="cpu").predict(texts)
    agreement = np.mean(moved == answers)
    passes = result["GPU hF1"] >= result["CPU hF1"] - MOST_HF1_LOST and agreement >= LEAST_AGREEMENT
    return result | {
        "Texts a second": len(texts) / seconds,
        "Agreement": agreement,
        "Passes": passes,
    }


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--encoder", default=MINILM)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, default=1500)
    parser.add_argument("--models", nargs="+", default=list(estimators(MINILM)))


def run(options: Any) -> None:
    device = torch.cuda.get_device_name() if options.device == "cuda" else options.device
    table = Table(options, "gpu_checks")
    for title in options.models:
        table.fill({"Model": title, "Device": device}, "Passes", measure, options, title)
    if failed := [row["Model"] for row in table.read() if row["Passes"] != "True"]:
        sys.exit(f"Failed: {'; '.join(failed)}")
