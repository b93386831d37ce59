"""Lowerings of GRU, LSTM, RNN and ReverseSequence."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._graph import Node, Unknown, Value, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering

_OPS = ("GRU", "LSTM", "RNN")
_LENGTHS, _STATES = 4, (5, 6)  # positions among the inputs
_MAX_STEPS = 1000
_UNDERSTOOD = {"hidden_size", "direction", "linear_before_reset", "activations"}
_ACTIVATIONS = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}


@lowering(*_OPS)
def time_axis_first(b: Patch, node: Node) -> list[Value] | None:
    """A recurrence with the batch first is the usual one between Transposes."""
    if not node.attribute("layout"):
        return None

    def moved(value: Value, *order: int) -> Value:
        return value if value.absent else b.Transpose(value, perm=order)

    inputs = (moved(v, 1, 0, 2) if i in (0, *_STATES) else v for i, v in enumerate(node.inputs))
    steps, *states = b.remake(node, *inputs, layout=None).outputs
    return [moved(steps, 2, 0, 1, 3), *(moved(state, 1, 0, 2) for state in states)]


@lowering(*_OPS)
def spell_out_hidden_size(b: Patch, node: Node) -> list[Value] | None:
    """The attribute hidden_size is the last size of the recurrent weights."""
    if "hidden_size" in node.attributes:
        return None
    (size,) = integers(node.inputs[2].fact.dims[2:])
    return b.remake(node, *node.inputs, hidden_size=size).outputs


@lowering(*_OPS)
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
    """The recurrent weights of one direction, with each gate's in columns of its own."""

    node: Node
    b: Patch
    weights: Value
    bias: Value

    def recur(self, hidden: Value) -> Value:
        return self.b.Add(self.b.MatMul(hidden, self.weights), self.bias)

    def gates(self, x: Value, count: int) -> list[Value]:
        (size,) = integers(self.weights.fact.dims[:1])
        return self.b.add_many("Split", count, x, split=[size] * count, axis=1)


@lowering("GRU", "LSTM", "RNN")
def unroll_recurrence(b: Patch, node: Node) -> list[Value] | None:
    """A GRU, LSTM or RNN of a known length is written out, with one MatMul for each step."""
    (steps,) = integers(node.inputs[0].fact.dims[:1])
    if steps not in range(1, _MAX_STEPS + 1) or not _is_plain(node, steps):
        return None
    backwards = {"reverse": [True], "bidirectional": [False, True]}
    runs = [
        _one_direction(b, node, side, range(steps)[:: -1 if is_backward else 1])
        for side, is_backward in enumerate(backwards.get(node.attribute("direction"), [False]))
    ]
    sequences, *finals = zip(*runs, strict=True)
    return [
        b.stack(sequences, 1),
        *(b.stack(states, 0) for states in finals),
    ]


def _is_plain(node: Node, steps: int) -> bool:
    if any(given and name not in _UNDERSTOOD for name, given in node.attributes.items()):
        return False
    if node.attribute("activations", ()) not in ((), *(_ACTIVATIONS[node.op] * n for n in (1, 2))):
        return False
    lengths, peepholes = node.input(4), node.input(7)
    return not peepholes and (lengths is None or lengths.constant.is_filled_with(steps))


def _one_direction(b: Patch, node: Node, side: int, order: range) -> list[Value]:
    """Every hidden state in the order of time, and then the last state."""
    x = node.inputs[0]
    inward, onward = (each.constant.array()[side].T for each in node.inputs[1:3])
    biases = (
        node.inputs[3].constant.array()[side] if node.input(3) else np.zeros(2 * onward.shape[1])
    )
    inward_bias, onward_bias = (b.constant_like(half, x) for half in np.split(biases, 2))
    cell = _Cell(node, b, b.constant(onward), onward_bias)
    projected = b.Add(b.MatMul(x, b.constant(inward)), inward_bias)
    positions = (5, 6) if node.op == "LSTM" else (5,)
    state, history = [_initial(b, node, position, side) for position in positions], {}
    for step in order:
        state = _STEPS[node.op](cell, b.Gather(projected, step), state)
        history[step] = state[0]
    return [b.stack(tuple(history[step] for step in sorted(history)), 0), *state]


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
    patch, (hidden,) = cell.b, state
    given, recurred = cell.gates(x, 3), cell.gates(cell.recur(hidden), 3)
    update, reset = (patch.Sigmoid(patch.Add(given[gate], recurred[gate])) for gate in (0, 1))
    if cell.node.attribute("linear_before_reset"):
        remembered = patch.Mul(reset, recurred[2])
    else:
        remembered = cell.gates(cell.recur(patch.Mul(reset, hidden)), 3)[2]
    candidate = patch.Tanh(patch.Add(given[2], remembered))
    return [patch.Add(candidate, patch.Mul(update, patch.Sub(hidden, candidate)))]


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
    (size,), distinct = integers((x.fact.dims[axis],)), np.unique(lengths.constant.array())
    if distinct.size != 1:
        raise Unknown
    turned = int(distinct[0])
    return b.Gather(x, [*reversed(range(turned)), *range(turned, size)], axis=axis)
