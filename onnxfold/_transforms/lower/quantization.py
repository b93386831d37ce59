"""Lowerings of quantised ops to float arithmetic that rounds where they do."""

from collections.abc import Iterable, Sequence
from functools import reduce
from math import prod

import numpy as np

from ..._graph import Node, Unknown, Value, dtypes, integers, upstream
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import lowering
from .arithmetic import round_by_floor

_EXACT = dtypes.EXACT_RANGES[dtypes.FLOAT][1]
_MAX_STEP = 255  # from a zero point to a level
_MAX_PARTS = 128
_TOO_LARGE = "its sums may be too large for float32 to hold exactly"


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
    users = node.output.users
    if all(user.op == "DequantizeLinear" and b.profile.violations(user) for user in users):
        return None  # their lowering looks through it, and so needs no integers at all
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
    if x_scale.fact.size != 1:
        return None
    factor = b.Div(b.Mul(_float(b, x_scale), _float(b, w_scale)), _float(b, scale))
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
    """ConvInteger is a Conv of floats, in as many parts as keep each sum exact."""
    x, w = node.inputs[:2]
    w_zero = _along(b, node.inputs[3], 0, w.fact.rank) if node.input(3) else None
    data, kernel = centred(b, x, node.input(2)), centred(b, w, w_zero)

    def convolved(data: Value, kernel: Value) -> Value:
        return _round(b, b.Conv(data, kernel, **node.attributes))  # a fast Conv is not quite exact

    parts = _exact_parts(b, node, kernel, range(1, w.fact.rank))
    if len(parts) > 1 and node.attribute("group") != 1:
        b.decline(_TOO_LARGE)
    return _summed(b, node, map(convolved, _cut(b, data, 1, parts), _cut(b, kernel, 1, parts)))


@lowering("MatMulInteger")
def matmul_integer_in_floats(b: Patch, node: Node) -> Value:
    """MatMulInteger is a MatMul of floats, in as many parts as keep each sum exact."""
    x, w = node.inputs[:2]
    x_zero, w_zero = node.input(2), node.input(3)
    if x_zero and x_zero.fact.rank == 1:
        x_zero = _along(b, x_zero, 0, 2)  # there is one for each row
    if w_zero and w_zero.fact.size == 1:
        w_zero = _along(b, w_zero, 0, 0)
    data, weights = centred(b, x, x_zero), centred(b, w, w_zero)
    axis = max(w.fact.rank - 2, 0)
    parts = _exact_parts(b, node, weights, [axis])
    pieces = _cut(b, data, x.fact.rank - 1, parts), _cut(b, weights, axis, parts)
    return _summed(b, node, map(b.MatMul, *pieces))


def _exact_parts(b: Patch, node: Node, weights: Value, axes: Sequence[int]) -> list[range]:
    """Divide the first of the summed axes so that float32 holds each part's sums exactly.

    One part will do if the sums are only cast to float32, which rounds them anyway.
    """
    if len(_casts_to_float(node)) == len(node.output.users):
        return [range(0)]
    length, *others = integers(tuple(weights.fact.dims[axis] for axis in axes))
    if weights.tensor is not None:
        sums = np.abs(weights.tensor.array()).sum(tuple(axes), np.float64)
        if _MAX_STEP * sums.max(initial=0) <= _EXACT:
            return [range(length)]
    most = _EXACT // (_MAX_STEP**2 * max(prod(others), 1))
    if not most or length > most * _MAX_PARTS:
        b.decline(_TOO_LARGE)
    return [range(start, start + most) for start in range(0, max(length, 1), most)]


def _cut(b: Patch, x: Value, axis: int, parts: Sequence[range]) -> list[Value]:
    if len(parts) == 1:
        return [x]
    return [b.Slice(x, starts=[part.start], ends=[part.stop], axes=[axis]) for part in parts]


def _summed(b: Patch, node: Node, partial_sums: Iterable[Value]) -> Value:
    """Add floats up in int32. If there is just one, a Cast back to floats gives way to it."""
    terms = list(partial_sums)
    if len(terms) == 1:
        for cast in _casts_to_float(node):
            b.replace(cast, terms)
    return reduce(b.Add, (b.cast(term, dtypes.INT32) for term in terms))


def _casts_to_float(node: Node) -> list[Node]:
    casts = (user for user in node.output.users if user.op == "Cast" and not user.kept)
    return [cast for cast in casts if cast.attribute("to") == dtypes.FLOAT]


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
    levels = _before_cast(b, q) or _float(b, q)
    return b.Sub(levels, centred(b, zero, None)) if zero else levels


def rounded(b: Patch, x: Value, zero: Value | None, dtype: int = dtypes.UNKNOWN) -> Value:
    """Give the nearest level of the type, which by default is that of `zero`, as a float."""
    dtype = zero.fact.dtype if zero else dtype
    if (offset := scalar(zero) if zero else 0) is not None:
        return b.Add(_steps(b, x, dtype, offset), offset)
    low, high = _range_of(dtype)
    levels = _round(b, _float(b, x))
    levels = b.Add(levels, _float(b, zero)) if zero else levels
    return b.Clip(levels, min=low, max=high)


def _steps(b: Patch, x: Value, dtype: int, zero: float) -> Value:
    """Give the distance of the nearest level from the zero point."""
    low, high = _range_of(dtype)
    return b.Clip(_round(b, _float(b, x)), min=low - zero, max=high - zero)


def _round(b: Patch, x: Value) -> Value:
    """Round, also in opset 10, which has the quantised ops but no Round."""
    return b.Round(x) if b.opset >= 11 else round_by_floor(b, x)


def _range_of(dtype: int) -> tuple[float, float]:
    if dtype not in dtypes.INTEGER_RANGES:
        raise Unknown
    low, high = dtypes.INTEGER_RANGES[dtype]
    return float(low), float(high)


def dynamic_levels(b: Patch, x: Value) -> tuple[Value, Value, Value]:
    """Give the levels, the scale and the zero point, all as floats. All zeros get the scale 1."""
    low, high = b.Min(b.ReduceMin(x, keepdims=0), 0), b.Max(b.ReduceMax(x, keepdims=0), 0)
    scale = b.Div(b.Sub(high, low), 255)
    scale = b.Add(scale, b.Sub(1, b.Sign(scale)))
    zero = rounded(b, b.Div(b.Neg(low), scale), None, dtypes.UINT8)
    return b.Clip(b.Add(_round(b, b.Div(x, scale)), zero), min=0.0, max=255.0), scale, zero


def _along(b: Patch, vector: Value, axis: int, rank: int) -> Value:
    """Give a parameter of each channel in a shape that broadcasts along that axis."""
    if vector.fact.size == 1:
        return b.Reshape(vector, []) if vector.fact.rank else vector
    if vector.tensor is not None:
        return Value(tensor=vector.tensor.reshaped((vector.tensor.size, *[1] * (rank - axis - 1))))
    return b.unsqueeze(vector, range(1, rank - axis))


def _before_cast(b: Patch, q: Value) -> Value | None:
    """Return the floats that `q` was cast from if they are its levels, to spare the integers."""
    made = q.made_by("Cast")
    if not made or (levels := made.inputs[0]).fact.dtype != dtypes.FLOAT or not _is_whole(levels):
        return None
    (low, high), held = _range_of(q.fact.dtype), b.ranges.of(levels)
    return levels if low <= held.low and held.high <= high else None  # a Cast of NaN is undefined


def _is_whole(value: Value) -> bool:
    """Say whether it is made of rounded numbers and whole constants alone."""
    steps = {"Add", "Clip", "Max", "Min"}
    origins = (each for each in upstream([value], steps) if not each.made_by(*steps))
    try:
        return all(
            each.made_by("Round") or not (each.constant.array() % 1).any() for each in origins
        )
    except Unknown:
        return False


def _float(b: Patch, value: Value) -> Value:
    return centred(b, value, None) if value.tensor else b.cast(value, dtypes.FLOAT)


def _levels_of(b: Patch, quantize: Node) -> Value:
    zero = _parameters(b, quantize)[1]
    return rounded(b, _quotient(b, quantize), zero, quantize.output.fact.dtype)


def _quotient(b: Patch, quantize: Node) -> Value:
    x, scale = quantize.inputs[0], _parameters(b, quantize)[0]
    return b.Div(_float(b, x), _float(b, scale))


def _parameters(b: Patch, node: Node) -> tuple[Value, Value | None]:
    """Give the scale and the zero point, of a tensor, an axis or blocks, shaped to broadcast."""
    data, scale, zero = node.inputs[0], node.inputs[1], node.input(2)
    block = node.attribute("block_size")
    axis = data.fact.axis(node.attribute("axis")) if block or scale.fact.size != 1 else 0

    def spread(parameter: Value) -> Value:
        if block:
            return b.Gather(parameter, b.Div(b.positions(data, axis), block), axis=axis)
        return _along(b, parameter, axis, data.fact.rank)

    return spread(scale), spread(zero) if zero else None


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
