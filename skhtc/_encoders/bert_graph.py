"""The 8-bit ONNX graph of a BERT or a RoBERTa, written straight from its weights.

Torch's exporter takes ten seconds, which a fine-tuned encoder would need after every fit.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skhtc._encoders.huggingface import layers_of, token_states
from skhtc._encoders.operators import RUNTIME_OPERATORS
from skhtc._encoders.tokens import Tokenizer
from skhtc._utils.global_state import keeping_global_state
from skhtc._utils.ragged import Array

# Seven bits, because eight overflow on processors without VNNI instructions.
_LARGEST_CODE = 63
_SPECIMEN = (
    "Our 3 new stainless-steel pumps (model X20) didn't arrive on Monday; can you check the order? "
    "Doctors, farmers and teachers met in Paris to discuss music, taxes and the history of science."
)


def is_plain_bert(encoder: Any) -> bool:
    return bool(layers_of(encoder)) and encoder.config.hidden_act == "gelu"


def bert_graph(
    encoder: Any, tokenizer: Tokenizer, *, averages: bool, layers: slice = slice(None)
) -> bytes:
    """A graph from one text's token ids to their states or, if it `averages`, to their mean.

    It has only these `layers`. If they do not include the first, it takes states in place of ids.
    """
    writer = _Writer(_input_peaks(encoder, tokenizer))
    states = "states" if layers.start else writer.embed(encoder.embeddings)
    for layer in layers_of(encoder)[layers]:
        states = writer.transform(states, layer)
    if averages:
        states = writer.apply("ReduceMean", states, np.array([1]), keepdims=0)
    return writer.finish(states, takes_states=bool(layers.start))


def _input_peaks(encoder: Any, tokenizer: Tokenizer) -> dict[nn.Module, Array]:
    """How large each input of each linear layer gets. The same few stand out in every text."""
    peaks = {}

    def record(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[layer] = _values(inputs[0][0].abs().amax(dim=0))

    layers = (module for module in encoder.modules() if isinstance(module, nn.Linear))
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    ids = torch.tensor(tokenizer([_SPECIMEN]).items[None], device=encoder.device)
    try:
        with torch.no_grad():
            token_states(encoder, ids, torch.ones_like(ids, dtype=torch.bool))
    finally:
        for hook in hooks:
            hook.remove()
    return peaks


def _values(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy()


def _quantise(rows: Array, largest: int) -> tuple[Array, Array]:
    """Whole numbers, and a scale for each row."""
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / np.float32(largest)
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


class _Writer:
    def __init__(self, peaks: dict[nn.Module, Array]) -> None:
        with keeping_global_state():
            import onnx  # a fit on a GPU never needs it

        self.onnx, self.peaks = onnx, peaks
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def apply(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = f"value{len(self.nodes)}"
        domain = "com.microsoft" if operator in RUNTIME_OPERATORS else ""
        self.nodes.append(
            self.onnx.helper.make_node(operator, names, [output], domain=domain, **attributes)
        )
        return output

    def _constant(self, array: Array) -> str:
        self.constants.append(
            self.onnx.numpy_helper.from_array(array, f"constant{len(self.constants)}")
        )
        return self.constants[-1].name

    def embed(self, embeddings: Any) -> str:
        codes, scales = _quantise(_values(embeddings.word_embeddings.weight), 127)
        words = self.apply(
            "Cast", self.apply("Gather", codes, "ids"), to=self.onnx.TensorProto.FLOAT
        )
        words = self.apply("Mul", words, self.apply("Gather", scales[:, None], "ids"))
        table = embeddings.position_embeddings
        # RoBERTa's positions start after its padding id.
        first = 0 if table.padding_idx is None else table.padding_idx + 1
        positions = _values(table.weight[first:] + embeddings.token_type_embeddings.weight[0])
        length = self.apply("Shape", "ids", start=1)
        used = self.apply("Slice", positions[None], np.array([0]), length, np.array([1]))
        return self._add_and_normalise(words, used, embeddings.LayerNorm)

    def transform(self, states: str, layer: Any) -> str:
        attention, mixing = layer.attention.self, layer.attention.output
        smoothed = self._smooth(states, attention.query)
        views = [
            self._project(smoothed, x) for x in (attention.query, attention.key, attention.value)
        ]
        heard = self.apply("MultiHeadAttention", *views, num_heads=attention.num_attention_heads)
        states = self._add_and_normalise(
            self._linear(heard, mixing.dense), states, mixing.LayerNorm
        )
        wide = self.apply("Gelu", self._linear(states, layer.intermediate.dense))
        narrow = self._linear(wide, layer.output.dense)
        return self._add_and_normalise(narrow, states, layer.output.LayerNorm)

    def _divisors(self, linear: nn.Module) -> Array:
        """Moving half of an input's size into its weights halves the rounding error.

        This is SmoothQuant (Xiao et al., 2023).
        """
        return np.sqrt(np.maximum(self.peaks[linear], np.float32(0.1)))

    def _smooth(self, inputs: str, linear: nn.Module) -> str:
        return self.apply("Mul", inputs, 1 / self._divisors(linear))

    def _project(self, smoothed: str, linear: Any) -> str:
        codes, scales = _quantise(_values(linear.weight) * self._divisors(linear), _LARGEST_CODE)
        bias = _values(linear.bias)
        return self.apply("DynamicQuantizeMatMul", smoothed, codes.T, scales, "", bias)

    def _linear(self, inputs: str, linear: nn.Module) -> str:
        return self._project(self._smooth(inputs, linear), linear)

    def _add_and_normalise(self, one: str, other: str, norm: Any) -> str:
        weights = _values(norm.weight), _values(norm.bias)
        return self.apply(
            "LayerNormalization", self.apply("Add", one, other), *weights, epsilon=norm.eps
        )

    def finish(self, output: str, *, takes_states: bool) -> bytes:
        helper, types = self.onnx.helper, self.onnx.TensorProto
        inputs = [helper.make_tensor_value_info("ids", types.INT64, [1, "tokens"])]
        if takes_states:
            inputs = [helper.make_tensor_value_info("states", types.FLOAT, [1, "tokens", "width"])]
        outputs = [helper.make_tensor_value_info(output, types.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "encoder", inputs, outputs, self.constants)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=9, opset_imports=versions).SerializeToString()
