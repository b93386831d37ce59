"""What exporters write around attention's masks."""

import math
from contextlib import suppress

from ..._dims import nonnegative
from ..._graph import Unknown, Value
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Match, Shared, Var, fusion, op
from ..._rewrite.queries import VIEW_OPS, is_filled_with
from ..._shapes import Assumption
from .broadcasts import spans
from .score_ranges import has_open_key, margin, value_range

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
def drop_true_condition(found: Match, patch: Patch) -> Value | None:
    """An And with a condition that holds everywhere goes, unless it broadcasts the other."""
    keeps_shape = found[mask].fact.dims == patch.subject.output.fact.dims
    return found[mask] if keeps_shape and _is_all_true(found[other]) else None


bias = Shared(op.Where(Shared(op.Expand(mask, ...) | op.And(mask, other)), yes, no))


@fusion(scores + bias)
def drop_mask_broadcast(found: Match, patch: Patch) -> Value | None:
    """A mask need not be broadcast to sizes that the scores have."""
    shapes = [found[each].fact.dims for each in (scores, mask, yes, no)]
    if not spans(shapes, patch.subject.output.fact.dims):
        return None
    if other in found and not _is_all_true(found[other]):
        return None
    narrow = patch.remake(found.node(bias), found[mask], found[yes], found[no]).output
    return patch.remake(patch.subject, found[scores], narrow).output


weights = Shared(op.Softmax(scores))


@fusion(op.Where(op.IsNaN(weights), Var(), weights))
def drop_nan_guard(found: Match, patch: Patch) -> Value | None:
    """Attention's weights need no guard against NaN where no row can be wholly masked."""
    fact, (low, high) = found[scores].fact, value_range(found[scores])
    if high == math.inf or fact.dims != patch.subject.output.fact.dims:
        return None
    axis = found.node(weights).attribute("axis", -1 if patch.opset >= 13 else 1)
    over_keys = fact.axis(axis) == fact.rank - 1
    if low == -math.inf and not (over_keys and has_open_key(found[scores])):
        return None
    patch.context.assumptions.add(Assumption.ORDINARY_SCORES)
    return found[weights]
