"""Lowerings of ops on tensors of high rank to the same ops on views of at most four axes."""

from collections.abc import Sequence
from itertools import groupby
from math import prod

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._dims import Dim
from ..._graph import Node, Unknown, Value, operand_ints, softmax_axes, static
from ..._graph.op_kinds import BROADCASTING_OPS, REDUCTION_OPS, UNARY_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import permutation
from .axes import lengths, regrouped

MAX_RANK = 4


@lowering("Transpose")
def transpose_in_steps(b: Patch, node: Node) -> Value:
    """A Transpose of many axes moves one block of them at a time, at rank 4."""
    x, sizes = node.inputs[0], lengths(b, node.inputs[0])
    wanted = [axis for axis in permutation(node) if sizes[axis] != 1]
    order = sorted(wanted)
    for place in range(len(wanted)):
        start = end = order.index(wanted[place])
        if start == place:
            continue
        while end < len(order) and order[end] == wanted[place + end - start]:
            end += 1
        blocks = order[:place], order[place:start], order[start:end], order[end:]
        x = regrouped(b, x, *([sizes[axis] for axis in block] for block in blocks))
        x = b.Transpose(x, perm=[0, 2, 1, 3])
        order = [*blocks[0], *blocks[2], *blocks[1], *blocks[3]]
    return regrouped(b, x, *(sizes[axis] for axis in permutation(node)))


@lowering(*UNARY_OPS, *BROADCASTING_OPS, "Expand")
def broadcast_at_low_rank(b: Patch, node: Node) -> Value:
    """Neighbouring axes along which the operands broadcast alike are joined."""
    result = sizes_of(node.output)
    operands = node.inputs[:1] if node.op == "Expand" else node.inputs
    *joined, target = _joined(_aligned(operands, result), MAX_RANK)
    if len(target) >= MAX_RANK and prod(result) <= MAX_LOWERED_ELEMENTS:
        operands = [_at_full_size(b, each, result) for each in operands]
        *joined, target = _joined(_aligned(operands, result), MAX_RANK)
    views = [b.reshape(*pair) for pair in zip(operands, joined, strict=True)]
    if node.op == "Expand":
        views.append(b.ints(target))
    return b.reshape(b.remake(node, *views).output, result)


def _aligned(operands: Sequence[Value], result: tuple[int, ...]) -> list[tuple[int, ...]]:
    """List the shapes of the operands at the rank of the result, and then its own."""
    return [*((1,) * (len(result) - each.fact.rank) + sizes_of(each) for each in operands), result]


def _at_full_size(b: Patch, value: Value, sizes: tuple[int, ...]) -> Value:
    """Broadcast a constant ahead of time, so that it keeps no axes apart."""
    if value.tensor is None or value.tensor.size == 1:
        return value
    return b.constant(np.broadcast_to(value.tensor.array(), sizes), value.fact.dtype)


@lowering("MatMul")
def join_batch_axes(b: Patch, node: Node) -> Value | None:
    """The axes in front of a MatMul's matrices are joined where they broadcast alike."""
    result = sizes_of(node.output)
    if any(each.fact.rank < 2 for each in node.inputs):
        return None
    shapes = [(1,) * (len(result) - each.fact.rank) + sizes_of(each) for each in node.inputs]
    batches = _joined([shape[:-2] for shape in shapes], MAX_RANK - 2)
    views = [
        b.reshape(each, [*batch, *sizes_of(each)[-2:]])
        for each, batch in zip(node.inputs, batches, strict=True)
    ]
    return b.reshape(b.MatMul(*views), result)


@lowering("Concat", "Gather", "Slice", "Split", "Softmax", "LogSoftmax", *REDUCTION_OPS)
def join_other_axes(b: Patch, node: Node) -> list[Value] | None:
    """An op along one axis works on a view with the axes before it joined, and those after."""
    axis = working_axis(node, b.opset)
    if node.inputs[0].fact.rank <= MAX_RANK:
        return None

    def around(value: Value) -> Value:
        sizes = sizes_of(value)
        return b.reshape(value, [1, prod(sizes[:axis]), sizes[axis], prod(sizes[axis + 1 :])])

    x = around(node.inputs[0])
    if node.op == "Slice":
        bounds = {name: operand_ints(node, name) for name in ("starts", "ends", "steps")}
        results = [b.Slice(x, axes=[2], **bounds)]
    elif node.op in REDUCTION_OPS:
        results = [b.add(node.op, x, axes=[2], keepdims=1)]
    else:
        rest = map(around, node.inputs[1:]) if node.op == "Concat" else node.inputs[1:]
        results = b.remake(node, x, *rest, axis=2).outputs
    pairs = zip(results, node.outputs, strict=True)
    return [b.reshape(new, sizes_of(old)) for new, old in pairs]


def _joined(shapes: Sequence[Sequence[int]], room: int) -> list[list[int]]:
    """Join the neighbouring axes along which the shapes broadcast alike.

    A 1 goes in front if there is room for it, since runtimes take the first axis for the batch.
    """
    wide = [sizes for sizes in zip(*shapes, strict=True) if max(sizes) > 1]
    runs = [np.prod([*run], 0) for _, run in groupby(wide, lambda sizes: [s == 1 for s in sizes])]
    front = [1] if len(runs) < room else []
    return [front + [int(run[index]) for run in runs] for index in range(len(shapes))]


def working_axis(node: Node, opset: int) -> int:
    """Return the one axis that the op works along, or raise Unknown if there are several."""
    fact = node.inputs[0].fact
    if node.op == "Slice" or node.op in REDUCTION_OPS:
        axes = operand_ints(node, "axes") or ()
        if len(axes) != 1:
            raise Unknown
        return fact.axis(axes[0])
    if node.op not in ("Softmax", "LogSoftmax"):
        return fact.axis(node.attribute("axis"))
    axis, *others = softmax_axes(node, opset)
    if others:
        raise Unknown
    return axis


def sizes_of(value: Value) -> tuple[int, ...]:
    """Return the shape of a value that is static and not empty, or else raise Unknown."""
    return known_sizes(value.fact.dims)


def known_sizes(dims: Sequence[Dim]) -> tuple[int, ...]:
    """Return the sizes, or decline if one is dynamic, or 0, which a Reshape would misread."""
    if (sizes := static(tuple(dims))) is None:
        raise Unknown("a size is dynamic, where it needs a fixed one")
    if 0 in sizes:
        raise Unknown("the data is empty")
    return sizes
