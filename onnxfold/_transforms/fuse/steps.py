"""Merging steps of Mul, Div, Add and Sub by constants with each other, and with the next layer."""

import math

import numpy as np

from ..._dims import Source
from ..._graph import (
    Array,
    Node,
    Unknown,
    Value,
    bounded_recursion,
    downstream,
    dtypes,
    is_training,
)
from ..._graph.op_kinds import COMPARISON_OPS, ELEMENTWISE_OPS, MOVING_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Pattern, Var, op, rewrite
from ..._rewrite.queries import either_order, only_user
from ..._rewrite.reshaping import padded_shape
from ..._rewrite.rules import rule
from .affine import STEP_OPS, Affine, finite_weight, of_step, scaled_weight
from .scales import MAX_FACTOR, MAX_SHIFT, check_not_quantized

_MAX_LOSS = 64  # how many times smaller a shift may be than one that it is added to
# For these, the last bit of an input can make a whole step, an infinity or a NaN.
_SENSITIVE_OPS = COMPARISON_OPS | {
    *("Acos", "Acosh", "Asin", "Atanh", "Cast", "Ceil", "Div", "Floor", "Log", "Mod", "Pow"),
    *("QuantizeLinear", "Reciprocal", "Round", "Sign", "Sqrt"),
}


def _step(node: Node | None) -> tuple[Value, Value] | None:
    """Return the data and the constant of a step that keeps the data's shape."""
    for data, constant in either_order(node) if node and node.op in STEP_OPS else ():
        if constant.tensor and not data.tensor and node and data.fact.dims == node.output.fact.dims:
            return data, constant
    return None


def _movable(node: Node, constant: Value) -> Affine:
    """Return what a step does, if moving it changes only the last bits."""
    if node.output.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE) or not constant.constant.size:
        raise Unknown
    if node.output.source != Source.DATA:  # arithmetic on sizes often ends in Floor
        raise Unknown
    step = of_step(node, constant.constant.array().astype(np.float64))
    if not ((abs(step.scale) >= 1 / MAX_FACTOR) & (abs(step.scale) <= MAX_FACTOR)).all():
        raise Unknown("a factor is so far from 1 that it could change what overflows")
    if not (abs(step.shift) <= MAX_SHIFT).all():
        raise Unknown("a shift is so large that sums would lose digits")
    return step


@rule(*STEP_OPS)
def merge_constant_steps(b: Patch, node: Node) -> Value | None:
    """Mul and Add by constants in a row are one Mul and one Add at most."""
    if node.output.fact.dtype not in dtypes.FLOATS:  # untestable: only a shortcut
        return None
    steps = _steps_up_to(node)
    ops = {step.op for step, _ in steps}
    has_scale, has_shift = bool(ops & {"Mul", "Div"}), bool(ops & {"Add", "Sub"})
    if len(steps) <= has_scale + has_shift:
        return None
    constants = [constant for _, constant in steps]
    largest = max(constants, key=lambda constant: constant.constant.size)
    merged_size = math.prod(np.broadcast_shapes(*(each.constant.shape for each in constants)))
    if merged_size > largest.constant.size or not all(map(b.may_rewrite, constants)):
        b.decline("the merged constants would be larger")
    later = downstream(node.outputs, ELEMENTWISE_OPS | MOVING_OPS)
    if any(user.op in _SENSITIVE_OPS for value in later for user in value.users):
        b.decline("the result is rounded, compared or the like, where its last bit counts")

    scale, shift = np.ones(()), np.zeros(())
    for step in (_movable(*each) for each in steps):
        before, added = abs(shift).max(), abs(step.shift).max()
        scale, shift = scale * step.scale, shift * step.scale + step.shift
        if added and min(added, abs(shift).max()) * _MAX_LOSS < before:
            b.decline("a shift is an epsilon, or undoes another")
    data = next(value for value in steps[0][0].inputs if not value.tensor)
    data = b.Mul(data, finite_weight(b, scale, largest, "_scale")) if has_scale else data
    return b.Add(data, finite_weight(b, shift, largest, "_shift")) if has_shift else data


@bounded_recursion
def _steps_up_to(node: Node | None) -> list[tuple[Node, Value]]:
    """List the steps in a row that end with this one, but for the bias of a MatMul."""
    found = _step(node)
    if not node or not found or found[0].made_by("MatMul"):
        return []
    return [*_steps_up_to(found[0].made_only_by(*STEP_OPS)), (node, found[1])]


def _stepped(data: Var, constant: Var, step: Var) -> Pattern:
    return op[STEP_OPS](data, Constant(constant)).named(step)


@rewrite(lambda data, constant, step: op.BatchNormalization(_stepped(data, constant, step), ...))
def fuse_step_into_batch_norm(b: Patch, data: Value, constant: Value, step: Value) -> Value | None:
    """A constant Mul or Add for each channel is folded into the BatchNormalization after it."""
    node, shape = b.node, padded_shape(constant, data.fact.rank)
    if is_training(node) or len(shape) < 2 or constant.fact.size != shape[1]:
        return None
    if data.fact.dims != step.fact.dims or data.made_by("Mul"):  # the factor may end a Gelu
        return None
    scale, shift = map(np.ravel, _movable(step.node, constant))
    _, gain, bias, mean, variance = node.inputs
    if gain.fact.rank != 1:
        return None
    centre = finite_weight(b, (mean.constant.array() - shift) / scale, mean)
    return b.remake(node, data, scaled_weight(b, gain, scale), bias, centre, variance).output


def _product_of_step(data: Var, constant: Var, step: Var, weight: Var) -> Pattern:
    rows = _stepped(data, constant, step)
    gemm = op.Gemm(rows, Constant(weight), ..., alpha=1.0, beta=1.0, transA=0)
    return op.MatMul(rows, Constant(weight)) | gemm


@rewrite(_product_of_step, needs=["fuse-distant-affine"])
def fuse_step_into_product(
    b: Patch, data: Value, constant: Value, step: Value, weight: Value
) -> Value | None:
    """A constant Mul or Add before a MatMul or Gemm is folded into its weights or its bias."""
    node, shape = b.node, padded_shape(constant, data.fact.rank)
    if weight.fact.rank != 2 or data.fact.dims != step.fact.dims or constant.fact.size != shape[-1]:
        return None
    earlier = _steps_up_to(step.node)
    start = next(v for v in earlier[0][0].inputs if not v.tensor) if earlier else data
    if start.made_by("Div", "Mul"):
        b.decline("the step may end a normalisation or a Gelu, which runtimes find by it")
    check_not_quantized(b, data)
    scale, shift = map(np.ravel, _movable(step.node, constant))
    is_transposed = node.attribute("transB")
    if step.node.op in ("Mul", "Div"):
        factors = scale if is_transposed else scale[:, None]
        return b.remake(node, data, scaled_weight(b, weight, factors), *node.inputs[2:]).output

    matrix: Array = weight.constant.array().T if is_transposed else weight.constant.array()
    added = np.broadcast_to(shift, len(matrix)) @ matrix
    if node.op == "Gemm":
        total = added + bias.constant.array() if (bias := node.input(2)) else added
        return b.remake(node, data, weight, finite_weight(b, total, weight, "_bias")).output
    # The Add that follows a MatMul is its bias, and `fuse-distant-affine` makes one of the two.
    following = only_user(node.output, "Add") if added.size > 1 else None
    if not following or not any(v.tensor and v.fact.shape == added.shape for v in following.inputs):
        return None
    return b.Add(b.remake(node, data, weight).output, finite_weight(b, added, weight, "_bias"))
