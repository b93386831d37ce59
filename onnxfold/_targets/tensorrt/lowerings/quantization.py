"""Quantisation as TensorRT needs it: signed, around zero, and straight from each weight."""

import numpy as np
from onnx import TensorProto

from ...._graph import EXIT, Node, Unknown, Value, dtypes, integers
from ...._graph.op_kinds import QUANTIZATION_OPS, VIEW_OPS
from ...._rewrite.patch import Patch
from ...._rewrite.queries import only_user
from ...._rewrite.rules import ANY_OP, lowering
from ...._shapes import permutation

_BYTES = (TensorProto.INT8, TensorProto.UINT8)
_SIGNED: dict[int, int] = {
    **dict.fromkeys((TensorProto.INT8, TensorProto.UINT8), TensorProto.INT8),
    **dict.fromkeys((TensorProto.INT4, TensorProto.UINT4), TensorProto.INT4),
}
_MIDDLE_OF_UINT8 = 128


@lowering("DequantizeLinear")
def centre_quantized_weight(b: Patch, node: Node) -> Value | None:
    """A weight that fits the signed type once its zero point is taken off is stored so."""
    weight, scale = node.inputs[0].constant, node.inputs[1]
    if (signed := _SIGNED.get(weight.dtype)) is None:
        return None
    levels = weight.array().astype(np.int16) - _zero_point_of_each(node)
    half = 2 ** (dtypes.bits(signed) - 1)
    if ((levels < -half) | (levels >= half)).any():
        return None
    return b.remake(node, b.constant(levels, signed), scale).output


def _zero_point_of_each(node: Node) -> dtypes.Array:
    given, data = node.input(2), node.inputs[0].constant
    points = given.constant.array().astype(np.int16) if given else np.zeros(1, np.int16)
    if points.size == 1:
        return points.reshape(())
    axis = node.attribute("axis")
    if block := node.attribute("block_size"):
        return np.asarray(points.take(np.arange(data.shape[axis]) // block, axis))
    return points.reshape(-1, *[1] * (len(data.shape[axis:]) - 1))


@lowering("DequantizeLinear")
def centre_quantized_pair(b: Patch, node: Node) -> Value | None:
    """Quantising to uint8 around 128 and back is the same as to int8 around 0."""
    quantize = node.inputs[0].made_by("QuantizeLinear")
    if quantize is None:
        return None
    first, second = (_signed_zero_point(b, each) for each in (quantize, node))
    levels = b.remake(quantize, *quantize.inputs[:2], first, output_dtype=None).output
    return b.remake(node, levels, node.inputs[1], second).output


def _signed_zero_point(b: Patch, node: Node) -> Value:
    point = node.input(2)
    if point is None or point.fact.dtype != dtypes.UINT8:
        raise Unknown
    if not point.constant.is_filled_with(_MIDDLE_OF_UINT8):
        raise Unknown
    return b.constant(np.zeros(point.constant.shape, np.int8))


@lowering("Transpose", *VIEW_OPS)
def rearrange_quantized_weight(b: Patch, node: Node) -> Value:
    """A Transpose or Reshape of a weight is done ahead of time, also in a packed type."""
    weight = node.inputs[0].constant
    if node.op == "Transpose":
        return b.constant(weight.array().transpose(permutation(node)), weight.dtype)
    return Value(tensor=weight.reshaped(integers(node.output.fact.shape)))


@lowering("Gather", provisional=True)
def dequantize_before_gather(b: Patch, node: Node) -> list[Value] | None:
    """A quantised table with one scale is dequantised before the Gather, rather than after."""
    table, indices = node.inputs
    dequantize = only_user(node.output, "DequantizeLinear")
    if dequantize is None or table.tensor is None:
        return None
    parameters = [value for value in dequantize.inputs[1:] if not value.absent]
    if any(value.constant.size != 1 for value in parameters):
        return None
    floats = b.remake(dequantize, table, *parameters).output
    b.replace(dequantize, b.remake(node, floats, indices).outputs)
    return []


@lowering(ANY_OP, EXIT)
def constant_as_cast(b: Patch, node: Node) -> list[Value] | None:
    """A constant of 8 bits is cast from int32, so as not to pass for a quantised weight."""
    if node.op == "Cast" or node.op in QUANTIZATION_OPS or not node.is_standard:
        return None
    for value in dict.fromkeys(node.inputs):
        if value.tensor is not None and value.fact.dtype in _BYTES:
            wide = b.constant(value.tensor.array(), dtypes.INT32)
            with b.without_folding():
                b.rewire(node, value, b.Cast(wide, to=value.fact.dtype))
    return [] if b.swaps else None
