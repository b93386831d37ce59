"""Ops that make a tensor of a given size, for the opsets before them."""

from ..._graph import Node, Tensor, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import fill_of
from ..._rewrite.rules import lowering
from .building import cast, unsqueeze


@lowering("Range")
def range_as_nonzero(node: Node, patch: Patch) -> Value | None:
    """A Range of integers is made from the places of as many ones."""
    op, (start, limit, delta) = patch.op, node.inputs
    if start.fact.dtype not in (dtypes.INT32, dtypes.INT64):
        return None
    (step,) = integers(delta.fact.contents)
    span = op.Sub(limit, start) if step > 0 else op.Sub(start, limit)
    count = cast(patch, op.Max(op.Div(op.Add(span, abs(step) - 1), abs(step)), 0), dtypes.INT64)
    ones = op.ConstantOfShape(op.Reshape(count, [1]), value=Tensor.of([1], dtypes.FLOAT))
    places = cast(patch, op.Squeeze(op.NonZero(ones), axes=[0]), start.fact.dtype)
    return op.Add(op.Mul(places, delta), start)


@lowering("ConstantOfShape")
def fill_as_expand(node: Node, patch: Patch) -> Value:
    """ConstantOfShape is an Expand of its value."""
    return patch.op.Expand(Value(tensor=fill_of(node)), node.inputs[0])


@lowering("Expand")
def expand_as_tile(node: Node, patch: Patch) -> Value | None:
    """An Expand is a Tile, where each axis is known to be 1 or to keep its size."""
    op, (x, shape) = patch.op, node.inputs
    rank, (given,) = node.output.fact.rank, integers(shape.fact.shape)
    x = unsqueeze(patch, x, range(rank - x.fact.rank))
    repeats = []
    for axis, (size, wanted) in enumerate(zip(x.fact.dims, node.output.fact.dims, strict=True)):
        if size == wanted:
            repeats.append(patch.ints([1]))
        elif size == 1:
            repeats.append(op.Gather(shape, [axis - rank + given]))
        else:
            return None
    return op.Tile(x, op.Concat(*repeats, axis=0)) if repeats else x
