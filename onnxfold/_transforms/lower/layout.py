"""Lowerings of the ops that measure, fill, repeat or rearrange a tensor."""

from ..._graph import Node, Tensor, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import fill_of
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END
from .axes import MAX_PARTS
from .low_rank import sizes_of
from .slices import join


@lowering("Trilu")
def trilu_as_mask(b: Patch, node: Node) -> Value:
    """Trilu keeps the elements whose column less their row is on one side of `k`."""
    x = node.inputs[0]
    rows, columns = b.unsqueeze(b.positions(x, -2), [1]), b.positions(x, -1)
    beyond = b.Less if node.attribute("upper") else b.Greater
    dropped = beyond(b.Sub(columns, rows), node.input(1) or 0)
    if x.fact.dtype == dtypes.BOOL:
        return b.And(x, b.Not(dropped))
    return b.Where(dropped, "" if x.fact.dtype == dtypes.STRING else 0, x)


@lowering("Shape")
def slice_whole_shape(b: Patch, node: Node) -> Value:
    """A Shape with `start` or `end` is a Slice of the whole shape."""
    start, end = node.attribute("start"), node.attribute("end", TO_THE_END)
    return b.Slice(b.Shape(node.inputs[0]), starts=[start], ends=[end], axes=[0])


@lowering("Size")
def size_as_product(b: Patch, node: Node) -> Value:
    """Size is the ReduceProd of the shape."""
    return b.ReduceProd(b.Shape(node.inputs[0]), keepdims=0)


@lowering("Reshape")
def reshape_without_allowzero(b: Patch, node: Node) -> Value | None:
    """A Reshape does without `allowzero`, and still gives empty data its shape."""
    return b.reshape(*node.inputs) if node.attribute("allowzero") else None


@lowering("DepthToSpace")
def expand_depth_to_space(b: Patch, node: Node) -> Value:
    """DepthToSpace is a Transpose between two Reshapes."""
    x, block = node.inputs[0], node.attributes["blocksize"]
    batch, channels, height, width = (b.size_of(x, axis) for axis in range(4))
    depth = b.Div(channels, block * block)
    if node.attribute("mode") == "CRD":
        apart, order = [depth, block, block], [0, 1, 4, 2, 5, 3]
    else:
        apart, order = [block, block, depth], [0, 3, 4, 1, 5, 2]
    blocks = b.reshape(x, b.vector([batch, *apart, height, width]))
    joined = [batch, depth, b.Mul(height, block), b.Mul(width, block)]
    return b.reshape(b.Transpose(blocks, perm=order), b.vector(joined))


@lowering("SpaceToDepth")
def expand_space_to_depth(b: Patch, node: Node) -> Value:
    """SpaceToDepth is a Transpose between two Reshapes."""
    x, block = node.inputs[0], node.attributes["blocksize"]
    batch, channels, height, width = (b.size_of(x, axis) for axis in range(4))
    rows, columns = b.Div(height, block), b.Div(width, block)
    blocks = b.reshape(x, b.vector([batch, channels, rows, block, columns, block]))
    order = [0, 1, 3, 5, 2, 4] if node.attribute("mode") == "CRD" else [0, 3, 5, 1, 2, 4]
    joined = [batch, b.Mul(channels, block * block), rows, columns]
    return b.reshape(b.Transpose(blocks, perm=order), b.vector(joined))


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


@lowering("Tile", "Expand")
def repeat_by_concat(b: Patch, node: Node) -> Value:
    """A Tile or an Expand joins copies of its data along each axis that grows."""
    x, result = node.inputs[0], sizes_of(node.output)
    sizes = (1,) * (len(result) - x.fact.rank) + sizes_of(x)
    counts = [new // old for new, old in zip(result, sizes, strict=True)]
    if max(counts, default=1) > MAX_PARTS:
        b.decline(f"it makes over {MAX_PARTS} copies along one axis")
    x = b.reshape(x, sizes)
    for axis, count in enumerate(counts):
        x = join(b, [x] * count, axis)
    return x
