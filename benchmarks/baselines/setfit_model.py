"""SetFit with the same encoder. It needs `pip install setfit==1.2.0`."""

import tempfile
from typing import Any

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from benchmarks.models import MINILM


def fit_setfit(texts: list[str], labels: list[str], n_pairs: int) -> Any:
    model = SetFitModel.from_pretrained(MINILM, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        arguments = TrainingArguments(folder, num_iterations=n_pairs, **quiet)
        Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": labels})).train()
    return model
