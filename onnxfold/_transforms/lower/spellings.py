"""Equal spellings of a node: the same op, said in another way.

They get past an importer that reads only one spelling, and hide a pattern from a faulty fusion.
"""

from collections.abc import Callable

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Node, Value, dtypes, operand_ints
from ..._graph.op_kinds import (
    BROADCASTING_OPS,
    COMMUTATIVE_OPS,
    REDUCTION_OPS,
    SOFTMAX_OPS,
)
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, Proposal, lowering
from .defaults import if_it_helps
from .formulas import decomposition
from .low_rank import sizes_of

_ALONG_AN_AXIS = SOFTMAX_OPS | {
    *("ArgMax", "ArgMin", "Concat", "Flatten", "Gather", "GatherElements", "LayerNormalization"),
    *("LpNormalization", "RMSNormalization", "ScatterElements", "Split", "TopK"),
}


@lowering(*_ALONG_AN_AXIS)
def axis_from_the_front(b: Patch, node: Node) -> Proposal:
    """A negative axis is counted from the front."""
    if node.op in SOFTMAX_OPS:
        axis = node.attribute("axis", -1 if b.opset >= 13 else 1)
    else:
        axis = node.attribute("axis")
    if axis >= 0:
        return None
    return b.remake(node, *node.inputs, axis=node.inputs[0].fact.axis(axis)).outputs


@lowering(*REDUCTION_OPS)
def list_reduced_axes(b: Patch, node: Node) -> Value | None:
    """A reduction lists its axes in order, counted from the front."""
    x, axes = node.inputs[0], operand_ints(node, "axes")
    if not axes and node.attributes.get("noop_with_empty_axes"):
        return None
    listed = sorted({*map(x.fact.axis, axes or range(x.fact.rank))})
    return b.add(node.op, x, axes=listed, keepdims=node.attribute("keepdims"))


@decomposition(*REDUCTION_OPS, "ArgMax", "ArgMin")
def keep_reduced_axes(b: Patch, node: Node) -> Value | None:
    """A reduction keeps its axes, and a Reshape drops them."""
    if node.attribute("keepdims"):
        return None
    return b.reshape(b.remake(node, *node.inputs, keepdims=1).output, sizes_of(node.output))


@lowering("Slice")
def spell_out_bounds(b: Patch, node: Node) -> Value | None:
    """A Slice has its axes and bounds counted from the front, and ends within its data."""
    x = node.inputs[0]
    starts, ends = (operand_ints(node, name) or () for name in ("starts", "ends"))
    axes = [*map(x.fact.axis, operand_ints(node, "axes") or range(len(starts)))]
    steps = operand_ints(node, "steps") or (1,) * len(axes)
    if min(steps, default=0) < 1:
        return None  # backwards, only a negative end includes the first element
    cuts = [slice(*each) for each in zip(starts, ends, steps, strict=True)]
    bounds = [cut.indices(sizes_of(x)[axis]) for axis, cut in zip(axes, cuts, strict=True)]
    first, last, _ = zip(*bounds, strict=True)
    return b.Slice(x, starts=first, ends=last, axes=axes, steps=steps if b.opset >= 10 else None)


@lowering("Reshape")
def spell_out_shape(b: Patch, node: Node) -> Value:
    """A Reshape to known sizes lists them all, with no 0 and no -1."""
    return b.Reshape(node.inputs[0], sizes_of(node.output))


@lowering(*COMMUTATIVE_OPS)
def swap_operands(b: Patch, node: Node) -> Value | None:
    """The operands of a commutative op change places."""
    if node.op in ("Max", "Min"):
        return None  # the order decides between 0 and -0, and in some runtimes about NaN
    return b.remake(node, *node.inputs[::-1]).output


@lowering(*BROADCASTING_OPS, "Expand")
def align_ranks(b: Patch, node: Node) -> Value:
    """Operands are given the rank of the result, and at least two axes."""
    rank = max(node.output.fact.rank, 2)
    operands = node.inputs[:1] if node.op == "Expand" else node.inputs
    aligned = [b.unsqueeze(each, range(rank - each.fact.rank)) for each in operands]
    result = b.remake(node, *aligned, *node.inputs[len(operands) :]).output
    return result if rank == node.output.fact.rank else b.reshape(result, sizes_of(node.output))


@lowering(*BROADCASTING_OPS)
def write_out_broadcast(b: Patch, node: Node) -> Value | None:
    """Operands are expanded to the shape of the result, so that the op need not broadcast."""
    shape = sizes_of(node.output)

    def expanded(operand: Value) -> Value:
        if operand.fact.shape == shape:
            return operand
        if operand.tensor is None:
            return b.Expand(b.unsqueeze(operand, range(len(shape) - operand.fact.rank)), shape)
        if np.prod(shape) > MAX_LOWERED_ELEMENTS:
            b.decline("the constant would be too large")
        return b.constant(np.broadcast_to(operand.tensor.array(), shape), operand.fact.dtype)

    return b.remake(node, *map(expanded, node.inputs)).output


@lowering("Conv", "ConvTranspose")
def bias_after_conv(b: Patch, node: Node) -> Value | None:
    """The bias of a convolution is an Add of its own."""
    if (bias := node.input(2)) is None:
        return None
    spatial = range(1, node.inputs[1].fact.rank - 1)
    return b.Add(b.remake(node, *node.inputs[:2]).output, b.unsqueeze(bias, spatial))


@lowering(ANY_OP)
def separate_by_maximum(b: Patch, node: Node) -> Proposal:
    """`Max(x, x)`, which runtimes do not optimise away, stands between a node and its makers."""
    return _separated(b, node, lambda x: b.Max(x, x))


@lowering(ANY_OP)
def separate_by_product(b: Patch, node: Node) -> Proposal:
    """A product with 1 stands between a node and those that make its operands."""
    return _separated(b, node, lambda x: b.Mul(x, 1))


def _separated(b: Patch, node: Node, unchanged: Callable[[Value], Value]) -> Proposal:
    inputs = [
        unchanged(each) if each.producer and each.fact.dtype in dtypes.FLOATS else each
        for each in node.inputs
    ]
    if inputs == node.inputs or node.subgraphs or not node.is_standard:
        return None
    return if_it_helps(b, b.remake(node, *inputs))
