"""What a saved encoder's graph may hold: arithmetic on its own weights, which always ends."""

from collections.abc import Iterator
from typing import Any

from skhtc._utils.global_state import keeping_global_state

# Those of `bert_graph`, and those that exporting and quantising a transformer can write.
_STANDARD = """
    Abs Add And ArgMax ArgMin BitwiseAnd BitwiseNot BitwiseOr Cast CastLike Ceil Clip Concat
    Constant ConstantOfShape Conv ConvInteger Cos CumSum DequantizeLinear Div DynamicQuantizeLinear
    Einsum Elu Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gelu Gemm Greater
    GreaterOrEqual HardSigmoid HardSwish Identity If IsInf IsNaN LayerNormalization LeakyRelu Less
    LessOrEqual Log LogSoftmax MatMul MatMulInteger Max Min Mish Mod Mul Neg Not Or Pad Pow
    QuantizeLinear RMSNormalization Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum Relu Reshape RotaryEmbedding Round ScatterElements ScatterND Selu Shape
    Sigmoid Sign Sin Size Slice Softmax Softplus Split Sqrt Squeeze Sub Sum Swish Tanh Tile
    Transpose Trilu Unsqueeze Where Xor
"""
RUNTIME_OPERATORS = ("DynamicQuantizeMatMul", "MatMulIntegerToFloat", "MultiHeadAttention", "Gelu")
_ALLOWED = {("", name) for name in _STANDARD.split()}
_ALLOWED |= {("com.microsoft", name) for name in RUNTIME_OPERATORS}


def check_graph(graph: bytes) -> None:
    """Refuse one that could read a file, loop, or call anything but the allowed operators."""
    with keeping_global_state():
        import onnx
        from google.protobuf.message import DecodeError
    try:
        model = onnx.ModelProto.FromString(graph)
    except DecodeError as error:
        raise ValueError(f"the encoder's graph is not ONNX: {error}") from None
    for part in _messages_in(model):
        if isinstance(part, onnx.FunctionProto):
            raise ValueError(f"the encoder's graph defines a function, {part.name!r:.60}")
        if isinstance(part, onnx.NodeProto) and (part.domain, part.op_type) not in _ALLOWED:
            raise ValueError(f"the encoder's graph has the forbidden operator {part.op_type!r:.60}")
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise ValueError("the encoder's graph refers to external data")


def _messages_in(message: Any) -> Iterator[Any]:
    """A protobuf message and all within it, so that no attribute or subgraph is overlooked."""
    yield message
    if message.DESCRIPTOR.name == "TensorProto":  # listing its fields would copy the weights
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _messages_in(part)
