"""Annif's ensemble of tfidf, mllm and omikuji, untuned. It runs in an environment of its own.

It reads a job as JSON from a file, and prints the suggestions and the costs as JSON.
"""

import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

BATCH = 32  # as in its own commands
MEMBERS = ["tfidf", "mllm", "omikuji"]
PROJECT = "[{0}]\nlanguage=en\nbackend={0}\nanalyzer=snowball(english)\nvocab=stw\nlimit=100\n"
ENSEMBLE = f"[ensemble]\nlanguage=en\nbackend=ensemble\nvocab=stw\nsources={','.join(MEMBERS)}\n"


def main(job: dict, folder: Path) -> dict:
    os.environ["NLTK_DATA"] = str(folder)
    from annif.corpus import Document, DocumentFileTSV
    from annif.registry import AnnifRegistry
    from annif.vocab import VocabFileSKOS
    from nltk.tokenize import punkt

    # An untrained sentence splitter needs no download, and does for titles.
    (folder / "tokenizers/punkt_tab").mkdir(parents=True)
    punkt.save_punkt_params(punkt.PunktParameters(), str(folder / "tokenizers/punkt_tab/english"))
    (folder / "projects.cfg").write_text("".join(map(PROJECT.format, MEMBERS)) + ENSEMBLE)
    registry = AnnifRegistry(str(folder / "projects.cfg"), str(folder / "data"), False)
    registry.get_vocab("stw").load_vocabulary(VocabFileSKOS(job["vocabulary"]))
    lines = (
        f"{' '.join(text.split())}\t{' '.join(f'<{uri}>' for uri in uris)}\n"
        for text, uris in zip(job["texts"], job["labels"], strict=True)
    )
    (folder / "train.tsv").write_text("".join(lines), encoding="utf-8")
    ensemble = registry.get_project("ensemble")

    start = time.process_time()
    for name in MEMBERS:
        corpus = DocumentFileTSV(str(folder / "train.tsv"), ensemble.subjects)
        registry.get_project(name).train(corpus, jobs=1)
    fitted = time.process_time()
    suggestions = []
    for first in range(0, len(job["questions"]), BATCH):
        batch = [Document(text=text) for text in job["questions"][first : first + BATCH]]
        for own in ensemble.suggest(batch).filter(5):
            suggestions.append([ensemble.subjects[hit.subject_id].uri for hit in own])
    return {
        "suggestions": [own + [None] * (5 - len(own)) for own in suggestions],
        "fit": fitted - start,
        "top": time.process_time() - fitted,
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(main(json.loads(Path(sys.argv[1]).read_text()), Path(scratch))))
