"""A node's form in another opset, and the registry of what changed between opsets."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias

from ..._graph import Array, Node, Tensor, Value


class NoForm(Exception):  # noqa: N818
    """Says why the other opset has no single node for this one, which the message calls "it"."""


class Form:
    """Holds what a node will be in the other opset. The node stays as it is until `apply`."""

    def __init__(self, node: Node) -> None:
        self.node, self.op = node, node.op
        self.inputs, self.attributes = list(node.inputs), dict(node.attributes)
        self.outputs = list(node.outputs)
        self.afterwards: Callable[[Node], None] | None = None

    @property
    def data(self) -> Value:
        return self.inputs[0]

    def input(self, position: int) -> Value | None:
        given = position < len(self.inputs) and not self.inputs[position].absent
        return self.inputs[position] if given else None

    def take(self, position: int) -> Value | None:
        """Remove an input."""
        if value := self.input(position):
            self.inputs[position] = Value.omitted()
        return value

    def put(self, position: int, numbers: Any, dtype: int) -> None:
        """Make a constant an input."""
        if not dtype:
            raise NoForm("the type of its data is not known")
        self.inputs += [Value.omitted() for _ in range(position + 1 - len(self.inputs))]
        self.inputs[position] = Value(tensor=Tensor.of(numbers, dtype))

    def trim(self) -> None:
        """Remove the absent inputs and outputs at the end."""
        for values in (self.inputs, self.outputs):
            while values and values[-1].absent:
                values.pop()

    @property
    def differs(self) -> bool:
        node = self.node
        before = (node.op, node.inputs, node.outputs, node.attributes, None)
        return before != (self.op, self.inputs, self.outputs, self.attributes, self.afterwards)

    def apply(self) -> None:
        node = self.node
        node.op = node.op_type = self.op
        node.attributes, node.outputs = self.attributes, self.outputs
        node.set_inputs(self.inputs)
        if self.afterwards:
            self.afterwards(node)


def known(value: Value, name: str) -> Array:
    """Return the elements of an input that the other opset needs as a constant."""
    tensor = value.tensor or value.fact.as_tensor()
    if tensor is None:
        raise NoForm(f"its input '{name}' is computed at run time")
    return tensor.array()


Change: TypeAlias = Callable[[Form], None]


class Changes:
    """Registers, as a decorator, what to do to a form that crosses a version of its op."""

    def __init__(self) -> None:
        self.at: dict[tuple[str, int], list[Change]] = defaultdict(list)

    def __call__(self, version: int, *ops: str) -> Callable[[Change], Change]:
        def register(change: Change) -> Change:
            for op in ops:
                self.at[op, version].append(change)
            return change

        return register


up_to, down_from = Changes(), Changes()


def refusing(reason: str) -> Change:
    """Make the change for an op that has no form beyond a version."""

    def change(form: Form) -> None:
        raise NoForm(reason)

    return change


def refusing_values(name: str, *values: str) -> Change:
    """Make the change for an attribute that lacks these values beyond a version."""

    def change(form: Form) -> None:
        if (given := form.attributes.get(name)) in values:
            raise NoForm(f"it has {name} '{given}'")

    return change


def dropping(name: str) -> Change:
    """Make the change for an attribute that has no effect on any node that has a form."""
    return lambda form: form.attributes.pop(name, None)
