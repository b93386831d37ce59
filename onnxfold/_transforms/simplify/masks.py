"""Simplifying what exporters write around attention's masks."""

from ..._graph import Node, Value, behind, dtypes
from ..._graph.op_kinds import MOVING_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Pattern, Shared, Var, op, rewrite
from ..._rewrite.queries import is_filled_with, is_over_last_axis
from ..._rewrite.ranges.layers import may_lack_finite_peak
from ..._rewrite.ranges.masks import is_all_true
from ..._rewrite.ranges.shared_nans import nan_can_matter
from ..._rewrite.rules import rule
from .broadcasts import broadcast_reaches


@rewrite(lambda mask, other: op.And(mask, other))
def drop_true_condition(b: Patch, mask: Value, other: Value) -> Value | None:
    """An And with a condition that is true everywhere is removed, unless it broadcasts."""
    keeps_shape = mask.fact.dims == b.node.output.fact.dims
    return mask if keeps_shape and is_all_true(other) else None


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
    if other and not is_all_true(other):
        return None
    narrow = b.remake(bias.node, mask, yes, no).output
    return b.remake(b.node, scores, narrow).output


@rewrite(lambda scores, mask, yes, no: scores + Shared(op.Where(mask, yes, no)))
def drop_open_mask(b: Patch, scores: Value, mask: Value, yes: Value) -> Value | None:
    """The bias of a mask that hides nothing is just the number for what is shown."""
    if not broadcast_reaches([scores.fact.dims, yes.fact.dims], b.node.output.fact.dims):
        return None
    return b.remake(b.node, scores, yes).output if is_all_true(mask) else None


@rule("Attention")
def drop_open_attention_mask(b: Patch, node: Node) -> list[Value] | None:
    """Attention needs no mask that is true, or 0, everywhere."""
    if (mask := node.input(3)) is None:
        return None
    earlier = past.fact.dims[2] if (past := node.input(4)) else 0
    if b.opset >= 24 and mask.fact.dims[-1:] != (earlier + node.inputs[1].fact.dims[-2],):
        return None  # a short mask hides the remaining keys
    if mask.fact.dtype == dtypes.BOOL:
        is_open = is_all_true(mask)
    elif choice := behind(mask, MOVING_OPS).made_by("Where"):
        is_open = is_all_true(choice.inputs[0]) and is_filled_with(choice.inputs[1], 0)
    else:
        is_open = is_filled_with(mask, 0)
    inputs = (*node.inputs[:3], Value.omitted(), *node.inputs[4:])
    return b.remake(node, *inputs).outputs if is_open else None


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
