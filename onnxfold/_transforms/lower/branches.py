"""Lowering an If to both of its branches, and a choice between their results."""

from ..._graph import Graph, If, Node, Unknown, Value, copy_node, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .safety import cannot_fail

# onnxruntime's Where has kernels for few types.
_WHERE_TYPES = (*dtypes.FLOATS, dtypes.INT32, dtypes.INT64)


@lowering("If")
def scalar_condition(b: Patch, node: Node) -> list[Value] | None:
    """The condition of an If, which has one element in any shape, becomes a scalar."""
    condition = If(node).condition
    if condition.fact.shape == ():
        return None
    scalar, twin = b.Reshape(condition, []), copy_node(node, {})
    twin.set_inputs([scalar])
    return b.insert(twin).outputs


@lowering("If")
def run_both_branches(b: Patch, node: Node) -> list[Value]:
    """An If whose branches cannot fail runs both, and selects the results."""
    branches = If(node).branches
    for branch, other in (branches, branches[::-1]):
        for inner in branch:
            if not (cannot_fail(inner) or _looks_up_alike(inner, other)):
                b.decline(f"{inner} may fail where its branch is not taken")
    if any(value.fact.shape is None for value in node.outputs):
        b.decline("its branches may give different ranks")
    condition = node.inputs[0]
    if condition.fact.shape != ():
        condition = b.Reshape(condition, [])
    pairs = zip(*(b.inline(branch) for branch in branches), strict=True)
    return [_select(b, condition, first, second) for first, second in pairs]


def _looks_up_alike(node: Node, other: Graph) -> bool:
    """Say whether it is a Gather that the other branch makes too, and so runs in any case."""
    return node.op == "Gather" and any(
        (twin.op, twin.inputs, twin.attributes) == (node.op, node.inputs, node.attributes)
        for twin in other
    )


def _select(b: Patch, condition: Value, first: Value, second: Value) -> Value:
    """Give the first value if the condition holds, or else the second, whatever their sizes."""
    sizes = zip(first.fact.dims, second.fact.dims, strict=True)
    differing = [axis for axis, (one, other) in enumerate(sizes) if one != other]
    if len(differing) == 1:
        joined = b.Concat(first, second, axis=differing[0])
        middle, end = (b.size_of(value, differing[0]) for value in (first, joined))
        starts, ends = b.Where(condition, [0], middle), b.Where(condition, middle, end)
        return b.Slice(joined, starts=starts, ends=ends, axes=differing)
    if differing:
        return _select_padded(b, condition, first, second)
    if first.fact.dtype in _WHERE_TYPES and b.opset >= 9:
        return b.Where(condition, first, second)
    return b.Gather(b.stack([second, first]), b.Cast(condition, to=dtypes.INT64))


def _select_padded(b: Patch, condition: Value, first: Value, second: Value) -> Value:
    """Pad both to one shape, select, and cut the padding off."""
    if first.fact.dtype not in _WHERE_TYPES:
        raise Unknown
    zeros = b.ints([0] * first.fact.rank)
    shapes = b.Shape(first), b.Shape(second)
    largest = b.Where(b.Less(*shapes), *shapes[::-1])
    padded = [
        b.Pad(value, pads=b.Concat(zeros, b.Sub(largest, shape), axis=0))
        for value, shape in zip((first, second), shapes, strict=True)
    ]
    return b.Slice(b.Where(condition, *padded), starts=zeros, ends=b.Where(condition, *shapes))
