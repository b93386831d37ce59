"""Ops that rearrange elements."""

import itertools

import numpy as np

from ..._base.limits import MAX_RANK
from ..._dims import (
    Dim,
    ceildiv,
    divide_exactly,
    equal,
    floordiv,
    nonnegative,
    product,
    source_of,
    total,
)
from ..._graph import (
    Fact,
    Node,
    Shape,
    Unknown,
    from_front,
    integers,
    operand,
    operand_dims,
    operand_ints,
    static,
)
from ..contents import as_array, rearranged, reshaped
from ..context import Context, Contradiction, require_rank
from ..registry import shape_rule


def permutation(node: Node) -> tuple[int, ...]:
    """The order of a Transpose."""
    order: tuple[int, ...] | None = node.attribute("perm")
    if order is None:
        return tuple(reversed(range(node.inputs[0].fact.rank)))
    if sorted(order) != list(range(len(order))):
        raise Unknown
    return order


def vector(fact: Fact, context: Context) -> tuple[Dim, ...]:
    """The elements of a tensor of sizes, or new names for them if only their count is known."""
    if fact.contents is not None:
        return fact.contents
    if fact.size is None or fact.size > MAX_RANK:
        raise Unknown
    return tuple(context.fresh_element(fact.dtype) for _ in range(fact.size))


@shape_rule("Transpose")
def transpose(node: Node, context: Context) -> Fact:
    data, order = node.inputs[0].fact, permutation(node)
    require_rank(data, len(order))
    return rearranged((data.dims[axis] for axis in order), lambda x: x.transpose(order), data)


@shape_rule("Reshape")
def reshape(node: Node, context: Context) -> Fact:
    data, target = node.inputs[0].fact, vector(node.inputs[1].fact, context)
    copies_zeros = not node.attribute("allowzero")
    sizes = [
        _reshaped_axis(data, axis, size, copies_zeros, context) for axis, size in enumerate(target)
    ]
    if sizes.count(None) == 1 and data.shape is not None:
        rest = [size for size in sizes if size is not None]
        # An entry that is not known may be a 0, in which case the others need not tell it.
        if -1 in target or all(context.is_nonzero(size, data.shape) for size in rest):
            sizes[sizes.index(None)] = _leftover(data.shape, rest, copies_zeros, context)
    source = max(node.inputs[1].source, source_of(data.shape)) if data.shape else None
    shape = tuple(context.fresh(source) if size is None else size for size in sizes)
    if data.shape is not None:
        context.note_same_elements(data.shape, shape)
    if data.size is not None and static(shape) is not None and data.size != product(shape):
        raise Contradiction(f"it reshapes {list(data.dims)} to {list(target)}")
    return reshaped(data, shape)


def _reshaped_axis(
    data: Fact, axis: int, size: Dim, copies_zeros: bool, context: Context
) -> Dim | None:
    """The size that an entry of the target gives, unless that depends on the other entries."""
    copied = data.shape[axis] if data.shape is not None and axis < data.rank else None
    if size == copied:
        return size
    if size == 0 and copies_zeros:
        return copied
    if not nonnegative(size):
        return None
    if not copies_zeros or equal(size, 0) is False:
        return context.size(size)
    if data.shape is None:
        return None
    # A 0 at run time copies the data's size, which does no harm if that is 0 too.
    harmless = copied is None or divide_exactly(copied, size) is not None
    return context.size(size) if harmless or context.is_nonzero(size, data.shape) else None


def _leftover(shape: Shape, others: list[Dim], copies_zeros: bool, context: Context) -> Dim | None:
    """What -1 stands for."""
    top, bottom = list(shape), []
    for size in others:
        if size == 0:
            return None
        if size in top:
            top.remove(size)
        else:
            bottom.append(size)
    if not copies_zeros:
        # With allowzero, onnxruntime takes a 0 beside the -1, and divides as if zeros were ones.
        cancels = all(equal(size, 0) is False for size in (*top, *bottom))
        if not cancels and not all(context.is_nonzero(size, shape) for size in others):
            return None
    count, step = product(top), product(bottom)
    if isinstance(count, int) and isinstance(step, int) and count % step:
        raise Contradiction(f"{product(shape)} elements do not divide by {product(others)}")
    return context.size(floordiv(count, step))


@shape_rule("Flatten")
def flatten(node: Node, context: Context) -> Fact:
    data, axis = node.inputs[0].fact, node.attribute("axis", 1)
    halves = (data.dims[:axis], data.dims[axis:])
    return reshaped(data, (context.size(product(half)) for half in halves))


def squeezed_axes(node: Node) -> list[int]:
    """The axes that a Squeeze removes."""
    data, axes = node.inputs[0].fact, operand_ints(node, "axes")
    if axes:
        return sorted({data.axis(axis) for axis in axes})
    ones = [equal(size, 1) for size in data.dims]
    if None in ones or (axes is not None and any(ones)):  # runtimes disagree on an empty list
        raise Unknown
    return [axis for axis, is_one in enumerate(ones) if is_one]


@shape_rule("Squeeze")
def squeeze(node: Node, context: Context) -> Fact:
    data, axes = node.inputs[0].fact, squeezed_axes(node)
    for axis in axes:
        if isinstance(data.dims[axis], int):
            context.same(data.dims[axis], 1, "the squeezed size and one")
    return reshaped(data, (size for axis, size in enumerate(data.dims) if axis not in axes))


def unsqueezed_axes(node: Node) -> list[int]:
    """The axes of an Unsqueeze's result that are new."""
    given = operand_ints(node, "axes") or ()
    axes = {from_front(axis, node.inputs[0].fact.rank + len(given)) for axis in given}
    if len(axes) != len(given):
        raise Unknown
    return sorted(axes)


@shape_rule("Unsqueeze")
def unsqueeze(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    shape = list(data.dims)
    for axis in unsqueezed_axes(node):
        shape.insert(axis, 1)
    return reshaped(data, shape)


@shape_rule("Concat")
def concat(node: Node, context: Context) -> Fact:
    return joined([value.fact for value in node.inputs], node.attribute("axis"), context)


def joined(parts: list[Fact], axis: int, context: Context) -> Fact:
    axis = parts[0].axis(axis)
    if any(part.rank != parts[0].rank for part in parts):
        raise Unknown
    length = context.size(total(part.dims[axis] for part in parts))
    # onnxruntime lets an empty part disagree on the other axes.
    parts = [part for part in parts if part.dims[axis] != 0] or parts[:1]
    shape = list(parts[0].dims)
    for part, other in itertools.product(parts[1:], range(len(shape))):
        if other != axis:
            shape[other] = context.same(
                shape[other], part.dims[other], f"the sizes of axis {other}"
            )
    shape[axis] = length
    return rearranged(shape, lambda *arrays: np.concatenate(arrays, axis), *parts)


def split_sizes(node: Node, context: Context) -> tuple[Dim, ...]:
    data, count = node.inputs[0].fact, len(node.outputs)
    length = data.dims[data.axis(node.attribute("axis", 0))]
    if (given := operand(node, "split")) and given.fact.size != 0:
        known = given.tensor and operand_dims(node, "split")
        return tuple(map(context.size, known or vector(given.fact, context)))
    if "num_outputs" not in node.attributes:
        if isinstance(length, int) and length % count:
            raise Contradiction(f"{length} does not split into {count} equal parts")
        return (floordiv(length, count),) * count
    part = ceildiv(length, count)
    return (*[part] * (count - 1), context.size(length - part * (count - 1)))


@shape_rule("Split")
def split(node: Node, context: Context) -> list[Fact]:
    data, sizes = node.inputs[0].fact, split_sizes(node, context)
    axis = data.axis(node.attribute("axis", 0))
    if len(sizes) != len(node.outputs):
        raise Unknown
    if static((*sizes, data.dims[axis])) is not None:
        context.same(total(sizes), data.dims[axis], "the sum of the parts and the whole")
    facts = [data.with_shape((*data.dims[:axis], size, *data.dims[axis + 1 :])) for size in sizes]
    if data.contents and static(sizes):
        arrays = np.split(as_array(data), list(itertools.accumulate(integers(sizes)))[:-1], axis)
        facts = [f._replace(contents=tuple(a.flat)) for f, a in zip(facts, arrays, strict=True)]
    return facts


@shape_rule("Expand")
def expand(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    target = tuple(map(context.size, vector(node.inputs[1].fact, context)))
    shape = context.broadcast(data.dims, target)
    return rearranged(shape, lambda x: np.broadcast_to(x, integers(shape)), data)


@shape_rule("Tile")
def tile(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    repeats = tuple(map(context.size, vector(node.inputs[1].fact, context)))
    if len(repeats) != data.rank:
        raise Unknown
    shape = (context.size(size * times) for size, times in zip(data.dims, repeats, strict=True))
    return rearranged(shape, lambda x: np.tile(x, integers(repeats)), data)


def padding(node: Node, context: Context) -> list[tuple[Dim, Dim]]:
    """What a Pad adds before and after each axis of its data."""
    data = node.inputs[0].fact
    if (amounts := operand(node, "pads")) is None:
        raise Unknown
    pads = node.attribute("pads") or vector(amounts.fact, context)
    axes = [data.axis(axis) for axis in operand_ints(node, "axes") or range(data.rank)]
    if len(pads) != 2 * len(axes) or len(set(axes)) != len(axes):
        raise Unknown
    given = {axis: (pads[index], pads[index + len(axes)]) for index, axis in enumerate(axes)}
    return [given.get(axis, (0, 0)) for axis in range(data.rank)]


@shape_rule("Pad")
def pad(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    pairs = zip(data.dims, padding(node, context), strict=True)
    return data.with_shape(context.size(size + before + after) for size, (before, after) in pairs)


@shape_rule("DepthToSpace", "SpaceToDepth")
def shuffle_blocks(node: Node, context: Context) -> Fact:
    data, block = node.inputs[0].fact, node.attribute("blocksize")
    require_rank(data, 4)
    if block < 1:
        raise Unknown
    batch, depth, *space = data.dims
    if node.op == "DepthToSpace":
        return data.with_shape((batch, floordiv(depth, block**2), *(s * block for s in space)))
    return data.with_shape((batch, depth * block**2, *(floordiv(s, block) for s in space)))
