"""Ops that came to take a narrow type only in a later opset, done in a wider one."""

from onnx import TensorProto

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering

# These only pick or compare elements, so any type that holds them all will do.
_PICKING = (
    *("ArgMax", "ArgMin", "Clip", "Equal", "Flatten", "Greater", "IsInf", "IsNaN", "Less", "Max"),
    *("MaxPool", "Min", "Pad", "ReduceMax", "ReduceMin", "Relu", "TopK", "Where"),
)
_ARITHMETIC = ("Add", "CumSum", "Div", "Mul", "Sub")
_OF_FLOATS = (
    *("AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "Cos", "GlobalAveragePool"),
    *("HardSigmoid", "InstanceNormalization", "Pow", "Round", "Sin", "Softplus"),
)


@lowering(*_PICKING, *_ARITHMETIC)
def compute_in_int32(b: Patch, node: Node) -> list[Value] | None:
    """Narrow integers are worked on as int32. The Cast back wraps around as the op would."""
    narrow = _data_type(node)
    return _in_type(b, node, dtypes.INT32) if dtypes.holds_all(dtypes.INT32, narrow) else None


@lowering(*_PICKING, *_ARITHMETIC, *_OF_FLOATS)
def compute_in_floats(b: Patch, node: Node) -> list[Value] | None:
    """Half floats are worked on as float32, and integers are picked from floats that hold them."""
    narrow = _data_type(node)
    if narrow in (dtypes.FLOAT16, TensorProto.BFLOAT16):
        return _in_type(b, node, dtypes.FLOAT)
    wider = [wide for wide in (dtypes.FLOAT, dtypes.DOUBLE) if dtypes.holds_all(wide, narrow)]
    return _in_type(b, node, wider[0]) if wider and node.op in _PICKING else None


def _data_type(node: Node) -> int:
    return node.inputs[1 if node.op == "Where" else 0].fact.dtype


def _in_type(b: Patch, node: Node, wide: int) -> list[Value]:
    narrow = _data_type(node)
    inputs = (b.cast(x, wide) if x.fact.dtype == narrow else x for x in node.inputs)
    pairs = zip(b.remake(node, *inputs).outputs, node.outputs, strict=True)
    return [new if old.absent else b.cast(new, old.fact.dtype) for new, old in pairs]
