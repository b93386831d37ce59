"""Booleans and integers computed anew as floats, for runtimes that compute in floats alone."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Node, Unknown, Value, dtypes, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from .building import cast
from .integer_tables import clipped, is_nonzero, rows_indexed
from .low_rank import sizes_of
from .non_finite import LARGEST, is_number, sign_or_zero

_MOVING_OPS = (*VIEW_OPS, "Expand", "Gather", "GatherND", "Slice", "Tile", "Transpose")
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_MAX_TRACED = 64  # nodes behind one mask
_EXACT = 2**24  # float32 holds every integer up to here

_Lookup: TypeAlias = Callable[[Patch, Value], Value]
"""Gives floats for an integer input that are not equal to it, but that its reader takes alike."""


class Floats:
    """Gives the floats that a Cast would, from as far back as the nodes are illegal."""

    def __init__(self, patch: Patch) -> None:
        self._patch, self._op = patch, patch.op
        self._done: dict[tuple[Value, _Lookup | None], Value] = {}
        self._fuel = _MAX_TRACED

    def of(self, value: Value, lookup: _Lookup | None = None) -> Value:
        if (value, lookup) not in self._done:
            self._done[value, lookup] = self._convert(value, lookup)
        return self._done[value, lookup]

    def _convert(self, value: Value, lookup: _Lookup | None) -> Value:
        patch, dtype, node = self._patch, value.fact.dtype, value.producer
        if dtype == dtypes.FLOAT:
            return value
        self._fuel -= 1
        if dtype not in dtypes.INTEGER_RANGES or self._fuel < 0:
            raise Unknown
        if value.tensor is not None:
            return patch.constant(value.tensor.array(), dtypes.FLOAT)
        if moved := value.made_by(*_MOVING_OPS):
            return patch.remake(moved, self.of(moved.inputs[0], lookup), *moved.inputs[1:]).output
        if node is None or node.kept or not patch.profile.violations(node):
            return self._cast_or_look_up(value, lookup)
        if node.op == "Concat":
            return patch.remake(node, *(self.of(each, lookup) for each in node.inputs)).output
        if node.op == "Cast":
            return self._cast(node.inputs[0], dtype, lookup)
        if node.op == "Where":
            mask, a, b = map(self.of, node.inputs)
            return self._op.Add(self._op.Mul(mask, a), self._op.Mul(self._op.Sub(1.0, mask), b))
        return self._logic(node) if dtype == dtypes.BOOL else self._arithmetic(node)

    def _cast_or_look_up(self, value: Value, lookup: _Lookup | None) -> Value:
        result = cast(self._patch, value, dtypes.FLOAT)
        assert result.producer
        if lookup and value.fact.dtype in (dtypes.INT32, dtypes.INT64):
            if self._patch.profile.violations(result.producer):
                return lookup(self._patch, value)
        return result

    def _cast(self, source: Value, dtype: int, lookup: _Lookup | None) -> Value:
        if dtypes.holds_all(dtype, source.fact.dtype):
            return self.of(source, lookup)
        if dtype == dtypes.BOOL:
            if source.fact.dtype == dtypes.FLOAT:
                zero = self._patch.constant(0, dtypes.FLOAT)
                return self._op.Sub(1.0, self._compare("Equal", source, zero))
            return self._truth(self.of(source, is_nonzero))
        is_kept = self._patch.ranges.of(source).within(*dtypes.INTEGER_RANGES[dtype])
        if not is_kept or source.fact.dtype not in dtypes.INTEGER_RANGES:
            raise Unknown
        return self.of(source, lookup)

    def _truth(self, whole: Value) -> Value:
        if self._patch.ranges.of(whole).within(0, 1):
            return whole
        return self._op.Sign(self._op.Abs(whole))

    def _arithmetic(self, node: Node) -> Value:
        if node.op == "Clip":
            return self._clip(node)
        if node.op in ("Max", "Min"):  # rounding keeps the order
            return self._patch.remake(node, *map(self.of, node.inputs)).output
        if (
            node.op not in ("Add", "Sub", "Mul", "CumSum")
            or dtypes.bits(node.output.fact.dtype) < 32
        ):
            raise Unknown  # even small numbers wrap around in a narrow type
        if node.op == "CumSum":
            return self._running_sum(node)
        if not all(map(self._is_exact, (*node.inputs, node.output))):
            raise Unknown
        return self._patch.remake(node, *map(self.of, node.inputs)).output

    def _is_exact(self, value: Value) -> bool:
        may_wrap = value.made_by("Mul") is not None  # around, and so into a table
        rows = None if may_wrap else rows_indexed(value, self._patch.subject.graph)
        return (rows or self._patch.ranges.of(value).magnitude) < _EXACT

    def _clip(self, node: Node) -> Value:
        low, high = scalar(node.input(1)), scalar(node.input(2))
        if low is None or high is None:
            raise Unknown
        lookup = partial(clipped, top=int(high)) if 0 <= low <= high else None
        return self._op.Min(self._op.Max(self.of(node.inputs[0], lookup), low), high)

    def _running_sum(self, node: Node) -> Value:
        x, axis = node.inputs
        length = sizes_of(x)[-1]
        if x.fact.axis(integers(axis.fact.contents)[0]) != x.fact.rank - 1:
            raise Unknown
        if length**2 > MAX_LOWERED_ELEMENTS or self._patch.ranges.of(x).magnitude * length > _EXACT:
            raise Unknown
        ones = np.triu(np.ones((length, length), np.float32), node.attribute("exclusive", 0))
        return self._op.MatMul(self.of(x), ones.T if node.attribute("reverse") else ones)

    def _logic(self, node: Node) -> Value:
        op = self._op
        if node.op in _COMPARISONS:
            return self._compare(node.op, *node.inputs)
        match node.op, [self.of(value) for value in node.inputs]:
            case "Not", [a]:
                return op.Sub(1.0, a)
            case "And", [a, b]:
                return op.Mul(a, b)
            case "Or", [a, b]:
                return op.Max(a, b)
            case "Xor", [a, b]:
                return op.Abs(op.Sub(a, b))
            # ncnn's Softmax may give numbers for a row of minus infinities.
            case "IsNaN", [a] if not a.made_by("Softmax", "LogSoftmax"):
                return op.Sub(1.0, is_number(self._patch, a))
        raise Unknown

    def _compare(self, kind: str, a: Value, b: Value) -> Value:
        patch, op = self._patch, self._op
        if kind in ("Less", "GreaterOrEqual") or (kind == "Equal" and a.tensor):
            a, b = b, a
        if kind == "Equal" and (infinity := scalar(b)) in (-math.inf, math.inf):
            largest = patch.constant(np.copysign(LARGEST, b.constant.array()), dtypes.FLOAT)
            return self._compare("Less" if infinity == -math.inf else "Greater", a, largest)
        if a.fact.dtype == dtypes.FLOAT:
            lookup = None
        elif self._is_exact(a) or self._is_exact(b):  # or else two integers may round to one float
            lookup = _lookup_to_compare(kind, a, b)
        else:
            raise Unknown
        sign = sign_or_zero(patch, op.Sub(self.of(a, lookup), self.of(b, lookup)))
        if kind in ("Greater", "Less"):
            return op.Relu(sign)
        holds = op.Sub(1.0, op.Abs(sign) if kind == "Equal" else op.Relu(sign))
        for side in dict.fromkeys((a, b)):
            if patch.ranges.of(side).may_be_nan:
                holds = op.Mul(holds, is_number(patch, side))
        return holds


def _lookup_to_compare(kind: str, a: Value, b: Value) -> _Lookup | None:
    """Chooses a lookup after which `a == b`, or else `a > b`, holds just where it did before."""
    constant = b.tensor or a.tensor
    if constant is None or not constant.size:
        return None
    low, high = int(constant.array().min()), int(constant.array().max())
    if kind == "Equal" and low == high == 0:
        return is_nonzero
    tells_negatives_from_zero = low < 0 or (low == 0 and (kind == "Equal" or b.tensor is None))
    return None if tells_negatives_from_zero else partial(clipped, top=high + 1)
