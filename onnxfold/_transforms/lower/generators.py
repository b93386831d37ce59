"""Ops that make a tensor of a given size, for the opsets before them."""

from ..._graph import Node, Tensor, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import fill_of
from ..._rewrite.rules import lowering


@lowering("Range")
def range_as_nonzero(b: Patch, node: Node) -> Value | None:
    """A Range of integers is made from the places of as many ones."""
    start, limit, delta = node.inputs
    if start.fact.dtype not in (dtypes.INT32, dtypes.INT64):
        return None
    (step,) = integers(delta.fact.known_elements)
    span = b.Sub(limit, start) if step > 0 else b.Sub(start, limit)
    count = b.cast(b.Max(b.Div(b.Add(span, abs(step) - 1), abs(step)), 0), dtypes.INT64)
    ones = b.ConstantOfShape(b.Reshape(count, [1]), value=Tensor.of([1], dtypes.FLOAT))
    places = b.cast(b.Squeeze(b.NonZero(ones), axes=[0]), start.fact.dtype)
    return b.Add(b.Mul(places, delta), start)


@lowering("ConstantOfShape")
def fill_as_expand(b: Patch, node: Node) -> Value:
    """ConstantOfShape is an Expand of its value."""
    return b.Expand(Value(tensor=fill_of(node)), node.inputs[0])


@lowering("Expand")
def expand_as_tile(b: Patch, node: Node) -> Value | None:
    """An Expand is a Tile, where each axis is known to be 1 or to keep its size."""
    x, shape = node.inputs
    rank, (given,) = node.output.fact.rank, integers(shape.fact.shape)
    x = b.unsqueeze(x, range(rank - x.fact.rank))
    repeats = []
    for axis, (size, wanted) in enumerate(zip(x.fact.dims, node.output.fact.dims, strict=True)):
        if size == wanted:
            repeats.append(b.ints([1]))
        elif size == 1:
            repeats.append(b.Gather(shape, [axis - rank + given]))
        else:
            return None
    return b.Tile(x, b.Concat(*repeats, axis=0)) if repeats else x
