"""Turning a torch encoder into an ONNX graph with 8-bit weights."""

import logging
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from skhtc._utils.global_state import keeping_global_state

_EXPORTING = threading.Lock()


class _OneText(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, ids: Tensor) -> Tensor:
        return self.module(ids, None)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser log, and the latter would set up the root logger to do so."""
    handler, level = logging.NullHandler(), logging.root.manager.disable
    with _EXPORTING, keeping_global_state(), torch.random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")
        logging.root.addHandler(handler)
        logging.disable(logging.WARNING)
        try:
            yield
        finally:
            logging.disable(level)
            logging.root.removeHandler(handler)


def export_graph(module: nn.Module, name: str) -> bytes:
    """A graph from one text's token ids to ``module(ids, None)``."""
    with _quietly(), tempfile.TemporaryDirectory() as scratch:
        import onnx
        from onnxruntime.quantization import quantize_dynamic

        exact, small = Path(scratch, "exact.onnx"), Path(scratch, "small.onnx")
        try:
            program = torch.onnx.export(
                _OneText(module).eval(),
                (torch.full((1, 7), 3),),
                dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
                input_names=["ids"],
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise ValueError(f"The encoder {name!r} cannot be exported to ONNX Runtime.") from error
        assert program is not None
        program.save(exact, external_data=True)
        graph = onnx.load(exact, load_external_data=False)
        del graph.graph.value_info[:]  # the quantiser transposes weights and then trips over these
        for node in graph.graph.node:
            del node.metadata_props[:]  # stack traces, with this machine's paths
        onnx.save(graph, exact)
        # Seven bits, because eight overflow on processors without VNNI instructions.
        quantize_dynamic(exact, small, per_channel=True, reduce_range=True)
        return small.read_bytes()
