"""A target says what is legal in one runtime. The gate, the blockers and the docs all read it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from .._base.options import Feed
from .._graph import EXIT, Model, Node, Unknown
from .._rewrite import mistakes
from .._rewrite.profile import Violation
from .._rewrite.rules import ANY_OP, RuleSet
from .fixes import EXPORT_WITHOUT
from .op_table import OpTable

Test: TypeAlias = Callable[[Node], Violation | bool | None]
"""Says whether a node breaks a limit. It runs during a sweep, so it must be cheap.

In place of True it may return a Violation that is not `sure`, or that has a better `fix`.
If it raises Unknown, for want of a rank or a constant, the node passes.
"""
Flags: TypeAlias = Callable[
    [Model, Sequence[Mapping[str, Sequence[int]]], Callable[[], Feed]], Sequence[str]
]
"""Gives the flags for a build, from the result, sets of input shapes, and a source of values."""


@dataclass(frozen=True)
class Limit:
    """Describes what a runtime refuses or miscomputes, where its table of ops cannot."""

    id: str
    ops: Collection[str]  # ANY_OP stands for every node, and EXIT for the outputs of a graph
    test: Test
    reason: str
    fix: str = EXPORT_WITHOUT
    sure: bool = True  # or else what is not lowered is a warning
    lowered: bool = False  # whether a lowering exists for it, which docs/targets.md shows

    def violation(self, node: Node) -> Violation | None:
        try:
            found = self.test(node)
        except Unknown:
            return None
        except mistakes.UNFORESEEN as error:  # the node is too malformed for the test
            mistakes.report(f"At {node}, the test of '{self.id}' raises {error!r}.")
            return None
        if isinstance(found, Violation):
            return Violation(self.id, self.reason, found.fix or self.fix, self.sure and found.sure)
        return Violation(self.id, self.reason, self.fix, self.sure) if found else None


@dataclass(frozen=True)
class Target:
    # What is legal
    table: OpTable
    limits: tuple[Limit, ...] = ()
    model_limits: tuple[Violation, ...] = ()  # _analysis/blockers.py has a test for each id
    reads_every_node: bool = False  # also dead ones, and branches that static sizes rule out
    # The ids of the limits that it breaks with no error. None if any may be one.
    misreadings: Collection[str] | None = None

    # How to get there
    lowerings: RuleSet = field(default_factory=RuleSet)  # tried before the general ones
    opts_in: Collection[str] = ()  # the names of rules that a plain run leaves out
    opts_out: Collection[str] = ()  # the names of rules, passes and lowerings to skip
    keeps_call: Callable[[Node], bool] = lambda call: False  # which functions are not inlined
    wanted_opset: Callable[[Model], int] = lambda model: model.opset  # unless the user gives one
    names_sizes: bool = True  # whether value_info may name the sizes that it does not know
    build_flags: Flags | None = None

    def violations(self, node: Node) -> list[Violation]:
        found = [] if node.op == EXIT else [*self.table.violations(node)]
        if found and found[0].id == "missing-op":
            return found  # the limits of an op that it lacks would add nothing
        return [*found, *self._broken_limits(node)]

    def _broken_limits(self, node: Node) -> Iterator[Violation]:
        if (limits := self._limits_by_op.get(node.op)) is None:
            ops = {EXIT} if node.op == EXIT else {node.op, ANY_OP}
            limits = [limit for limit in self.limits if not ops.isdisjoint(limit.ops)]
            self._limits_by_op[node.op] = limits
        return filter(None, (limit.violation(node) for limit in limits))

    @cached_property
    def _limits_by_op(self) -> dict[str, list[Limit]]:
        return {}
