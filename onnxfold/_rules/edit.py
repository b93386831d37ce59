"""What a rule builds its proposal with."""

from collections.abc import Sequence
from typing import Any

from .._base.limits import KIB
from .._graph import EXIT, Node, Tensor, Value, accepts, can_relay, dtypes, make_node, prune
from .._shapes import Propagator
from .._storage import Spill

GROWTH_PER_NODE = 16 * KIB  # how much larger the file may get for each node that goes


class Edit:
    """Adds nodes in front of the one being rewritten. They vanish unless the driver commits."""

    def __init__(self, facts: Propagator, spill: Spill, fold_limit: int | None) -> None:
        self.context, self.opset = facts.context, facts.model.opset
        self._facts, self._spill = facts, spill
        self.growth = GROWTH_PER_NODE if fold_limit is None else fold_limit
        self.doomed = facts.doomed
        self.added: list[Node] = []
        self.anchor = facts.model.graph.exit

    def add(self, op: str, *inputs: Value, **parameters: Any) -> Value:
        """A new node's output. A parameter may be an attribute or an input, as the opset has it."""
        return self.add_many(op, 1, *inputs, **parameters)[0]

    def add_many(self, op: str, outputs: int, *inputs: Value, **parameters: Any) -> list[Value]:
        return self.insert(make_node(op, inputs, parameters, self.opset, outputs)).outputs

    def remake(self, node: Node, *inputs: Value, op: str = "", **changes: Any) -> Node:
        """A node like this one, with other inputs and attributes. None removes an attribute."""
        attributes = {k: v for k, v in (node.attributes | changes).items() if v is not None}
        given = list(inputs)
        while given and given[-1].absent:
            given.pop()
        outputs = [Value.omitted() if value.absent else Value() for value in node.outputs]
        twin = Node(op or node.op, given, outputs, attributes, node.name)
        twin.notes = node.notes
        return self.insert(twin)

    def insert(self, node: Node) -> Node:
        assert self.anchor.graph
        self.added.append(self.anchor.graph.insert(node, before=self.anchor))
        if not node.subgraphs:
            self._facts.infer_proposal(node)
        return node

    def constant(self, values: Any, dtype: int | None = None, name: str = "") -> Value:
        return Value(name, self._spill.keep(Tensor.of(values, dtype)))

    def ints(self, values: int | Sequence[int]) -> Value:
        return self.constant(values, dtypes.INT64)

    def supports(self, op: str, dtype: int) -> bool:
        return accepts(op, self.opset, dtype)

    def may_rewrite(self, weight: Value) -> bool:
        """Whether a changed copy of a constant leaves the file about its size."""
        return len(weight.users) == 1 or weight.constant.nbytes <= self.growth

    def must_stay(self, value: Value) -> bool:
        """Whether a value is an output that no Identity could stand in for."""
        return not can_relay(value, self.opset) and any(user.op == EXIT for user in value.users)

    def discard(self) -> None:
        """Remove whatever was added and is not in use."""
        prune(self.added)
        self.added = []
