"""Lowerings of GRU, LSTM, RNN and ReverseSequence."""

from collections.abc import Callable

import numpy as np

from ..._graph import Node, Value, integers
from ..._graph.op_kinds import RECURRENT_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .low_rank import known_sizes
from .unrolled_cells import LENGTHS, STATES, Function, unrolled


@lowering(*RECURRENT_OPS)
def time_axis_first(b: Patch, node: Node) -> list[Value] | None:
    """A recurrence with the batch first is the usual one between Transposes."""
    return (
        _with_time_first(b, node, lambda twin: twin.outputs) if node.attribute("layout") else None
    )


def _with_time_first(
    b: Patch, node: Node, outputs_of: Callable[[Node], list[Value]]
) -> list[Value]:
    def moved(value: Value, *order: int) -> Value:
        return value if value.absent else b.Transpose(value, perm=order)

    inputs = (moved(v, 1, 0, 2) if i in (0, *STATES) else v for i, v in enumerate(node.inputs))
    steps, *states = outputs_of(b.remake(node, *inputs, layout=None))
    return [moved(steps, 2, 0, 1, 3), *(moved(state, 1, 0, 2) for state in states)]


@lowering(*RECURRENT_OPS)
def spell_out_hidden_size(b: Patch, node: Node) -> list[Value] | None:
    """A hidden_size that is left out is taken from the recurrent weights."""
    if "hidden_size" in node.attributes:
        return None
    (size,) = integers(node.inputs[2].fact.dims[2:])
    return b.remake(node, *node.inputs, hidden_size=size).outputs


@lowering(*RECURRENT_OPS)
def split_directions(b: Patch, node: Node) -> list[Value] | None:
    """A recurrence with other activations in each direction is a forward and a reverse one."""
    names, sides = node.attribute("activations", ()), []
    half = len(names) // 2
    if node.attribute("direction") != "bidirectional" or names[:half] == names[half:]:
        return None
    if node.attribute("activation_alpha") or node.attribute("activation_beta"):
        return None  # only some activations take one, so the lists have no halves
    if node.attribute("layout"):
        return None
    for side, direction in enumerate(("forward", "reverse")):
        inputs = (
            value if position in (0, LENGTHS) or value.absent else b.Gather(value, [side])
            for position, value in enumerate(node.inputs)
        )
        own = names[side * half :][:half]
        sides.append(b.remake(node, *inputs, direction=direction, activations=own).outputs)
    return [
        pair[0] if pair[0].absent else b.Concat(*pair, axis=0 if position else 1)
        for position, pair in enumerate(zip(*sides, strict=True))
    ]


@lowering(*RECURRENT_OPS)
def unroll_recurrence(b: Patch, node: Node) -> list[Value]:
    """A GRU, LSTM or RNN of a known length is written out, with one MatMul for each step."""

    def product(position: int, side: int) -> Function:
        weights = node.inputs[position]
        if weights.tensor is not None:
            matrix = b.constant(weights.tensor.array()[side].T)
        else:
            matrix = b.Transpose(b.Gather(weights, side), perm=[1, 0])
        return lambda x: b.MatMul(x, matrix)

    if node.attribute("layout"):
        return _with_time_first(b, node, lambda twin: unrolled(b, twin, product))
    return unrolled(b, node, product)


@lowering("ReverseSequence")
def reverse_by_gather(b: Patch, node: Node) -> Value:
    """A ReverseSequence whose lengths are constant and equal is a Gather."""
    x, lengths = node.inputs
    axis = node.attribute("time_axis")
    (size,), distinct = known_sizes([x.fact.dims[axis]]), np.unique(lengths.constant.array())
    if distinct.size != 1:
        b.decline("its sequences differ in length")
    turned = int(distinct[0])
    return b.Gather(x, [*reversed(range(turned)), *range(turned, size)], axis=axis)
