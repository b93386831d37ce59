"""The ranges of the ops that move elements, or compute each on its own."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ..._dims import bounds, product
from ..._graph import Node, Tensor, Unknown, Value, dtypes, is_random, operand
from ..._graph.op_kinds import MOVING_OPS
from ..queries import fill_of, scalar
from .intervals import ANYTHING, ONE, ZERO, Range

if TYPE_CHECKING:
    from . import Ranges

RangeRule: TypeAlias = Callable[[Node, "Ranges"], Range]
"""Gives the range of a node's first output before it is rounded, or raises Unknown."""

RANGE_RULES: dict[str, RangeRule] = {}
_COMBINED: dict[str, Callable[[Range, Range], Range]] = {
    "Add": Range.plus,
    "Sum": Range.plus,
    "Sub": Range.minus,
    "Max": Range.maximum,
    "Min": Range.minimum,
    "Concat": Range.union,
}
_INCREASING = {"Exp": np.exp, "Floor": np.floor, "Ceil": np.ceil, "Round": np.rint}
_SATURATING = {
    **dict.fromkeys(("Sigmoid", "HardSigmoid"), Range(0, 1)),
    **dict.fromkeys(("Tanh", "Erf", "Sign"), Range(-1, 1)),
}


def range_rule(*ops: str) -> Callable[[RangeRule], RangeRule]:
    def register(rule: RangeRule) -> RangeRule:
        RANGE_RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def range_of_tensor(tensor: Tensor) -> Range:
    if tensor.dtype not in dtypes.NATIVE:
        return ANYTHING
    low, high, has_nan = tensor.extremes()
    return Range(low, high, has_nan) if low <= high else Range(0, 0, has_nan)


def without_infinity(value: Value, ranges: Ranges) -> Range:
    """Return a value's range, or give up if it may be infinite, before any weight is read."""
    if (found := ranges.of(value)).magnitude == math.inf:
        raise Unknown
    return found


def exactly(number: float) -> Range:
    return ANYTHING if math.isnan(number) else Range(number, number)


@range_rule(*MOVING_OPS)
def moved(node: Node, ranges: Ranges) -> Range:
    return ranges.of(node.inputs[0])


@range_rule("Dropout")
def dropout(node: Node, ranges: Ranges) -> Range:
    if is_random(node):
        raise Unknown
    return ranges.of(node.inputs[0])


@range_rule("Cast", "CastLike")
def cast(node: Node, ranges: Ranges) -> Range:
    data = ranges.of(node.inputs[0])
    if node.output.fact.dtype != dtypes.BOOL:
        return data
    return Range(int(not data.may_be_nan and not data.includes(0)), int(data != ZERO))


@range_rule("ConstantOfShape")
def filled(node: Node, ranges: Ranges) -> Range:
    return range_of_tensor(fill_of(node))


@range_rule("Trilu")
def triangle(node: Node, ranges: Ranges) -> Range:
    return ranges.of(node.inputs[0]).union(ZERO)


@range_rule("Pad")
def padded(node: Node, ranges: Ranges) -> Range:
    return ranges.of(node.inputs[0]).union(_parameter(node, "value", ZERO, ranges))


def _parameter(node: Node, name: str, default: Range, ranges: Ranges) -> Range:
    if (value := operand(node, name)) is None:
        return default
    return range_of_tensor(value.tensor) if value.tensor else ranges.of(value)


@range_rule("ScatterND", "ScatterElements")
def scattered(node: Node, ranges: Ranges) -> Range:
    if node.attribute("reduction") != "none":
        raise Unknown
    return Range.union(*ranges.each(node.inputs[0], node.inputs[2]))


@range_rule("Where")
def selected(node: Node, ranges: Ranges) -> Range:
    condition, *sides = node.inputs
    yes, no = ranges.each(*sides)
    if (test := condition.made_by("IsNaN")) and test.inputs[0] is sides[1]:
        no = no._replace(may_be_nan=False)
    return yes.union(no)


@range_rule("Range")
def counted(node: Node, ranges: Ranges) -> Range:
    if node.output.fact.dtype not in dtypes.INTEGER_RANGES:
        raise Unknown  # a float's steps add up their rounding
    return Range.union(*ranges.each(*node.inputs[:2]))


@range_rule("ArgMax", "ArgMin")
def position(node: Node, ranges: Ranges) -> Range:
    data = node.inputs[0].fact
    return Range(0, max(bounds(data.dims[data.axis(node.attribute("axis"))])[1] - 1, 0))


@range_rule("NonZero")
def positions(node: Node, ranges: Ranges) -> Range:
    return Range(0, bounds(product(node.inputs[0].fact.dims))[1])


@range_rule(*_COMBINED)
def combined(node: Node, ranges: Ranges) -> Range:
    combine, dtype = _COMBINED[node.op], node.output.fact.dtype
    # The most read operand is a residual stream. If that is unknown, its branch is not looked at.
    first = max(node.inputs, key=lambda value: 0 if value.tensor else len(value.users))
    if node.op not in ("Max", "Min") and ranges.of(first) == ANYTHING:
        return ANYTHING
    return reduce(lambda a, b: combine(a, b).stored_as(dtype), ranges.each(*node.inputs))


@range_rule("Neg")
def negated(node: Node, ranges: Ranges) -> Range:
    return ranges.of(node.inputs[0]).negated()


@range_rule("Abs")
def absolute(node: Node, ranges: Ranges) -> Range:
    return ranges.of(node.inputs[0]).absolute()


@range_rule("Relu")
def rectified(node: Node, ranges: Ranges) -> Range:
    return ranges.of(node.inputs[0]).maximum(ZERO)


@range_rule("Shrink")
def shrunk(node: Node, ranges: Ranges) -> Range:
    """NaN lies beyond neither limit, and so gives 0."""
    if node.attribute("bias"):
        raise Unknown
    return ranges.of(node.inputs[0]).union(ZERO)._replace(may_be_nan=False)


@range_rule("Clip")
def clipped(node: Node, ranges: Ranges) -> Range:
    low = _parameter(node, "min", exactly(-math.inf), ranges)
    high = _parameter(node, "max", exactly(math.inf), ranges)
    data = ranges.of(node.inputs[0])
    # A bound that is left out may be the type's largest number, which makes an infinity finite.
    largest = np.finfo(np.float16).max.item()
    reach = Range(min(data.low, largest), max(data.high, -largest), data.may_be_nan)
    return reach.maximum(low).minimum(high)


@range_rule(*_INCREASING)
def increasing(node: Node, ranges: Ranges) -> Range:
    return ranges.of(node.inputs[0]).mapped(_INCREASING[node.op])


@range_rule("Sqrt", "Log")
def of_positive(node: Node, ranges: Ranges) -> Range:
    data = ranges.of(node.inputs[0])
    defined = Range(max(data.low, 0), max(data.high, 0), data.may_be_nan or data.low < 0)
    return defined.mapped(np.sqrt if node.op == "Sqrt" else np.log)


@range_rule("Reciprocal")
def reciprocal(node: Node, ranges: Ranges) -> Range:
    return ONE.over(ranges.of(node.inputs[0]))


@range_rule("Pow")
def power(node: Node, ranges: Ranges) -> Range:
    base, exponent = ranges.of(node.inputs[0]), scalar(node.inputs[1])
    if exponent is None or not math.isfinite(exponent) or not exponent:
        raise Unknown
    if base.low < 0 and exponent % 1:
        raise Unknown
    size = base if exponent % 2 else base.absolute()
    raised = size.mapped(lambda number: np.power(number, abs(exponent)))
    return raised if exponent > 0 else ONE.over(raised)


@range_rule(*_SATURATING)
def saturating(node: Node, ranges: Ranges) -> Range:
    data = ranges.of(node.inputs[0])
    if node.op == "HardSigmoid" and not node.attribute("alpha"):
        raise Unknown
    return _SATURATING[node.op]._replace(may_be_nan=data.may_be_nan)


@range_rule("Sin", "Cos", "Softsign")
def within_one(node: Node, ranges: Ranges) -> Range:
    return Range(-1, 1, not ranges.of(node.inputs[0]).is_finite)


@range_rule("Gelu", "Swish", "HardSwish", "Mish")
def gated(node: Node, ranges: Ranges) -> Range:
    """Each multiplies its input by a number from 0 to 1."""
    data = without_infinity(node.inputs[0], ranges)
    return data.times(Range(0, 2))  # Gelu's kernels double first, and halve last


@range_rule("LeakyRelu", "PRelu")
def leaky(node: Node, ranges: Ranges) -> Range:
    data = without_infinity(node.inputs[0], ranges)
    given = node.input(1)
    slope = ranges.of(given) if given else exactly(node.attribute("alpha"))
    return data.maximum(ZERO).union(data.minimum(ZERO).times(slope))


@range_rule("DequantizeLinear")
def dequantized(node: Node, ranges: Ranges) -> Range:
    levels, zero = Range.of_type(node.inputs[0].fact.dtype), node.input(2)
    return levels.minus(ranges.of(zero) if zero else ZERO).times(ranges.of(node.inputs[1]))
