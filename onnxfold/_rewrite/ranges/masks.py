"""Which keys attention's masks leave open."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ..._dims import nonnegative
from ..._graph import Node, Unknown, Value, behind, bounded_recursion, dtypes
from ..._graph.op_kinds import MOVING_OPS, VIEW_OPS
from ..queries import either_order, is_filled_with
from .intervals import ZERO, Range
from .progressions import Progression, comparison

if TYPE_CHECKING:
    from . import Ranges


@bounded_recursion
def margin(condition: Value) -> Progression:
    """Return a progression that is not negative just where the condition holds."""
    node = condition.producer
    if node is None or node.kept:
        raise Unknown
    if node.op in (*VIEW_OPS, "Expand"):
        return margin(node.inputs[0]).passed_through(node)
    if node.op == "Not":
        return margin(node.inputs[0]).negated()
    if node.op in ("Trilu", "Cast"):
        return _triangle_of_ones(condition if node.op == "Trilu" else node.inputs[0])
    if node.op == "Equal" and is_filled_with(node.inputs[1], 0):
        ones = node.inputs[0]
        return _triangle_of_ones(ones).negated().broadcast(ones.fact.dims, condition.fact.dims)
    return comparison(node)


@bounded_recursion
def is_all_true(condition: Value) -> bool:
    """Say whether every element is proved to be true, or 1."""
    condition = behind(condition, _keeps_ones)
    if both := condition.made_by("And"):
        return all(map(is_all_true, both.inputs))
    if is_filled_with(condition, 1):
        return True
    with suppress(Unknown):
        start, steps = margin(condition)
        return all(map(nonnegative, (start, *steps)))
    return False


def _keeps_ones(node: Node) -> bool:
    if node.kept:
        return False
    if node.op == "Resize":
        crops = node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize"
        return node.attribute("mode") == "nearest" and not crops
    if node.op == "Cast":
        return node.output.fact.dtype in dtypes.NATIVE
    return node.op in MOVING_OPS


@bounded_recursion
def bias_margin(bias: Value, ranges: Ranges) -> tuple[Progression, Range]:
    """Return a progression that is not negative where the bias is 0, and its range elsewhere."""
    node = bias.made_by(*VIEW_OPS, "Expand", "Where", "Trilu")
    if node is None:
        raise Unknown
    if node.op == "Trilu":
        return _triangle(node).negated(), ranges.of(node.inputs[0])
    if node.op != "Where":
        shown, rest = bias_margin(node.inputs[0], ranges)
        return shown.passed_through(node), rest
    holds, (yes, no) = _condition_of(node), ranges.each(*node.inputs[1:])
    if ZERO not in (yes, no):
        raise Unknown
    return (holds, no) if yes == ZERO else (holds.negated(), yes)


def _condition_of(where: Node) -> Progression:
    condition = where.inputs[0]
    return margin(condition).broadcast(condition.fact.dims, where.output.fact.dims)


def _triangle_of_ones(value: Value) -> Progression:
    node = value.made_by("Trilu")
    if node is None or not is_filled_with(node.inputs[0], 1):
        raise Unknown
    return _triangle(node)


def _triangle(node: Node) -> Progression:
    """Return a progression that is not negative just where a Trilu keeps its data."""
    diagonal, dims = node.input(1), node.output.fact.dims
    if len(dims) < 2:
        raise Unknown
    steps = (*[0] * (len(dims) - 2), int(dims[-2] != 1), -int(dims[-1] != 1))
    lower = Progression(diagonal.fact.elements[0] if diagonal else 0, steps)
    return lower.times(-1) if node.attribute("upper", 1) else lower


def lowest_peak(scores: Value, ranges: Ranges) -> float:
    """Return a number that each row along the last axis reaches, if it has no NaN."""
    peak = -math.inf
    with suppress(Unknown):
        peak = _peak_by_producer(scores, ranges)
    return max(ranges.of(scores).low, peak)


@bounded_recursion
def _peak_by_producer(scores: Value, ranges: Ranges) -> float:
    if scores.tensor and scores.tensor.size and not ranges.of(scores).may_be_nan:
        return float(np.atleast_1d(scores.tensor.array()).max(-1).min())
    if node := scores.made_by("Where"):
        yes, no = (side.low for side in ranges.each(*node.inputs[1:]))
        if (holds := node.inputs[0].tensor) and holds.size:
            return float(np.where(np.atleast_1d(holds.array()), yes, no).max(-1).min())
        condition = _condition_of(node)
        if _holds_for_first_key(condition):
            return yes
        return no if _holds_for_first_key(condition.negated()) else -math.inf
    if node := scores.made_by("Add"):
        sums = (
            Range(lowest_peak(one, ranges), math.inf).plus(ranges.of(other))
            for one, other in either_order(node)
        )
        return max(each.stored_as(scores.fact.dtype).low for each in sums)
    return 0 if _holds_for_first_key(bias_margin(scores, ranges)[0]) else -math.inf


def _holds_for_first_key(condition: Progression) -> bool:
    return all(map(nonnegative, (condition.start, *condition.steps[:-1])))
