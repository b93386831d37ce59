"""Simplifying what exporters write around attention's masks."""

from contextlib import suppress

from ..._dims import nonnegative
from ..._graph import Unknown, Value, behind
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Pattern, Shared, Var, op, rewrite
from ..._rewrite.queries import is_filled_with, is_over_last_axis
from ..._rewrite.ranges.layers import may_lack_finite_peak
from ..._rewrite.ranges.masks import margin
from ..._rewrite.ranges.shared_nans import nan_can_matter
from .broadcasts import broadcast_reaches


def _is_all_true(value: Value) -> bool:
    value = behind(value, VIEW_OPS | {"Expand"})
    cast = value.made_by("Cast")
    if is_filled_with(cast.inputs[0] if cast else value, 1):
        return True
    with suppress(Unknown):
        start, steps = margin(value)
        return all(map(nonnegative, (start, *steps)))
    return False


@rewrite(lambda mask, other: op.And(mask, other))
def drop_true_condition(b: Patch, mask: Value, other: Value) -> Value | None:
    """An And with a condition that is true everywhere is removed, unless it broadcasts."""
    keeps_shape = mask.fact.dims == b.node.output.fact.dims
    return mask if keeps_shape and _is_all_true(other) else None


def _biased(scores: Var, bias: Var, mask: Var, other: Var, yes: Var, no: Var) -> Pattern:
    condition = Shared(op.Expand(mask, ...) | op.And(mask, other))
    return scores + Shared(op.Where(condition, yes, no)).named(bias)


@rewrite(_biased)
def drop_mask_broadcast(
    b: Patch, scores: Value, bias: Value, mask: Value, other: Value | None, yes: Value, no: Value
) -> Value | None:
    """A mask need not be broadcast to sizes that the scores have."""
    shapes = [each.fact.dims for each in (scores, mask, yes, no)]
    if not broadcast_reaches(shapes, b.node.output.fact.dims):
        return None
    if other and not _is_all_true(other):
        return None
    narrow = b.remake(bias.node, mask, yes, no).output
    return b.remake(b.node, scores, narrow).output


def _guarded(scores: Var, weights: Var, guard: Var, other: Var, values: Var) -> Pattern:
    softmax = Shared(op.Softmax(scores)).named(weights)
    where = op.Where(op.IsNaN(softmax), other, softmax).named(guard)
    return where | op.MatMul(where, values)


@rewrite(_guarded)
def drop_nan_guard(
    b: Patch, scores: Value, weights: Value, guard: Value, values: Value | None
) -> Value | None:
    """Replacing NaN after a Softmax is dropped if none arises, or if the result is NaN anyway."""
    if weights.fact.dims != guard.fact.dims:
        return None
    if not values:
        return None if b.ranges.of(weights).may_be_nan else weights
    softmax = weights.node
    if not is_over_last_axis(softmax, b.opset) or may_lack_finite_peak(softmax, b.ranges):
        b.decline("a row of the scores may be wholly masked, or hold infinity")
    if nan_can_matter(scores, values, b.ranges):
        b.decline("a score may be NaN")
    return b.remake(b.node, weights, values).output
