"""The target that the options describe: a built-in one, or a file and `--lower` on top of one."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path

from onnx import helper

from .._base.options import Options
from .._base.target_file import OWN_RUNTIME, TargetFile
from .._graph import EXIT, OLDEST_OPSET, Fact, Node, Value, ancestors, dtypes
from .._graph.op_kinds import VIEW_OPS
from .._rewrite.patch import Patch
from .._rewrite.profile import Violation
from .._rewrite.rules import Proposal, Rule, RuleSet
from .._transforms.lower import LOWERINGS
from . import every_lowering, target_named
from .files import read_target_file
from .fixes import EXPORT_WITHOUT
from .forms import checked_form, matching, op_of
from .op_table import OpTable
from .target import Target

DENIED = "denied"  # the id of each violation of a file
_BASIS = "No built-in table was used."
_ANYTHING = Target(
    OpTable(version="", basis=_BASIS, refused={}, unmeasured=(), has_every_op=True), misreadings=()
)


def description_of(options: Options) -> TargetFile:
    """Gather what the options say of the runtime. Raises an OptionError for a bad file or op."""
    file = options.target
    if isinstance(file, Path):
        file = read_target_file(file)
    elif not isinstance(file, TargetFile):
        is_built_in = file is not None and options.target_command is None
        file = TargetFile(name=str(file) if is_built_in else OWN_RUNTIME, base=file)
    return replace(file, denied=file.denied.union(map(checked_form, options.lower)))


def target_for(options: Options) -> "DescribedTarget":
    return _target_of(description_of(options))


@dataclass(frozen=True, kw_only=True)
class DescribedTarget(Target):
    """A built-in target, or one that takes anything, less what a file denies."""

    file: TargetFile

    def violations(self, node: Node) -> list[Violation]:
        found = [*super().violations(node), *self._denied_forms(node)]
        # A lowering gets to another type by a Cast, and to another rank by a view. Tidying may
        # then remove those, so they must not stand in its way.
        if node.op != "Cast":
            found += self._denied_types(node)
        if node.op not in VIEW_OPS:
            found += self._denied_ranks(node)
        return found

    def blocking(self, node: Node) -> list[Violation]:
        """List the violations that make a node of a finished model a blocker."""
        if matching(self.file.allowed, node):
            return []
        found = (*self.violations(node), *self._denied_types(node), *self._denied_ranks(node))
        return list(dict.fromkeys(found))

    def _denied_forms(self, node: Node) -> Iterator[Violation]:
        file = self.file
        if node.op == EXIT:
            return
        if file.ops is not None and op_of(node) not in file.ops:
            yield _denied(f"{op_of(node)} is not among the ops of {file.name}.")
        for form in matching(file.denied, node):
            yield _denied(f"{form} is denied for {file.name}.")

    def _denied_types(self, node: Node) -> Iterator[Violation]:
        for name in sorted(self.file.denied_types):
            if any(dtypes.name(fact.dtype) == name for fact in _computed(node)):
                yield _denied(f"The type {name} is denied for {self.file.name}.")

    def _denied_ranks(self, node: Node) -> Iterator[Violation]:
        for rank in sorted(self.file.denied_ranks):
            if any(fact.shape is not None and fact.rank == rank for fact in _computed(node)):
                yield _denied(f"Rank {rank} is denied for {self.file.name}.")


def _computed(node: Node) -> list[Fact]:
    """Leave out constants, since a converter reads axes and sizes whatever it computes in."""
    values = () if node.op == EXIT else (*node.inputs, *node.outputs)
    return [value.fact for value in values if value.tensor is None]


def _denied(reason: str) -> Violation:
    return Violation(DENIED, reason, EXPORT_WITHOUT)


@lru_cache(maxsize=8)
def _target_of(file: TargetFile) -> DescribedTarget:
    base = target_named(file.base) if file.base else _ANYTHING
    newest = _newest_opset(file)
    denies = file.denied or file.denied_types or file.denied_ranks or file.ops is not None
    others = every_lowering() if denies else ()
    further = RuleSet(_if_denied(rule) for rule in others if not rule.provisional)
    target = replace(
        base,
        table=base.table if file.ops is None else replace(base.table, has_every_op=True),
        lowerings=base.lowerings + LOWERINGS + further,
        wanted_opset=lambda model: min([base.wanted_opset(model), *newest]),
    )
    return DescribedTarget(**{f.name: getattr(target, f.name) for f in fields(target)}, file=file)


def _newest_opset(file: TargetFile) -> list[int]:
    """List the bounds on the opset. An IR version is one too, for the opsets that came after it."""
    bounds = [file.opset] if file.opset else []
    if file.ir_version:
        opsets = (row[2] for row in helper.VERSION_TABLE if row[1] <= file.ir_version)
        bounds.append(max([OLDEST_OPSET, *opsets]))
    return bounds


def _if_denied(rule: Rule) -> Rule:
    """Take a lowering only where it ends a denial by itself.

    A built-in table has chosen its own, and many would only wrap the node for another to lower.
    """

    def propose(b: Patch, node: Node) -> Proposal:
        denials = {each for each in b.violations if each.id == DENIED}
        if not denials or (proposal := rule(b, node)) is None:
            return None
        made = ancestors([proposal] if isinstance(proposal, Value) else proposal, set(b.added))
        left = {each for new in made for each in b.profile.violations(new)}
        return None if denials <= left else proposal

    return replace(rule, propose=propose)
