"""Lowerings of onnxruntime's quantised ops to float ones."""

import numpy as np

from ...._graph import Array, Node, Value, dtypes
from ...._rewrite.patch import Patch
from ...._rewrite.queries import is_filled_with
from ..quantization import centred, dequantized, dynamic_levels, quantized, rounded
from ..unrolled_cells import LENGTHS, Function, unrolled
from .declaring import contrib_lowering, plus

_POOL = "auto_pad ceil_mode count_include_pad kernel_shape pads strides"
_LSTM = "activation_alpha activation_beta activations clip direction hidden_size input_forget"
_UNARY = ("Sigmoid", "LeakyRelu", "GlobalAveragePool", "AveragePool")
_AS_INT8 = 4  # the accuracy level at which the input is quantised too


@contrib_lowering(
    *(f"QLinear{op}" for op in _UNARY), inputs=5, attributes=f"alpha channels_last {_POOL}"
)
def quantized_unary_in_floats(b: Patch, node: Node) -> Value | None:
    """A QLinear activation or pool is the float op between dequantising and quantising."""
    attributes = dict(node.attributes)
    if attributes.pop("channels_last", 0):
        return None
    y = b.add(node.op_type.removeprefix("QLinear"), _input(b, node, 0), **attributes)
    return _output(b, node, y, 3)


@contrib_lowering("QLinearAdd", "QLinearMul", inputs=8)
def quantized_arithmetic_in_floats(b: Patch, node: Node) -> Value:
    """QLinearAdd and QLinearMul are the float op between dequantising and quantising."""
    operands = _input(b, node, 0), _input(b, node, 3)
    return _output(b, node, b.add(node.op_type.removeprefix("QLinear"), *operands), 6)


@contrib_lowering("QLinearConcat", inputs=2**31, attributes="axis")
def quantized_concat_in_floats(b: Patch, node: Node) -> Value:
    """QLinearConcat is a Concat between dequantising and quantising."""
    parts = (_input(b, node, position) for position in range(2, len(node.inputs), 3))
    return _output(b, node, b.Concat(*parts, **node.attributes), 0)


@contrib_lowering("QGemm", inputs=9, attributes="alpha transA transB")
def quantized_gemm_in_floats(b: Patch, node: Node) -> Value:
    """QGemm is a Gemm of its levels, scaled, and rounded again if its output is quantised."""
    data, data_scale, data_zero, weight, weight_scale, weight_zero = node.inputs[:6]
    left = b.Transpose(data) if node.attribute("transA") else data
    right = b.constant(weight.constant.array().T) if node.attribute("transB") else weight
    total = b.MatMul(centred(b, left, data_zero), centred(b, right, weight_zero))
    if bias := node.input(6):
        total = b.Add(total, b.cast(bias, dtypes.FLOAT))
    factor = b.Mul(b.Mul(data_scale, node.attribute("alpha", 1.0)), weight_scale)
    if node.input(7) is None:
        return b.Mul(total, factor)
    levels = rounded(b, b.Mul(total, b.Div(factor, node.inputs[7])), node.inputs[8])
    return b.cast(levels, node.output.fact.dtype)


@contrib_lowering("MatMulIntegerToFloat", inputs=7)
def integer_matmul_in_floats(b: Patch, node: Node) -> Value:
    """MatMulIntegerToFloat is a MatMul of its levels, scaled."""
    data, weight, data_scale, weight_scale = node.inputs[:4]
    total = b.MatMul(centred(b, data, node.input(4)), centred(b, weight, node.input(5)))
    total = b.cast(total, data_scale.fact.dtype)
    return plus(b, b.Mul(total, b.Mul(data_scale, weight_scale)), node.input(6))


@contrib_lowering("DynamicQuantizeMatMul", inputs=5)
def dynamic_matmul_in_floats(b: Patch, node: Node) -> Value:
    """DynamicQuantizeMatMul rounds its input to 256 levels, and is then a MatMul."""
    data, weight, weight_scale = node.inputs[:3]
    product = _dynamic_product(b, data, centred(b, weight, node.input(3)), weight_scale)
    return plus(b, product, node.input(4))


@contrib_lowering("DynamicQuantizeLSTM", inputs=12, outputs=(0, 1, 2), attributes=_LSTM)
def unroll_quantized_lstm(b: Patch, node: Node) -> list[Value]:
    """DynamicQuantizeLSTM is written out in floats, and rounds to 256 levels before each MatMul.

    A plain LSTM would not round, and so give other results.
    """
    lengths, steps = node.input(LENGTHS), node.inputs[0].fact.dims[0]
    if lengths and not (isinstance(steps, int) and is_filled_with(lengths, steps)):
        b.decline("its sequences may have lengths of their own")

    def product(position: int, side: int) -> Function:
        parts = node.inputs[position], *node.inputs[6 + 2 * position :][:2]
        weight, scale, zero = (b.constant(each.constant.array()[side]) for each in parts)
        matrix = centred(b, weight, zero)
        return lambda x: _dynamic_product(b, x, matrix, scale)

    return unrolled(b, node, product)


def _dynamic_product(b: Patch, x: Value, matrix: Value, matrix_scale: Value) -> Value:
    levels, scale, zero = dynamic_levels(b, x)
    return b.Mul(b.MatMul(b.Sub(levels, zero), matrix), b.Mul(scale, matrix_scale))


@contrib_lowering(
    "MatMulNBits",
    inputs=6,
    attributes="K N bits block_size accuracy_level",
    defaults={"weight_prepacked": [0]},
)
def unpack_matmul_weights(b: Patch, node: Node) -> Value:
    """MatMulNBits is a MatMul, with its weights written out as floats."""
    if node.input(4):
        b.decline("its blocks are reordered")
    if node.attribute("accuracy_level") == _AS_INT8:
        b.decline("its accuracy_level quantises the input too")
    x, packed, scales = node.inputs[:3]
    rows, bits = node.attributes["N"], node.attribute("bits", 4)
    scale = scales.constant.array().reshape(rows, -1, 1).astype(np.float32)
    levels = _unpacked(packed.constant.array(), rows, bits).reshape(rows, scale.shape[1], -1)
    zero = np.full(scale.shape[:2], 2 ** (bits - 1), np.float32)
    if given := node.input(3):
        stored = given.constant.array()
        is_packed = stored.dtype == np.uint8
        zero = _unpacked(stored, rows, bits) if is_packed else stored.reshape(rows, -1)
    weights = ((levels - zero[:, : scale.shape[1], None]) * scale).reshape(rows, -1)
    matrix = b.constant(weights[:, : node.attributes["K"]].T, x.fact.dtype)
    return plus(b, b.MatMul(x, matrix), node.input(5))


def _unpacked(packed: Array, rows: int, bits: int) -> Array:
    """Unpack levels of a few bits into floats. The low bits of a byte come first."""
    shifted = packed.reshape(rows, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8)
    return np.asarray(shifted & (2**bits - 1), np.float32).reshape(rows, -1)


def _input(b: Patch, node: Node, position: int) -> Value:
    q, scale = node.inputs[position : position + 2]
    return dequantized(b, q, scale, node.input(position + 2))


def _output(b: Patch, node: Node, y: Value, position: int) -> Value:
    zero = node.input(position + 1)
    return quantized(b, y, node.inputs[position], zero, node.output.fact.dtype)
