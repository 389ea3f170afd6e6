"""Every check and figure that needs a GPU. Run it again until it says that nothing is left.

One call stops within `--minutes`. Each piece runs in a process of its own, and its tables go to
gpu/ in `--results`. A piece that is cut short goes on from its last finished fit. If a piece or one
of its checks fails, so does the command.
"""

import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from benchmarks.models import MINILM

_SHORTEST_START = 60  # seconds that must be left for another piece to begin


def pieces(options: Any) -> dict[str, list[str]]:
    """Each one's command."""
    own = ["--encoder", options.encoder]
    large = ["--encoder", str(options.cache / "bert-base")]
    listed = {"checks": ["gpu", "checks", *own]}
    for workload in ("short", "long"):
        listed[f"speed-{workload}"] = ["speed", "neural", *large, "--parts", workload]
        listed[f"speed-{workload}-compiled"] = [*listed[f"speed-{workload}"], "--compile"]
    listed["speed-cnn"] = ["speed", "neural", "--parts", "cnn"]
    listed["memory"] = ["gpu", "memory", "--encoders", own[1], large[1]]
    listed["plain-fine-tune"] = ["speed", "plain-fine-tune", *own]
    for name in ("wos_sample", "20newsgroups", "reuters21578", "arxiv2025"):
        models = ["--models", "PeerHTC", "Semantic", "Ensemble"]
        listed[f"accuracy-{name}"] = ["accuracy", "defaults", *own, *models, "--sets", name]
    for name in ("wos_sample", "reuters21578", "mwpd_products"):
        listed[f"ablation-{name}"] = [
            "papers",
            "peer-ablation",
            *own,
            "--fine-tune",
            "--heads",
            "Flattened",
            "Tied",
            "--sets",
            name,
        ]
    return listed


def write_bert_base(options: Any) -> None:
    """With random weights, which take as long to train and need no download."""
    from transformers import AutoTokenizer, BertConfig, BertModel

    folder = options.cache / "bert-base"
    if not (folder / "tokenizer.json").exists():  # which is written last
        tokenizer = AutoTokenizer.from_pretrained(options.encoder)
        BertModel(BertConfig(vocab_size=len(tokenizer))).save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def write_half_precision_copy(name: str, folder: Path) -> None:
    """Half the size, to carry to a machine without a connection."""
    from huggingface_hub import hf_hub_download, list_repo_files
    from transformers import AutoModel

    for file in list_repo_files(name):
        if file.endswith((".json", ".txt")):
            hf_hub_download(name, file, local_dir=folder)
    AutoModel.from_pretrained(name).half().save_pretrained(folder)


def run_piece(options: Any, arguments: list[str], report: Path, seconds: float) -> bool:
    """Whether it did not fail. Only a piece that finishes writes its report."""
    folders = [
        "--data",
        options.data,
        "--results",
        options.results / "gpu",
        "--cache",
        options.cache,
    ]
    try:
        command = [sys.executable, "-m", "benchmarks", *arguments, *folders, "--resume"]
        report.write_bytes(subprocess.check_output(command, timeout=seconds))
    except subprocess.TimeoutExpired:
        pass
    except subprocess.CalledProcessError as error:
        print(error.output.decode(), flush=True)
        return False
    return True


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--encoder", default=MINILM, help="its folder, where there is no network")
    parser.add_argument("--copy-encoder", type=Path, help="only write it to a folder, in float16")
    parser.add_argument("--minutes", type=float, default=7.5)
    parser.add_argument("--pieces", nargs="+", help="by default, all")


def run(options: Any) -> None:
    if options.copy_encoder:
        write_half_precision_copy(options.encoder, options.copy_encoder)
        return
    deadline, listed = time.monotonic() + 60 * options.minutes, pieces(options)
    if unknown := set(options.pieces or ()) - set(listed):
        sys.exit(f"There is no piece {min(unknown)!r}. Choose from {', '.join(listed)}.")
    write_bert_base(options)
    left, failed = [], []
    for name in options.pieces or listed:
        report, seconds = options.cache / f"gpu-{name}.txt", deadline - time.monotonic()
        is_due = not report.exists() and seconds > _SHORTEST_START
        if is_due and not run_piece(options, listed[name], report, seconds):
            failed.append(name)
        elif report.exists():
            print(f"{name}\n{report.read_text()}", flush=True)
        else:
            left.append(name)
    print(f"Left to do: {', '.join(left) or 'nothing'}")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")
