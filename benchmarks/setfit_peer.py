"""SemanticClassifier beside SetFit with the same encoder. Needs `pip install setfit==1.2.0`."""

import tempfile
from typing import Any

from common import MINILM, argument_parser, first_rows, load, show, taxonomy, timed
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

import skhtc
from skhtc.metrics import hierarchical_f1_score


def fit_setfit(texts: list[str], labels: list[str], n_pairs: int) -> Any:
    model = SetFitModel.from_pretrained(MINILM, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        arguments = TrainingArguments(folder, num_iterations=n_pairs, **quiet)
        Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": labels})).train()
    return model


def main() -> None:
    parser = argument_parser(__doc__, ["clinc150"])
    parser.add_argument("--labelled", type=int, default=200)
    # The SetFit paper's number. The library's default, all pairs, takes five times as long here.
    parser.add_argument("--pairs", type=int, default=20, help="of each sign, for each text")
    options, rows = parser.parse_args(), []
    for name in options.sets:
        train = first_rows(*load(options.data, name, "train"), options.labelled)
        texts, true = load(options.data, name, "test")
        ours = skhtc.SemanticClassifier(hierarchy=taxonomy(options.data, name), device="cpu")
        runs = {
            "skhtc": timed(lambda clf=ours, train=train: clf.fit(*train)),
            "SetFit": timed(lambda train=train: fit_setfit(*train, options.pairs)),
        }
        for library, (seconds, model) in runs.items():
            score = hierarchical_f1_score(true, list(model.predict(texts)))
            rows.append({"set": name, "library": library, "fit s": seconds, "hF1": score})
    show(rows)


if __name__ == "__main__":
    main()
