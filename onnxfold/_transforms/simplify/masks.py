"""What exporters write around attention's masks."""

from contextlib import suppress

from ..._dims import nonnegative
from ..._graph import Unknown, Value
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.layer_ranges import may_lack_finite_peak
from ..._rewrite.open_keys import margin
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Match, Shared, Var, fusion, op
from ..._rewrite.queries import is_filled_with, is_over_last_axis
from .broadcasts import spans
from .shared_nans import nan_can_matter

_MAX_DEPTH = 8

mask, other, scores, yes, no = Var(), Var(), Var(), Var(), Var()


def _is_all_true(value: Value) -> bool:
    for _ in range(_MAX_DEPTH):
        if (node := value.made_by(*VIEW_OPS, "Expand")) is None:
            break
        value = node.inputs[0]
    cast = value.made_by("Cast")
    if is_filled_with(cast.inputs[0] if cast else value, 1):
        return True
    with suppress(Unknown):
        start, steps = margin(value)
        return all(map(nonnegative, (start, *steps)))
    return False


@fusion(op.And(mask, other))
def drop_true_condition(b: Patch, found: Match) -> Value | None:
    """An And with a condition that holds everywhere goes, unless it broadcasts the other."""
    keeps_shape = found[mask].fact.dims == b.subject.output.fact.dims
    return found[mask] if keeps_shape and _is_all_true(found[other]) else None


bias = Shared(op.Where(Shared(op.Expand(mask, ...) | op.And(mask, other)), yes, no))


@fusion(scores + bias)
def drop_mask_broadcast(b: Patch, found: Match) -> Value | None:
    """A mask need not be broadcast to sizes that the scores have."""
    shapes = [found[each].fact.dims for each in (scores, mask, yes, no)]
    if not spans(shapes, b.subject.output.fact.dims):
        return None
    if other in found and not _is_all_true(found[other]):
        return None
    narrow = b.remake(found.node(bias), found[mask], found[yes], found[no]).output
    return b.remake(b.subject, found[scores], narrow).output


weights, values = Shared(op.Softmax(scores)), Var()
guard = op.Where(op.IsNaN(weights), other, weights)


@fusion(guard | op.MatMul(guard, values))
def drop_nan_guard(b: Patch, found: Match) -> Value | None:
    """A guard after a Softmax goes if no NaN arises, or if the result is then NaN anyway."""
    if found[weights].fact.dims != found[guard].fact.dims:
        return None
    if values not in found:
        return None if b.ranges.of(found[weights]).may_be_nan else found[weights]
    softmax = found.node(weights)
    if not is_over_last_axis(softmax, b.opset) or may_lack_finite_peak(softmax, b.ranges):
        return None
    if nan_can_matter(found[scores], found[values], b.ranges):
        return None
    return b.remake(b.subject, found[weights], found[values]).output
