"""Merging constant factors, and folding them into the weights of a layer nearby."""

import numpy as np

from ..._dims import Source
from ..._graph import Array, Node, Unknown, Value, bounded_recursion, dtypes, integers, reachable
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Number, Pattern, Var, op, rewrite
from ..._rewrite.queries import either_order, is_rounded, only_user, with_scalar
from ..._rewrite.reshaping import padded_shape
from ..._rewrite.rules import rule
from .affine import WEIGHTED_OPS, Affine, absorb, check_not_rounded, finite_weight, scaled_weight

MAX_FACTOR = 2.0**12  # factors within it cannot push ordinary values out of float32's range
MAX_SHIFT = 2.0**4  # after a larger one, the sums would cancel and lose digits


def _scaling(node: Node) -> tuple[Value, float]:
    """Return the data and the factor of a Mul or Div by a number."""
    if (found := with_scalar(node)) is None:
        raise Unknown
    return found[0], _movable_factor(node, found[1], found[0])


def _movable_factor(node: Node, number: float, data: Value) -> float:
    """Return what a Mul or Div by the number multiplies by, if moving that factor is harmless."""
    if data.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE):
        raise Unknown
    if not 1 / MAX_FACTOR <= abs(number) <= MAX_FACTOR:
        raise Unknown
    # Arithmetic on sizes often ends in Floor, where the last bit counts.
    if data.source != Source.DATA:
        raise Unknown
    return number if node.op == "Mul" else 1 / number


@rule("Mul", "Div")
def fuse_distant_scale(b: Patch, node: Node) -> Value | None:
    """A constant factor, such as attention's, is folded back through reshaping into the weights."""
    data, factor = _scaling(node)
    check_not_rounded(b, node.output)
    return _with_factor(b, data, factor)


@bounded_recursion
def _with_factor(b: Patch, value: Value, factor: float) -> Value | None:
    """Give `value` times `factor`, by changing weights alone."""
    node = value.made_only_by(*WEIGHTED_OPS, *VIEW_OPS, "Transpose", "Add")
    if node is None:
        return None
    if node.op in WEIGHTED_OPS and node.inputs[1].tensor:
        return absorb(b, node, Affine(np.array(factor), np.zeros(())))
    if node.op == "Add":
        for data, bias in either_order(node):
            # untestable: `scaled_weight` refuses any other bias too, but later
            if bias.tensor and (product := _with_factor(b, data, factor)):
                return b.remake(node, product, scaled_weight(b, bias, np.array(factor))).output
        return None
    passes_through = node.op == "MatMul" or node.op not in WEIGHTED_OPS
    if passes_through and node.inputs[0] not in node.inputs[1:]:
        if scaled := _with_factor(b, node.inputs[0], factor):
            return b.remake(node, scaled, *node.inputs[1:]).output
    return None


def _two_factors(x: Var, number: Var, constant: Var, by_number: Var) -> Pattern:
    scaled = op["Mul", "Div"](x, Number(number)).named(by_number)
    by_constant = op.Mul(x, Constant(constant))
    return scaled * Constant(constant) | op["Mul", "Div"](by_constant, Number(number))


@rewrite(_two_factors)
def merge_constant_factors(
    b: Patch, x: Value, number: Value, constant: Value, by_number: Value | None
) -> Value | None:
    """A number and another constant factor in a row are one factor."""
    step = by_number.node if by_number else b.node
    factor = _movable_factor(step, number.number, x)
    check_not_rounded(b, b.node.output)
    return b.Mul(x, scaled_weight(b, constant, np.array(factor)))


@rewrite(lambda x, y, first, second: op.MatMul(x * Number(first), y * Number(second)))
def merge_operand_scales(b: Patch) -> Value | None:
    """Constant factors on both sides of a MatMul are one factor on one side."""
    left, first = _scaling(b.node.inputs[0].node)
    right, second = _scaling(b.node.inputs[1].node)
    check_not_rounded(b, b.node.output)
    return b.remake(b.node, b.Mul(left, first * second), right).output


@rewrite(
    lambda data, operand: op.Conv(op["Mul", "Div", "Add", "Sub"](data, Constant(operand)), ...)
)
def fuse_input_scale(b: Patch, data: Value, operand: Value) -> Value | None:
    """A constant Mul before a Conv is folded into its weights; so is an Add if it does not pad."""
    node, step = b.node, b.node.inputs[0].node
    if node.output.fact.dtype != dtypes.FLOAT:
        return None
    weight, bias = node.inputs[1], node.input(2)
    numbers = _for_each_tap(operand, node)
    if data.fact.dims != step.output.fact.dims:
        return None
    check_not_quantized(b, data)
    if data.made_by("Mul") and (numbers == 0.5).all():
        b.decline("the factor may end a Gelu, which runtimes find by it")
    if step.op in ("Mul", "Div"):
        if not ((abs(numbers) >= 1 / MAX_FACTOR) & (abs(numbers) <= MAX_FACTOR)).all():
            return None
        weight = scaled_weight(b, weight, numbers if step.op == "Mul" else 1 / numbers)
        return b.remake(node, data, weight, *node.inputs[2:]).output
    pads = any(node.attribute("pads", ())) or node.attribute("auto_pad").startswith("SAME")
    if pads or not (abs(numbers) <= MAX_SHIFT).all():
        b.decline("the Conv pads, or the shift is so large that its sums would lose digits")
    shifts = (weight.constant.array() * numbers).reshape(len(numbers), -1).sum(1, np.float64)
    old = bias.constant.array() if bias else 0
    total = old + shifts if step.op == "Add" else old - shifts
    return b.remake(node, data, weight, finite_weight(b, total, bias or weight, "_bias")).output


def check_not_quantized(b: Patch, data: Value) -> None:
    """Decline to change a layer between quantisers in floats, where a last bit can tip a level."""
    if is_rounded(data):
        b.decline("the data are the levels of a quantiser")
    check_not_rounded(b, b.node.output)


def _for_each_tap(operand: Value, conv: Node) -> Array:
    """Lay out a number for each input channel to broadcast against the Conv's weight."""
    filters, width, *kernel = integers(conv.inputs[1].fact.shape)
    groups = conv.attribute("group")
    shape = padded_shape(operand, 2 + len(kernel))
    if operand.fact.size != shape[1] or shape[1] not in (1, groups * width):
        raise Unknown
    if groups < 1 or not filters or filters % groups:
        raise Unknown
    by_group = np.broadcast_to(operand.constant.array().ravel(), groups * width).reshape(groups, -1)
    by_filter = np.repeat(by_group, filters // groups, axis=0)
    return by_filter.reshape(filters, width, *[1] * len(kernel))


def _split_projection(x: Var, weight: Var, bias: Var, matmul: Var) -> Pattern:
    product = op.MatMul(x, Constant(weight)).named(matmul)
    return op.Split(product + Constant(bias) | product, ...)


@rewrite(_split_projection)
def fuse_packed_scale(
    b: Patch, x: Value, weight: Value, bias: Value | None, matmul: Value
) -> list[Value] | None:
    """A constant factor on one part of a packed QKV projection is folded into its weights."""
    split, projection = b.node, b.node.inputs[0]
    packed = projection.fact
    if packed.axis(split.attribute("axis")) != packed.rank - 1:
        return None
    if weight.fact.dims[1:] != packed.dims[-1:]:
        return None
    step, by_part = _first_scaling(split.outputs, projection)
    factors = np.repeat(by_part, integers(tuple(part.fact.dims[-1] for part in split.outputs)))
    result = b.remake(matmul.node, x, scaled_weight(b, weight, factors))
    if bias:
        shift = scaled_weight(b, bias, factors)
        result = b.remake(projection.node, result.output, shift)
    parts = b.remake(split, result.output, *split.inputs[1:]).outputs
    scaled = next(value for value in step.inputs if value.tensor is None)
    b.replace(step, [dict(zip(split.outputs, parts, strict=True)).get(scaled, scaled)])
    return parts


def _first_scaling(parts: list[Value], packed: Value) -> tuple[Node, Array]:
    """Return the first Mul or Div by a number on a part, and a factor for each of the parts."""
    for index, part in enumerate(parts):
        *_, value = reachable([part], _after_layout_change)
        step = only_user(value, "Mul", "Div")
        if step and (found := with_scalar(step)):  # untestable: the first only narrows a type
            factors = np.ones(len(parts))
            # The nodes ahead have no facts yet, so the packed value stands in for them.
            factors[index] = _movable_factor(step, found[1], packed)
            return step, factors
    raise Unknown


def _after_layout_change(value: Value) -> list[Value]:
    node = only_user(value, *VIEW_OPS, "Transpose")
    return node.outputs if node else []
