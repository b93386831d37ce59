"""Computing booleans and integers anew as floats, for runtimes that compute in floats alone."""

import math
from collections.abc import Callable
from functools import partial
from math import prod
from typing import TypeAlias

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Graph, Node, Unknown, Value, bounded_recursion, dtypes, integers, reachable
from ..._graph.op_kinds import COMPARISON_OPS, MOVING_OPS, VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.ranges import Range
from .low_rank import sizes_of
from .sorting import extreme_place, top_places

_TRACED_OPS = MOVING_OPS - {"Split"}  # each of its outputs would get a Split of its own
_EXACT = dtypes.EXACT_RANGES[dtypes.FLOAT][1]
_ROUNDED_RIGHT = _EXACT // 16  # an error in the last bits of such a number is less than a half
_TOO_LARGE = "its integers may be too large for float32 to hold exactly"
LARGEST = float(np.finfo(np.float32).max)
LIFT = 2.0**126  # it takes the smallest normal float32 to 1


_Lookup: TypeAlias = Callable[[Patch, Value], Value]
"""Gives floats for an integer input that differ from it, but that its reader takes alike."""


class Floats:
    """Gives the floats that a Cast would, computed anew from as far back as nodes are illegal."""

    def __init__(self, b: Patch) -> None:
        self._b = b
        self._done: dict[tuple[Value, _Lookup | None], Value] = {}

    def of(self, value: Value, lookup: _Lookup | None = None) -> Value:
        if value.fact.dtype == dtypes.FLOAT:
            return value
        if (value, lookup) not in self._done:
            self._done[value, lookup] = self._convert(value, lookup)
        return self._done[value, lookup]

    @bounded_recursion
    def _convert(self, value: Value, lookup: _Lookup | None) -> Value:
        b, dtype, node = self._b, value.fact.dtype, value.producer
        if dtype not in dtypes.INTEGER_RANGES:
            raise Unknown
        if value.tensor is not None:
            return b.constant(value.tensor.array(), dtypes.FLOAT)
        if moved := value.made_by(*_TRACED_OPS):
            return b.remake(moved, self.of(moved.inputs[0], lookup), *moved.inputs[1:]).output
        if node is None or node.kept or not b.profile.violations(node):
            return self._cast_or_look_up(value, lookup)
        if node.op in ("ArgMax", "ArgMin"):
            return self._extreme_place(node)
        if node.op == "TopK" and value is node.outputs[1]:
            return b.cast(top_places(b, node), dtypes.FLOAT)
        if node.op == "Concat":
            return b.remake(node, *(self.of(each, lookup) for each in node.inputs)).output
        if node.op == "Cast":
            return self._cast(node.inputs[0], dtype, lookup)
        if node.op == "Where":
            mask, left, right = map(self.of, node.inputs)
            return b.Add(b.Mul(mask, left), b.Mul(b.Sub(1.0, mask), right))
        return self._logic(node) if dtype == dtypes.BOOL else self._arithmetic(node)

    def _extreme_place(self, node: Node) -> Value:
        x = node.inputs[0]
        if x.fact.dtype in dtypes.INTEGER_RANGES and self._is_exact(x):
            node = self._b.remake(node, self.of(x))
        return self._b.cast(extreme_place(self._b, node), dtypes.FLOAT)

    def _cast_or_look_up(self, value: Value, lookup: _Lookup | None) -> Value:
        result = self._b.cast(value, dtypes.FLOAT)
        if lookup and self._b.profile.violations(result.node):
            # untestable: a Gather by other indices is refused as illegal too
            if value.fact.dtype in (dtypes.INT32, dtypes.INT64):
                return lookup(self._b, value)
        return result

    def _cast(self, source: Value, dtype: int, lookup: _Lookup | None) -> Value:
        if dtypes.holds_all(dtype, source.fact.dtype):
            return self.of(source, lookup)
        if dtype == dtypes.BOOL:
            if source.fact.dtype == dtypes.FLOAT:
                zero = self._b.constant(0, dtypes.FLOAT)
                return self._b.Sub(1.0, self._compare("Equal", source, zero))
            return self._truth(self.of(source, is_nonzero))
        is_kept = self._range(source).within(*dtypes.INTEGER_RANGES[dtype])
        if not is_kept or source.fact.dtype not in dtypes.INTEGER_RANGES:
            raise Unknown
        return self.of(source, lookup)

    def _truth(self, whole: Value) -> Value:
        if self._b.ranges.of(whole).within(0, 1):
            return whole
        return self._b.Sign(self._b.Abs(whole))

    def _arithmetic(self, node: Node) -> Value:
        if node.op == "Clip":
            return self._clip(node)
        if node.op in ("Max", "Min"):  # rounding keeps the order
            return self._b.remake(node, *map(self.of, node.inputs)).output
        if node.op in ("ReduceMax", "ReduceMin"):
            sizes_of(node.inputs[0])  # the extreme of nothing differs by type
            return self._b.remake(node, self.of(node.inputs[0]), *node.inputs[1:]).output
        if dtypes.bits(node.output.fact.dtype) < 32:
            raise Unknown  # even small numbers wrap around in a narrow type
        if node.op == "CumSum":
            return self._running_sum(node)
        if node.op == "ReduceSum":
            return self._sum(node)
        if node.op not in ("Add", "Sub", "Mul"):
            raise Unknown
        if not all(map(self._is_exact, (*node.inputs, node.output))):
            self._b.decline(_TOO_LARGE)
        return self._b.remake(node, *map(self.of, node.inputs)).output

    def _is_exact(self, value: Value) -> bool:
        return self._range(value).magnitude < _EXACT

    @bounded_recursion
    def _range(self, value: Value) -> Range:
        """Bound integers by a table that they index, or else by how they are made."""
        held, cast = self._b.ranges.of(value), value.made_by("Cast")
        if cast and cast.inputs[0].fact.dtype in dtypes.INTEGER_RANGES:
            source = self._range(cast.inputs[0])
            if source.within(*dtypes.INTEGER_RANGES[value.fact.dtype]):
                held = source
        may_wrap = value.made_by("Mul") is not None  # a large product may wrap into a table's range
        rows = None if may_wrap else rows_indexed(value, self._b.node.graph)
        return Range(max(held.low, -rows), min(held.high, rows - 1)) if rows else held

    def _sum(self, node: Node) -> Value:
        b, (x, *axes) = self._b, node.inputs
        count = prod(sizes_of(x)) // prod(sizes_of(node.output))
        if self._range(x).magnitude * count > _ROUNDED_RIGHT:
            b.decline(_TOO_LARGE)
        total = b.remake(node, self.of(x), *axes).output
        return b.Floor(b.Add(total, 0.5))  # the sum may be lowered to a mean, which is not exact

    def _clip(self, node: Node) -> Value:
        low, high = scalar(node.input(1)), scalar(node.input(2))
        if low is None or high is None:
            raise Unknown
        lookup = partial(clipped, top=int(high)) if 0 <= low <= high else None
        return self._b.Min(self._b.Max(self.of(node.inputs[0], lookup), low), high)

    def _running_sum(self, node: Node) -> Value:
        x, axis = node.inputs
        length = sizes_of(x)[-1]
        if x.fact.axis(integers(axis.fact.known_elements)[0]) != x.fact.rank - 1:
            raise Unknown
        if length**2 > MAX_LOWERED_ELEMENTS or self._b.ranges.of(x).magnitude * length > _EXACT:
            raise Unknown
        ones = np.triu(np.ones((length, length), np.float32), node.attribute("exclusive", 0))
        return self._b.MatMul(self.of(x), ones.T if node.attribute("reverse") else ones)

    def _logic(self, node: Node) -> Value:
        b = self._b
        if node.op in COMPARISON_OPS:
            return self._compare(node.op, *node.inputs)
        match node.op, [self.of(value) for value in node.inputs]:
            case "Not", [left]:
                return b.Sub(1.0, left)
            case "And", [left, right]:
                return b.Mul(left, right)
            case "Or", [left, right]:
                return b.Max(left, right)
            case "Xor", [left, right]:
                return b.Abs(b.Sub(left, right))
            # ncnn's Softmax may give numbers for a row of minus infinities.
            case "IsNaN", [left] if not left.made_by("Softmax", "LogSoftmax"):
                return b.Sub(1.0, is_number(self._b, left))
        raise Unknown

    def _compare(self, kind: str, left: Value, right: Value) -> Value:
        b = self._b
        if kind in ("Less", "GreaterOrEqual") or (kind == "Equal" and left.tensor):
            left, right = right, left
        if kind == "Equal" and (infinity := scalar(right)) in (-math.inf, math.inf):
            largest = b.constant(np.copysign(LARGEST, right.constant.array()), dtypes.FLOAT)
            return self._compare("Less" if infinity == -math.inf else "Greater", left, largest)
        lookup = None
        if left.fact.dtype != dtypes.FLOAT:
            if not (self._is_exact(left) or self._is_exact(right)):
                b.decline(_TOO_LARGE)  # two of them may round to one float
            lookup = _lookup_to_compare(kind, left, right)
        sign = sign_or_zero(b, b.Sub(self.of(left, lookup), self.of(right, lookup)))
        if kind in ("Greater", "Less"):
            return b.Relu(sign)
        holds = b.Sub(1.0, b.Abs(sign) if kind == "Equal" else b.Relu(sign))
        for side in dict.fromkeys((left, right)):
            if b.ranges.of(side).may_be_nan:
                holds = b.Mul(holds, is_number(b, side))
        return holds


def _lookup_to_compare(kind: str, left: Value, right: Value) -> _Lookup | None:
    """Choose a lookup after which `a == b`, or else `a > b`, holds just where it did before."""
    constant = right.tensor or left.tensor
    if constant is None or not constant.size:
        return None
    low, high = int(constant.array().min()), int(constant.array().max())
    if kind == "Equal" and low == high == 0:
        return is_nonzero
    tells_negatives_from_zero = low < 0 or (low == 0 and (kind == "Equal" or right.tensor is None))
    return None if tells_negatives_from_zero else partial(clipped, top=high + 1)


def looked_up(b: Patch, table: Value, indices: Value) -> Value:
    """Gather rows of a table, with a matrix for the table and one for the indices."""
    (rows, *rest), front = sizes_of(table), indices.fact.dims
    if indices.fact.rank != 2:
        indices = b.reshape(indices, [1, prod(sizes_of(indices))])
    found = b.Gather(b.reshape(table, [rows, prod(rest)]), indices)
    if len(front) == 2 and len(rest) == 1:
        return found
    return b.reshape(found, [*integers(front), *rest])


def is_nonzero(b: Patch, x: Value) -> Value:
    """Give 0 for 0, and 1 for any other integer."""
    places = b.Abs(b.Clip(x, -1, 1))
    return looked_up(b, b.constant([0, 1], dtypes.FLOAT), places)


def clipped(b: Patch, x: Value, top: int) -> Value:
    """Give any integer as the nearest float from 0 to `top`."""
    if top >= min(MAX_LOWERED_ELEMENTS, dtypes.INTEGER_RANGES[x.fact.dtype][1]):
        raise Unknown
    places = b.Min(b.Max(x, 0), top)  # ncnn's Clip takes negative integers to the top
    return looked_up(b, b.constant(np.arange(top + 1), dtypes.FLOAT), places)


def rows_indexed(value: Value, graph: Graph | None) -> int | None:
    """Return the length of the shortest table in which the graph looks up all of these integers."""

    def users(value: Value) -> list[Node]:
        return [user for user in value.users if user.graph is graph]

    def holders(value: Value) -> list[Value]:
        return [user.output for user in users(value) if _passes_on(user, value)]

    lengths = (
        table.shape[user.inputs[0].fact.axis(user.attribute("axis"))]
        for indices in reachable([value], holders)
        for user in users(indices)
        if user.op == "Gather" and user.inputs[1] is indices
        if (table := user.inputs[0].tensor) and table.size
    )
    return min(lengths, default=None)


def _passes_on(node: Node, value: Value) -> bool:
    """Say whether the output holds each element of the value, as `offset + [0, 1, 2]` does."""
    if node.op == "Add" and value.fact.size == 1:
        return any(0 in each.tensor.array() for each in node.inputs if each.tensor)
    return node.op in VIEW_OPS and node.inputs[0] is value


def minus_infinity_at(b: Patch, mask: Value) -> Value:
    """Give minus infinity where the mask is 1, and 0 where it is 0."""
    lowest = b.Mul(mask, -LARGEST)
    return b.Add(lowest, lowest)  # it overflows, since 0 times infinity would be NaN


def is_number(b: Patch, x: Value) -> Value:
    """Give 0 for NaN, and 1 for all else.

    Of the ops that these runtimes have, only Shrink is defined to make a number of NaN: it keeps
    what lies beyond a half, and gives 0 for all else. ncnn has it with just these defaults.
    """
    return b.Min(b.Shrink(b.Add(b.Abs(x), 1.0)), 1.0)


def nan_to_zero(b: Patch, x: Value) -> Value:
    """Give 0 for NaN, and keep every normal float and both infinities."""
    large = b.Shrink(x)
    small = b.Shrink(b.Mul(b.Sub(x, large), LIFT))
    return b.Add(large, b.Mul(small, 1 / LIFT))


def sign_or_zero(b: Patch, x: Value) -> Value:
    """Give the sign, and 0 for NaN."""
    if not b.ranges.of(x).may_be_nan:
        return b.Sign(x)
    return b.Sign(b.Shrink(b.Add(b.Sign(x), x)))  # the sum is NaN, whatever Sign makes of one
