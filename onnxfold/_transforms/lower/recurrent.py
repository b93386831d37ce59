"""Lowerings of GRU, LSTM, RNN and ReverseSequence."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._graph import Node, Value, integers
from ..._graph.op_kinds import RECURRENT_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_filled_with
from ..._rewrite.rules import lowering
from .low_rank import known_sizes

_BIAS, _LENGTHS, _STATES, _PEEPHOLES = 3, 4, (5, 6), 7  # positions among the inputs
_MAX_STEPS = 1000
_UNDERSTOOD = {"hidden_size", "direction", "linear_before_reset", "activations"}
_ACTIVATIONS = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}


@lowering(*RECURRENT_OPS)
def time_axis_first(b: Patch, node: Node) -> list[Value] | None:
    """A recurrence with the batch first is the usual one between Transposes."""
    if not node.attribute("layout"):
        return None

    def moved(value: Value, *order: int) -> Value:
        return value if value.absent else b.Transpose(value, perm=order)

    inputs = (moved(v, 1, 0, 2) if i in (0, *_STATES) else v for i, v in enumerate(node.inputs))
    steps, *states = b.remake(node, *inputs, layout=None).outputs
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
            value if position in (0, _LENGTHS) or value.absent else b.Gather(value, [side])
            for position, value in enumerate(node.inputs)
        )
        own = names[side * half :][:half]
        sides.append(b.remake(node, *inputs, direction=direction, activations=own).outputs)
    return [
        pair[0] if pair[0].absent else b.Concat(*pair, axis=0 if position else 1)
        for position, pair in enumerate(zip(*sides, strict=True))
    ]


_State: TypeAlias = list[Value]  # the hidden state, and for an LSTM the cell


class _Cell(NamedTuple):
    """Holds the recurrent weights of one direction, with each gate's in columns of its own."""

    node: Node
    b: Patch
    weights: Value
    bias: Value

    def recur(self, hidden: Value) -> Value:
        return self.b.Add(self.b.MatMul(hidden, self.weights), self.bias)

    def gates(self, x: Value, count: int) -> list[Value]:
        (size,) = integers(self.weights.fact.dims[:1])
        return self.b.add_many("Split", count, x, split=[size] * count, axis=1)


@lowering(*RECURRENT_OPS)
def unroll_recurrence(b: Patch, node: Node) -> list[Value]:
    """A GRU, LSTM or RNN of a known length is written out, with one MatMul for each step."""
    steps, lengths = node.inputs[0].fact.dims[0], node.input(_LENGTHS)
    if not isinstance(steps, int):
        b.decline("the length of its sequence is dynamic")
    if steps not in range(1, _MAX_STEPS + 1):
        b.decline(f"it has {steps} steps, and only 1 to {_MAX_STEPS} are unrolled")
    if lengths and not is_filled_with(lengths, steps):
        b.decline("its sequences may have lengths of their own")
    if not _is_plain(node):
        b.decline("it has peepholes, other activations, or an attribute such as clip or layout")
    backwards = {"reverse": [True], "bidirectional": [False, True]}
    runs = [
        _one_direction(b, node, side, range(steps)[:: -1 if is_backward else 1])
        for side, is_backward in enumerate(backwards.get(node.attribute("direction"), [False]))
    ]
    sequences, *finals = zip(*runs, strict=True)
    return [b.stack(sequences, 1), *map(b.stack, finals)]


def _is_plain(node: Node) -> bool:
    if any(given and name not in _UNDERSTOOD for name, given in node.attributes.items()):
        return False
    usual, activations = _ACTIVATIONS[node.op], node.attribute("activations", ())
    return activations in ((), usual, usual * 2) and not node.input(_PEEPHOLES)


def _one_direction(b: Patch, node: Node, side: int, order: range) -> list[Value]:
    """Give every hidden state in the order of time, and then the last states."""
    x = node.inputs[0]
    inward, onward = (each.constant.array()[side].T for each in node.inputs[1:3])
    bias = node.input(_BIAS)
    biases = bias.constant.array()[side] if bias else np.zeros(2 * onward.shape[1])
    inward_bias, onward_bias = (b.constant_like(half, x) for half in np.split(biases, 2))
    cell = _Cell(node, b, b.constant(onward), onward_bias)
    projected = b.Add(b.MatMul(x, b.constant(inward)), inward_bias)
    positions = _STATES if node.op == "LSTM" else _STATES[:1]
    state, history = [_initial(b, node, position, side) for position in positions], {}
    for step in order:
        state = _STEPS[node.op](cell, b.Gather(projected, step), state)
        history[step] = state[0]
    return [b.stack([history[step] for step in sorted(history)]), *state]


def _initial(b: Patch, node: Node, position: int, side: int) -> Value:
    if given := node.input(position):
        return b.Gather(given, side)
    x, size = node.inputs[0], node.inputs[2].constant.shape[2]
    return b.Expand(b.constant_like(0, x), b.vector([b.size_of(x, 1), size]))


def _rnn_step(cell: _Cell, x: Value, state: _State) -> _State:
    b = cell.b
    return [b.Tanh(b.Add(x, cell.recur(state[0])))]


def _lstm_step(cell: _Cell, x: Value, state: _State) -> _State:
    b = cell.b
    *gates, candidate = cell.gates(b.Add(x, cell.recur(state[0])), 4)
    admit, emit, retain = map(b.Sigmoid, gates)
    memory = b.Add(b.Mul(retain, state[1]), b.Mul(admit, b.Tanh(candidate)))
    return [b.Mul(emit, b.Tanh(memory)), memory]


def _gru_step(cell: _Cell, x: Value, state: _State) -> _State:
    b, (hidden,) = cell.b, state
    given, recurred = cell.gates(x, 3), cell.gates(cell.recur(hidden), 3)
    update, reset = (b.Sigmoid(b.Add(given[gate], recurred[gate])) for gate in (0, 1))
    if cell.node.attribute("linear_before_reset"):
        remembered = b.Mul(reset, recurred[2])
    else:
        remembered = cell.gates(cell.recur(b.Mul(reset, hidden)), 3)[2]
    candidate = b.Tanh(b.Add(given[2], remembered))
    return [b.Add(candidate, b.Mul(update, b.Sub(hidden, candidate)))]


_STEPS: dict[str, Callable[[_Cell, Value, _State], _State]] = {
    "RNN": _rnn_step,
    "GRU": _gru_step,
    "LSTM": _lstm_step,
}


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
