"""Lowering illegal nodes. A lowering counts only if what it writes is, or can be made, legal."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from typing import TypeAlias

from .._base.limits import MAX_UNPACKING
from .._graph import Node
from .cost import cost_of
from .gate import Gate, to_be_judged
from .journal import Lowered
from .patch import Patch, Swap
from .profile import Violation
from .rules import Rule, RuleSet

_MAX_NESTING = 4  # lowerings of what lowerings wrote; the search branches at each level
_MAX_RANK = 16  # many lowerings write nodes for each axis, and the search multiplies them
_MAX_REJECTIONS = 3  # of patches that look alike, after which no more of them are searched

_Path: TypeAlias = tuple[tuple[str, str], ...]  # the lowerings that led here, each with its op
_Illegal: TypeAlias = set[tuple[str, Violation]]  # each with the op that has it


class Legalizer:
    """Searches for lowerings, and remembers its dead ends from one sweep to the next."""

    _gate: Gate

    def __init__(self, lowerings: RuleSet, *, required: bool = False) -> None:
        self._lowerings, self._required = lowerings, required
        self._dead_ends: dict[Hashable, list[_Illegal]] = defaultdict(list)

    def sweep(self, gate: Gate) -> bool:
        """Lower illegal nodes in one sweep. If that returns True, tidy up and sweep again."""
        self._gate = gate
        gate.journal.obstacles.clear()
        return gate.sweep(self._lower)

    def _lower(self, node: Node) -> list[Node] | None:
        gate, journal = self._gate, self._gate.journal
        if not self._lowerings.for_op(node.op) or not (violations := gate.profile.violations(node)):
            return None
        if any(len(value.fact.shape or ()) > _MAX_RANK for value in node.outputs):
            return None
        for rule, patch in self._lowered_forms(node, violations, path=()):
            old = cost_of([inner for each in patch.displaced() for inner in each.walk()])
            new = cost_of(patch.added)
            earned = replace(old, bytes=min(new.bytes, MAX_UNPACKING * old.bytes))
            room = journal.room - new + earned
            if min(room.nodes, room.bytes) < 0:
                gate.note_refusal(rule.name, node, "lowerings have added all that they may")
                continue
            if not gate.commit_checked(rule.name, patch, self._required):
                return None  # it was skipped, and so are the others, to keep bisecting true
            step = (journal.required if self._required else journal.steps)[-1]
            journal.lowered.append(Lowered(step, patch.violations[0].reason, new - old))
            journal.room = room
            return patch.added
        return None

    def _lowered_forms(
        self, node: Node, violations: Collection[Violation], path: _Path
    ) -> Iterator[tuple[Rule, Patch]]:
        """Yield patches that end a violation and add none."""
        gate, context = self._gate, self._gate.facts.context
        for rule in self._lowerings.for_op(node.op):
            if (rule.name, node.op) in path:
                continue
            assumed, patch = context.assumptions.copy(), gate.patch(node)
            patch.violations = list(violations)
            if gate.propose(rule, patch) and gate.agrees(rule.name, patch):
                with patch.on_trial():
                    is_legal = self._make_legal(rule, patch, (*path, (rule.name, node.op)))
                if is_legal:
                    yield rule, patch
            patch.discard()
            context.assumptions = assumed

    def _make_legal(self, rule: Rule, patch: Patch, path: _Path) -> bool:
        """Lower the new nodes of a patch on trial, and say whether that leaves fewer violations."""
        illegal, had = self._illegal(patch), set(patch.violations)
        is_static = all(value.fact.static_shape is not None for value in patch.node.outputs)
        rejections = self._dead_ends[path, frozenset(illegal), frozenset(had), is_static]
        if len(rejections) >= _MAX_REJECTIONS:
            illegal = rejections[-1]
        elif illegal and len(path) < _MAX_NESTING:
            self._lower_within(patch, path)
            illegal = self._illegal(patch)
        left = {violation for _, violation in illegal}
        if rule.provisional or left < had:
            patch.violations = sorted(patch.violations, key=left.__contains__)  # the ended first
            return True
        rejections.append(illegal)
        self._gate.journal.obstacles.update(op for op, _ in illegal)
        self._gate.note_illegal(rule.name, patch.node, left - had or left)
        return False

    def _lower_within(self, patch: Patch, path: _Path) -> None:
        for node in to_be_judged(patch):
            if node.graph and (violations := self._gate.profile.violations(node)):
                for _, inner in self._lowered_forms(node, violations, path):
                    if _stays_within(inner, patch):
                        _absorb(inner, patch)
                        break

    def _illegal(self, patch: Patch) -> _Illegal:
        stays = all(swap.old.producer is not patch.node for swap in patch.swaps)
        nodes = [*to_be_judged(patch), *([patch.node] if stays else [])]
        return {(node.op, each) for node in nodes for each in self._gate.profile.violations(node)}


def _stays_within(inner: Patch, outer: Patch) -> bool:
    """Say whether it changes only new nodes, which the outer patch can take back."""
    changed = {swap.user or swap.old.producer for swap in inner.swaps}
    return not inner.actions and changed.issubset(outer.added)


def _absorb(inner: Patch, outer: Patch) -> None:
    newer = {swap.old: swap.new for swap in inner.swaps if swap.user is None}
    outer.swaps = [Swap(old, newer.get(new, new), user) for old, new, user in outer.swaps]
    position = outer.added.index(inner.node)
    inner.apply()
    outer.added[position:position] = inner.added
    outer.added = [node for node in outer.added if node.graph]
    outer.moved += inner.moved
    outer.assumptions |= inner.assumptions
    outer.warnings += inner.warnings
    outer.users_rules += inner.users_rules
