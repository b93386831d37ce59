"""Lowerings of the ops that measure, fill, repeat or rearrange a tensor."""

from math import prod

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Node, Tensor, Value, dtypes, integers, static
from ..._rewrite.patch import Patch
from ..._rewrite.queries import fill_of
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END, permutation
from .axes import MAX_PARTS, Size, lengths, regrouped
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


@lowering("Expand")
def expand_by_ones(b: Patch, node: Node) -> Value | None:
    """An Expand of numbers is a product with ones, and one of booleans is an And."""
    (x, shape), dtype = node.inputs, node.output.fact.dtype
    if dtype not in dtypes.NATIVE or node.output.fact.shape is None:
        return None  # ones of an unknown rank would be no plainer
    old, new = static(x.fact.shape), static(node.output.fact.shape)
    if old is None or new is None:
        ones = b.ConstantOfShape(shape, value=Tensor.of([1], dtype))
    else:
        pairs = zip((1,) * (len(new) - len(old)) + old, new, strict=True)
        sizes = [1 if size == wanted else wanted for size, wanted in pairs]
        if prod(sizes) > MAX_LOWERED_ELEMENTS:
            b.decline(f"it would need over {MAX_LOWERED_ELEMENTS} ones")
        ones = b.constant(np.ones(sizes), dtype)
    return b.add("And" if dtype == dtypes.BOOL else "Mul", x, ones)


@lowering("Tile")
def tile_as_expand(b: Patch, node: Node) -> Value:
    """A Tile is an Expand along a new axis, in front of each one that it repeats."""
    x, repeats = node.inputs
    sizes, known = lengths(b, x), repeats.fact.known_elements
    for axis in range(len(sizes)):
        given = known[axis] if known else None
        count: Size = given if isinstance(given, int) else b.Gather(repeats, [axis])
        if given != 1:
            front, back = sizes[:axis], sizes[axis + 1 :]
            copies = b.Expand(
                regrouped(b, x, 1, front, 1, sizes[axis:]), b.vector([1, 1, count, 1])
            )
            x = regrouped(b, copies, *front, [count, sizes[axis]], *back)
            sizes = lengths(b, x)
    return x


@lowering("Transpose")
def transpose_as_gather(b: Patch, node: Node) -> Value:
    """A Transpose of known sizes is a Gather from the flattened data."""
    x, sizes = node.inputs[0], sizes_of(node.inputs[0])
    if prod(sizes) > MAX_LOWERED_ELEMENTS:
        b.decline(f"its table of indices would have over {MAX_LOWERED_ELEMENTS} elements")
    places = np.arange(prod(sizes), dtype=np.int64).reshape(sizes).transpose(permutation(node))
    row = b.Gather(b.reshape(x, [1, prod(sizes)]), places.ravel(), axis=1)
    return b.reshape(row, places.shape)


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
