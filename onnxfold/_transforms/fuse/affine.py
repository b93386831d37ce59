"""Folding a constant scale and shift into the weights of the layer before them."""

from typing import NamedTuple

import numpy as np

from ..._dims import equal, product
from ..._graph import Array, Node, Unknown, Value, bounded_recursion, dtypes, integers, is_training
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Pattern, Var, op, rewrite
from ..._rewrite.queries import either_order, is_made_whole, is_quantized
from ..._rewrite.reshaping import padded_shape
from ..._rewrite.rules import rule
from ..._shapes import permutation

WEIGHTED_OPS = (
    *("Conv", "ConvTranspose", "Gemm", "MatMul"),
    *("BatchNormalization", "InstanceNormalization"),
)
STEP_OPS = ("Mul", "Div", "Add", "Sub")
# A bias this many times the result's scale cancels, and float16 then keeps under 1% accuracy.
_MAX_FLOAT16_BIAS = 8
_FLOAT16_CANCELS = "the bias is so large that float16 would round the result away"


class Affine(NamedTuple):
    """`data * scale + shift`, each of the two a number or a vector along the channels."""

    scale: Array
    shift: Array


def of_batch_norm(node: Node) -> Affine:
    """Return what a BatchNormalization that is not training does."""
    gain, bias, mean, variance = (_channels(value, node) for value in node.inputs[1:])
    with np.errstate(all="ignore"):
        scale = gain / np.sqrt(variance + node.attribute("epsilon"))
        return Affine(scale, bias - mean * scale)


def check_not_rounded(b: Patch, result: Value) -> None:
    """Decline a rewrite that changes the last bit of a result which is then rounded."""
    if is_made_whole(result):
        b.decline("the result is rounded, as by a quantiser in floats, so its last bit counts")


def of_step(node: Node, numbers: Array) -> Affine:
    """Return what one of `STEP_OPS` does, with these numbers as its second operand."""
    if node.op in ("Add", "Sub"):
        return Affine(np.ones(()), numbers if node.op == "Add" else -numbers)
    with np.errstate(all="ignore"):
        return Affine(numbers if node.op == "Mul" else 1 / numbers, np.zeros(()))


@rewrite(lambda weighted: op.BatchNormalization(op[WEIGHTED_OPS](...).named(weighted), ...))
def fuse_batch_norm(b: Patch, weighted: Value) -> Value | None:
    """BatchNormalization is folded into the weights of the convolution or product before it."""
    node, layer = b.node, weighted.node
    if is_training(node) or _channel_axis(layer) != 1:
        return None
    gain, bias = (_channels(value, layer) for value in node.inputs[1:3])
    affine = of_batch_norm(node)
    with np.errstate(all="ignore"):
        if _cancels_in_float16(layer, bias - affine.shift, abs(gain) + abs(bias)):
            b.decline(_FLOAT16_CANCELS)
        return absorb(b, layer, affine)


def _scaled_or_shifted(weighted: Var, constant: Var) -> Pattern:
    layer = op[WEIGHTED_OPS](...).named(weighted)
    return op[STEP_OPS](layer, Constant(constant))


@rewrite(_scaled_or_shifted)
def fuse_scale_and_shift(b: Patch, weighted: Value, constant: Value) -> Value | None:
    """A constant Mul or Add for each channel is folded into the weights of the layer before it."""
    node, layer = b.node, weighted.node
    if layer.op == "MatMul" and node.op == "Add":
        return None  # that is a Gemm, with no weight to change
    if layer.output.fact.dims != node.output.fact.dims:
        return None
    affine = of_step(node, _along_channels(constant, layer))
    check_not_rounded(b, node.output)
    with np.errstate(all="ignore"):
        if _bias_dwarfs_float16_weights(layer, affine):
            b.decline(_FLOAT16_CANCELS)
        return absorb(b, layer, affine)


@rule("BatchNormalization", *STEP_OPS, needs=["fuse-batch-norm"])
def fuse_distant_affine(b: Patch, node: Node) -> Value | None:
    """A scale or shift for each channel is folded back through reshaping and a bias."""
    if node.output.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE) or is_training(node):
        return None
    if node.op == "BatchNormalization":
        return _with_affine(b, node.inputs[0], 1, of_batch_norm(node))
    for data, constant in either_order(node):
        if constant.tensor and data.made_only_by("Add", "Transpose", *VIEW_OPS):
            shape = padded_shape(constant, data.fact.rank)
            axes = [axis for axis, size in enumerate(shape) if size != 1]
            if len(axes) == 1 and data.fact.dims == node.output.fact.dims:
                check_not_rounded(b, node.output)
                numbers = constant.constant.array().astype(np.float64).ravel()
                return _with_affine(b, data, axes[0], of_step(node, numbers))
    return None


@bounded_recursion
def _with_affine(b: Patch, value: Value, axis: int, affine: Affine) -> Value:
    """Give a value that is scaled and shifted along an axis, by changing the layer behind it."""
    node = value.made_only_by(*WEIGHTED_OPS, *VIEW_OPS, "Transpose", "Add")
    if node is None:
        raise Unknown
    if node.op == "Transpose":
        return b.remake(
            node, _with_affine(b, node.inputs[0], permutation(node)[axis], affine)
        ).output
    if node.op in VIEW_OPS:
        data = _with_affine(b, node.inputs[0], _axis_before_view(node, axis), affine)
        return b.remake(node, data, *node.inputs[1:]).output
    if node.op == "Add":
        return _with_new_bias(b, node, axis, affine)
    if axis != _channel_axis(node) or is_quantized(node):
        raise Unknown
    if node.op != "MatMul" or not affine.shift.any():
        return _absorbed(b, node, affine)
    if b.node.op != "BatchNormalization":
        raise Unknown("the shift would only move")
    scaled = _absorbed(b, node, affine._replace(shift=np.zeros(())))
    return b.Add(scaled, finite_weight(b, affine.shift, node.inputs[1], "_bias"))


def _absorbed(b: Patch, layer: Node, affine: Affine) -> Value:
    with np.errstate(all="ignore"):
        result = absorb(b, layer, affine)
    if result is None:
        raise Unknown
    return result


def _axis_before_view(view: Node, axis: int) -> int:
    """Find the axis of a view's input that becomes this one, neither split nor merged."""
    old, new = view.inputs[0].fact.dims, view.output.fact.dims
    for index, size in enumerate(old):
        if size == new[axis] and product(old[index + 1 :]) == product(new[axis + 1 :]):
            return index
    raise Unknown


def _with_new_bias(b: Patch, add: Node, axis: int, affine: Affine) -> Value:
    """Scale and shift the sum of a MatMul and its bias."""
    for data, bias in either_order(add):
        layer = data.made_only_by("MatMul")
        if layer and bias.tensor and data.fact.dims == add.output.fact.dims:
            if axis != _channel_axis(layer) or is_quantized(layer):
                break
            old = _along_channels(bias, layer)
            if (affine.scale != 1).any():
                data = _absorbed(b, layer, affine._replace(shift=np.zeros(())))
            with np.errstate(all="ignore"):
                shifted = finite_weight(b, old * affine.scale + affine.shift, bias)
            return b.remake(add, data, shifted).output
    raise Unknown


def _cancels_in_float16(layer: Node, bias: Array, result_scale: Array) -> bool:
    """Say whether rounding the new bias to float16 would cost too much of a smaller result."""
    if layer.output.fact.dtype != dtypes.FLOAT16:
        return False
    return bool(abs(bias).max(initial=0) > _MAX_FLOAT16_BIAS * result_scale.max(initial=0))


def _bias_dwarfs_float16_weights(layer: Node, affine: Affine) -> bool:
    """Do the same without statistics, by what the weights would make of unit noise."""
    if layer.output.fact.dtype != dtypes.FLOAT16:  # untestable: it only saves reading the weights
        return False
    weights = layer.inputs[1].constant.array().astype(np.float32)
    spread = np.sqrt(np.square(weights).sum() / _channel_count(layer))
    old = layer.input(2)
    largest = abs(old.constant.array()).max(initial=0) if old else 0
    bias = largest * abs(affine.scale) + abs(affine.shift)
    return _cancels_in_float16(layer, bias, spread * abs(affine.scale))


def _channel_axis(layer: Node) -> int:
    return layer.output.fact.rank - 1 if layer.op == "MatMul" else 1


def _channel_count(layer: Node) -> int:
    dims = layer.output.fact.dims
    count = dims[_channel_axis(layer)] if len(dims) > 1 else None
    if not isinstance(count, int) or count < 1:
        raise Unknown("the number of channels is not known")
    return count


def _channels(value: Value, layer: Node) -> Array:
    if value.fact.shape != (_channel_count(layer),):
        raise Unknown
    return value.constant.array().astype(np.float64)


def _along_channels(operand: Value, layer: Node) -> Array:
    shape = padded_shape(operand, layer.output.fact.rank)
    if len(shape) < 2 or operand.fact.size != shape[_channel_axis(layer)]:
        raise Unknown("the constant varies along another axis than the channels")
    return operand.constant.array().astype(np.float64).ravel()


def absorb(b: Patch, layer: Node, affine: Affine) -> Value | None:
    """Give the layer with new weights. Quantised weights are no constants, so they never change."""
    data, weight = layer.inputs[:2]
    scale, shift = (np.broadcast_to(part, _channel_count(layer)) for part in affine)
    if weight.tensor is None or weight.fact.dtype not in dtypes.FLOATS:
        b.decline("the weight is not a constant of floats")
    if layer.op == "MatMul" and (weight.fact.rank != 2 or (shift.any() and data.fact.rank != 2)):
        return None
    if is_training(layer):
        return None
    if layer.op == "InstanceNormalization" and shift.any():
        # A single element is normalised to exactly 0, beside which onnxruntime would round a bias.
        if equal(product(data.fact.dims[2:]), 1) is not False:
            b.decline("the normalised axes may hold a single element")
    if (scale != 1).any():
        weight = scaled_weight(b, weight, _spread(scale, layer))
    if not layer.input(2) and not shift.any():
        return b.remake(layer, data, weight).output
    bias = _shifted_bias(b, layer, Affine(scale, shift))
    op = "Gemm" if layer.op == "MatMul" else layer.op
    return b.remake(layer, data, weight, bias, *layer.inputs[3:], op=op, beta=None).output


def _shifted_bias(b: Patch, layer: Node, affine: Affine) -> Value:
    bias, count = layer.input(2), len(affine.scale)
    if bias is None:
        return finite_weight(b, affine.shift, layer.inputs[1], "_bias")
    if bias.fact.size != 1 and (bias.fact.size, bias.fact.dims[-1]) != (count, count):
        raise Unknown
    old = bias.constant.array().astype(np.float64).ravel() * layer.attribute("beta", 1.0)
    return finite_weight(b, old * affine.scale + affine.shift, bias)


def _spread(scale: Array, layer: Node) -> Array:
    """Lay out the channels' factors to broadcast against the layer's weight."""
    shape = integers(layer.inputs[1].fact.shape)
    if layer.op == "ConvTranspose":  # [input channels, output channels of one group, ...]
        groups = layer.attribute("group")
        if shape[0] % groups:
            raise Unknown
        by_input = np.repeat(scale.reshape(groups, -1), shape[0] // groups, axis=0)
        return by_input.reshape(*by_input.shape, *[1] * (len(shape) - 2))
    if layer.op == "Conv" or (layer.op == "Gemm" and layer.attribute("transB")):
        return scale.reshape(-1, *[1] * (len(shape) - 1))
    return scale


def scaled_weight(b: Patch, weight: Value, factors: Array) -> Value:
    """Give a constant times some factors, if its type holds the products well."""
    if not b.may_rewrite(weight):
        raise Unknown("the weight is shared, and a copy would pass the fold limit")
    array = weight.constant.array()
    scaled = array * factors.astype(np.promote_types(array.dtype, np.float32))
    if weight.fact.dtype == dtypes.FLOAT16 and _underflows(scaled, factors):
        raise Unknown("the new weights would be too small for float16")
    return finite_weight(b, scaled, weight)


def _underflows(scaled: Array, factors: Array) -> bool:
    """Say whether some channel's weights have become too small for float16 to hold them well."""
    shape = (1,) * (scaled.ndim - factors.ndim) + factors.shape
    within_channel = tuple(axis for axis, size in enumerate(shape) if size == 1)
    lost = np.abs(scaled.astype(np.float16) - scaled).sum(within_channel)
    return bool((lost > 2.0**-9 * np.abs(scaled).sum(within_channel)).any())


def finite_weight(b: Patch, array: Array, like: Value, suffix: str = "") -> Value:
    """Store an array with the type of the constant that it replaces, and a name like its own."""
    stored = array.astype(dtypes.to_numpy(like.fact.dtype), copy=False)
    if not np.isfinite(stored).all():
        raise Unknown("the new weights would not be finite")
    return b.constant(stored, name=f"{like.name.removesuffix('_fused')}{suffix}_fused")
