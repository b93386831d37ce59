"""Ops that rearrange elements."""

import itertools

import numpy as np

from ..._base.limits import MAX_RANK
from ..._dims import Dim, ceildiv, floordiv, total
from ..._graph import Fact, Node, Unknown, integers, operand, operand_dims, operand_ints, static
from ..context import Context, Contradiction, require_rank, shape_rule
from ..elements import as_array, rearranged


def permutation(node: Node) -> tuple[int, ...]:
    """Return the order of a Transpose."""
    order: tuple[int, ...] | None = node.attribute("perm")
    if order is None:
        return tuple(reversed(range(node.inputs[0].fact.rank)))
    if sorted(order) != list(range(len(order))):
        raise Unknown
    return order


def sizes_in(fact: Fact, context: Context) -> tuple[Dim, ...]:
    """Return the elements of a tensor of sizes, or symbols if only their count is known."""
    if fact.known_elements is not None:
        return fact.known_elements
    if fact.size is None or fact.size > MAX_RANK:
        raise Unknown
    return tuple(context.fresh_element(fact.dtype) for _ in range(fact.size))


@shape_rule("Transpose")
def transpose(node: Node, context: Context) -> Fact:
    data, order = node.inputs[0].fact, permutation(node)
    require_rank(data, len(order))
    return rearranged((data.dims[axis] for axis in order), lambda x: x.transpose(order), data)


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
    length = data.dims[data.axis(node.attribute("axis"))]
    if (given := operand(node, "split")) and given.fact.size != 0:
        known = given.tensor and operand_dims(node, "split")
        return tuple(map(context.size, known or sizes_in(given.fact, context)))
    if "num_outputs" not in node.attributes:
        if isinstance(length, int) and length % count:
            raise Contradiction(f"{length} does not split into {count} equal parts")
        return (floordiv(length, count),) * count
    part = ceildiv(length, count)
    return (*[part] * (count - 1), context.size(length - part * (count - 1)))


@shape_rule("Split")
def split(node: Node, context: Context) -> list[Fact]:
    data, sizes = node.inputs[0].fact, split_sizes(node, context)
    axis = data.axis(node.attribute("axis"))
    if len(sizes) != len(node.outputs):
        raise Unknown
    if static((*sizes, data.dims[axis])) is not None:
        context.same(total(sizes), data.dims[axis], "the sum of the parts and the whole")
    facts = [data.with_shape((*data.dims[:axis], size, *data.dims[axis + 1 :])) for size in sizes]
    if data.known_elements and static(sizes):
        arrays = np.split(as_array(data), list(itertools.accumulate(integers(sizes)))[:-1], axis)
        facts = [
            f._replace(known_elements=tuple(a.flat)) for f, a in zip(facts, arrays, strict=True)
        ]
    return facts


@shape_rule("Expand")
def expand(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    target = tuple(map(context.size, sizes_in(node.inputs[1].fact, context)))
    shape = context.broadcast(data.dims, target)
    return rearranged(shape, lambda x: np.broadcast_to(x, integers(shape)), data)


@shape_rule("Tile")
def tile(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    repeats = tuple(map(context.size, sizes_in(node.inputs[1].fact, context)))
    if len(repeats) != data.rank:
        raise Unknown
    shape = (context.size(size * times) for size, times in zip(data.dims, repeats, strict=True))
    return rearranged(shape, lambda x: np.tile(x, integers(repeats)), data)


def padding(node: Node, context: Context) -> list[tuple[Dim, Dim]]:
    """List what a Pad adds before and after each axis of its data."""
    data = node.inputs[0].fact
    if (amounts := operand(node, "pads")) is None:
        raise Unknown
    pads = node.attribute("pads") or sizes_in(amounts.fact, context)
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
