"""Moving the Where that turns NaN among attention's weights into 0 behind the fused Attention.

Softmax makes a row NaN as a whole. The guard gives that row zeros times the values, which is 0,
or NaN for a feature that some value is not finite in. Any other NaN of the result has such a
feature too. So each NaN of the result is replaced by that product.
"""

import numpy as np

from ..._graph import Node, Value, integers, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Formula, Pattern, Var, op
from ..._rewrite.queries import scalar


@Formula
def _zeros_times_values(values: Var, zeros: Var, heads: Var) -> Pattern:
    by_feature = op.ReduceSum(op.Mul(values, 0), ..., keepdims=1).named(zeros)
    return by_feature | op.Gather(by_feature, Constant(heads), ...)


def guarded_result(b: Patch, attention: Node) -> Value:
    """Give the result of an Attention, as if NaN among its weights had been turned into 0."""
    result, given = attention.output, _all_values(attention)
    is_nan = b.IsNaN(result)
    if b.ranges.of(given).is_finite:
        return b.Where(is_nan, 0, result)
    by_feature = b.ReduceSum(b.Mul(given, 0), axes=[-2])
    if result.fact.rank < given.fact.rank:
        batch, count, _, width = by_feature.fact.dims
        by_feature = b.view(by_feature, (batch, 1, count * width))
    axis, picks = _sharing(attention)
    if picks:
        by_feature = b.Gather(by_feature, picks, axis=axis)
    return b.Where(is_nan, by_feature, result)


def _all_values(attention: Node) -> Value:
    return attention.outputs[2] if attention.input(5) else attention.inputs[2]


def _sharing(attention: Node) -> tuple[int, list[int]]:
    """Return the result's axis of heads, and the values' index along it if they share heads."""
    dims = attention.output.fact.dims
    if len(dims) == 4:
        axis, (count, shared) = 1, integers((dims[1], attention.inputs[2].fact.dims[1]))
    else:
        axis, count, shared = 2, *map(attention.attribute, ("q_num_heads", "kv_num_heads"))
    if count == shared:
        return axis, []
    (size,) = integers((dims[axis],))
    indices = np.arange(size // count * shared).reshape(shared, -1)
    return axis, np.repeat(indices, count // shared, axis=0).ravel().tolist()


@Formula
def _guard(result: Var, filler: Var) -> Pattern:
    return op.Where(op.IsNaN(result), filler, result)


def guard_after(b: Patch, attention: Node) -> Node | None:
    """Return the Where that `guarded_result` wrote, if nothing else reads the Attention."""
    result = attention.output
    where = next((user for user in result.users if user.op == "Where"), None)
    if where is None or where.graph is not attention.graph or len(result.users) > 2:
        return None
    found = _guard.match(where.output)
    return where if found and _is_filler(b, found["filler"], attention) else None


def _is_filler(b: Patch, filler: Value, attention: Node) -> bool:
    """Say whether this is what `guarded_result` puts in the place of NaN."""
    given = _all_values(attention)
    if filler.tensor:
        return filler.fact.shape == () and scalar(filler) == 0 and b.ranges.of(given).is_finite
    found = _zeros_times_values.match(filler)
    if not found or found["values"] is not given:
        return False
    if operand_ints(found["zeros"].node, "axes") != (-2,):
        return False
    axis, picks = _sharing(attention)
    if "heads" not in found:
        return not picks
    gathered = (filler.node.attribute("axis"), found["heads"].constant.array().tolist())
    return gathered == (axis, picks)
