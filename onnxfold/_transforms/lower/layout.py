"""Ops that move or pick elements, in plainer ones or without their newer attributes."""

import numpy as np

from ..._graph import Node, Value, dtypes, integers, operand, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END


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


@lowering("Split")
def spell_out_split(b: Patch, node: Node) -> list[Value] | None:
    """A Split into `num_outputs` parts is given their sizes."""
    if operand(node, "split"):
        return None
    x = node.inputs[0]
    axis, count = x.fact.axis(node.attribute("axis")), len(node.outputs)
    size = b.size_of(x, axis)
    part = b.Div(b.Add(size, count - 1), count)
    sizes = b.vector([*[part] * (count - 1), b.Sub(size, b.Mul(part, count - 1))])
    return b.add_many("Split", count, x, split=sizes, axis=axis)


@lowering("Split")
def split_as_slices(b: Patch, node: Node) -> list[Value] | None:
    """A Split of given sizes is a Slice for each part."""
    if (sizes := operand(node, "split")) is None:
        return None
    x = node.inputs[0]
    axis, start, parts = x.fact.axis(node.attribute("axis")), b.ints([0]), []
    for index in range(len(node.outputs)):
        end = b.Add(start, b.Gather(sizes, [index]))
        parts.append(b.Slice(x, starts=start, ends=end, axes=[axis]))
        start = end
    return parts


@lowering("Pad")
def pad_every_axis(b: Patch, node: Node) -> Value | None:
    """A Pad with `axes` is given pads for every axis."""
    if (given := operand_ints(node, "axes")) is None:
        return None
    x, pads = node.inputs[:2]
    axes = [x.fact.axis(axis) for axis in given]
    places = [*axes, *(axis + x.fact.rank for axis in axes)]
    full = spread(b, pads, places, b.ints([0] * 2 * x.fact.rank))
    return b.remake(node, x, full, *node.inputs[2:3]).output


@lowering("Pad")
def wrap_as_gather(b: Patch, node: Node) -> Value | None:
    """A Pad that wraps around is a Gather along each padded axis."""
    if node.attribute("mode") != "wrap" or node.input(3):
        return None
    x = node.inputs[0]
    pads, rank = integers(node.inputs[1].fact.known_elements), x.fact.rank
    if min(pads) < 0:
        return None
    for axis in range(rank):
        before, after = pads[axis], pads[axis + rank]
        if before or after:
            size = b.Gather(b.Shape(x), axis)
            x = b.Gather(x, b.Mod(b.Range(-before, b.Add(size, after), 1), size), axis=axis)
    return x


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


def spread(b: Patch, given: Value, places: list[int], defaults: Value) -> Value:
    """The vector `defaults`, with the elements of `given` in these places."""
    (count,) = integers(defaults.fact.shape)
    picks = [count + places.index(place) if place in places else place for place in range(count)]
    if given.tensor and defaults.tensor:  # a further lowering may need it to be constant at once
        return b.constant(np.concatenate([defaults.tensor.array(), given.tensor.array()])[picks])
    return b.Gather(b.Concat(defaults, given, axis=0), picks)
