"""Lowerings of quantised ops to float arithmetic that rounds where they do."""

import numpy as np

from ..._graph import Node, Unknown, Value, dtypes, operand
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar, with_scalar
from ..._rewrite.rules import lowering


@lowering("DequantizeLinear")
def dequantize_in_floats(b: Patch, node: Node) -> Value | None:
    """DequantizeLinear is `(q - zero) * scale`; after QuantizeLinear, `q` stays a float."""
    q, scale = node.inputs[:2]
    if node.output.fact.dtype != scale.fact.dtype:
        return None
    if q.tensor is not None:
        return _dequantized_weight(b, node)
    maker, (scale, zero) = q.made_by("QuantizeLinear"), _parameters(b, node)
    if maker is None:
        return dequantized(b, q, scale, zero)
    if zero is maker.input(2) and (offset := scalar(zero)) is not None:
        steps = _steps(b, _quotient(b, maker), q.fact.dtype, offset)
        return dequantized(b, steps, scale, None)
    return dequantized(b, _levels_of(b, maker), scale, zero)


@lowering("QuantizeLinear")
def quantize_in_floats(b: Patch, node: Node) -> Value | None:
    """QuantizeLinear is `Clip(Round(x / scale) + zero)`."""
    if all(user.op == "DequantizeLinear" for user in node.output.users):
        return None  # they look through it, and so need no integers at all
    return b.cast(_levels_of(b, node), node.output.fact.dtype)


@lowering("DynamicQuantizeLinear")
def expand_dynamic_quantize(b: Patch, node: Node) -> list[Value]:
    """DynamicQuantizeLinear spreads the range of its input, and 0, over 256 levels."""
    levels, scale, zero = dynamic_levels(b, node.inputs[0])
    return [b.cast(levels, dtypes.UINT8), scale, b.cast(zero, dtypes.UINT8)]


@lowering("QLinearConv", "QLinearMatMul")
def quantized_product_in_floats(b: Patch, node: Node) -> Value | None:
    """QLinearConv and QLinearMatMul are Conv and MatMul of their levels, rounded again."""
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero = node.inputs[:8]
    if x_scale.fact.size != 1 or scale.fact.dtype != dtypes.FLOAT:
        return None
    factor = b.Div(b.Mul(x_scale, w_scale), scale)
    if node.op == "QLinearMatMul":
        total = b.MatMul(centred(b, x, x_zero), centred(b, w, w_zero))
    else:
        rank = w.fact.rank
        kernel = centred(b, w, _along(b, w_zero, 0, rank))
        bias = [b.cast(each, dtypes.FLOAT) for each in node.inputs[8:] if not each.absent]
        total = b.Conv(centred(b, x, x_zero), kernel, *bias, **node.attributes)
        factor = _along(b, factor, 1, rank)
    return b.cast(rounded(b, b.Mul(total, factor), zero), zero.fact.dtype)


@lowering("ConvInteger")
def integer_conv_in_floats(b: Patch, node: Node) -> Value:
    """ConvInteger is a Conv of floats, where they are sure to hold each sum exactly."""
    x, w = node.inputs[:2]
    w_zero = _along(b, node.inputs[3], 0, w.fact.rank) if node.input(3) else None
    kernel = centred(b, w, w_zero)
    sums = np.abs(kernel.constant.array()).sum(axis=tuple(range(1, w.fact.rank)))
    if 255 * sums.max(initial=0) > dtypes.EXACT_RANGES[dtypes.FLOAT][1]:
        b.decline("its sums may be too large for float32 to hold exactly")
    total = b.Conv(centred(b, x, node.input(2)), kernel, **node.attributes)
    return b.cast(b.Round(total), dtypes.INT32)  # a fast Conv is not quite exact


def dequantized(b: Patch, q: Value, scale: Value, zero: Value | None) -> Value:
    """Give `(q - zero) * scale` in the type of the scale."""
    return b.cast(b.Mul(centred(b, q, zero), _float(b, scale)), scale.fact.dtype)


def quantized(b: Patch, x: Value, scale: Value, zero: Value | None, dtype: int) -> Value:
    """Give `x / scale + zero`, rounded to an integer type."""
    return b.cast(rounded(b, b.Div(x, scale), zero, dtype), dtype)


def centred(b: Patch, q: Value, zero: Value | None) -> Value:
    """Give `q - zero` in float32. Weights are converted here, as folding would not grow them."""
    if q.tensor is not None and (zero is None or zero.tensor is not None):
        offset = zero.constant.array().astype(np.float32) if zero else np.float32(0)
        return b.constant(q.tensor.array().astype(np.float32) - offset)
    levels = _before_cast(q) or _float(b, q)
    return b.Sub(levels, _float(b, zero)) if zero else levels


def rounded(b: Patch, x: Value, zero: Value | None, dtype: int = dtypes.UNKNOWN) -> Value:
    """Give the nearest level of the type, which by default is that of `zero`, as a float."""
    dtype = zero.fact.dtype if zero else dtype
    if (offset := scalar(zero) if zero else 0) is not None:
        return b.Add(_steps(b, x, dtype, offset), offset)
    low, high = _range_of(dtype)
    levels = b.Round(_float(b, x))
    levels = b.Add(levels, _float(b, zero)) if zero else levels
    return b.Clip(levels, min=low, max=high)


def _steps(b: Patch, x: Value, dtype: int, zero: float) -> Value:
    """Give the distance of the nearest level from the zero point."""
    low, high = _range_of(dtype)
    return b.Clip(b.Round(_float(b, x)), min=low - zero, max=high - zero)


def _range_of(dtype: int) -> tuple[float, float]:
    if dtype not in dtypes.INTEGER_RANGES:
        raise Unknown
    low, high = dtypes.INTEGER_RANGES[dtype]
    return float(low), float(high)


def dynamic_levels(b: Patch, x: Value) -> tuple[Value, Value, Value]:
    """Give the levels, the scale and the zero point, all as floats. All zeros get the scale 1."""
    low, high = b.Min(b.ReduceMin(x, keepdims=0), 0), b.Max(b.ReduceMax(x, keepdims=0), 0)
    scale = b.Div(b.Sub(high, low), 255)
    scale = b.Where(b.Greater(scale, 0), scale, 1)
    zero = rounded(b, b.Div(b.Neg(low), scale), None, dtypes.UINT8)
    return b.Clip(b.Add(b.Round(b.Div(x, scale)), zero), min=0.0, max=255.0), scale, zero


def _along(b: Patch, vector: Value, axis: int, rank: int) -> Value:
    """Give a parameter of each channel in a shape that broadcasts along that axis."""
    if vector.fact.size == 1:
        return b.Reshape(vector, []) if vector.fact.rank else vector
    if vector.tensor is not None:
        return Value(tensor=vector.tensor.reshaped((vector.tensor.size, *[1] * (rank - axis - 1))))
    return b.unsqueeze(vector, range(1, rank - axis))


def _before_cast(q: Value) -> Value | None:
    """Return the floats that `rounded` gave, if `q` was cast from them, to spare the integers."""
    made = q.made_by("Cast")
    if not made or made.inputs[0].fact.dtype != dtypes.FLOAT:
        return None
    steps, zero = with_scalar(made.inputs[0].made_by("Add")) or (made.inputs[0], 0)
    clip = steps.made_by("Clip")
    if not clip or not clip.inputs[0].made_by("Round") or zero % 1:
        return None
    limits = tuple(scalar(operand(clip, side)) for side in ("min", "max"))
    low, high = _range_of(q.fact.dtype)
    return made.inputs[0] if limits == (low - zero, high - zero) else None


def _float(b: Patch, value: Value) -> Value:
    return centred(b, value, None) if value.tensor else b.cast(value, dtypes.FLOAT)


def _levels_of(b: Patch, quantize: Node) -> Value:
    zero = _parameters(b, quantize)[1]
    return rounded(b, _quotient(b, quantize), zero, quantize.output.fact.dtype)


def _quotient(b: Patch, quantize: Node) -> Value:
    x, scale = quantize.inputs[0], _parameters(b, quantize)[0]
    return b.Div(_float(b, x), _float(b, scale))


def _parameters(b: Patch, node: Node) -> tuple[Value, Value | None]:
    """Give the scale and the zero point, of one tensor or one axis, shaped to broadcast."""
    if node.attribute("block_size"):
        b.decline("its activations are quantised in blocks")
    data, scale, zero = node.inputs[0].fact, node.inputs[1], node.input(2)
    axis = data.axis(node.attribute("axis")) if scale.fact.size != 1 else 0
    return _along(b, scale, axis, data.rank), _along(b, zero, axis, data.rank) if zero else None


def _dequantized_weight(b: Patch, node: Node) -> Value:
    q, scale = node.inputs[0].constant, node.inputs[1]
    axis, block = node.attribute("axis"), node.attribute("block_size")

    def spread(parameter: Value) -> dtypes.Array:
        array = parameter.constant.array().astype(np.float32)
        if block:
            return np.repeat(array, block, axis).take(range(q.shape[axis]), axis)
        return array.reshape((-1, *[1] * len(q.shape[axis:][1:])) if array.size > 1 else ())

    zero = spread(node.inputs[2]) if node.input(2) else np.float32(0)
    return b.constant((q.array().astype(np.float32) - zero) * spread(scale), scale.fact.dtype)
