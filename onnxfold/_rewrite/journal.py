"""The record of one run, and the gate that every rewrite passes."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from .._graph import Node
from .._shapes import Assumption


class Step(NamedTuple):
    """One rewrite, told well enough to find it again in another run."""

    name: str
    op: str
    node: str

    def __str__(self) -> str:
        return f"'{self.name}' at {self.op} '{self.node}'"


class Journal:
    """`skip` holds names and single steps. `limit` ends rewriting early, for bisecting."""

    def __init__(self, skip: Collection[str | Step] = (), limit: int | None = None) -> None:
        self.skip, self.limit = frozenset(skip), limit
        self.steps: list[Step] = []
        self.assumptions: set[Assumption] = set()
        self.warnings: list[str] = []

    def allows(self, name: str) -> bool:
        return name not in self.skip and len(self.steps) != self.limit

    def admit(self, name: str, node: Node) -> bool:
        """Whether a rewrite may go ahead. If so, it is counted as done."""
        step = Step(name, node.op_type, node.label)
        if not self.allows(name) or step in self.skip:
            return False
        self.steps.append(step)
        return True

    def counts(self) -> dict[str, int]:
        return dict(Counter(step.name for step in self.steps).most_common())
