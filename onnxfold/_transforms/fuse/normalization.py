"""Normalisations that exporters spell out."""

import math

import numpy as np

from ..._dims import Source
from ..._graph import Node, Shape, Unknown, Value, dtypes, integers, static
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Match, Number, Op, Pattern, Shared, Var, fusion, op
from ..._rewrite.queries import only_user
from ..._shapes import permutation, reduced_axes

# These ops work in float32, which is less than float64 asks for.
NORM_TYPES = (dtypes.FLOAT, dtypes.FLOAT16)
_LAST_AXES_OPS = ("LayerNormalization", "RMSNormalization")

x, y, epsilon, gain, constant = Var(), Var(), Number(), Constant(), Constant()
root = Shared(op.Sqrt(y))
inverse_root = 1 / root


@fusion(x * inverse_root)
def divide_by_root(b: Patch, found: Match) -> Value | None:
    """x * (1 / sqrt(y)) is x / sqrt(y)."""
    # Arithmetic on sizes often ends in Floor, where the last bit counts.
    if found[inverse_root].source != Source.DATA:
        return None
    return b.Div(found[x], found[root])


def _mean(of: Pattern) -> Pattern:
    return op.ReduceMean(of, ..., keepdims=1)


def _over_root(top: Pattern, variance: Pattern) -> Pattern:
    """top / sqrt(variance + ε). Flax gives the gain to the inverse root before it is applied."""
    padded = variance + epsilon | variance
    deviation = op.Sqrt(padded)
    inverse = 1 / deviation | padded**-0.5
    return top / deviation | top * (inverse | gain / deviation) | top * inverse * gain


mean, mean_square = Shared(_mean(x)), _mean(x**2)
centred = Shared(x - mean)
spread = _mean(centred**2)
moments = mean_square - mean**2
standardized = _over_root(centred, spread | op.Max(moments, 0) | op.Relu(moments) | moments)


@fusion(standardized)
def fuse_normalization(b: Patch, found: Match) -> Value | None:
    """(x - mean) / sqrt(variance + ε) is LayerNormalization, or InstanceNormalization."""
    data, axis = found[x], _first_axis(found[x], standardized_axes(found))
    if static(data.fact.dims[axis:]) is not None:
        return _over_last_axes(b, "LayerNormalization", axis, found)
    if axis != 2:
        return None
    channels = _affordable(b, data.fact.dims[1:2], found)
    ones, zeros = np.ones(channels), np.zeros(channels)
    normed = b.InstanceNormalization(data, ones, zeros, epsilon=epsilon_of(found))
    return with_gain(b, normed, found)


@fusion(_over_root(x, mean_square), since=23)
def fuse_rms_normalization(b: Patch, found: Match) -> Value | None:
    """x / sqrt(mean(x²) + ε) is RMSNormalization from opset 23."""
    axis = _first_axis(found[x], reduced_axes(found.node(mean_square)))
    return _over_last_axes(b, "RMSNormalization", axis, found)


def standardized_axes(found: Match) -> list[int]:
    """Those of the mean, which the variance must share."""
    axes = reduced_axes(found.node(mean))
    if reduced_axes(found.node(spread if spread in found else mean_square)) != axes:
        raise Unknown
    return axes


def _first_axis(value: Value, axes: list[int]) -> int:
    """Of a mean over the last axes."""
    data = value.fact
    if data.dtype not in NORM_TYPES or not axes or axes != list(range(axes[0], data.rank)):
        raise Unknown
    return axes[0]


def _over_last_axes(b: Patch, name: str, axis: int, found: Match) -> Value:
    data = found[x]
    ones = b.constant(np.ones(_affordable(b, data.fact.dims[axis:], found)), data.fact.dtype)
    normed = b.add(name, data, ones, axis=axis - data.fact.rank, epsilon=epsilon_of(found))
    return with_gain(b, normed, found)


def epsilon_of(found: Match) -> float:
    return found.number(epsilon) if epsilon in found else 0.0


def with_gain(b: Patch, normed: Value, found: Match) -> Value:
    return b.Mul(normed, found[gain]) if gain in found else normed


def _affordable(b: Patch, dims: Shape, found: Match) -> tuple[int, ...]:
    """The shape of a scale of ones, if it is small or the model's own is about to replace it."""
    shape, count = integers(dims), math.prod(integers(dims))
    cast = only_user(b.subject.output, "Cast")
    scaling = only_user((cast or b.subject).output, "Mul")
    gains = [found[gain]] if gain in found else scaling.inputs if scaling else []
    replaced = any(value.tensor and value.tensor.size == count for value in gains)
    if not count or not (replaced or 4 * count <= b.growth):
        raise Unknown
    return shape


norm = Op((*_LAST_AXES_OPS, "GroupNormalization"), ...)
transposed = op.Transpose(norm)


@fusion(Op(("Mul", "Add"), norm | transposed, constant))
def fuse_norm_parameters(b: Patch, found: Match) -> Value | None:
    """A Mul and an Add after a plain normalisation are its scale and bias."""
    layer, operand = found.node(norm), found[constant]
    rank, shape = layer.output.fact.rank, integers(layer.inputs[1].fact.shape)
    trailing = rank - 2 if layer.op == "GroupNormalization" else 0
    laid_out = (*[1] * (rank - len(shape) - trailing), *shape, *[1] * trailing)
    if transposed in found:
        if len(shape) != 1:  # its elements would have to be transposed too
            return None
        laid_out = tuple(laid_out[axis] for axis in permutation(found.node(transposed)))
    if (1,) * (rank - operand.fact.rank) + operand.fact.dims != laid_out:
        return None
    if operand.fact.shape != shape:
        operand = Value(tensor=operand.constant.reshaped(shape))
    result = _with_parameter(b, layer, operand)
    return b.remake(found.node(transposed), result).output if transposed in found else result


def _with_parameter(b: Patch, layer: Node, operand: Value) -> Value:
    data, scale, bias = layer.inputs[0], layer.inputs[1], layer.input(2)
    if len(layer.outputs) > 1 or (bias and not bias.constant.is_filled_with(0)):
        raise Unknown
    if b.subject.op == "Add" and layer.op != "RMSNormalization":
        return b.remake(layer, data, scale, operand).output
    if b.subject.op == "Mul" and scale.constant.is_filled_with(1):
        return b.remake(layer, data, operand, *layer.inputs[2:]).output
    raise Unknown


widened_norm = Op(_LAST_AXES_OPS, Shared(op.Cast(x, to=dtypes.FLOAT)), ..., stash_type=1)


@fusion(op.Cast(widened_norm, to=dtypes.FLOAT16), since=17)
def fuse_norm_casts(b: Patch, found: Match) -> Value | None:
    """A normalisation of float16 needs no Casts around it, since it works in float32 anyway."""
    layer = found.node(widened_norm)
    if found[x].fact.dtype != dtypes.FLOAT16 or len(layer.outputs) > 1:
        return None
    wide = [value.constant.array() for value in layer.inputs[1:]]
    with np.errstate(over="ignore"):
        narrow = [array.astype(np.float16) for array in wide]
    if not all(map(np.array_equal, wide, narrow)):
        return None
    return b.remake(layer, found[x], *map(b.constant, narrow)).output
