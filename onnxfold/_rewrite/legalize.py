"""Lowering illegal nodes. A lowering counts only if what it writes is, or can be made, legal."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from .._base.limits import MAX_UNPACKING
from .._graph import Node
from .cost import cost_of
from .gate import Gate, to_be_judged
from .journal import Lowered
from .patch import Patch, Swap
from .profile import Violation
from .rules import Rule, RuleSet

_MAX_NESTING = 4  # lowerings of what lowerings wrote; the search branches at each level


def legalize(gate: Gate, lowerings: RuleSet, *, required: bool = False) -> bool:
    """Lower illegal nodes in one sweep. If that returns True, tidy up and sweep again."""
    gate.journal.obstacles.clear()
    return gate.sweep(partial(_lower, gate, lowerings, required))


def _lower(gate: Gate, lowerings: RuleSet, required: bool, node: Node) -> list[Node] | None:
    if not lowerings.for_op(node.op) or not (violations := gate.profile.violations(node)):
        return None
    journal = gate.journal
    for rule, patch in _lowered_forms(gate, lowerings, node, violations, path=()):
        old = cost_of([inner for each in patch.displaced() for inner in each.walk()])
        new = cost_of(patch.added)
        room = journal.room - (new - replace(old, bytes=min(new.bytes, MAX_UNPACKING * old.bytes)))
        if min(room.nodes, room.bytes) < 0:
            journal.declined[rule.name, node.label] = "lowerings have added all that they may"
            continue
        if gate.commit_checked(rule.name, patch, required):
            journal.room = room
            step = (journal.required if required else journal.steps)[-1]
            journal.lowered.append(Lowered(step, patch.violations[0].reason, new - old))
            return patch.added
        return None  # it was skipped, and so are the second-best forms, to keep bisecting true
    return None


def _lowered_forms(
    gate: Gate,
    lowerings: RuleSet,
    node: Node,
    violations: Collection[Violation],
    path: tuple[tuple[str, str], ...],
) -> Iterator[tuple[Rule, Patch]]:
    """Yield patches that end a violation and add none. `path` has the lowerings that led here."""
    context = gate.facts.context
    for rule in lowerings.for_op(node.op):
        if (rule.name, node.op) in path:
            continue
        assumed, patch = context.assumptions.copy(), gate.patch(node)
        patch.violations = list(violations)
        if gate.propose(rule, patch) and gate.agrees(rule.name, patch):
            with patch.on_trial():
                left = _legalize_within(gate, lowerings, patch, (*path, (rule.name, node.op)))
            if rule.provisional or left < set(violations):
                patch.violations = sorted(violations, key=left.__contains__)  # the ended first
                yield rule, patch
            elif raised := sorted(each.reason for each in left.difference(violations)):
                reason = f"what it writes is not legal either: {raised[0]}"
                gate.journal.declined[rule.name, node.label] = reason
        patch.discard()
        context.assumptions = assumed


def _legalize_within(
    gate: Gate, lowerings: RuleSet, patch: Patch, path: tuple[tuple[str, str], ...]
) -> set[Violation]:
    """Lower the new nodes of a patch on trial, and return the violations that are left."""
    for node in to_be_judged(patch) if len(path) < _MAX_NESTING else ():
        if node.graph and (violations := gate.profile.violations(node)):
            for _, inner in _lowered_forms(gate, lowerings, node, violations, path):
                if _stays_within(inner, patch):
                    _absorb(inner, patch)
                    break
    stays = all(swap.old.producer is not patch.node for swap in patch.swaps)
    nodes = [*to_be_judged(patch), *([patch.node] if stays else [])]
    left = {node: gate.profile.violations(node) for node in nodes}
    gate.journal.obstacles.update(node.op for node in nodes if left[node])
    return {each for found in left.values() for each in found}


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
