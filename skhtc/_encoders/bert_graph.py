"""The 8-bit ONNX graph of a BERT or a RoBERTa, written straight from its weights.

Torch's exporter takes ten seconds, which a fine-tuned encoder would need after every fit.
"""

from typing import Any

import numpy as np
from torch import Tensor, nn

from skhtc._encoders.huggingface import layers_of
from skhtc._encoders.operators import RUNTIME_OPERATORS
from skhtc._encoders.quantising import Rounding, choose_roundings
from skhtc._encoders.tokens import Tokenizer
from skhtc._utils.global_state import keeping_global_state
from skhtc._utils.ragged import Array
from skhtc._utils.vectors import in_eight_bits

# Seven bits, because eight overflow on processors without VNNI instructions.
_LARGEST_CODE = 63


def is_plain_bert(encoder: Any) -> bool:
    return bool(layers_of(encoder)) and encoder.config.hidden_act == "gelu"


def bert_graph(
    encoder: Any,
    tokenizer: Tokenizer,
    *,
    averages: bool,
    layers: slice = slice(None),
    takes_batches: bool = True,
) -> bytes:
    """A graph from texts' token ids to their states or, if it `averages`, to their means.

    It has only these `layers`. If they do not include the first, it takes states in place of ids.
    If it `takes_batches`, of texts of one length, its scales are fixed, so that none of the texts
    affects another. Otherwise each text has its own.
    """
    writer = _Writer(choose_roundings(encoder, tokenizer, fixed=takes_batches))
    states = "states" if layers.start else writer.embed(encoder.embeddings)
    for layer in layers_of(encoder)[layers]:
        states = writer.transform(states, layer)
    if averages:
        states = writer.average(states)
    n_texts = "texts" if takes_batches else 1
    return writer.finish(states, n_texts, takes_states=bool(layers.start))


def _values(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy()


class _Writer:
    def __init__(self, roundings: dict[nn.Module, Rounding]) -> None:
        with keeping_global_state():
            import onnx  # a fit on a GPU never needs it

        self.onnx, self.roundings = onnx, roundings
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> str:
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
        codes, scales = in_eight_bits(_values(embeddings.word_embeddings.weight))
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
        rounded = self._round(states, attention.query)
        views = [
            self._project(rounded, x) for x in (attention.query, attention.key, attention.value)
        ]
        heard = self.apply("MultiHeadAttention", *views, num_heads=attention.num_attention_heads)
        states = self._add_and_normalise(
            self._linear(heard, mixing.dense), states, mixing.LayerNorm
        )
        wide = self.apply("Gelu", self._linear(states, layer.intermediate.dense))
        narrow = self._linear(wide, layer.output.dense)
        return self._add_and_normalise(narrow, states, layer.output.LayerNorm)

    def _round(self, inputs: str, linear: nn.Module) -> str:
        divisors, scale, zero = self.roundings[linear]
        smoothed = self.apply("Mul", inputs, 1 / divisors)
        return smoothed if scale is None else self.apply("QuantizeLinear", smoothed, scale, zero)

    def _project(self, rounded: str, linear: Any) -> str:
        divisors, scale, zero = self.roundings[linear]
        codes, scales = in_eight_bits(_values(linear.weight) * divisors, _LARGEST_CODE)
        bias = _values(linear.bias)
        if scale is None:
            return self.apply("DynamicQuantizeMatMul", rounded, codes.T, scales, "", bias)
        return self.apply("MatMulIntegerToFloat", rounded, codes.T, scale, scales, zero, "", bias)

    def _linear(self, inputs: str, linear: nn.Module) -> str:
        return self._project(self._round(inputs, linear), linear)

    def _add_and_normalise(self, one: str, other: str, norm: Any) -> str:
        weights = _values(norm.weight), _values(norm.bias)
        return self.apply(
            "LayerNormalization", self.apply("Add", one, other), *weights, epsilon=norm.eps
        )

    def average(self, states: str) -> str:
        # In float32, the sum's last bit would depend on the size of the batch.
        types = self.onnx.TensorProto
        precise = self.apply("Cast", states, to=types.DOUBLE)
        mean = self.apply("ReduceMean", precise, np.array([1]), keepdims=0)
        return self.apply("Cast", mean, to=types.FLOAT)

    def finish(self, output: str, n_texts: int | str, *, takes_states: bool) -> bytes:
        helper, types = self.onnx.helper, self.onnx.TensorProto
        inputs = [helper.make_tensor_value_info("ids", types.INT64, [n_texts, "tokens"])]
        if takes_states:
            inputs = [
                helper.make_tensor_value_info("states", types.FLOAT, [n_texts, "tokens", "width"])
            ]
        outputs = [helper.make_tensor_value_info(output, types.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "encoder", inputs, outputs, self.constants)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=9, opset_imports=versions).SerializeToString()
