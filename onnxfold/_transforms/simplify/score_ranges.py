"""What is known of attention's scores and masks: their range, and which keys they leave open."""

import math
import operator
from contextlib import suppress

import numpy as np
from onnx import TensorProto

from ..._dims import nonnegative
from ..._graph import Node, Unknown, Value, dtypes
from ..._rewrite.queries import VIEW_OPS, fill_of, is_filled_with
from .progressions import Progression, comparison

MASKED = -1e4  # a bias this low hides its key
LARGEST = {
    dtypes.FLOAT16: float(np.finfo(np.float16).max),
    dtypes.FLOAT: float(np.finfo(np.float32).max),
    dtypes.DOUBLE: float(np.finfo(np.float64).max),
    TensorProto.BFLOAT16: (2 - 2**-7) * 2.0**127,
}
_ORDINARY = 1e3  # the size of a score, under Assumption.ORDINARY_SCORES
_ANY = (-math.inf, math.inf)
_MAX_DEPTH = 10
_KEEP_ELEMENTS = (*VIEW_OPS, "Expand", "Tile", "Slice", "Gather", "Transpose", "Cast")
_ARITHMETIC = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
}


def value_range(value: Value, depth: int = _MAX_DEPTH) -> tuple[float, float]:
    """Bounds on the elements, where a product of matrices is taken to be a score."""
    if value.tensor and value.tensor.size:
        array = value.tensor.array()
        low, high = float(array.min()), float(array.max())
    elif value.fact.dtype in dtypes.INTEGER_RANGES:
        return dtypes.INTEGER_RANGES[value.fact.dtype]
    elif value.producer and depth:
        low, high = _range_of_output(value.producer, depth - 1)
    else:
        return _ANY
    largest = LARGEST.get(value.fact.dtype, 0)
    return low if low >= -largest else -math.inf, high if high <= largest else math.inf


def _range_of_output(node: Node, depth: int) -> tuple[float, float]:
    if node.op in ("MatMul", "Einsum"):
        return -_ORDINARY, _ORDINARY
    if node.op == "ConstantOfShape":
        return value_range(Value(tensor=fill_of(node)))
    if node.op in _KEEP_ELEMENTS:
        return value_range(node.inputs[0], depth)
    if node.op == "Trilu":
        ends = [0, *value_range(node.inputs[0], depth)]
    elif node.op == "Where":
        ends = [end for side in node.inputs[1:] for end in value_range(side, depth)]
    elif node.op in ("Add", "Sub", "Mul", "Div"):
        left, right = (value_range(value, depth) for value in node.inputs)
        if node.op == "Div" and min(right) <= 0:
            return _ANY
        ends = [_ARITHMETIC[node.op](a, b) for a in left for b in right]
    else:
        return _ANY
    return _ANY if any(map(math.isnan, ends)) else (min(ends), max(ends))


def margin(mask: Value, depth: int = _MAX_DEPTH) -> Progression:
    """Not negative just where a condition holds, or where a bias is 0 and not MASKED."""
    node = mask.producer
    if node is None or not depth:
        raise Unknown
    if node.op in (*VIEW_OPS, "Expand"):
        return margin(node.inputs[0], depth - 1).passed_through(node)
    if node.op == "Not":
        return margin(node.inputs[0], depth - 1).negated()
    if node.op == "Where" and mask.fact.dtype != dtypes.BOOL:
        condition, yes, no = node.inputs
        holds = margin(condition, depth - 1).broadcast(condition.fact.dims, mask.fact.dims)
        if value_range(yes) == (0, 0) and _hides(no):
            return holds
        if value_range(no) == (0, 0) and _hides(yes):
            return holds.negated()
        raise Unknown
    if node.op == "Trilu":
        return _triangle_of_ones(mask) if mask.fact.dtype == dtypes.BOOL else _hidden_triangle(node)
    if node.op == "Cast" and mask.fact.dtype == dtypes.BOOL:
        return _triangle_of_ones(node.inputs[0])
    if node.op == "Equal" and is_filled_with(node.inputs[1], 0):
        ones = node.inputs[0]
        return _triangle_of_ones(ones).negated().broadcast(ones.fact.dims, mask.fact.dims)
    return comparison(node)


def _hides(bias: Value) -> bool:
    return value_range(bias)[1] <= MASKED


def _triangle_of_ones(value: Value) -> Progression:
    node = value.made_by("Trilu")
    if node is None or not is_filled_with(node.inputs[0], 1):
        raise Unknown
    return _triangle(node)


def _hidden_triangle(node: Node) -> Progression:
    if not _hides(node.inputs[0]):
        raise Unknown
    return _triangle(node).negated()


def _triangle(node: Node) -> Progression:
    """Where a Trilu keeps its data."""
    diagonal, dims = node.input(1), node.output.fact.dims
    steps = (*[0] * (len(dims) - 2), int(dims[-2] != 1), -int(dims[-1] != 1))
    lower = Progression(diagonal.fact.elements[0] if diagonal else 0, steps)
    return lower.times(-1) if node.attribute("upper", 1) else lower


def has_open_key(scores: Value, depth: int = _MAX_DEPTH) -> bool:
    """Whether no row can be wholly masked."""
    if value_range(scores)[0] > MASKED:
        return True
    if scores.tensor and scores.tensor.size:
        return bool((np.atleast_1d(scores.tensor.array()).max(-1) > MASKED).all())
    if (node := scores.made_by("Where")) and node.inputs[0].tensor:
        holds = np.atleast_1d(node.inputs[0].constant.array())
        yes, no = (value_range(side)[0] > MASKED for side in node.inputs[1:])
        return bool(np.where(holds, yes, no).any(-1).all())
    if depth and (node := scores.made_by("Add")):
        masks = [value for value in node.inputs if value_range(value)[0] <= MASKED]
        return len(masks) == 1 and has_open_key(masks[0], depth - 1)
    with suppress(Unknown):
        start, steps = margin(scores)
        return all(map(nonnegative, (start, *steps[:-1])))  # the first key is open to all
    return False
