"""An If as both of its branches, and a choice between their results."""

from ..._graph import Graph, If, Node, Unknown, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering
from .safety import cannot_fail

# onnxruntime's Where has kernels for few types.
_WHERE_TYPES = (*dtypes.FLOATS, dtypes.INT32, dtypes.INT64)
_HEAVY_OPS = ("Conv", "Gemm", "GRU", "LSTM", "MatMul", "RNN")


@lowering("If")
def run_both_branches(node: Node, patch: Patch) -> list[Value] | None:
    """An If whose branches cannot fail runs both, and selects the results."""
    branches = If(node).branches
    for branch, other in (branches, branches[::-1]):
        if not all(cannot_fail(inner) or _looks_up_alike(inner, other) for inner in branch):
            return None
    if any(value.fact.shape is None for value in node.outputs):
        return None
    condition = node.inputs[0]
    if condition.fact.shape != ():
        condition = patch.op.Reshape(condition, [])
    pairs = zip(*(patch.inline(branch) for branch in branches), strict=True)
    return [_select(condition, first, second, patch) for first, second in pairs]


@lowering("If")
def run_both_light_branches(node: Node, patch: Patch) -> Proposal:
    """An If runs both branches if they cannot fail, and have no layer that takes much time."""
    is_heavy = any(inner.op in _HEAVY_OPS for inner in node.walk())
    return None if is_heavy else run_both_branches(node, patch)


def _looks_up_alike(node: Node, other: Graph) -> bool:
    """A Gather that the other branch makes too, such as of embeddings, runs in any case."""
    return node.op == "Gather" and any(
        (twin.op, twin.inputs, twin.attributes) == (node.op, node.inputs, node.attributes)
        for twin in other
    )


def _select(condition: Value, first: Value, second: Value, patch: Patch) -> Value:
    op, sizes = patch.op, zip(first.fact.dims, second.fact.dims, strict=True)
    differing = [axis for axis, (one, other) in enumerate(sizes) if one != other]
    if len(differing) == 1:
        joined = op.Concat(first, second, axis=differing[0])
        middle, end = (patch.size_of(value, differing[0]) for value in (first, joined))
        starts, ends = op.Where(condition, [0], middle), op.Where(condition, middle, end)
        return op.Slice(joined, starts=starts, ends=ends, axes=differing)
    if differing:
        return _select_padded(condition, first, second, patch)
    if first.fact.dtype in _WHERE_TYPES and patch.opset >= 9:
        return op.Where(condition, first, second)
    both = op.Concat(op.Unsqueeze(second, axes=[0]), op.Unsqueeze(first, axes=[0]), axis=0)
    return op.Gather(both, op.Cast(condition, to=dtypes.INT64))


def _select_padded(condition: Value, first: Value, second: Value, patch: Patch) -> Value:
    """Pad both to one shape, select, and cut the padding off."""
    if first.fact.dtype not in _WHERE_TYPES:
        raise Unknown
    op, zeros = patch.op, patch.ints([0] * first.fact.rank)
    shapes = op.Shape(first), op.Shape(second)
    largest = op.Where(op.Less(*shapes), *shapes[::-1])
    padded = [
        op.Pad(value, pads=op.Concat(zeros, op.Sub(largest, shape), axis=0))
        for value, shape in zip((first, second), shapes, strict=True)
    ]
    return op.Slice(op.Where(condition, *padded), starts=zeros, ends=op.Where(condition, *shapes))
