"""The form of a target: one table for the gate, the blockers and the docs."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from .._graph import EXIT, Model, Node
from .._rewrite import mistakes
from .._rewrite.profile import Violation
from .._rewrite.rules import RuleSet
from .op_table import OpTable
from .traits import in_words, traits_of

CUT = "cut the model before it"
EXPORT_WITHOUT = f"Export the model without it, or {CUT}."
MAKE_CONSTANT = f"Make it a constant in the export, or {CUT}."
PIN = "Pin the inputs with --input-shape, and simplify."
TRY_IT = f"Try it with --try-target. If it fails, {CUT}."
RUN_ONNXFOLD = "Run onnxfold with the same options."

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


class Match(NamedTuple):
    """A limit applies. `advice`, if given, is more to the point than the limit's own."""

    sure: bool = True
    advice: str | None = None


Test: TypeAlias = Callable[[Node], Match | bool | None]
"""Runs in the middle of a sweep: it reads the facts of the node's own values, and is cheap."""


@dataclass(frozen=True)
class Limit:
    """What a runtime refuses or miscomputes, beyond what its table of ops can say."""

    id: str
    ops: Collection[str] | None  # None for all. Only a limit that names EXIT sees a graph's exit.
    test: Test
    reason: str
    advice: str = EXPORT_WITHOUT
    sure: bool = True  # or else it is cured where it can be, and a warning where not


@dataclass(frozen=True)
class ModelLimit:
    """A limit on what a model declares, rather than on a node."""

    id: Literal["dynamic-input", "zero-dimension", "named-sizes", "shared-name", "local-function"]
    reason: str
    advice: str
    sure: bool


class Fault(NamedTuple):
    """A violation, with what a report adds to it."""

    rule: str
    reason: str
    advice: str
    sure: bool


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str  # as its makers spell it
    basis: str  # how the table was found; "{version}" stands for the table's
    extension: str  # how a user adds an op

    # What is legal
    ops: OpTable
    limits: tuple[Limit, ...] = ()
    model_limits: tuple[ModelLimit, ...] = ()
    doubtful: Mapping[str, str] = field(default_factory=dict)  # ops that it may lack, and why
    domains: Collection[str] = ()  # of which it has an unlisted part
    own_domains: Collection[str] = ()  # of which it has all
    ignores_domains: bool = False
    reads_every_node: bool = False  # also dead ones, and branches that static sizes rule out
    opsets: range | None = None

    # How to get there
    cures: RuleSet = field(default_factory=RuleSet)  # tried before the shared lowerings
    opts_in: Collection[str] = ()  # names of rules that a plain run leaves out
    opts_out: Collection[str] = ()  # names of rules, passes and lowerings
    keeps_call: Callable[[Node], bool] = lambda call: False  # of a local function, not inlined
    wanted_opset: Callable[[Model], int] = lambda model: model.opset  # unless the user gives one
    names_sizes: bool = True  # whether value_info may name the sizes that it does not know

    def violations(self, node: Node) -> Iterator[Violation]:
        return (Violation(fault.rule, fault.reason) for fault in self.faults(node))

    def faults(self, node: Node) -> Iterator[Fault]:
        if node.op != EXIT:
            name = self._name_of(node)
            if lack := self._lack(node, name):
                yield lack
                if name not in self.doubtful:  # a release that has the op has its limits too
                    return
            if refused := self.ops.refused.get(name):
                yield from self._refusals(node, name, refused)
        for limit in self._limits_on(node.op):
            if found := _tested(limit, node):
                match = found if isinstance(found, Match) else Match()
                advice = match.advice or limit.advice
                yield Fault(limit.id, limit.reason, advice, limit.sure and match.sure)

    def _name_of(self, node: Node) -> str:
        return node.op_type if self.ignores_domains or node.domain in _STANDARD_DOMAINS else node.op

    def _lack(self, node: Node, name: str) -> Fault | None:
        if name in self.doubtful:
            return Fault("doubtful-op", self.doubtful[name], TRY_IT, False)
        if name in self.ops.refused or node.domain in self.own_domains:
            return None
        sure = node.domain not in self.domains and name not in self.ops.unmeasured
        verb = "has no" if sure else "may lack the"
        reason = f"{self.name} {verb} op {node.op.removeprefix('::')}."
        return Fault("missing-op", reason, f"{self.extension}, or {CUT}.", sure)

    def _refusals(self, node: Node, op: str, refused: Collection[str]) -> Iterator[Fault]:
        for trait in traits_of(node):
            if trait in refused:
                reason = f"{self.name} refuses or miscomputes {op} {in_words(trait)}."
                if trait.startswith("computed@"):
                    yield Fault("computed-operand", reason, MAKE_CONSTANT, True)
                else:
                    yield Fault("unsupported-form", reason, EXPORT_WITHOUT, True)
            elif f"{trait}?" in refused:
                reason = f"{self.name} fails on some forms of {op} {in_words(trait)}."
                yield Fault("doubtful-form", reason, TRY_IT, False)
            elif trait.replace("sized@", "computed@") in refused:
                reason = f"{self.name} may refuse {op} {in_words(trait)}."
                yield Fault("computed-operand", reason, PIN, False)

    def _limits_on(self, op: str) -> list[Limit]:
        if op not in self._limits_by_op:
            self._limits_by_op[op] = [
                limit
                for limit in self.limits
                if (op != EXIT if limit.ops is None else op in limit.ops)
            ]
        return self._limits_by_op[op]

    @cached_property
    def _limits_by_op(self) -> dict[str, list[Limit]]:
        return {}


def _tested(limit: Limit, node: Node) -> Match | bool | None:
    """A node that is too malformed for the test does not meet it."""
    try:
        return limit.test(node)
    except mistakes.UNFORESEEN as error:
        mistakes.report(f"At {node}, the test of '{limit.id}' raises {error!r}.")
        return None
