"""Equal ways of writing a node, for importers that match only some of them."""

from functools import partial, reduce
from typing import Any

import numpy as np

from ..._graph import Node, Value, dtypes, integers, operand, operand_ints
from ..._graph.op_kinds import BROADCASTING_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import Proposal, lowering
from ..._shapes.ops.layout import permutation
from .low_rank import sizes_of, working_axis

_MAX_FACTORS = 8
_MAX_REPEATED = 2**20  # elements


@lowering("Unsqueeze")
def unsqueeze_one_by_one(b: Patch, node: Node) -> Value:
    """An Unsqueeze of several axes is a Reshape, or else one Unsqueeze for each."""
    x, result = node.inputs[0], node.output.fact
    if result.size:
        return b.reshape(x, sizes_of(node.output))
    for axis in sorted(map(result.axis, operand_ints(node, "axes") or ())):
        x = b.unsqueeze(x, [axis])
    return x


@lowering(*BROADCASTING_OPS, "Expand")
def align_ranks(b: Patch, node: Node) -> Value:
    """Operands are given the rank of the result, and at least two axes."""
    rank = max(node.output.fact.rank, 2)
    operands = node.inputs[:1] if node.op == "Expand" else node.inputs
    aligned = [b.unsqueeze(each, range(rank - each.fact.rank)) for each in operands]
    result = b.remake(node, *aligned, *node.inputs[len(operands) :]).output
    return result if rank == node.output.fact.rank else b.reshape(result, sizes_of(node.output))


@lowering(*BROADCASTING_OPS)
def share_constant_across_batch(b: Patch, node: Node) -> Value | None:
    """A constant that is the same all along its first axis is broadcast along it instead."""

    def shared(value: Value) -> Value:
        if value.tensor is None or not value.fact.rank:
            return value
        array = value.tensor.array()
        is_same = array.tobytes() == array[:1].tobytes() * len(array)  # -0 is not 0
        return b.constant(array[:1]) if is_same else value

    result = b.remake(node, *map(shared, node.inputs)).output
    return result if result.fact.dims == node.output.fact.dims else None


@lowering("MatMul")
def repeat_constant_matrices(b: Patch, node: Node) -> Value | None:
    """Constant matrices are written out for each of the matrices that they multiply."""
    x, weights = node.inputs
    if min(x.fact.rank, weights.fact.rank) < 2:
        return None
    shape = (*integers(node.output.fact.dims[:-2]), *weights.constant.shape[-2:])
    repeated = np.broadcast_to(weights.constant.array(), shape)
    return b.MatMul(x, repeated) if repeated.size <= _MAX_REPEATED else None


@lowering("Expand")
def expand_by_ones(b: Patch, node: Node) -> Value | None:
    """An Expand of floats along the first axis is a product with ones."""
    x, result = node.inputs[0], sizes_of(node.output)
    sizes = (1,) * (len(result) - x.fact.rank) + sizes_of(x)
    if x.fact.dtype not in dtypes.FLOATS or sizes[:1] == result[:1]:
        return None
    return b.Mul(x, np.ones(np.floor_divide(result, sizes)))


@lowering("Gather", "Pad", "Slice", "Split", "Transpose")
def spell_out_axes(b: Patch, node: Node) -> Proposal:
    """Default axes, the sizes of a Split and the mode of a Pad are written out."""
    if node.op == "Slice":
        bounds = {name: operand_ints(node, name) for name in ("starts", "ends", "axes", "steps")}
        bounds["axes"] = bounds["axes"] or tuple(range(len(bounds["starts"] or ())))
        return b.Slice(node.inputs[0], **bounds)
    if node.op == "Split" and not operand(node, "split"):
        axis = working_axis(node, b.opset)
        sizes = integers(tuple(each.fact.dims[axis] for each in node.outputs))
        return b.add_many("Split", len(sizes), node.inputs[0], axis=axis, split=sizes)
    defaults: dict[str, Any] = {"mode": "constant"} if node.op == "Pad" else {"axis": 0}
    if node.op == "Transpose":
        defaults = {"perm": permutation(node)}
    return b.remake(node, *node.inputs, **(defaults | node.attributes)).outputs


@lowering("GRU")
def spell_out_zero_state(b: Patch, node: Node) -> Proposal:
    """A GRU is given the bias and the initial state of zeros that it leaves out."""
    x, weights, recurrence = node.inputs[:3]
    directions, gates, hidden = sizes_of(recurrence)
    if node.attribute("layout"):
        return None
    shape = (directions, *integers(x.fact.dims[1:2]), hidden)
    bias = node.input(3) or b.constant_like(np.zeros((directions, 2 * gates)), x)
    lengths = node.input(4) or Value.omitted()
    state = node.input(5) or b.constant_like(np.zeros(shape), x)
    return b.remake(node, x, weights, recurrence, bias, lengths, state).outputs


@lowering("LayerNormalization")
def spell_out_zero_shift(b: Patch, node: Node) -> Proposal:
    """A LayerNormalization without a bias is given one of zeros."""
    x, scale = node.inputs[:2]
    bias = node.input(2) or b.constant_like(np.zeros(sizes_of(scale)), scale)
    return b.remake(node, x, scale, bias).outputs


@lowering("Cast")
def truncate_before_cast(b: Patch, node: Node) -> Value | None:
    """Floats are rounded towards 0 before they are cast to integers."""
    (x,) = node.inputs
    if node.output.fact.dtype not in dtypes.INTEGER_RANGES.keys() - {dtypes.BOOL}:
        return None
    return b.remake(node, b.Mul(b.Floor(b.Abs(x)), b.Sign(x))).output


@lowering("Max", "Min")
def extremes_in_pairs(b: Patch, node: Node) -> Value:
    """A Max or a Min of any number of operands is a chain of those of two."""
    return reduce(partial(b.add, node.op), node.inputs)


@lowering("Pow")
def power_as_products(b: Patch, node: Node) -> Value | None:
    """A small whole power is a chain of products."""
    x, exponent = node.inputs[0], scalar(node.inputs[1]) or 0
    if exponent not in range(2, _MAX_FACTORS + 1) or node.inputs[1].fact.rank > x.fact.rank:
        return None
    return reduce(b.Mul, [x] * int(exponent))


@lowering("ReduceSum")
def sum_by_mean(b: Patch, node: Node) -> Value | None:
    """A sum of floats along one axis is their mean times their number."""
    x, axis = node.inputs[0], working_axis(node, b.opset)
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    mean = b.ReduceMean(x, axes=[axis], keepdims=node.attribute("keepdims"))
    return b.Mul(mean, sizes_of(x)[axis])


@lowering("Add", "Cast", "Div", "Gather", "Mod", "Mul", "Sub", "Unsqueeze")
def counter_as_scalar(b: Patch, node: Node) -> Value:
    """A Loop's counter, which some runtimes give an axis, is reshaped to the scalar that it is."""
    inputs = (b.Reshape(each, []) if is_counter(each, node) else each for each in node.inputs)
    return b.remake(node, *inputs).output


def is_counter(value: Value, user: Node) -> bool:
    graphs = user.graph.ancestry() if user.graph else ()
    counters = (each.inputs[0] for each in graphs if each.owner and each.owner.op == "Loop")
    return value.fact.shape == () and value in counters


@lowering("Mul")
def constant_factor_last(b: Patch, node: Node) -> Value | None:
    """In a product of two tensors and a number, the number comes last."""
    for outer, inner in (node.inputs, node.inputs[::-1]):
        if product := inner.made_only_by("Mul"):
            *others, last = sorted(
                [outer, *product.inputs], key=lambda each: scalar(each) is not None
            )
            return b.Mul(b.Mul(*others), last) if scalar(last) is not None else None
    return None


@lowering("Add")
def subtract_negated(b: Patch, node: Node) -> Value | None:
    """Adding a constant is subtracting its negative, which a runtime does not take for a bias."""
    x, bias = sorted(node.inputs, key=lambda each: each.tensor is not None)
    if bias.fact.dtype not in dtypes.FLOATS:
        return None
    return b.Sub(x, b.constant_like(-bias.constant.array(), bias))


@lowering("Concat")
def copy_joined_inputs(b: Patch, node: Node) -> Value:
    """The model's inputs pass through a product with 1 before they are joined."""
    parts = (each if each.producer or each.tensor else b.Mul(each, 1) for each in node.inputs)
    return b.remake(node, *parts).output
