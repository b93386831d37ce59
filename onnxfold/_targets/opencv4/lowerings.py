"""The lowerings that only OpenCV 4 needs."""

import numpy as np

from ..._graph import Node, Value, dtypes, integers, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering
from ..._transforms.lower.low_rank import sizes_of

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


@lowering("MatMul")
def repeat_constant_matrices(b: Patch, node: Node) -> Value | None:
    """Constant matrices are written out for each of the matrices that they multiply."""
    x, weights = node.inputs
    if min(x.fact.rank, weights.fact.rank) < 2:
        return None
    shape = (*integers(node.output.fact.dims[:-2]), *weights.constant.shape[-2:])
    repeated = np.broadcast_to(weights.constant.array(), shape)
    return b.MatMul(x, repeated) if repeated.size <= _MAX_REPEATED else None


@lowering("Cast")
def truncate_before_cast(b: Patch, node: Node) -> Value | None:
    """Floats are rounded towards 0 before they are cast to integers."""
    (x,) = node.inputs
    if node.output.fact.dtype not in dtypes.INTEGER_RANGES.keys() - {dtypes.BOOL}:
        return None
    return b.remake(node, b.Mul(b.Floor(b.Abs(x)), b.Sign(x))).output


@lowering("Concat")
def copy_joined_inputs(b: Patch, node: Node) -> Value:
    """The model's inputs pass through a product with 1 before they are joined."""
    parts = (each if each.producer or each.tensor else b.Mul(each, 1) for each in node.inputs)
    return b.remake(node, *parts).output
