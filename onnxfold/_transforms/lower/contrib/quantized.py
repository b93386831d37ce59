"""onnxruntime's quantised ops, as float ones."""

import numpy as np

from ...._graph import Array, Node, Value, dtypes
from ...._rewrite.patch import Patch
from ..building import cast
from ..dequantized import centred, dequantized, dynamic_levels, quantized, rounded
from .declaring import contrib_lowering, plus

_POOL = "auto_pad ceil_mode count_include_pad kernel_shape pads strides"
_UNARY = ("Sigmoid", "LeakyRelu", "GlobalAveragePool", "AveragePool")
_AS_INT8 = 4  # the accuracy level at which the input is quantised too


@contrib_lowering(
    *(f"QLinear{op}" for op in _UNARY), inputs=5, attributes=f"alpha channels_last {_POOL}"
)
def quantized_unary_in_floats(node: Node, patch: Patch) -> Value | None:
    """A QLinear activation or pool is the float op between dequantising and quantising."""
    attributes = dict(node.attributes)
    if attributes.pop("channels_last", 0):
        return None
    y = patch.add(node.op_type.removeprefix("QLinear"), _input(node, patch, 0), **attributes)
    return _output(node, patch, y, 3)


@contrib_lowering("QLinearAdd", "QLinearMul", inputs=8)
def quantized_arithmetic_in_floats(node: Node, patch: Patch) -> Value:
    """QLinearAdd and QLinearMul are the float op between dequantising and quantising."""
    operands = _input(node, patch, 0), _input(node, patch, 3)
    return _output(node, patch, patch.add(node.op_type.removeprefix("QLinear"), *operands), 6)


@contrib_lowering("QLinearConcat", inputs=2**31, attributes="axis")
def quantized_concat_in_floats(node: Node, patch: Patch) -> Value:
    """QLinearConcat is a Concat between dequantising and quantising."""
    parts = (_input(node, patch, position) for position in range(2, len(node.inputs), 3))
    return _output(node, patch, patch.op.Concat(*parts, **node.attributes), 0)


@contrib_lowering("QGemm", inputs=9, attributes="alpha transA transB")
def quantized_gemm_in_floats(node: Node, patch: Patch) -> Value:
    """QGemm is a Gemm of its levels, scaled, and rounded again if its output is quantised."""
    op, (a, a_scale, a_zero, b, b_scale, b_zero) = patch.op, node.inputs[:6]
    left = op.Transpose(a) if node.attribute("transA") else a
    right = patch.constant(b.constant.array().T) if node.attribute("transB") else b
    total = op.MatMul(centred(patch, left, a_zero), centred(patch, right, b_zero))
    total = plus(patch, total, node.input(6) and cast(patch, node.inputs[6], dtypes.FLOAT))
    factor = op.Mul(op.Mul(a_scale, node.attribute("alpha", 1.0)), b_scale)
    if node.input(7) is None:
        return op.Mul(total, factor)
    levels = rounded(patch, op.Mul(total, op.Div(factor, node.inputs[7])), node.inputs[8])
    return cast(patch, levels, node.output.fact.dtype)


@contrib_lowering("MatMulIntegerToFloat", inputs=7)
def integer_matmul_in_floats(node: Node, patch: Patch) -> Value:
    """MatMulIntegerToFloat is a MatMul of its levels, scaled."""
    op, (a, b, a_scale, b_scale) = patch.op, node.inputs[:4]
    total = op.MatMul(centred(patch, a, node.input(4)), centred(patch, b, node.input(5)))
    total = cast(patch, total, a_scale.fact.dtype)
    return plus(patch, op.Mul(total, op.Mul(a_scale, b_scale)), node.input(6))


@contrib_lowering("DynamicQuantizeMatMul", inputs=5)
def dynamic_matmul_in_floats(node: Node, patch: Patch) -> Value:
    """DynamicQuantizeMatMul rounds its input to 256 levels, and is then a MatMul."""
    op, (a, b, b_scale) = patch.op, node.inputs[:3]
    levels, a_scale, zero = dynamic_levels(patch, a)
    total = op.MatMul(op.Sub(levels, zero), centred(patch, b, node.input(3)))
    return plus(patch, op.Mul(total, op.Mul(a_scale, b_scale)), node.input(4))


@contrib_lowering(
    "MatMulNBits",
    inputs=6,
    attributes="K N bits block_size accuracy_level",
    defaults={"weight_prepacked": [0]},
)
def unpack_matmul_weights(node: Node, patch: Patch) -> Value | None:
    """MatMulNBits is a MatMul, with its weights written out as floats."""
    if node.input(4) or node.attribute("accuracy_level") == _AS_INT8:
        return None
    x, packed, scales = node.inputs[:3]
    rows, bits = node.attributes["N"], node.attribute("bits", 4)
    scale = scales.constant.array().reshape(rows, -1, 1).astype(np.float32)
    levels = _unpacked(packed.constant.array(), rows, bits).reshape(rows, scale.shape[1], -1)
    zero = np.full(scale.shape[:2], 2 ** (bits - 1), np.float32)
    if given := node.input(3):
        stored = given.constant.array()
        zero = (
            _unpacked(stored, rows, bits) if stored.dtype == np.uint8 else stored.reshape(rows, -1)
        )
    weights = ((levels - zero[:, : scale.shape[1], None]) * scale).reshape(rows, -1)
    matrix = patch.constant(weights[:, : node.attributes["K"]].T, x.fact.dtype)
    return plus(patch, patch.op.MatMul(x, matrix), node.input(5))


def _unpacked(packed: Array, rows: int, bits: int) -> Array:
    """The low bits of a byte come first."""
    shifted = packed.reshape(rows, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8)
    return np.asarray(shifted & (2**bits - 1), np.float32).reshape(rows, -1)


def _input(node: Node, patch: Patch, position: int) -> Value:
    q, scale = node.inputs[position : position + 2]
    return dequantized(patch, q, scale, node.input(position + 2))


def _output(node: Node, patch: Patch, y: Value, position: int) -> Value:
    zero = node.input(position + 1)
    return quantized(patch, y, node.inputs[position], zero, node.output.fact.dtype)
