"""The steps of a GRU, an LSTM or an RNN, written out as MatMuls and activations."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._graph import Node, Value, integers
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_filled_with

_BIAS, LENGTHS, STATES, PEEPHOLES = 3, 4, (5, 6), 7  # positions among the inputs
_MAX_STEPS = 1000
USUAL_ACTIVATIONS = {
    "RNN": ("Tanh",),
    "GRU": ("Sigmoid", "Tanh"),
    "LSTM": ("Sigmoid", "Tanh", "Tanh"),
}
_PARAMETERS = {
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
}

_State: TypeAlias = list[Value]  # the hidden state, and for an LSTM the cell
Function: TypeAlias = Callable[[Value], Value]
Products: TypeAlias = Callable[[int, int], Function]
"""Gives what multiplies by the weights at one position among the inputs, for one direction."""


class _Cell(NamedTuple):
    """Holds what one direction does in each step. Each gate has columns of its own."""

    node: Node
    b: Patch
    size: int
    product: Function
    bias: Value
    peepholes: list[Value]
    activations: list[Function]

    def recur(self, hidden: Value) -> Value:
        return self.b.Add(self.product(hidden), self.bias)

    def gates(self, x: Value, count: int) -> list[Value]:
        return self.b.add_many("Split", count, x, split=[self.size] * count, axis=1)

    def activate(self, which: int, x: Value) -> Value:
        if (limit := self.node.attribute("clip")) is not None:
            x = self.b.Clip(x, min=-limit, max=limit)
        return self.activations[which](x)


def unrolled(b: Patch, node: Node, products: Products) -> list[Value]:
    """Give the outputs of a recurrent layer whose first axis is time."""
    steps = node.inputs[0].fact.dims[0]
    if not isinstance(steps, int):
        b.decline("the length of its sequence is dynamic")
    if steps not in range(1, _MAX_STEPS + 1):
        b.decline(f"it has {steps} steps, and only 1 to {_MAX_STEPS} are unrolled")
    lengths, within = node.input(LENGTHS), None
    if lengths and not is_filled_with(lengths, steps):
        within = b.Greater(b.unsqueeze(lengths, [1]), np.arange(steps).reshape(-1, 1, 1))
    backwards = {"reverse": [True], "bidirectional": [False, True]}
    runs = [
        _one_direction(b, node, products, side, range(steps)[:: -1 if is_backward else 1], within)
        for side, is_backward in enumerate(backwards.get(node.attribute("direction"), [False]))
    ]
    sequences, *finals = zip(*runs, strict=True)
    return [b.stack(sequences, 1), *map(b.stack, finals)]


def _one_direction(
    b: Patch, node: Node, products: Products, side: int, order: range, within: Value | None
) -> list[Value]:
    """Give every hidden state in the order of time, and then the last states.

    `within` says for each step and each sequence whether the step lies within its length.
    """
    x = node.inputs[0]
    inward, onward = (products(position, side) for position in (1, 2))
    size, columns = sorted(integers(node.inputs[2].fact.dims[1:]))  # in either layout
    bias = node.input(_BIAS) or b.constant_like(np.zeros((2, 2 * columns)), x)
    inward_bias, onward_bias = _parts(b, bias, side, 2)
    peepholes = _parts(b, given, side, 3) if (given := node.input(PEEPHOLES)) else []
    cell = _Cell(node, b, size, onward, onward_bias, peepholes, _activations(b, node, side))
    projected = b.Add(inward(x), inward_bias)
    positions = STATES if _kind(node) == "LSTM" else STATES[:1]
    state, history = [_initial(b, node, position, side, size) for position in positions], {}
    for step in order:
        before, state = state, _STEPS[_kind(node)](cell, b.Gather(projected, step), state)
        history[step] = state[0]
        if within:
            state = list(map(partial(b.Where, b.Gather(within, step)), state, before))
    sequence = b.stack([history[step] for step in sorted(history)])
    if within is None:
        return [sequence, *state]
    # As in onnxruntime, a sequence of no steps ends in zeros rather than in its initial state.
    finals = (b.Where(b.Gather(within, 0), each, 0) for each in state)
    return [b.Where(within, sequence, 0), *finals]


def _kind(node: Node) -> str:
    return node.op_type.removeprefix("DynamicQuantize")


def _parts(b: Patch, rows: Value, side: int, count: int) -> list[Value]:
    """Give the row of one direction in equal parts."""
    if rows.tensor is not None:
        return [b.constant(part) for part in np.split(rows.tensor.array()[side], count)]
    (length,) = integers(rows.fact.dims[1:])
    return b.add_many("Split", count, b.Gather(rows, side), split=[length // count] * count)


def _initial(b: Patch, node: Node, position: int, side: int, size: int) -> Value:
    if given := node.input(position):
        return b.Gather(given, side)
    x = node.inputs[0]
    return b.Expand(b.constant_like(0, x), b.vector([b.size_of(x, 1), size]))


def _activations(b: Patch, node: Node, side: int) -> list[Function]:
    """List those of one direction. The ones that take parameters use up the lists in order."""
    usual = USUAL_ACTIVATIONS[_kind(node)]
    names = node.attributes.get("activations") or usual * 2
    if not _PARAMETERS.keys() >= set(names) or len(names) < (side + 1) * len(usual):
        b.decline("its activations are not standard ops, one for each use")
    parameters: list[dict[str, float]] = [{} for _ in names]
    for key in ("alpha", "beta"):
        takers = [at for at, name in enumerate(names) if key in _PARAMETERS[name]]
        numbers = node.attributes.get(f"activation_{key}", ())
        # Runtimes differ in how they fill a short list, and in which entry an RNN reads.
        if takers and (len(numbers) != len(takers) or (node.op == "RNN" and takers[0])):
            b.decline(f"it does not give just one {key} for each activation that takes one")
        for at, number in zip(takers, numbers, strict=False):
            parameters[at][key] = number
    chosen = range(side * len(usual), (side + 1) * len(usual))
    return [partial(b.add, names[at], **parameters[at]) for at in chosen]


def _rnn_step(cell: _Cell, x: Value, state: _State) -> _State:
    return [cell.activate(0, cell.b.Add(x, cell.recur(state[0])))]


def _lstm_step(cell: _Cell, x: Value, state: _State) -> _State:
    b, (hidden, memory) = cell.b, state
    *gates, candidate = cell.gates(b.Add(x, cell.recur(hidden)), 4)

    def gate(which: int, seen: Value) -> Value:
        if cell.peepholes:
            return cell.activate(0, b.Add(gates[which], b.Mul(seen, cell.peepholes[which])))
        return cell.activate(0, gates[which])

    admit = gate(0, memory)
    retain = b.Sub(1, admit) if cell.node.attribute("input_forget") else gate(2, memory)
    memory = b.Add(b.Mul(retain, memory), b.Mul(admit, cell.activate(1, candidate)))
    return [b.Mul(gate(1, memory), cell.activations[2](memory)), memory]  # it is not clipped


def _gru_step(cell: _Cell, x: Value, state: _State) -> _State:
    b, (hidden,) = cell.b, state
    given, recurred = cell.gates(x, 3), cell.gates(cell.recur(hidden), 3)
    update, reset = (cell.activate(0, b.Add(given[gate], recurred[gate])) for gate in (0, 1))
    if cell.node.attribute("linear_before_reset"):
        remembered = b.Mul(reset, recurred[2])
    else:
        remembered = cell.gates(cell.recur(b.Mul(reset, hidden)), 3)[2]
    candidate = cell.activate(1, b.Add(given[2], remembered))
    return [b.Add(candidate, b.Mul(update, b.Sub(hidden, candidate)))]


_STEPS: dict[str, Callable[[_Cell, Value, _State], _State]] = {
    "RNN": _rnn_step,
    "GRU": _gru_step,
    "LSTM": _lstm_step,
}
