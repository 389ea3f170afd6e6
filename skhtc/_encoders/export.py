"""Turning a torch encoder into an ONNX graph."""

import logging
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from skhtc._encoders.runtime import import_runtime
from skhtc._utils.global_state import keeping_global_state

_MOST_BYTES = 2_100_000_000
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


def export_graph(module: nn.Module, name: str, is_close_enough: Callable[[bytes], bool]) -> bytes:
    """A graph from one text's token ids to ``module(ids, None)``: in 8 bits, or else in float32."""
    import_runtime()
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
        model = onnx.load(exact, load_external_data=False)
        del model.graph.value_info[:]  # the quantiser transposes weights and then trips over these
        for node in model.graph.node:
            del node.metadata_props[:]  # stack traces, with this machine's paths
        onnx.save(model, exact)
        # Seven bits, because eight overflow on processors without VNNI instructions.
        quantize_dynamic(exact, small, per_channel=True, reduce_range=True)
        if is_close_enough(graph := small.read_bytes()):
            return graph
        if sum(4 * weights.numel() for weights in module.parameters()) > _MOST_BYTES:
            raise ValueError(
                f"The encoder {name!r} loses too much in 8 bits, and in float32 it is over ONNX's "
                "limit of 2 GB. Use a smaller one."
            )
        return onnx.load(exact).SerializeToString()
