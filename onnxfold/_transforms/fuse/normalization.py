"""Normalisations that exporters spell out."""

import math

import numpy as np

from ..._dims import Source
from ..._graph import Node, Shape, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import either_order, only_user, with_scalar
from ..._rewrite.rules import rule
from ..._shapes import reduced_axes


def _made_by(value: Value, op: str) -> Node:
    if (node := value.made_by(op)) is None:
        raise Unknown
    return node


def _mean_of(value: Value) -> tuple[Value, list[int]]:
    mean = _made_by(value, "ReduceMean")
    if not mean.attribute("keepdims", 1):
        raise Unknown
    return mean.inputs[0], reduced_axes(mean)


def _centred(value: Value) -> tuple[Value, list[int]]:
    """x and the axes, for x - mean(x)."""
    data, mean = _made_by(value, "Sub").inputs
    averaged, axes = _mean_of(mean)
    if averaged is not data:
        raise Unknown
    return data, axes


def _base_of_square(value: Value) -> Value:
    if (product := value.made_by("Mul")) and product.inputs[0] is product.inputs[1]:
        return product.inputs[0]
    found = with_scalar(value.made_by("Pow"))
    if not found or found[1] != 2:
        raise Unknown
    return found[0]


@rule("Mul")
def divide_by_root(node: Node, patch: Patch) -> Value | None:
    """x * (1 / sqrt(y)) is x / sqrt(y)."""
    for data, factor in either_order(node):
        inverse = factor.made_only_by("Reciprocal", "Div")
        # Arithmetic on sizes often ends in Floor, where the last bit counts.
        if not inverse or factor.source != Source.DATA or not inverse.inputs[-1].made_by("Sqrt"):
            continue
        top = inverse.inputs[0]
        if inverse.op == "Reciprocal" or (top.fact.shape == () and top.fact.contents == (1,)):
            return patch.add("Div", data, inverse.inputs[-1])
    return None


@rule("Div")
def fuse_normalization(node: Node, patch: Patch) -> Value | None:
    """(x - mean) / sqrt(variance + ε) is LayerNormalization, or InstanceNormalization."""
    top, bottom = node.inputs
    root = bottom.made_only_by("Sqrt")
    found = root and with_scalar(root.inputs[0].made_by("Add"))
    if not found:
        return None
    (variance, epsilon), (data, axes) = found, _centred(top)
    squares, squared_axes = _mean_of(variance)
    if _centred(_base_of_square(squares)) != (data, axes) or squared_axes != axes or not axes:
        return None
    # Both ops work in float32: less than float64 asks for, and more than float16 does.
    dtype, dims = data.fact.dtype, data.fact.dims
    if dtype != dtypes.FLOAT or axes != list(range(axes[0], len(dims))):
        return None
    if patch.supports("LayerNormalization", dtype) and all(isinstance(dims[a], int) for a in axes):
        ones = patch.constant(np.ones(_affordable(dims[axes[0] :], node, patch)), dtype)
        return patch.add(
            "LayerNormalization", data, ones, axis=axes[0] - len(dims), epsilon=epsilon
        )
    if axes[0] == 2 and not all(isinstance(dims[axis], int) for axis in axes):
        ones, zeros = (
            patch.constant(np.full(_affordable(dims[1:2], node, patch), n), dtype) for n in (1, 0)
        )
        return patch.add("InstanceNormalization", data, ones, zeros, epsilon=epsilon)
    return None


def _affordable(dims: Shape, node: Node, patch: Patch) -> tuple[int, ...]:
    """The shape of a scale of ones, if it is small or the model's own is about to replace it."""
    shape, scaling = integers(dims), only_user(node.output, "Mul")
    count = math.prod(shape)
    replaced = scaling and any(v.tensor and v.tensor.shape == shape for v in scaling.inputs)
    if not count or not (replaced or 4 * count <= patch.growth):
        raise Unknown
    return shape


@rule("Mul", "Add")
def fuse_norm_parameters(node: Node, patch: Patch) -> Value | None:
    """A Mul and an Add after a plain LayerNormalization are its scale and bias."""
    for data, operand in either_order(node):
        norm = data.made_only_by("LayerNormalization")
        if not norm or len(norm.outputs) > 1 or operand.tensor is None:
            continue
        normed, scale = norm.inputs[:2]
        bias, shape = norm.input(2), integers(scale.fact.shape)
        padded = (1,) * (operand.fact.rank - len(shape)) + shape
        if operand.fact.shape != padded or operand.fact.rank > data.fact.rank:
            return None
        if bias and not bias.constant.is_filled_with(0):
            return None
        parameter = operand if padded == shape else Value(tensor=operand.tensor.reshaped(shape))
        if node.op == "Add":
            return patch.remake(norm, normed, scale, parameter).output
        if scale.constant.is_filled_with(1):
            return patch.remake(norm, normed, parameter).output
    return None
