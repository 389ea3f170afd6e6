"""Models that are fitted on a GPU must score as on a CPU, and give the same answers once on one."""

import sys
import tempfile
from typing import Any

import numpy as np
import torch
from common import MINILM, Results, argument_parser, first_rows, load, sample, show, timed

import skhtc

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


def measure(options: Any, title: str) -> dict[str, float]:
    train = first_rows(*load(options.data, "clinc150", "train"), options.rows)
    texts, true = sample(*load(options.data, "clinc150", "dev"), options.rows)
    result, on_cpu = {}, {"precision": "auto", "compile": False}
    for place, device in ("CPU", "cpu"), ("GPU", options.device):
        clf = estimators(options.encoder)[title].set_params(device=device)
        if place == "CPU" and title.startswith("peer"):
            clf.set_params(**on_cpu)
        if getattr(clf, "warm_start", False):
            clf.fit(*first_rows(*train, options.rows * 9 // 10))
        result[f"{place} fit s"], _ = timed(lambda clf=clf: clf.fit(*train))
        result[f"{place} hF1"] = clf.score(texts, true)
    seconds, answers = timed(lambda: clf.predict(texts))
    with tempfile.TemporaryDirectory() as folder:
        clf.save(folder)
        moved = skhtc.load(folder).set_params(device="cpu").predict(texts)
    return result | {"texts a second": len(texts) / seconds, "agreement": np.mean(moved == answers)}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--encoder", default=MINILM)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, default=1500)
    parser.add_argument("--models", nargs="+", default=list(estimators(MINILM)))
    options = parser.parse_args()
    device = torch.cuda.get_device_name() if options.device == "cuda" else options.device
    results = Results(options.results, "gpu_checks")
    for title in options.models:
        results.run({"model": title, "device": device}, measure, options, title)
    for row in results.rows:
        is_as_good = row["GPU hF1"] >= row["CPU hF1"] - MOST_HF1_LOST
        row["passes"] = is_as_good and row["agreement"] >= LEAST_AGREEMENT
    show(results.rows)
    if failed := [row["model"] for row in results.rows if not row["passes"]]:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
