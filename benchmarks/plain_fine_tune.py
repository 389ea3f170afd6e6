"""PeerHTC's whole fit with its defaults, beside a plain fine-tune of the same encoder."""

from typing import Any

import torch
from common import MINILM, Results, argument_parser, load, sample, scores, show, timed
from plain import fine_tune

import skhtc

MODELS = ["PeerHTC", "plain, float32", "plain, bfloat16"]
PLAIN_SETTINGS = {"epochs": 3, "batch_size": 16, "max_length": 256}
# A CPU without bfloat16 instructions would need hours, so there one batch is timed.
EMULATES_BFLOAT16 = not (torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported())


def measure(options: Any, name: str, model: str) -> dict[str, float]:
    train, (texts, true) = (load(options.data, name, split) for split in ("train", "test"))
    if model == "PeerHTC":
        seconds, clf = timed(lambda: skhtc.PeerHTCClassifier(options.encoder).fit(*train))
        return {"fit s": seconds, **scores(true, clf.predict(texts))}
    settings = PLAIN_SETTINGS | {"dtype": getattr(torch, model.removeprefix("plain, "))}
    if settings["dtype"] == torch.bfloat16 and EMULATES_BFLOAT16:
        batch = sample(*train, settings["batch_size"])
        clf = fine_tune(options.encoder, *batch, **settings | {"epochs": 1})
        return {"s a batch": clf.training_seconds}
    seconds, clf = timed(lambda: fine_tune(options.encoder, *train, **settings))
    n_batches = settings["epochs"] * len(train[0]) / settings["batch_size"]
    times = {"fit s": seconds, "s a batch": clf.training_seconds / n_batches}
    return times | scores(true, clf.predict(texts))


def main() -> None:
    parser = argument_parser(__doc__, ["wos_sample"])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--encoder", default=MINILM)
    options = parser.parse_args()
    results = Results(options.results, "plain_fine_tune")
    for name in options.sets:
        for model in options.models:
            key = {"set": name, "model": model, "encoder": options.encoder}
            results.run(key, measure, options, name, model)
    show(results.rows)


if __name__ == "__main__":
    main()
