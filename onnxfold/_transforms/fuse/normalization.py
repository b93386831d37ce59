"""Fusing the normalisations that exporters write as formulas."""

import math

import numpy as np

from ..._dims import Source
from ..._graph import Node, Shape, Unknown, Value, dtypes, integers, static
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Number, Pattern, Shared, Var, op, rewrite
from ..._rewrite.queries import only_user
from ..._rewrite.reshaping import padded_shape
from ..._shapes import permutation, reduced_axes

# These ops work in float32, which is less than float64 asks for.
NORM_TYPES = (dtypes.FLOAT, dtypes.FLOAT16)
_LAST_AXES_OPS = ("LayerNormalization", "RMSNormalization")


@rewrite(lambda x, y, root, inverse: x * (1 / Shared(op.Sqrt(y)).named(root)).named(inverse))
def divide_by_root(b: Patch, x: Value, root: Value, inverse: Value) -> Value | None:
    """x * (1 / sqrt(y)) is x / sqrt(y)."""
    # Arithmetic on sizes often ends in Floor, where the last bit counts.
    if inverse.source != Source.DATA:
        return None
    return b.Div(x, root)


def _mean(of: Pattern) -> Pattern:
    return op.ReduceMean(of, ..., keepdims=1)


def _over_root(top: Pattern, variance: Pattern, epsilon: Var, gain: Var) -> Pattern:
    """Match top / sqrt(variance + ε). Flax multiplies the inverse root by the gain first."""
    padded, factor = variance + Number(epsilon) | variance, Constant(gain)
    deviation = op.Sqrt(padded)
    inverse = 1 / deviation | padded**-0.5
    return top / deviation | top * (inverse | factor / deviation) | top * inverse * factor


def standardized(x: Var, mean: Var, mean_square: Var, epsilon: Var, gain: Var) -> Pattern:
    """Match (x - mean) / sqrt(variance + ε). `mean_square` is of `x - mean`, or of `x` itself."""
    centre = Shared(_mean(x)).named(mean)
    centred = Shared(x - centre)
    spread = _mean(centred**2).named(mean_square)
    moments = _mean(x**2).named(mean_square) - centre**2
    variance = spread | op.Max(moments, 0) | op.Relu(moments) | moments
    return _over_root(centred, variance, epsilon, gain)


@rewrite(standardized)
def fuse_normalization(
    b: Patch, x: Value, mean: Value, mean_square: Value, epsilon: Value | None, gain: Value | None
) -> Value | None:
    """(x - mean) / sqrt(variance + ε) is LayerNormalization, or InstanceNormalization."""
    axis = _first_axis(x, standardized_axes(mean, mean_square))
    if static(x.fact.dims[axis:]) is not None:
        return _over_last_axes(b, "LayerNormalization", x, axis, epsilon, gain)
    if axis != 2:
        b.decline("the normalised axes have dynamic sizes")
    channels = _scale_shape(b, x.fact.dims[1:2], gain)
    ones, zeros = np.ones(channels), np.zeros(channels)
    normed = b.InstanceNormalization(x, ones, zeros, epsilon=epsilon_of(epsilon))
    return with_gain(b, normed, gain)


def _over_root_mean_square(x: Var, mean_square: Var, epsilon: Var, gain: Var) -> Pattern:
    return _over_root(x, _mean(x**2).named(mean_square), epsilon, gain)


@rewrite(_over_root_mean_square, since=23)
def fuse_rms_normalization(
    b: Patch, x: Value, mean_square: Value, epsilon: Value | None, gain: Value | None
) -> Value | None:
    """x / sqrt(mean(x²) + ε) is RMSNormalization from opset 23."""
    axis = _first_axis(x, reduced_axes(mean_square.node))
    return _over_last_axes(b, "RMSNormalization", x, axis, epsilon, gain)


def standardized_axes(mean: Value, mean_square: Value) -> list[int]:
    """Return the axes of the mean, which the variance must share."""
    axes = reduced_axes(mean.node)
    if reduced_axes(mean_square.node) != axes:
        raise Unknown
    return axes


def _first_axis(value: Value, axes: list[int]) -> int:
    """Return the first axis of a mean that is over all the axes from there on."""
    if value.fact.dtype not in NORM_TYPES:
        raise Unknown("the data is neither float32 nor float16")
    if not axes or axes != list(range(axes[0], value.fact.rank)):
        raise Unknown("the mean is not over the last axes")
    return axes[0]


def _over_last_axes(
    b: Patch, name: str, x: Value, axis: int, epsilon: Value | None, gain: Value | None
) -> Value:
    ones = np.ones(_scale_shape(b, x.fact.dims[axis:], gain))
    normed = b.add(
        name, x, b.constant_like(ones, x), axis=axis - x.fact.rank, epsilon=epsilon_of(epsilon)
    )
    return with_gain(b, normed, gain)


def epsilon_of(epsilon: Value | None) -> float:
    return epsilon.number if epsilon else 0.0


def with_gain(b: Patch, normed: Value, gain: Value | None) -> Value:
    return b.Mul(normed, gain) if gain else normed


def _scale_shape(b: Patch, dims: Shape, gain: Value | None) -> tuple[int, ...]:
    """Return the shape of a scale of ones, if it is small or the model's own will replace it."""
    shape, count = integers(dims), math.prod(integers(dims))
    cast = only_user(b.node.output, "Cast")
    scaling = only_user((cast or b.node).output, "Mul")
    gains = [gain] if gain else scaling.inputs if scaling else []
    replaced = any(value.tensor and value.tensor.size == count for value in gains)
    if not count or not (replaced or 4 * count <= b.growth):
        raise Unknown("a scale of ones would be empty, or pass the fold limit")
    return shape


def _norm_and_parameter(norm: Var, transposed: Var, operand: Var) -> Pattern:
    layer = op[(*_LAST_AXES_OPS, "GroupNormalization")](...).named(norm)
    return op["Mul", "Add"](layer | op.Transpose(layer).named(transposed), Constant(operand))


@rewrite(_norm_and_parameter)
def fuse_norm_parameters(
    b: Patch, norm: Value, transposed: Value | None, operand: Value
) -> Value | None:
    """A Mul and an Add after a plain normalisation are its scale and bias."""
    layer = norm.node
    rank, shape = layer.output.fact.rank, integers(layer.inputs[1].fact.shape)
    trailing = rank - 2 if layer.op == "GroupNormalization" else 0
    laid_out = (*[1] * (rank - len(shape) - trailing), *shape, *[1] * trailing)
    if transposed:
        if len(shape) != 1:  # its elements would have to be transposed too
            return None
        laid_out = tuple(laid_out[axis] for axis in permutation(transposed.node))
    if padded_shape(operand, rank) != laid_out:
        return None
    if operand.fact.shape != shape:
        operand = Value(tensor=operand.constant.reshaped(shape))
    result = _with_parameter(b, layer, operand)
    return b.remake(transposed.node, result).output if transposed else result


def _with_parameter(b: Patch, layer: Node, operand: Value) -> Value:
    data, scale, bias = layer.inputs[0], layer.inputs[1], layer.input(2)
    if len(layer.outputs) > 1 or (bias and not bias.constant.is_filled_with(0)):
        raise Unknown
    if b.node.op == "Add" and layer.op != "RMSNormalization":
        return b.remake(layer, data, scale, operand).output
    if b.node.op == "Mul" and scale.constant.is_filled_with(1):
        return b.remake(layer, data, operand, *layer.inputs[2:]).output
    raise Unknown


def _norm_between_casts(x: Var, norm: Var) -> Pattern:
    layer = op[_LAST_AXES_OPS](Shared(op.Cast(x, to=dtypes.FLOAT)), ..., stash_type=1)
    return op.Cast(layer.named(norm), to=dtypes.FLOAT16)


@rewrite(_norm_between_casts, since=17)
def fuse_norm_casts(b: Patch, x: Value, norm: Value) -> Value | None:
    """A normalisation of float16 needs no Casts around it, since it works in float32 anyway."""
    layer = norm.node
    if x.fact.dtype != dtypes.FLOAT16 or len(layer.outputs) > 1:
        return None
    wide = [value.constant.array() for value in layer.inputs[1:]]
    with np.errstate(over="ignore"):
        narrow = [array.astype(np.float16) for array in wide]
    if not all(map(np.array_equal, wide, narrow)):
        b.decline("float16 would round the scale or the bias")
    return b.remake(layer, x, *map(b.constant, narrow)).output
