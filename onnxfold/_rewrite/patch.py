"""A proposed change: new nodes, and the values that they stand in for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from .._base.limits import KIB
from .._graph import (
    EXIT,
    Fact,
    Graph,
    Loop,
    Model,
    Node,
    Unknown,
    Value,
    can_relay,
    copy_node,
    inherit,
    integers,
    prune,
)
from .._shapes import Assumption, Propagator
from .._storage import Spill
from .builder import Builder
from .profile import Profile, Violation
from .ranges import Ranges

if TYPE_CHECKING:
    from .rules import Rule

GROWTH_PER_NODE = 16 * KIB  # how much larger the file may get for each node that goes


class Workspace(NamedTuple):
    """The things that all the patches of one sweep share."""

    facts: Propagator
    profile: Profile
    spill: Spill
    growth: int
    memo: dict[Node, Any]  # what a rule has worked out about a node that the sweep has passed
    ranges: Ranges


class Swap(NamedTuple):
    """Says that a user, or every user, is to read a new value for an old one."""

    old: Value
    new: Value
    user: Node | None = None  # None for all


class Replacement(NamedTuple):
    """The nodes that a user's rule replaced, and those that it wrote, as two small models."""

    inputs: Sequence[tuple[str, Fact]]  # the values that both read
    old: Model
    new: Model


class Declined(Unknown):
    """A rule says why it does not apply."""


class Patch(Builder):
    """The builder that a rule gets. What it adds vanishes unless the gate commits the patch."""

    _facts: Propagator

    def __init__(self, workspace: Workspace, node: Node) -> None:
        facts, self.profile, spill, self.growth, self.memo, self.ranges = workspace
        super().__init__(node, self.profile.opset, facts, spill)
        self.node = node  # the one that the rule is tried on
        self.violations: Sequence[Violation] = ()  # of that node, for a lowering to end
        self.moved: list[Node] = []  # those of `added` that only come from a subgraph
        self.swaps: list[Swap] = []
        self.actions: list[Callable[[], object]] = []
        self.assumptions: set[Assumption] = set()
        self.warnings: list[str] = []
        self.users_rules: tuple[Rule, ...] = ()  # those that have a part in it
        self.replacement: Replacement | None = None  # by a user's rule, for verification

    # Copying from subgraphs

    def move_out(self, inner: Node, renamed: dict[Value, Value]) -> Node:
        """Add a copy of a subgraph's node. It was there before, so it need not be legal."""
        self.moved.append(self.insert(copy_node(inner, renamed)))
        return self.moved[-1]

    def inline(self, graph: Graph, inputs: Sequence[Value] = ()) -> list[Value]:
        """Add a copy of a subgraph's nodes, and return its outputs."""
        if graph.stored or any(node.kept for node in graph.walk()):
            raise Unknown
        renamed = dict(zip(graph.inputs, inputs, strict=True))
        for node in graph:
            self.move_out(node, renamed)
        return [renamed.get(value, value) for value in graph.outputs]

    def inline_iteration(
        self, loop: Loop, index: int, states: Sequence[Value]
    ) -> tuple[Value, list[Value], list[Value]]:
        """Add one iteration of a Loop, and return its condition, its states and its scan items."""
        counter = np.full(integers(loop.counter.fact.shape), index, np.int64)
        goes_on = np.full(integers(loop.condition_before.fact.shape), True)
        inputs = [self.constant(counter), self.constant(goes_on), *states]
        condition, *results = self.inline(loop.body, inputs)
        return condition, results[: len(states)], results[len(states) :]

    # Saying what changes

    def replace(self, node: Node, values: Sequence[Value]) -> None:
        """Have these values stand in for the outputs of the anchor, or of a node after it."""
        pairs = zip(node.outputs, values, strict=False)
        self.swaps += [Swap(old, new) for old, new in pairs if not old.absent]

    def replace_value(self, old: Value, new: Value) -> None:
        """Have every user read a new value for an old one."""
        self.swaps.append(Swap(old, new))

    def replace_earlier(self, old: Value, new: Value) -> None:
        """Replace a value that is made before the anchor, but only for its users after that."""
        before, node = set[Node](), old.producer
        if node is None or node.graph is not self.anchor.graph:
            raise Unknown
        while node is not self.anchor.next:
            before.update(node.walk())
            node = node.next
        self.swaps += [Swap(old, new, user) for user in old.users if user not in before]

    def rewire(self, user: Node, old: Value, new: Value) -> None:
        """Have one user read a new value for an old one."""
        self.swaps.append(Swap(old, new, user))

    def then(self, action: Callable[[], object]) -> None:
        """Make a change in place, which values cannot express, if the patch is committed."""
        self.actions.append(action)

    def assume(self, assumption: Assumption) -> None:
        """Have the report list an assumption, if the patch is committed."""
        self.assumptions.add(assumption)

    def warn(self, warning: str) -> None:
        """Have the report give a warning, if the patch is committed."""
        self.warnings.append(warning)

    def decline(self, reason: str) -> NoReturn:
        """Give up the rule, or one match of its pattern. The journal keeps the reason."""
        raise Declined(reason)

    # Asking

    @property
    def model(self) -> Model:
        return self._facts.model

    @property
    def cannot_run(self) -> set[Graph]:
        """The subgraphs that are sure to fail if they run."""
        return self._facts.cannot_run

    def may_rewrite(self, weight: Value) -> bool:
        """Say whether a changed copy of a constant leaves the file about its size."""
        return len(weight.users) == 1 or weight.constant.nbytes <= self.growth

    def must_stay(self, value: Value) -> bool:
        return must_stay(value, self.opset)

    # For the gate

    def rewired(self) -> list[Node]:
        """Return the nodes that will read other values."""
        users = (each for old, _, user in self.swaps for each in ([user] if user else old.users))
        return list(dict.fromkeys(users))

    def displaced(self) -> set[Node]:
        """Return the nodes that made the old values, and those that only they read.

        This is no plain walk: a node goes only once all its users have gone.
        """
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
        """Have the users read the new values for a while."""
        inputs = {user: list(user.inputs) for user in self.rewired()}
        self._swap()
        try:
            yield
        finally:
            for user, values in inputs.items():
                user.set_inputs(values)

    def apply(self) -> None:
        """Make the change. Afterwards `added` holds the new nodes that are in use."""
        for old, new, user in self.swaps:
            if old.producer or user is None:
                inherit(new, old)
        if self.swaps and self.swaps[0].old.producer is self.node:
            heir = self.swaps[0].new.producer
            if heir and not heir.name and heir in self.added:
                heir.name, heir.metadata = self.node.name, self.node.metadata
        self._swap()
        for action in self.actions:
            action()
        prune([*self.added, *(value.producer for swap in self.swaps for value in swap[:2])])
        self.added = [node for node in self.added if node.graph]

    def discard(self) -> None:
        """Take the new nodes out again, and leave the patch empty."""
        prune(self.added)
        self.added, self.moved, self.swaps, self.actions = [], [], [], []
        self.anchor, self.assumptions, self.warnings = self.node, set(), []
        self.users_rules, self.replacement = (), None

    def _swap(self) -> None:
        for old, new, user in self.swaps:
            if user is None:
                old.replace_with(new)
            else:
                user.replace_input(old, new)


def must_stay(value: Value, opset: int) -> bool:
    """Say whether a value is an output that no Identity could stand in for."""
    return not can_relay(value, opset) and any(user.op == EXIT for user in value.users)
