"""Rules, and sets of them. A rule proposes; only the gate changes the graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from .._graph import Node, Value
from .patch import Patch

if TYPE_CHECKING:
    from .patterns import Formula

ANY_OP = "*"

Proposal: TypeAlias = Value | Sequence[Value] | None
Propose: TypeAlias = Callable[[Patch, Node], Proposal]
"""Gives values equal to the node's outputs, or none of them if the patch says all that changes.

None means "does not apply". So do `b.decline(reason)` and Unknown, which can say why.
"""


class Place(NamedTuple):
    """A line of a user's file."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Rule:
    """A named way to replace a node, which `rule`, `lowering` and `rewrite` make of a function."""

    name: str
    summary: str
    ops: tuple[str, ...]  # of the nodes that it is tried on
    propose: Propose
    needs: tuple[str, ...] = ()  # the rules that tidy up after it, or whose work it does too
    since: int = 0  # the first opset in which it can apply
    provisional: bool = False  # it may leave illegal nodes, for tidying and later lowerings
    formula: Formula | None = None  # if it has a pattern
    place: Place | None = None  # only a user's rule has one
    is_users_lowering: bool = False

    def __call__(self, b: Patch, node: Node) -> Proposal:
        return self.propose(b, node)


def rule(
    *ops: str, needs: Sequence[str] = (), since: int = 0, provisional: bool = False
) -> Callable[[Propose], Rule]:
    """Make a rule for nodes of these ops. Users see its name and its docstring's first line."""

    def make(propose: Propose) -> Rule:
        name = propose.__name__.replace("_", "-")
        summary = (propose.__doc__ or "").partition("\n")[0]
        return Rule(name, summary, tuple(sorted(ops)), propose, tuple(needs), since, provisional)

    return make


lowering = rule  # the same thing, but tried only on nodes that are illegal


class RuleSet:
    """Holds rules in the order in which they are tried. Of two with one name, the first counts."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._by_name: dict[str, Rule] = {}
        for each in rules:
            self._by_name.setdefault(each.name, each)
        self._by_op: dict[str, list[Rule]] = {}

    @classmethod
    def of(cls, *sources: ModuleType | Rule) -> RuleSet:
        """Gather these rules, and those that these modules define, from the top of each."""
        return cls(each for source in sources for each in _rules_in(source))

    def __add__(self, other: RuleSet) -> RuleSet:
        return RuleSet((*self, *other))

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def __getitem__(self, name: str) -> Rule:
        return self._by_name[name]

    def without(self, names: Collection[object]) -> RuleSet:
        """Leave out these rules, and those that need them for tidying up."""
        return RuleSet(r for r in self if not any(name in names for name in (r.name, *r.needs)))

    def at(self, opset: int) -> RuleSet:
        """Keep only the rules that can apply in this opset."""
        return RuleSet(each for each in self if each.since <= opset)

    def for_op(self, op: str) -> list[Rule]:
        if (rules := self._by_op.get(op)) is None:
            rules = self._by_op[op] = [r for r in self if op in r.ops or ANY_OP in r.ops]
        return rules


def _rules_in(source: ModuleType | Rule) -> list[Rule]:
    if isinstance(source, Rule):
        return [source]
    rules = (each for each in vars(source).values() if isinstance(each, Rule))
    return [each for each in rules if each.propose.__module__ == source.__name__]
