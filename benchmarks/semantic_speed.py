"""SemanticClassifier's whole predict beside sentence-transformers' encoding alone."""

import subprocess
import sys
import tempfile
from typing import Any

from common import MINILM, argument_parser, first_rows, load, sample, show, taxonomy, timed
from sentence_transformers import SentenceTransformer

import skhtc

OURS = "import skhtc; skhtc.load({!r}).predict(['a text'])"
THEIRS = "import sentence_transformers as s; s.SentenceTransformer({!r}).encode(['a text'])"


def cold_start(program: str) -> float:
    return timed(lambda: subprocess.run([sys.executable, "-c", program], check=True))[0]


def measure(options: Any, name: str) -> list[dict[str, Any]]:
    train = first_rows(*load(options.data, name, "train"), options.labelled)
    clf = skhtc.SemanticClassifier(hierarchy=taxonomy(options.data, name), device="cpu").fit(*train)
    texts, _ = sample(*load(options.data, name, "test"), 200 if name == "20newsgroups" else 2000)
    with tempfile.TemporaryDirectory() as folder:
        clf.save(folder)
        rivals = {
            "skhtc": (clf.predict, OURS.format(folder)),
            "sentence-transformers": (
                SentenceTransformer(MINILM, device="cpu").encode,
                THEIRS.format(MINILM),
            ),
        }
        return [
            {"set": name, "library": library} | time_calls(answer, program, texts)
            for library, (answer, program) in rivals.items()
        ]


def time_calls(answer: Any, program: str, texts: list[str]) -> dict[str, float]:
    answer(texts[:32])
    return {
        "texts a second": len(texts) / timed(lambda: answer(texts))[0],
        "one text, ms": 1000 * timed(lambda: [answer([text]) for text in texts[:100]])[0] / 100,
        "cold start, s": cold_start(program),
    }


def main() -> None:
    parser = argument_parser(__doc__, ["clinc150", "naics2012", "20newsgroups"])
    parser.add_argument("--labelled", type=int, default=1000)
    options = parser.parse_args()
    show([row for name in options.sets for row in measure(options, name)])


if __name__ == "__main__":
    main()
