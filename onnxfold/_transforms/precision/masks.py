"""Giving an Attention in float16 a mask that holds numbers such as -3e38.

Softmax ignores a shift of a row, so each row of the mask is shifted to peak at 0. What float16 then
cannot hold becomes -inf, and had a weight of 0 before. In a row that is masked wholly, float32
rounds the scores away. A query of zeros does the same.
"""

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.ranges.intervals import LARGEST
from ..._rewrite.ranges.masks import lowest_peak

ABSORBING = 2.0**44  # added to this in float32, any score that float16 holds is rounded away
_ORDINARY = 256


def can_shift_mask(node: Node) -> bool:
    """Say whether it is an Attention whose mask alone hides keys, with a row for each query."""
    mask = node.input(3) if node.op == "Attention" else None
    if mask is None or mask.fact.dtype != dtypes.FLOAT or not mask.fact.shape:
        return False
    has_window = any(name.endswith("window_size") for name in node.attributes)
    if node.attribute("is_causal") or has_window or node.input(6) or len(node.outputs) > 3:
        return False
    rank = len(node.inputs[0].fact.shape or ())
    return rank == 4 or (rank == 3 and mask.fact.shape[-3:-2] in ((), (1,)))


def with_shifted_mask(b: Patch, queries: Value, mask: Value) -> tuple[Value, Value]:
    """Give float16 queries, and the float32 mask as float16, with the same weights."""
    if lowest_peak(mask, b.ranges) > -_ORDINARY and b.ranges.of(mask).high < _ORDINARY:
        return queries, b.Cast(mask, to=dtypes.FLOAT16)
    peak = b.Max(b.ReduceMax(mask, axes=[-1]), -LARGEST[dtypes.FLOAT])  # a row of -inf stays so
    shifted = b.Cast(b.Sub(mask, peak), to=dtypes.FLOAT16)
    if peak.fact.rank > queries.fact.rank:
        peak = b.Squeeze(peak, axes=[1])
    return b.Where(b.Greater(b.Abs(peak), ABSORBING), 0, queries), shifted
