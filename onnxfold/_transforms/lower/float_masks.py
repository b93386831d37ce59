"""Booleans as floats of 0 and 1, for runtimes that compute in floats alone."""

from functools import reduce

import numpy as np

from ..._graph import Node, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import ELEMENTWISE_OPS, VIEW_OPS, is_filled_with, scalar
from ..._rewrite.rules import lowering
from ..._shapes import Assumption
from ..simplify.score_ranges import value_range
from .building import cast
from .low_rank import sizes_of

_LARGEST = float(np.finfo(np.float32).max)
MOVING_OPS = (*VIEW_OPS, "Expand", "Gather", "GatherND", "Slice", "Tile", "Transpose")
COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_MAX_DEPTH = 6
_MAX_TRACED = 64  # nodes behind one mask


@lowering("And", "Or", "Xor", "Cast", "Concat", "Equal", "Gather")
def logic_in_floats(node: Node, patch: Patch) -> Value | None:
    """A boolean is computed as a float of 0 or 1, and then compared with a half."""
    if node.output.fact.dtype != dtypes.BOOL:
        return None
    return patch.op.Greater(Floats(patch).of(node.output), 0.5)


@lowering("Cast")
def cast_at_source(node: Node, patch: Patch) -> Value | None:
    """Booleans or integers that end as floats are computed as floats from their start."""
    if node.output.fact.dtype != dtypes.FLOAT:
        return None
    return Floats(patch).of(node.inputs[0])


@lowering("Where")
def guard_rows_before_softmax(node: Node, patch: Patch) -> Value | None:
    """Wholly masked rows are opened for the Softmax and zeroed after it, so no NaN arises."""
    op, (condition, zero, weights) = patch.op, node.inputs
    softmax = weights.made_by("Softmax")
    if not softmax or not _finds_masked_rows(condition, softmax):
        return None
    if scalar(zero) != 0 or zero.fact.rank > weights.fact.rank:
        return None
    axis = softmax.attribute("axis", -1 if patch.opset >= 13 else 1)
    if weights.fact.dtype != dtypes.FLOAT or weights.fact.axis(axis) != weights.fact.rank - 1:
        return None
    patch.context.assumptions |= {Assumption.ORDINARY_SCORES, Assumption.FINITE_VALUES}
    bias, *scores = _bias_and_scores(softmax.inputs[0])
    is_open = op.Sub(1.0, op.Sign(op.Sub(op.Max(bias, -_LARGEST), bias)))
    has_key = op.Sign(op.ReduceMean(is_open, axes=[-1], keepdims=1))
    opened = op.Max(bias, _minus_infinity_at(patch, has_key))
    return op.Mul(patch.remake(softmax, reduce(op.Add, scores, opened)).output, has_key)


@lowering("Where")
def select_by_maximum(node: Node, patch: Patch) -> Value | None:
    """A Where is the larger of its sides, once the one that is not chosen is minus infinity."""
    op, (condition, first, second) = patch.op, node.inputs
    if first.fact.dtype != dtypes.FLOAT:
        return None
    for side in (first, second):
        if _may_leave_the_finite(side, _MAX_DEPTH):
            return None  # the Where is likely there to keep that out
        if side.tensor is None:
            patch.context.assumptions.add(Assumption.FINITE_VALUES)
        elif not (side.tensor.array() < np.inf).all():
            return None
    mask = Floats(patch).of(condition)
    result = op.Add(first, _minus_infinity_at(patch, op.Sub(1.0, mask)))
    if is_filled_with(second, -np.inf) and result.fact.dims == node.output.fact.dims:
        return result
    if is_filled_with(first, -np.inf):
        other = op.Add(second, _minus_infinity_at(patch, mask))
        if other.fact.dims == node.output.fact.dims:
            return other
    return op.Max(result, op.Add(second, _minus_infinity_at(patch, mask)))


def _may_leave_the_finite(value: Value, depth: int) -> bool:
    """Whether finite operands may give NaN or an infinity on the way to this value."""
    node = value.producer
    if node is None or not depth:
        return False
    if node.op == "Div" and node.inputs[1].tensor is None:
        return node.inputs[1].made_by("Sqrt") is None  # a normalisation has its epsilon
    if node.op in ("Exp", "Log", "Pow", "Reciprocal", "Softmax", "Sqrt"):
        return True
    passes_on = node.op in ELEMENTWISE_OPS or node.op in MOVING_OPS
    return passes_on and any(_may_leave_the_finite(each, depth - 1) for each in node.inputs)


def _minus_infinity_at(patch: Patch, mask: Value) -> Value:
    """And 0 elsewhere. It overflows, since a product of 0 and infinity would be NaN."""
    lowest = patch.op.Mul(mask, -_LARGEST)
    return patch.op.Add(lowest, lowest)


def _finds_masked_rows(condition: Value, softmax: Node) -> bool:
    """By the NaN that they give, or by their largest bias."""
    if test := condition.made_by("IsNaN"):
        return test.inputs[0] is softmax.output
    test = condition.made_by("Equal")
    if not test or scalar(test.inputs[1]) != -np.inf:
        return False
    largest = test.inputs[0].made_by("ReduceMax")
    bias = _bias_and_scores(softmax.inputs[0])[0]
    if not largest or largest.inputs[0] is not bias:
        return False
    return largest.output.fact.dims == (*bias.fact.dims[:-1], 1)


def _bias_and_scores(total: Value) -> list[Value]:
    """The term that masks, which layers share, and then any other."""
    if add := total.made_by("Add"):
        for bias, scores in (add.inputs, add.inputs[::-1]):
            if np.isfinite(value_range(scores)).all():
                return [bias, scores]
    return [total]


class Floats:
    """Computes booleans and integers anew as floats, back to where they are legal."""

    def __init__(self, patch: Patch) -> None:
        self._patch, self._op = patch, patch.op
        self._done: dict[Value, Value] = {}
        self._fuel = _MAX_TRACED

    def of(self, value: Value) -> Value:
        if value not in self._done:
            self._done[value] = self._convert(value)
        return self._done[value]

    def _convert(self, value: Value) -> Value:
        patch, dtype, node = self._patch, value.fact.dtype, value.producer
        if dtype == dtypes.FLOAT:
            return value
        self._fuel -= 1
        if dtype not in dtypes.INTEGER_RANGES or self._fuel < 0:
            raise Unknown
        if value.tensor is not None:
            return patch.constant(value.tensor.array(), dtypes.FLOAT)
        if moved := value.made_by(*MOVING_OPS):
            return patch.remake(moved, self.of(moved.inputs[0]), *moved.inputs[1:]).output
        if node is None or node.kept or not patch.profile.objections(node):
            return cast(patch, value, dtypes.FLOAT)
        if node.op in COMPARISONS:
            return self._compare(node)
        if node.op == "Cast":
            return self._cast(node.inputs[0], dtype)
        if node.op != "Concat" and dtype != dtypes.BOOL and dtypes.bits(dtype) < 32:
            raise Unknown  # even small numbers wrap around in it
        if node.op == "CumSum":
            return self._running_sum(node)
        if node.op in ("Add", "Sub", "Mul", "Concat"):
            self._assume_small(value)
            return patch.remake(node, *map(self.of, node.inputs)).output
        return self._logic(node)

    def _cast(self, source: Value, dtype: int) -> Value:
        if dtypes.holds_all(dtype, source.fact.dtype):
            return self.of(source)
        if dtype != dtypes.BOOL:
            raise Unknown
        self._assume_finite(source)
        return self._op.Sign(self._op.Abs(self.of(source)))

    def _running_sum(self, node: Node) -> Value:
        x, axis = node.inputs
        if x.fact.axis(integers(axis.fact.contents)[0]) != x.fact.rank - 1:
            raise Unknown
        self._assume_small(node.output)
        ones = np.triu(np.ones(sizes_of(x)[-1:] * 2), node.attribute("exclusive", 0))
        return self._op.MatMul(self.of(x), ones.T if node.attribute("reverse") else ones)

    def _compare(self, node: Node) -> Value:
        op, (a, b) = self._op, node.inputs
        if a is b or not all(np.isfinite(scalar(each) or 0) for each in (a, b)):
            raise Unknown  # a test for what is not finite
        self._assume_small(a)
        self._assume_finite(a)
        if node.op in ("Less", "GreaterOrEqual"):
            a, b = b, a
        sign = op.Sign(op.Sub(self.of(a), self.of(b)))
        if node.op == "Equal":
            return op.Sub(1.0, op.Abs(sign))
        return op.Relu(sign) if node.op in ("Greater", "Less") else op.Sub(1.0, op.Relu(sign))

    def _logic(self, node: Node) -> Value:
        op = self._op
        match node.op, [self.of(value) for value in node.inputs]:
            case "Not", [a]:
                return op.Sub(1.0, a)
            case "And", [a, b]:
                return op.Mul(a, b)
            case "Or", [a, b]:
                return op.Max(a, b)
            case "Xor", [a, b]:
                return op.Abs(op.Sub(a, b))
            case "Where", [mask, a, b]:
                return op.Add(op.Mul(mask, a), op.Mul(op.Sub(1.0, mask), b))
        raise Unknown

    def _assume_finite(self, value: Value) -> None:
        if value.fact.dtype == dtypes.FLOAT:
            self._patch.context.assumptions.add(Assumption.FINITE_VALUES)

    def _assume_small(self, value: Value) -> None:
        if value.fact.dtype not in (dtypes.FLOAT, dtypes.BOOL):
            self._patch.context.assumptions.add(Assumption.SMALL_INTEGERS)
