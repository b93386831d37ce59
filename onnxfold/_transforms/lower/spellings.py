"""Equal ways of writing a node, for importers that match only some of them."""

from math import prod
from typing import Any

import numpy as np

from ..._graph import Node, Value, dtypes, integers, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.queries import BROADCASTING_OPS, scalar
from ..._rewrite.rules import Proposal, lowering
from ..._shapes.ops.layout import permutation
from .building import number_like, unsqueeze
from .low_rank import sizes_of, viewed, working_axis


@lowering("Unsqueeze")
def unsqueeze_one_by_one(node: Node, patch: Patch) -> Value:
    """An Unsqueeze of several axes is a Reshape, or else one Unsqueeze for each."""
    x, result = node.inputs[0], node.output.fact
    if result.size:
        return viewed(patch, x, sizes_of(node.output))
    for axis in sorted(map(result.axis, operand_ints(node, "axes") or ())):
        x = unsqueeze(patch, x, [axis])
    return x


@lowering(*BROADCASTING_OPS, "Expand")
def align_ranks(node: Node, patch: Patch) -> Value:
    """Operands are given the rank of the result, and at least two axes."""
    rank = max(node.output.fact.rank, 2)
    operands = node.inputs[:1] if node.op == "Expand" else node.inputs
    aligned = [unsqueeze(patch, each, range(rank - each.fact.rank)) for each in operands]
    result = patch.remake(node, *aligned, *node.inputs[len(operands) :]).output
    return result if rank == node.output.fact.rank else viewed(patch, result, sizes_of(node.output))


@lowering("Gather")
def look_up_rows(node: Node, patch: Patch) -> Value | None:
    """A lookup in a constant table has a matrix for the table, and one for the indices."""
    table, indices = node.inputs
    if table.tensor is None or working_axis(node, patch.opset):
        return None
    return looked_up(patch, table, indices)


def looked_up(patch: Patch, table: Value, indices: Value) -> Value:
    (rows, *rest), front = sizes_of(table), indices.fact.dims
    if indices.fact.rank != 2:
        indices = viewed(patch, indices, [1, prod(sizes_of(indices))])
    found = patch.op.Gather(viewed(patch, table, [rows, prod(rest)]), indices)
    if len(front) == 2 and len(rest) == 1:
        return found
    return viewed(patch, found, [*integers(front), *rest])


@lowering("Expand")
def expand_by_ones(node: Node, patch: Patch) -> Value | None:
    """An Expand of floats along the first axis is a product with ones."""
    x, result = node.inputs[0], sizes_of(node.output)
    sizes = (1,) * (len(result) - x.fact.rank) + sizes_of(x)
    if x.fact.dtype not in dtypes.FLOATS or sizes[:1] == result[:1]:
        return None
    return patch.op.Mul(x, np.ones(np.floor_divide(result, sizes)))


@lowering("Gather", "Pad", "Slice", "Split", "Transpose")
def spell_out_axes(node: Node, patch: Patch) -> Proposal:
    """The axes of an op that moves data, and the mode of a Pad, are written out."""
    if node.op == "Slice":
        bounds = {name: operand_ints(node, name) for name in ("starts", "ends", "axes", "steps")}
        bounds["axes"] = bounds["axes"] or tuple(range(len(bounds["starts"] or ())))
        return patch.op.Slice(node.inputs[0], **bounds)
    defaults: dict[str, Any] = {"mode": "constant"} if node.op == "Pad" else {"axis": 0}
    if node.op == "Transpose":
        defaults = {"perm": permutation(node)}
    return patch.remake(node, *node.inputs, **(defaults | node.attributes)).outputs


@lowering("GRU")
def spell_out_zero_state(node: Node, patch: Patch) -> Proposal:
    """A GRU is given the bias and the initial state of zeros that it leaves out."""
    x, weights, recurrence = node.inputs[:3]
    directions, gates, hidden = sizes_of(recurrence)
    (batch,) = integers((x.fact.dims[0 if node.attribute("layout") else 1],))
    shape = (batch, directions, hidden) if node.attribute("layout") else (directions, batch, hidden)
    bias = node.input(3) or number_like(patch, np.zeros((directions, 2 * gates)), x)
    lengths = node.input(4) or Value.omitted()
    state = node.input(5) or number_like(patch, np.zeros(shape), x)
    return patch.remake(node, x, weights, recurrence, bias, lengths, state).outputs


@lowering("LayerNormalization")
def spell_out_zero_shift(node: Node, patch: Patch) -> Proposal:
    """A LayerNormalization without a bias is given one of zeros."""
    x, scale = node.inputs[:2]
    bias = node.input(2) or number_like(patch, np.zeros(sizes_of(scale)), scale)
    return patch.remake(node, x, scale, bias).outputs


@lowering("AveragePool", "Conv", "MaxPool")
def spell_out_padding(node: Node, patch: Patch) -> Proposal:
    """The padding that `auto_pad` asks for is written out, for known sizes."""
    mode = node.attribute("auto_pad")
    if mode not in ("SAME_UPPER", "SAME_LOWER") or set(node.attribute("dilations", ())) - {1}:
        return None
    old, new = (integers(each.fact.dims[2:]) for each in (node.inputs[0], node.output))
    kernel = node.attribute("kernel_shape") or sizes_of(node.inputs[1])[2:]
    totals = (np.array(new) - 1) * node.attribute("strides", 1) + kernel - old
    if totals.min() < 0:
        return None  # runtimes disagree on where the windows then start
    before = (totals + (mode == "SAME_LOWER")) // 2
    pads = (*before.tolist(), *(totals - before).tolist())
    return patch.remake(node, *node.inputs, auto_pad=None, pads=pads).outputs


@lowering("Gather")
def bound_indices(node: Node, patch: Patch) -> Value:
    """Indices are clipped to their valid range, for a converter that tries the model on noise."""
    table, indices = node.inputs
    size = sizes_of(table)[working_axis(node, patch.opset)]
    return patch.remake(node, table, patch.op.Clip(indices, -size, size - 1)).output


@lowering("AveragePool")
def pad_before_average(node: Node, patch: Patch) -> Value | None:
    """An average that counts its padding is one over data that is padded first."""
    pads = node.attribute("pads")
    if not pads or not node.attribute("count_include_pad") or node.attribute("ceil_mode"):
        return None
    half = len(pads) // 2
    padded = patch.op.Pad(node.inputs[0], pads=[0, 0, *pads[:half], 0, 0, *pads[half:]])
    return patch.remake(node, padded, pads=None, count_include_pad=None).output


@lowering("ReduceSum")
def sum_by_mean(node: Node, patch: Patch) -> Value | None:
    """A sum of floats along one axis is their mean times their number."""
    x, axis = node.inputs[0], working_axis(node, patch.opset)
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    mean = patch.op.ReduceMean(x, axes=[axis], keepdims=node.attribute("keepdims", 1))
    return patch.op.Mul(mean, sizes_of(x)[axis])


@lowering("Add", "Cast", "Div", "Gather", "Mod", "Mul", "Sub", "Unsqueeze")
def counter_as_scalar(node: Node, patch: Patch) -> Value:
    """A Loop's counter, which some runtimes give an axis, is reshaped to the scalar that it is."""
    inputs = (
        patch.op.Reshape(each, []) if is_counter(each, node) else each for each in node.inputs
    )
    return patch.remake(node, *inputs).output


def is_counter(value: Value, user: Node) -> bool:
    graphs = user.graph.ancestry() if user.graph else ()
    counters = (each.inputs[0] for each in graphs if each.owner and each.owner.op == "Loop")
    return value.fact.shape == () and value in counters


@lowering("Mul")
def constant_factor_last(node: Node, patch: Patch) -> Value | None:
    """In a product of two tensors and a number, the number comes last."""
    for outer, inner in (node.inputs, node.inputs[::-1]):
        if product := inner.made_only_by("Mul"):
            a, b, c = sorted([outer, *product.inputs], key=lambda each: scalar(each) is not None)
            return patch.op.Mul(patch.op.Mul(a, b), c) if scalar(c) is not None else None
    return None


@lowering("Add")
def subtract_negated(node: Node, patch: Patch) -> Value | None:
    """Adding a constant is subtracting its negative, which a runtime does not take for a bias."""
    x, bias = sorted(node.inputs, key=lambda each: each.tensor is not None)
    if bias.fact.dtype not in dtypes.FLOATS:
        return None
    return patch.op.Sub(x, number_like(patch, -bias.constant.array(), bias))


@lowering("Concat")
def copy_joined_inputs(node: Node, patch: Patch) -> Value:
    """The model's inputs pass through a product with 1 before they are joined."""
    parts = (
        each if each.producer or each.tensor else patch.op.Mul(each, 1) for each in node.inputs
    )
    return patch.remake(node, *parts).output
