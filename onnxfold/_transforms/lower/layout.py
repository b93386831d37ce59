"""Ops that move or pick elements, in plainer ones or without their newer attributes."""

from ..._graph import Node, Value, dtypes, integers, operand, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END
from .building import positions, reshape, unsqueeze, vector


@lowering("Trilu")
def trilu_as_mask(node: Node, patch: Patch) -> Value:
    """Trilu keeps the elements whose column less their row is on one side of `k`."""
    op, x = patch.op, node.inputs[0]
    rows, columns = unsqueeze(patch, positions(patch, x, -2), [1]), positions(patch, x, -1)
    beyond = op.Less if node.attribute("upper") else op.Greater
    dropped = beyond(op.Sub(columns, rows), node.input(1) or 0)
    if x.fact.dtype == dtypes.BOOL:
        return op.And(x, op.Not(dropped))
    return op.Where(dropped, "" if x.fact.dtype == dtypes.STRING else 0, x)


@lowering("Shape")
def slice_whole_shape(node: Node, patch: Patch) -> Value:
    """A Shape with `start` or `end` is a Slice of the whole shape."""
    start, end = node.attribute("start"), node.attribute("end", TO_THE_END)
    return patch.op.Slice(patch.op.Shape(node.inputs[0]), starts=[start], ends=[end], axes=[0])


@lowering("Size")
def size_as_product(node: Node, patch: Patch) -> Value:
    """Size is the ReduceProd of the shape."""
    return patch.op.ReduceProd(patch.op.Shape(node.inputs[0]), keepdims=0)


@lowering("Reshape")
def reshape_without_allowzero(node: Node, patch: Patch) -> Value | None:
    """A Reshape does without `allowzero`, and still gives empty data its shape."""
    return reshape(patch, *node.inputs) if node.attribute("allowzero") else None


@lowering("Split")
def spell_out_split(node: Node, patch: Patch) -> list[Value] | None:
    """A Split into `num_outputs` parts is given their sizes."""
    if operand(node, "split"):
        return None
    op, x = patch.op, node.inputs[0]
    axis, count = x.fact.axis(node.attribute("axis")), len(node.outputs)
    size = patch.size_of(x, axis)
    part = op.Div(op.Add(size, count - 1), count)
    sizes = vector(patch, [*[part] * (count - 1), op.Sub(size, op.Mul(part, count - 1))])
    return patch.add_many("Split", count, x, split=sizes, axis=axis)


@lowering("Split")
def split_as_slices(node: Node, patch: Patch) -> list[Value] | None:
    """A Split of given sizes is a Slice for each part."""
    if (sizes := operand(node, "split")) is None:
        return None
    op, x = patch.op, node.inputs[0]
    axis, start, parts = x.fact.axis(node.attribute("axis")), patch.ints([0]), []
    for index in range(len(node.outputs)):
        end = op.Add(start, op.Gather(sizes, [index]))
        parts.append(op.Slice(x, starts=start, ends=end, axes=[axis]))
        start = end
    return parts


@lowering("Pad")
def pad_every_axis(node: Node, patch: Patch) -> Value | None:
    """A Pad with `axes` is given pads for every axis."""
    if (given := operand_ints(node, "axes")) is None:
        return None
    x, pads = node.inputs[:2]
    axes = [x.fact.axis(axis) for axis in given]
    places = [*axes, *(axis + x.fact.rank for axis in axes)]
    full = spread(patch, pads, places, patch.ints([0] * 2 * x.fact.rank))
    return patch.remake(node, x, full, *node.inputs[2:3]).output


@lowering("Pad")
def wrap_as_gather(node: Node, patch: Patch) -> Value | None:
    """A Pad that wraps around is a Gather along each padded axis."""
    if node.attribute("mode") != "wrap" or node.input(3):
        return None
    op, x = patch.op, node.inputs[0]
    pads, rank = integers(node.inputs[1].fact.contents), x.fact.rank
    if min(pads) < 0:
        return None
    for axis in range(rank):
        before, after = pads[axis], pads[axis + rank]
        if before or after:
            size = op.Gather(op.Shape(x), axis)
            x = op.Gather(x, op.Mod(op.Range(-before, op.Add(size, after), 1), size), axis=axis)
    return x


@lowering("DepthToSpace")
def expand_depth_to_space(node: Node, patch: Patch) -> Value:
    """DepthToSpace is a Transpose between two Reshapes."""
    op, x, block = patch.op, node.inputs[0], node.attributes["blocksize"]
    batch, channels, height, width = (patch.size_of(x, axis) for axis in range(4))
    depth = op.Div(channels, block * block)
    if node.attribute("mode") == "CRD":
        apart, order = [depth, block, block], [0, 1, 4, 2, 5, 3]
    else:
        apart, order = [block, block, depth], [0, 3, 4, 1, 5, 2]
    blocks = reshape(patch, x, vector(patch, [batch, *apart, height, width]))
    joined = [batch, depth, op.Mul(height, block), op.Mul(width, block)]
    return reshape(patch, op.Transpose(blocks, perm=order), vector(patch, joined))


@lowering("SpaceToDepth")
def expand_space_to_depth(node: Node, patch: Patch) -> Value:
    """SpaceToDepth is a Transpose between two Reshapes."""
    op, x, block = patch.op, node.inputs[0], node.attributes["blocksize"]
    batch, channels, height, width = (patch.size_of(x, axis) for axis in range(4))
    rows, columns = op.Div(height, block), op.Div(width, block)
    blocks = reshape(patch, x, vector(patch, [batch, channels, rows, block, columns, block]))
    order = [0, 1, 3, 5, 2, 4] if node.attribute("mode") == "CRD" else [0, 3, 5, 1, 2, 4]
    joined = [batch, op.Mul(channels, block * block), rows, columns]
    return reshape(patch, op.Transpose(blocks, perm=order), vector(patch, joined))


def spread(patch: Patch, given: Value, places: list[int], defaults: Value) -> Value:
    """The vector `defaults`, with the elements of `given` in these places."""
    (count,) = integers(defaults.fact.shape)
    picks = [count + places.index(place) if place in places else place for place in range(count)]
    return patch.op.Gather(patch.op.Concat(defaults, given, axis=0), picks)
