"""The training loop."""

import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
import torch._dynamo  # the optimiser would import it in the middle of a fit, adding warning filters
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from skhtc._decisions.decisions import Decisions, calibration_query
from skhtc._decisions.query import HeldOut, Query, Scores
from skhtc._encoders.batching import split_by_size, training_batches
from skhtc._encoders.hardware import Hardware
from skhtc._encoders.tokens import SampledTokens, Sequences
from skhtc._labels.assignment import without_unknown
from skhtc._labels.training_set import TrainingSet
from skhtc._utils.memory import cache_folder
from skhtc._utils.progress import Progress, shows_progress
from skhtc._utils.ragged import Array, SparseRows
from skhtc.metrics._comparison import Comparison
from skhtc.metrics._scores import score_comparison
from skhtc.neural._checkpoint import Checkpoints
from skhtc.neural._network import Batches, Network, score_rows
from skhtc.neural._settings import LoopSettings, Run

# Each document's loss, from the network's output for some rows.
Loss = Callable[[Any, Array], Tensor]
Monitors = tuple[Progress, Checkpoints]

RAMP = 0.06  # the share of the steps over which the learning rate rises
# torch 2.13 renamed this argument.
_IS_RENAMED = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
_WITHOUT_SHARING_BUFFERS: dict[str, Any] = {
    "forward_sync_buffers" if _IS_RENAMED else "broadcast_buffers": False
}


class Stage(NamedTuple):
    name: str
    number: int  # seeds its epochs
    epochs: int
    loss: Loss
    learning_rates: list[tuple[list[Tensor], float]]


class Trainer:
    """Trains networks on some `rows` of `data`, and validates them as the run's plan says."""

    def __init__(
        self, settings: LoopSettings, run: Run, data: TrainingSet, rows: Array, monitors: Monitors
    ) -> None:
        self.settings, self.data, self.rows = settings, data, rows
        self.plan, self.hardware, self.seed = run.plan, run.hardware, run.seed
        self.progress, self.checkpoints = monitors
        self.history: list[dict[str, Any]] = []

    def feed(
        self, sequences: Sequences | SampledTokens, held_out: Batches, token_dropout: float
    ) -> None:
        """Set the inputs of `data` and of the plan's source, and what "auto" dropout stands for."""
        given = self.settings.token_dropout
        self.sequences, self.held_out = sequences, held_out
        self.token_dropout = token_dropout if isinstance(given, str) else given

    def train(self, network: Network, stage: Stage) -> None:
        """Train for a stage's epochs or until patience runs out, and keep the best epoch."""
        step = _Stepper(self, network, stage)
        parts = {"network": network, **step.stateful}
        records: list[dict[str, Any]] = []
        best = None
        if saved := self.checkpoints.read(stage.name):
            records, best = saved["records"], saved["best"]
            for name, part in parts.items():
                part.load_state_dict(saved[name])
            self.progress.skip(len(records) * len(self.rows))
        if len(set(self.hardware.gather(len(records)))) > 1:
            raise ValueError("checkpoint must be a folder that every rank can read.")
        while len(records) < stage.epochs and not self._is_out_of_patience(records):
            records.append(self._run_epoch(network, stage, step, len(records) + 1))
            if self.plan and _is_as_good_as_any(records, len(self.plan)):
                best = {k: t.detach().clone() for k, t in network.state_dict().items()}
            state = {name: part.state_dict() for name, part in parts.items()}
            self.checkpoints.write(stage.name, {"records": records, "best": best, **state})
        self.progress.skip((stage.epochs - len(records)) * len(self.rows))
        if best is not None:
            network.load_state_dict(best)
        network.eval()
        self.history += records

    def _is_out_of_patience(self, records: list[dict[str, Any]]) -> bool:
        if not self.plan or self.settings.patience is None or not records:
            return False
        scores = [record["validation_score"] for record in records]
        has_not_moved = min(scores) == max(scores) < 1  # common in the first, short epochs
        return (
            not has_not_moved
            and len(scores) - 1 - scores.index(max(scores)) >= self.settings.patience
        )

    def _run_epoch(
        self, network: Network, stage: Stage, step: "_Stepper", epoch: int
    ) -> dict[str, Any]:
        self.progress.describe(f"{stage.name} {epoch}/{stage.epochs}")
        started, hardware = time.perf_counter(), self.hardware
        # Seeding each epoch afresh lets a resumed fit repeat an uninterrupted one.
        seeds = self.seed, stage.number, epoch
        batches = training_batches(self.rows, step.lengths, step.size, np.random.default_rng(seeds))
        rng = np.random.default_rng((*seeds, hardware.rank + 1))
        total = torch.zeros((), device=hardware.device)
        network.train()
        with hardware.seeded(*seeds, hardware.rank), torch.enable_grad():
            for batch in batches:
                total += step(batch, rng)
                self.progress.advance(len(batch))
        if hardware.n_ranks > 1:
            network.synchronise()
        loss = sum(hardware.gather(total.item())) / len(self.rows)
        if not np.isfinite(loss):
            raise FloatingPointError("The loss is no longer finite. Lower the learning rate.")
        record = {"stage": stage.name, "epoch": epoch, "loss": loss, "validation_score": None}
        record["seconds"] = time.perf_counter() - started
        if held_out := self.score_held_out(network, calibration_query(self.data.space)):
            record["validation_score"] = self._judge(held_out)
            self.progress.describe(
                f"{stage.name} {epoch}/{stage.epochs}",
                f"validation hF1 {record['validation_score']:.3f}",
            )
        return record

    def score_held_out(self, network: Network, query: Query) -> HeldOut | None:
        if not self.plan:
            return None
        scores = score_rows(network, self.held_out, self.plan.rows, self.hardware, query)
        return HeldOut(Scores.of(scores), self.plan)

    def _judge(self, held_out: HeldOut) -> float:
        graph, labels = self.data.graph, held_out.plan.source.labels_of(held_out.plan.rows)
        if self.data.multilabel:
            decisions = Decisions.uncalibrated(self.data.space)
            answers = decisions.cut(decisions.probabilities(held_out.scores, whole=False), 0.5)
        else:
            answers = SparseRows.one_each(held_out.scores.nodes.best(np.arange(len(graph))))
        predicted = graph.close(answers.to_csr(len(graph)))
        predicted = without_unknown(predicted, labels.indicator, graph)
        comparison = Comparison(graph, labels.indicator, predicted, labels.weights)
        return score_comparison(comparison, "F1", 1.0, "micro", 0)


@contextmanager
def monitoring(
    settings: LoopSettings, hardware: Hardware, key: str, work: float, advice: str
) -> Iterator[Monitors]:
    """The checkpoints are removed once the fit has succeeded. `advice` is for a slow CPU."""
    is_first, is_on_cpu = hardware.rank == 0, hardware.device.type == "cpu"
    checkpoints = Checkpoints(cache_folder(settings.checkpoint), key, is_first)
    is_visible = shows_progress(settings.verbose) and is_first
    with closing(Progress(work, is_visible, advice if is_on_cpu else None)) as progress:
        yield progress, checkpoints
    checkpoints.remove()


def _is_as_good_as_any(records: list[dict[str, Any]], n_held_out: int) -> bool:
    """Whether the latest epoch is the best, or trails by less than half a standard error.

    So small a lead is luck, and the later epoch has had more training at a lower rate.
    """
    best = max(record["validation_score"] for record in records)
    return records[-1]["validation_score"] >= best - (best * (1 - best) / n_held_out) ** 0.5 / 2


class _Stepper:
    """Makes one optimiser step. Nothing in it waits for the device."""

    def __init__(self, trainer: Trainer, network: Network, stage: Stage) -> None:
        settings, hardware = trainer.settings, trainer.hardware
        self.trainer, self.network, self.loss = trainer, network, stage.loss
        self.size = settings.rows_in_a_step(len(trainer.rows))
        self.lengths = trainer.sequences.lengths
        weights = trainer.data.weights
        self.weights = (weights / weights[trainer.rows].mean()).astype(np.float32)
        groups = [
            {"params": tensors, "lr": rate} for tensors, rate in stage.learning_rates if tensors
        ]
        is_fused = hardware.device.type != "mps"  # there it would ignore the loss's scale
        self.optimizer = torch.optim.AdamW(
            groups, weight_decay=settings.weight_decay, fused=is_fused
        )
        n_steps = stage.epochs * -(-len(trainer.rows) // self.size)

        def share_of_rate(step: int) -> float:
            falling = (n_steps - step) / ((1 - RAMP) * n_steps)
            return (
                1.0
                if settings.schedule == "constant"
                else min(1.0, (step + 1) / (RAMP * n_steps), falling)
            )

        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, share_of_rate)
        self.scaler = torch.amp.GradScaler(
            hardware.device.type, enabled=hardware.dtype == torch.float16
        )
        self.stateful: dict[str, Any] = {
            "optimizer": self.optimizer,
            "schedule": self.schedule,
            "scaler": self.scaler,
        }
        self.forward: Any = network
        if hardware.n_ranks > 1:
            self.forward = DistributedDataParallel(
                network, find_unused_parameters=True, **_WITHOUT_SHARING_BUFFERS
            )
        if settings.compile:
            self.forward = torch.compile(self.forward, dynamic=True)

    def __call__(self, batch: Array, rng: np.random.Generator) -> Tensor:
        trainer, network, hardware = self.trainer, self.network, self.trainer.hardware
        own = batch[hardware.rank :: hardware.n_ranks]
        # A rank without rows still has to take part in the exchange of gradients.
        rows, weight = (own, 1.0) if len(own) else (batch[:1], 0.0)
        most_rows = -(-len(rows) // trainer.settings.gradient_accumulation)
        most_tokens = min(network.most_tokens, most_rows * int(self.lengths[rows].max()))
        groups = split_by_size(rows, self.lengths, most_tokens)
        total = torch.zeros((), device=hardware.device)
        for group in groups:
            is_shared = group is groups[-1] or hardware.n_ranks == 1
            padded = trainer.sequences.pad(group, trainer.token_dropout, rng)
            with nullcontext() if is_shared else self.forward.no_sync():
                with hardware.autocast():
                    output = self.forward(*network.inputs(*padded, hardware))
                loss = self.loss(output, group) @ hardware.tensor(self.weights[group] * weight)
                self.scaler.scale(loss * (hardware.n_ranks / len(batch))).backward()
            total += loss.detach()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.schedule.step()
        return total
