"""Ops that collapse axes."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from ..._dims import Dim, maximum, minimum, product, total
from ..._graph import Fact, Node, Shape, dtypes, operand_ints
from ..._graph.op_kinds import REDUCTION_OPS
from ..context import Context, shape_rule
from ..elements import as_array
from .arithmetic import with_elements

_OVER_INTEGERS: dict[str, Callable[[Iterable[Dim]], Dim]] = {
    "ReduceSum": total,
    "ReduceProd": product,
    "ReduceMin": lambda numbers: reduce(minimum, numbers),
    "ReduceMax": lambda numbers: reduce(maximum, numbers),
}
_MAX_REDUCED = 8  # a product of sums doubles in length with each factor


def reduced_axes(node: Node) -> list[int]:
    """List the axes that a reduction collapses, counted from the front."""
    data = node.inputs[0].fact
    if axes := operand_ints(node, "axes"):
        return sorted({data.axis(axis) for axis in axes})
    return [] if node.attribute("noop_with_empty_axes") else list(range(data.rank))


def _collapsed(node: Node, axes: Sequence[int]) -> Shape:
    sizes = enumerate(node.inputs[0].fact.dims)
    if node.attribute("keepdims"):
        return tuple(1 if axis in axes else size for axis, size in sizes)
    return tuple(size for axis, size in sizes if axis not in axes)


@shape_rule(*REDUCTION_OPS)
def reduction(node: Node, context: Context) -> Fact:
    data, axes = node.inputs[0].fact, reduced_axes(node)
    result = data.with_shape(_collapsed(node, axes))
    combine = _OVER_INTEGERS.get(node.op)
    if not combine or not data.known_elements or len(data.known_elements) > _MAX_REDUCED:
        return result
    if data.dtype not in (dtypes.INT32, dtypes.INT64):
        return result
    kept = [axis for axis in range(data.rank) if axis not in axes]
    rows = as_array(data).transpose(kept + axes).reshape(result.size or 1, -1)
    return with_elements(result, [combine(row) for row in rows], context)


@shape_rule("ArgMax", "ArgMin")
def arg_extreme(node: Node, context: Context) -> Fact:
    axis = node.inputs[0].fact.axis(node.attribute("axis"))
    return Fact(dtypes.INT64, _collapsed(node, [axis]))


@shape_rule("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    return data.with_shape((*data.dims[:2], *[1] * (data.rank - 2)))
