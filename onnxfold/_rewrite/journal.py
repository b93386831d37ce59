"""The record of one run."""

from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from .._base.limits import MAX_LOWERED_BYTES, MAX_LOWERED_NODES
from .._graph import Node
from .._shapes import Assumption

if TYPE_CHECKING:
    from .patch import Replacement
    from .rules import Rule
from .cost import Cost


class Step(NamedTuple):
    """One rewrite, told well enough to find it again in another run."""

    name: str
    op: str
    node: str
    repeat: int = 0  # how many steps before it read the same

    def __str__(self) -> str:
        return f"'{self.name}' at {self.op} '{self.node}'"


class Lowered(NamedTuple):
    """A lowering, why the node could not stay as it was, and what it added."""

    step: Step
    reason: str
    cost: Cost


class Miss(NamedTuple):
    """Why a rule did not apply at a node. The further it got, the higher its closeness."""

    closeness: float
    reason: str


class Journal:
    """Records the rewrites of a run, and may refuse some.

    `skip` holds names and single steps. `limit` ends rewriting early, for bisecting.
    Neither touches the `required` steps, such as repairs, without which there is no valid model.
    """

    def __init__(self, skip: Collection[str | Step] = (), limit: int | None = None) -> None:
        self.skip, self.limit = frozenset(skip), limit
        self.steps: list[Step] = []
        self.required: list[Step] = []
        self.lowered: list[Lowered] = []
        self.room = Cost(MAX_LOWERED_NODES, MAX_LOWERED_BYTES)  # that lowerings may still take
        self.obstacles: set[str] = set()  # the illegal ops in the last sweep's rejected lowerings
        self.assumptions: set[Assumption] = set()
        self.warnings: list[str] = []
        self.declined: dict[tuple[str, str], str] = {}  # the last reason, by rule and node
        # For the rules that are to be explained, the closest miss by op and node.
        self.misses: dict[str, dict[tuple[str, str], Miss]] = {}
        self.users_steps: dict[Step, tuple[Rule, ...]] = {}  # with the rules that had a part
        self.replacements: dict[Step, Replacement] = {}
        self.users_nodes: dict[Node, frozenset[Rule]] = {}  # with the rules that they come of
        self._repeats: dict[tuple[str, str, str], int] = {}

    def __len__(self) -> int:
        return len(self.steps) + len(self.required)

    def allows(self, name: str) -> bool:
        """Say whether a rule of this name may still take a step."""
        return name not in self.skip and len(self.steps) != self.limit

    def admit(self, name: str, node: Node, required: bool = False) -> Step | None:
        """Count a step as done and return it, if the rewrite may go ahead."""
        key = (name, node.op_type, node.label)
        step = Step(*key, self._repeats.get(key, 0))
        if not required and (not self.allows(name) or step in self.skip):
            return None
        self._repeats[key] = step.repeat + 1
        (self.required if required else self.steps).append(step)
        return step

    def note_miss(self, name: str, node: Node, miss: Miss) -> None:
        """Keep a miss, if the rule is to be explained and has not come closer at that node."""
        if (misses := self.misses.get(name)) is not None:
            key = (node.op_type, node.label)
            misses[key] = max(miss, misses.get(key, miss), key=lambda each: each.closeness)

    def extend(self, later: "Journal") -> None:
        """Add the record of more work on the result."""
        self.steps += later.steps
        self.required += later.required
        self.lowered += later.lowered
        self.declined |= later.declined
        self.users_steps |= later.users_steps
        self.assumptions |= later.assumptions
        self.warnings += [each for each in later.warnings if each not in self.warnings]

    def counts(self) -> dict[str, int]:
        return dict(Counter(step.name for step in (*self.required, *self.steps)).most_common())
