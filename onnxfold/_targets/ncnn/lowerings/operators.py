"""Single ops in the forms that ncnn and its converter take."""

from itertools import pairwise

import numpy as np

from ...._base.limits import MAX_LOWERED_ELEMENTS
from ...._graph import EXIT, Node, Value, behind, downstream, dtypes
from ...._graph.op_kinds import BROADCASTING_OPS, RECURRENT_OPS, VIEW_OPS
from ...._rewrite.patch import Patch
from ...._rewrite.rules import Proposal, lowering
from ...._transforms.lower.as_floats import Floats, looked_up, rows_indexed
from ...._transforms.lower.low_rank import sizes_of, working_axis
from ..integers import COPYING_OPS
from ..recurrent import DIRECTIONS_LAST, JOINED_DIRECTIONS, has_usual_cell


@lowering("LayerNormalization")
def spell_out_zero_shift(b: Patch, node: Node) -> Proposal:
    """A LayerNormalization without a bias is given one of zeros."""
    x, scale = node.inputs[:2]
    bias = node.input(2) or b.constant_like(np.zeros(sizes_of(scale)), scale)
    return b.remake(node, x, scale, bias).outputs


@lowering(*RECURRENT_OPS)
def recurrence_as_exported(b: Patch, node: Node) -> list[Value] | None:
    """A recurrent layer gets the nodes that PyTorch writes after it, and then their inverse."""
    if node.output.absent or not has_usual_cell(node):
        return None
    steps, *states = b.remake(node, *node.inputs).outputs
    if node.attribute("direction") != "bidirectional":
        return [b.Unsqueeze(b.Squeeze(steps, axes=[1]), axes=[1]), *states]
    turned = b.Transpose(steps, perm=DIRECTIONS_LAST)
    parted = b.Reshape(b.Reshape(turned, JOINED_DIRECTIONS), sizes_of(turned))
    return [b.Transpose(parted, perm=DIRECTIONS_LAST), *states]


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
def multiply_in_a_batch_of_one(b: Patch, node: Node) -> Value | None:
    """Two matrices get a batch axis of 1, which a PRelu that changes nothing shows to pnnx."""
    if any(each.fact.rank != 2 or each.fact.dtype != dtypes.FLOAT for each in node.inputs):
        return None

    def batched(matrix: Value) -> Value:
        rows, columns = sizes_of(matrix)
        return b.PRelu(b.reshape(matrix, [1, rows, columns]), np.ones((rows, 1)))

    return b.reshape(b.MatMul(*map(batched, node.inputs)), sizes_of(node.output))


@lowering("Cast")
def cast_by_table(b: Patch, node: Node) -> Value | None:
    """An integer input that is also an index becomes a float by being looked up in a table."""
    (x,) = node.inputs
    if x.producer or node.output.fact.dtype != dtypes.FLOAT:
        return None
    rows = rows_indexed(x, node.graph)
    if rows is None or 2 * rows > MAX_LOWERED_ELEMENTS:
        return None
    numbers = np.roll(np.arange(-rows, rows), rows)  # a negative index counts from the end
    return looked_up(b, b.constant(numbers, dtypes.FLOAT), x)


@lowering("Cast")
def cast_by_powers(b: Patch, node: Node) -> Value | None:
    """A float becomes an integer output bit by bit, each through a Pow of an integer."""
    x, dtype = node.inputs[0], node.output.fact.dtype
    if x.fact.dtype != dtypes.FLOAT or dtype not in (dtypes.INT32, dtypes.INT64):
        return None
    if not _is_only_an_output(node.output):
        b.decline("more than the model's outputs read it")  # they are better given floats
    held = b.ranges.of(x)
    if held.low < 0 or held.high >= dtypes.EXACT_RANGES[dtypes.FLOAT][1] // 2:
        b.decline("it is not proved to be a small number from 0 up")
    count, total = max(int(held.high).bit_length(), 1), None
    quotients = [b.Floor(b.Mul(x, 0.5**power)) for power in reversed(range(count + 1))]
    for above, own in pairwise(quotients):
        # This is the bit plus 1. The Min hides that ncnn's power is not exact.
        digit = b.Min(b.Pow(b.constant(3, dtype), b.Sub(own, b.Mul(above, 2))), 2)
        total = b.Add(b.Add(total, total), digit) if total else digit
    return b.Sub(total, 2**count - 1)


@lowering("Concat")
def join_integers_as_floats(b: Patch, node: Node) -> Value | None:
    """Small integers that are joined into an output are joined as floats, and cast after that."""
    if node.output.fact.dtype not in (dtypes.INT32, dtypes.INT64):
        return None
    if b.ranges.of(node.output).magnitude >= dtypes.EXACT_RANGES[dtypes.FLOAT][1]:
        b.decline("its integers may be too large for float32 to hold exactly")
    floats = Floats(b).of(node.output)
    b.ranges.share(node.output, floats)
    return b.cast(floats, node.output.fact.dtype)


def _is_only_an_output(value: Value) -> bool:
    users = (user for each in downstream([value], VIEW_OPS) for user in each.users)
    return all(user.op in (EXIT, *VIEW_OPS) for user in users)


@lowering("Gather")
def bound_indices(b: Patch, node: Node) -> Value | None:
    """An input of indices is clipped to its table, for a converter that tries it on noise."""
    table, indices = node.inputs
    if table.tensor is None or behind(indices, COPYING_OPS).producer:
        return None
    size = sizes_of(table)[working_axis(node, b.opset)]
    return b.remake(node, table, b.Clip(indices, -size, size - 1)).output
