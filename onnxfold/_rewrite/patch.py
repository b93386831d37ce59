"""A proposed change: new nodes, and the values that they stand in for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple

from .._base.limits import KIB
from .._graph import (
    EXIT,
    Graph,
    Node,
    Tensor,
    Unknown,
    Value,
    can_relay,
    copy_node,
    dtypes,
    inherit,
    make_node,
    prune,
    schema,
)
from .._shapes import Propagator
from .._storage import Spill
from .mistakes import check_spelling
from .operators import Operators
from .profile import Profile, Violation
from .ranges import Ranges

GROWTH_PER_NODE = 16 * KIB  # how much larger the file may get for each node that goes


class Workspace(NamedTuple):
    """What all the patches of one sweep share."""

    facts: Propagator
    profile: Profile
    spill: Spill
    growth: int
    memo: dict[Node, Any]  # what a rule has worked out about a node that the sweep has passed
    ranges: Ranges


class Swap(NamedTuple):
    old: Value
    new: Value
    user: Node | None = None  # None for all


class Patch:
    """New nodes go in front of `anchor`. They vanish unless the gate commits the patch."""

    def __init__(self, workspace: Workspace, subject: Node) -> None:
        self._facts, self.profile, self._spill, self.growth, self.memo, self.ranges = workspace
        self.context, self.opset = self._facts.context, self.profile.opset
        self.subject = self.anchor = subject
        self.violations: Sequence[Violation] = ()  # of the subject, for a lowering to end
        self.added: list[Node] = []
        self.moved: list[Node] = []  # those of `added` that only come from a subgraph
        self.swaps: list[Swap] = []
        self.actions: list[Callable[[], object]] = []

    # Building

    @property
    def op(self) -> Operators:
        """`patch.op.Mul(x, 0.5)`: like `add`, with numbers for constants."""
        return Operators(self.add, self.constant, self.opset)

    def add(self, op: str, *inputs: Value, **parameters: Any) -> Value:
        """A new node's output. A parameter may be an attribute or an input, as the opset has it."""
        return self.add_many(op, 1, *inputs, **parameters)[0]

    def add_many(self, op: str, outputs: int, *inputs: Value, **parameters: Any) -> list[Value]:
        check_spelling(op, parameters)
        return self.insert(make_node(op, inputs, parameters, self.opset, outputs)).outputs

    def remake(self, node: Node, *inputs: Value, op: str = "", **changes: Any) -> Node:
        """A node like this one, with other inputs and attributes. None removes an attribute."""
        if op or node.is_standard:
            check_spelling(op or node.op, (k for k, v in changes.items() if v is not None))
        attributes = {k: v for k, v in (node.attributes | changes).items() if v is not None}
        found = schema(op, self.opset) if op else None
        if found and not attributes.keys() <= found.attributes.keys():
            raise Unknown  # the attribute came with a later opset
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

    def move_out(self, inner: Node, renamed: dict[Value, Value]) -> Node:
        """A copy of a subgraph's node. It was there before, so it need not be legal."""
        self.moved.append(self.insert(copy_node(inner, renamed)))
        return self.moved[-1]

    def inline(self, graph: Graph, inputs: Sequence[Value] = ()) -> list[Value]:
        """The outputs of a copy of a subgraph's nodes."""
        if graph.stored or any(node.kept for node in graph.walk()):
            raise Unknown
        renamed = dict(zip(graph.inputs, inputs, strict=True))
        for node in graph:
            self.move_out(node, renamed)
        return [renamed.get(value, value) for value in graph.outputs]

    def within(self, graph: Graph) -> Patch:
        """For writing the body of a node that this patch is going to add."""
        inner = copy(self)
        inner.anchor, inner.added = graph.exit, []
        return inner

    def constant(self, values: Any, dtype: int | None = None, name: str = "") -> Value:
        return Value(name, self._spill.keep(Tensor.of(values, dtype)))

    def ints(self, values: int | Sequence[int]) -> Value:
        return self.constant(values, dtypes.INT64)

    def size_of(self, value: Value, axis: int) -> Value:
        """A vector of one size, which is a constant if it is known."""
        return self.op.Gather(self.op.Shape(value), [value.fact.axis(axis)])

    # Saying what changes

    def replace(self, node: Node, values: Sequence[Value]) -> None:
        """These stand in for the outputs of the anchor, or of a node after it."""
        pairs = zip(node.outputs, values, strict=False)
        self.swaps += [Swap(old, new) for old, new in pairs if not old.absent]

    def replace_earlier(self, old: Value, new: Value) -> None:
        """For a value that is made before the anchor: only its users after that read `new`."""
        before, node = set[Node](), old.producer
        if node is None or node.graph is not self.anchor.graph:
            raise Unknown
        while node is not self.anchor.next:
            before.update(node.walk())
            node = node.next
        self.swaps += [Swap(old, new, user) for user in old.users if user not in before]

    def rewire(self, user: Node, old: Value, new: Value) -> None:
        self.swaps.append(Swap(old, new, user))

    def then(self, action: Callable[[], object]) -> None:
        """A change in place that values cannot say, made only if the patch is committed."""
        self.actions.append(action)

    # Asking

    @property
    def cannot_run(self) -> set[Graph]:
        """The subgraphs that are sure to fail if they run."""
        return self._facts.cannot_run

    def may_rewrite(self, weight: Value) -> bool:
        """Whether a changed copy of a constant leaves the file about its size."""
        return len(weight.users) == 1 or weight.constant.nbytes <= self.growth

    def must_stay(self, value: Value) -> bool:
        return must_stay(value, self.opset)

    # For the gate

    def rewired(self) -> list[Node]:
        """The nodes that will read other values."""
        users = (each for old, _, user in self.swaps for each in ([user] if user else old.users))
        return list(dict.fromkeys(users))

    def displaced(self) -> set[Node]:
        """The nodes that made the old values, and those that only they read."""
        pending = [swap.old.producer for swap in self.swaps if swap.old.producer]
        gone = set(pending)
        while pending:
            for maker in (value.producer for value in pending.pop().inputs):
                if maker and maker not in gone:
                    if all(gone.issuperset(value.users) for value in maker.outputs):
                        gone.add(maker)
                        pending.append(maker)
        return gone

    @contextmanager
    def on_trial(self) -> Iterator[None]:
        """For a while the users read the new values."""
        inputs = {user: list(user.inputs) for user in self.rewired()}
        self._swap()
        try:
            yield
        finally:
            for user, values in inputs.items():
                user.set_inputs(values)

    def apply(self) -> None:
        """Afterwards `added` holds the new nodes that are in use."""
        for old, new, user in self.swaps:
            if old.producer or user is None:
                inherit(new, old)
        if self.swaps and self.swaps[0].old.producer is self.subject:
            heir = self.swaps[0].new.producer
            if heir and not heir.name and heir in self.added:
                heir.name, heir.notes = self.subject.name, self.subject.notes
        self._swap()
        for action in self.actions:
            action()
        prune([*self.added, *(value.producer for swap in self.swaps for value in swap[:2])])
        self.added = [node for node in self.added if node.graph]

    def discard(self) -> None:
        prune(self.added)
        self.added, self.moved, self.swaps, self.actions = [], [], [], []
        self.anchor = self.subject

    def _swap(self) -> None:
        for old, new, user in self.swaps:
            if user is None:
                old.replace_with(new)
            else:
                user.replace_input(old, new)


def must_stay(value: Value, opset: int) -> bool:
    """Whether a value is an output that no Identity could stand in for."""
    return not can_relay(value, opset) and any(user.op == EXIT for user in value.users)
