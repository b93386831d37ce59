"""Activations that exporters spell out."""

import math

import numpy as np

from ..._graph import Node, Unknown, Value, dtypes, operand
from ..._rewrite.patch import Patch
from ..._rewrite.queries import either_order, scalar, with_scalar
from ..._rewrite.rules import rule


def _is(number: float | None, exact: float, value: Value) -> bool:
    """Whether `number` is `exact` as the value's type stores it. There is no tolerance."""
    if value.fact.dtype not in dtypes.FLOATS:
        return False
    return bool(number == dtypes.to_numpy(value.fact.dtype).type(exact).item())


def _operand_of(value: Value | None, op: str, exact: float) -> Value | None:
    """x, if `value` is `x op exact` and has no other user. A Mul may be written as a Div."""
    for spelling, number in ((op, exact), *([("Div", 1 / exact)] if op == "Mul" else [])):
        found = value and with_scalar(value.made_only_by(spelling))
        if found and _is(found[1], number, found[0]):
            return found[0]
    return None


def _input_of(value: Value | None, op: str) -> Value | None:
    node = value and value.made_only_by(op)
    return node.inputs[0] if node else None


def _factors(node: Node) -> tuple[list[Value], list[tuple[str, float]]]:
    """The operands of a short product, and its constant factors and divisors."""
    values, numbers, pending = list[Value](), list[tuple[str, float]](), [node]
    while pending:
        part = pending.pop()
        if found := with_scalar(part):
            numbers.append((part.op, found[1]))
        elif part.op == "Div":
            raise Unknown
        for value in [found[0]] if found else part.inputs:
            inner = value.made_only_by("Mul", "Div") if len(values) + len(numbers) < 3 else None
            if (
                inner
                and part.inputs.count(value) == 1
                and (inner.op == "Mul" or with_scalar(inner))
            ):
                pending.append(inner)
            else:
                values.append(value)
    return values, numbers


def _scales_by(numbers: list[tuple[str, float]], exact: float, value: Value) -> bool:
    return len(numbers) == 1 and _is(
        numbers[0][1], exact if numbers[0][0] == "Mul" else 1 / exact, value
    )


@rule("Mul", "Div")
def fuse_gelu(node: Node, patch: Patch) -> Value | None:
    """x/2 * (1 + erf(x/√2)), and its tanh approximation, are Gelu from opset 20."""
    if not patch.supports("Gelu", node.output.fact.dtype):
        return None
    values, numbers = _factors(node)
    if len(values) != 2 or not _scales_by(numbers, 0.5, values[0]):
        return None
    for data, gate in (values, values[::-1]):
        curve = _operand_of(gate, "Add", 1)
        if _operand_of(_input_of(curve, "Erf"), "Mul", math.sqrt(0.5)) is data:
            return patch.add("Gelu", data)
        if _is_cubic(_operand_of(_input_of(curve, "Tanh"), "Mul", math.sqrt(2 / math.pi)), data):
            return patch.add("Gelu", data, approximate="tanh")
    return None


def _is_cubic(value: Value | None, data: Value) -> bool:
    """Whether `value` is x + 0.044715 x³."""
    add = value and value.made_only_by("Add")
    for linear, term in either_order(add) if add else ():
        if linear is data and (cube := _operand_of(term, "Mul", 0.044715)):
            product = cube.made_only_by("Mul")
            squares = [v.made_by("Mul") for v in product.inputs if v is not data] if product else []
            if len(squares) == 1 and squares[0] and squares[0].inputs == [data, data]:
                return True
            return _operand_of(cube, "Pow", 3) is data
    return False


@rule("Mul", "Div")
def fuse_hard_sigmoid(node: Node, patch: Patch) -> Value | None:
    """Clip(x + 3, 0, 6) / 6 is HardSigmoid, also within a product."""
    if node.output.fact.dtype not in (dtypes.FLOAT, dtypes.FLOAT16):
        return None
    values, numbers = _factors(node)
    if len(values) > 2 or not _scales_by(numbers, 1 / 6, values[0]):
        return None
    for index, gate in enumerate(values):
        clip = gate.made_only_by("Clip")
        if clip and _limits(clip) == (0, 6) and (data := _operand_of(clip.inputs[0], "Add", 3)):
            values[index] = patch.add("HardSigmoid", data, alpha=1 / 6, beta=0.5)
            return patch.add("Mul", *values) if len(values) == 2 else values[0]
    return None


@rule("Mul")
def fuse_hard_swish(node: Node, patch: Patch) -> Value | None:
    """x * HardSigmoid(x) is HardSwish from opset 14."""
    for data, other in either_order(node):
        gate = other.made_only_by("HardSigmoid")
        if gate and gate.inputs[0] is data and data.fact.dtype in (dtypes.FLOAT, dtypes.FLOAT16):
            slope, offset = gate.attribute("alpha", 0.2), gate.attribute("beta", 0.5)
            if (np.float32(slope), offset) == (np.float32(1 / 6), 0.5):
                return patch.add("HardSwish", data)
    return None


def _limits(node: Node) -> tuple[float, float] | None:
    """The constant bounds between which a Relu, Clip, Min or Max holds its data."""
    if node.op == "Relu":
        return 0, math.inf
    if node.op == "Clip":
        given = [operand(node, name) for name in ("min", "max")]
        low, high = (
            scalar(value) if value else absent
            for value, absent in zip(given, (-math.inf, math.inf), strict=True)
        )
    elif found := with_scalar(node):
        low, high = (found[1], math.inf) if node.op == "Max" else (-math.inf, found[1])
    else:
        return None
    return (low, high) if low is not None and high is not None and low <= high else None


@rule("Relu", "Clip", "Min", "Max")
def merge_clamps(outer: Node, patch: Patch) -> Value | None:
    """Two of Relu, Clip, Min and Max in a row, with constant bounds, are one Clip."""
    inner = _clamped(outer).made_only_by("Relu", "Clip", "Min", "Max")
    if inner is None or outer.output.fact.dtype not in (dtypes.FLOAT, dtypes.FLOAT16):
        return None
    if inner.op == outer.op == "Relu":
        return inner.output
    first, second = _limits(inner), _limits(outer)
    if first is None or second is None:
        return None
    low, high = (float(min(max(bound, second[0]), second[1])) for bound in first)
    # A Clip's missing bound is the largest finite number, so it would not let infinity through.
    if not math.isfinite(low - high):
        return None
    return patch.add("Clip", _clamped(inner), min=low, max=high)


def _clamped(node: Node) -> Value:
    found = with_scalar(node) if node.op in ("Min", "Max") else None
    return found[0] if found else node.inputs[0]


@rule("Where")
def swap_negated_where(node: Node, patch: Patch) -> Value | None:
    """A Where swaps its sides rather than negate its condition."""
    condition, yes, no = node.inputs
    negation = condition.made_only_by("Not")
    return patch.remake(node, negation.inputs[0], no, yes).output if negation else None
