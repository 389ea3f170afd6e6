"""Every check and figure that needs a GPU. Run it again until it says that nothing is left.

One call stops within `--minutes`. Each piece runs in a process of its own and is kept in
`--results`. A piece that is cut short goes on from its last finished fit.
"""

import subprocess
import sys
import time
from typing import Any

from common import HERE, MINILM, argument_parser

_SHORTEST_START = 60  # seconds that must be left for another piece to begin


def pieces(options: Any) -> dict[str, list[str]]:
    """Each one's script and arguments."""
    own = ["--encoder", options.encoder]
    large = ["--encoder", str(options.results / "bert-base")]
    listed = {"checks": ["gpu_checks.py", *own]}
    for workload in ("short", "long"):
        listed[f"speed-{workload}"] = ["neural_speed.py", *large, "--parts", workload]
        listed[f"speed-{workload}-compiled"] = [*listed[f"speed-{workload}"], "--compile"]
    listed["speed-cnn"] = ["neural_speed.py", "--parts", "cnn"]
    listed["memory"] = ["encoder_memory.py", "--encoders", own[1], large[1]]
    for name in ("20newsgroups", "reuters21578", "arxiv2025"):
        models = ["--models", "peer", "semantic", "ensemble"]
        listed[f"accuracy-{name}"] = ["accuracy.py", *own, *models, "--sets", name]
    for name in ("reuters21578", "mwpd_products"):
        listed[f"ablation-{name}"] = ["peer_ablation.py", *own, "--fine-tune", "--sets", name]
    return listed


def write_bert_base(options: Any) -> None:
    """With random weights, which take as long to train and need no download."""
    from transformers import AutoTokenizer, BertConfig, BertModel

    folder = options.results / "bert-base"
    if not (folder / "model.safetensors").exists():
        tokenizer = AutoTokenizer.from_pretrained(options.encoder)
        tokenizer.save_pretrained(folder)
        BertModel(BertConfig(vocab_size=len(tokenizer))).save_pretrained(folder)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--encoder", default=MINILM, help="its folder, where there is no network")
    parser.add_argument("--minutes", type=float, default=7.5)
    parser.add_argument("--pieces", nargs="+", help="by default, all")
    options = parser.parse_args()
    deadline, listed = time.monotonic() + 60 * options.minutes, pieces(options)
    if unknown := set(options.pieces or ()) - set(listed):
        parser.error(f"There is no piece {min(unknown)!r}. Choose from {', '.join(listed)}.")
    write_bert_base(options)
    common, left = ["--data", options.data, "--results", options.results], []
    for name in options.pieces or listed:
        (script, *arguments), report = listed[name], options.results / f"gpu-{name}.txt"
        if not report.exists() and (seconds := deadline - time.monotonic()) > _SHORTEST_START:
            command = [sys.executable, HERE / script, *arguments, *common]
            try:
                report.write_bytes(subprocess.check_output(command, timeout=seconds))
            except subprocess.SubprocessError as error:
                print(error)
        if report.exists():
            print(f"{name}\n{report.read_text()}", flush=True)
        else:
            left.append(name)
    print(f"Left to do: {', '.join(left) or 'nothing'}")


if __name__ == "__main__":
    main()
