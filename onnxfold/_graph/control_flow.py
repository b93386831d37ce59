"""Views of If, Loop and Scan, which name their parts so that no rule counts positions.

Making a view of a malformed node raises Unknown. The methods that add and drop change the node in
place, so a rule calls them on a `copy_node` that it then inserts.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeVar

from onnx import ValueInfoProto

from .core import Graph, Node, Value
from .editing import prune
from .fact import Unknown

_T = TypeVar("_T")


class State(NamedTuple):
    """A value that is carried from one iteration to the next."""

    initial: Value  # the node's input
    before: Value  # the body's input
    after: Value  # the body's output
    final: Value  # the node's output


class ScanInput(NamedTuple):
    """A tensor of which each iteration gets one item."""

    stack: Value  # the node's input
    item: Value  # the body's input
    axis: int
    is_reversed: bool


class ScanOutput(NamedTuple):
    """A tensor to which each iteration gives one item."""

    stack: Value  # the node's output
    item: Value  # the body's output
    axis: int = 0
    is_reversed: bool = False


class If:
    """A node that runs one of two branches."""

    def __init__(self, node: Node) -> None:
        self.node, self.condition = node, node.inputs[0]
        self.then_branch: Graph = node.attribute("then_branch")
        self.else_branch: Graph = node.attribute("else_branch")
        self.branches = self.then_branch, self.else_branch
        if any(each.inputs or len(each.outputs) != len(node.outputs) for each in self.branches):
            raise Unknown("the branches do not fit the If")

    @property
    def choices(self) -> list[tuple[Value, Value]]:
        """For each output, the value that it is if the condition holds, and if it does not."""
        return list(zip(self.then_branch.outputs, self.else_branch.outputs, strict=True))

    def add_output(self, if_true: Value, if_false: Value) -> Value:
        """Add a last output, and return it."""
        for branch, value in zip(self.branches, (if_true, if_false), strict=True):
            _insert_result(branch, len(branch.outputs), value)
        return _insert_output(self.node, len(self.node.outputs))

    def drop_outputs(self, positions: Collection[int]) -> None:
        """Remove these outputs of the node, and the nodes that only they need."""
        for branch in self.node.subgraphs:
            _drop_results(branch, positions)
        self.node.outputs = _without(self.node.outputs, positions)


class _Iterating:
    """What Loop and Scan share. The outputs of both are the states, and then the scan outputs."""

    _leading_inputs = 0  # of the node and of the body, before the states
    _leading_results = 0  # of the body

    def __init__(self, node: Node) -> None:
        self.node = node
        self.body: Graph = node.attribute("body")
        takes_the_inputs = len(self.body.inputs) == len(node.inputs)
        gives_the_outputs = len(self.body.outputs) == self._leading_results + len(node.outputs)
        gives_the_states = 0 <= self._state_count <= len(node.outputs)
        if not (takes_the_inputs and gives_the_outputs and gives_the_states):
            raise Unknown(f"the body does not fit the {node.op}")

    @property
    def _state_count(self) -> int:
        scanned: int = self.node.attribute("num_scan_inputs", 0)
        return len(self.node.inputs) - self._leading_inputs - scanned

    @property
    def results(self) -> list[Value]:
        """The body's output for each output of the node."""
        return self.body.outputs[self._leading_results :]

    @property
    def states(self) -> list[State]:
        """The carried values. Each has the same position here as among the node's outputs."""
        own = slice(self._leading_inputs, self._leading_inputs + self._state_count)
        parts = self.node.inputs[own], self.body.inputs[own], self.results, self.node.outputs
        return list(map(State, *parts))

    @property
    def scan_outputs(self) -> list[ScanOutput]:
        """The outputs after the states."""
        stacks, items = self.node.outputs[self._state_count :], self.results[self._state_count :]
        return list(map(ScanOutput, stacks, items, *self._layout("output", len(stacks))))

    def add_state(self, initial: Value, before: Value, after: Value) -> Value:
        """Add a last state and return its final value. `before` is a new value for the body."""
        position, inputs = self._state_count, list(self.node.inputs)
        inputs.insert(self._leading_inputs + position, initial)
        self.node.set_inputs(inputs)
        self.body.inputs.insert(self._leading_inputs + position, before)
        _insert_result(self.body, self._leading_results + position, after)
        final = _insert_output(self.node, position)
        final.fact = before.fact
        return final

    def drop_outputs(self, positions: Collection[int]) -> None:
        """Remove these states and scan outputs, and the nodes that only they need.

        No other node of the body may read a state that goes.
        """
        node, count = self.node, self._state_count
        for name in ("scan_output_axes", "scan_output_directions"):
            if rest := _without(node.attributes.pop(name, ()), [p - count for p in positions]):
                node.attributes[name] = tuple(rest)
        _drop_results(self.body, [self._leading_results + each for each in positions])
        inputs = [self._leading_inputs + each for each in positions if each < count]
        self.body.inputs = _without(self.body.inputs, inputs)
        node.set_inputs(_without(node.inputs, inputs))
        node.outputs = _without(node.outputs, positions)

    def _layout(self, side: str, count: int) -> tuple[Sequence[int], list[bool]]:
        axes = self.node.attribute(f"scan_{side}_axes") or [0] * count
        directions = self.node.attribute(f"scan_{side}_directions") or [0] * count
        return axes, list(map(bool, directions))


class Loop(_Iterating):
    """A node that runs its body up to `limit` times, for as long as the condition holds."""

    _leading_inputs, _leading_results = 2, 1

    @property
    def limit(self) -> Value | None:
        return self.node.input(0)

    @property
    def initial_condition(self) -> Value | None:
        return self.node.input(1)

    @property
    def counter(self) -> Value:
        """The body's input that counts the iterations from 0."""
        return self.body.inputs[0]

    @property
    def condition_before(self) -> Value:
        return self.body.inputs[1]

    @property
    def condition_after(self) -> Value:
        """The body's output that says whether to go on."""
        return self.body.outputs[0]

    def add_scan_output(self, item: Value) -> Value:
        """Add a last output that stacks a value of the body, and return it."""
        _insert_result(self.body, len(self.body.outputs), item)
        return _insert_output(self.node, len(self.node.outputs))


class Scan(_Iterating):
    """A node that runs its body once for each item of its scan inputs.

    The Scan of opset 8, which scans a batch and has one more input, counts as malformed.
    """

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        counts = {
            "input": node.attribute("num_scan_inputs"),
            "output": len(node.outputs) - self._state_count,
        }
        if counts["input"] < 1:
            raise Unknown("the Scan has no scan input")
        for side, count in counts.items():
            if any(len(listed) != count for listed in self._layout(side, count)):
                raise Unknown(f"the Scan lacks an axis or a direction for some scan {side}")

    @property
    def scan_inputs(self) -> list[ScanInput]:
        """The inputs after the states."""
        stacks, items = self.node.inputs[self._state_count :], self.body.inputs[self._state_count :]
        return list(map(ScanInput, stacks, items, *self._layout("input", len(stacks))))


def _insert_output(node: Node, position: int) -> Value:
    value = Value()
    value.producer = node
    node.outputs.insert(position, value)
    return value


def _insert_result(graph: Graph, position: int, value: Value) -> None:
    outputs, declared = list(graph.outputs), list(graph.declared_outputs)
    outputs.insert(position, value)
    declared.insert(position, ValueInfoProto())
    graph.set_outputs(outputs, declared)


def _drop_results(graph: Graph, positions: Collection[int]) -> None:
    producers = [graph.outputs[position].producer for position in positions]
    graph.set_outputs(
        _without(graph.outputs, positions), _without(graph.declared_outputs, positions)
    )
    prune(producers)


def _without(items: Sequence[_T], positions: Collection[int]) -> list[_T]:
    return [item for position, item in enumerate(items) if position not in positions]
