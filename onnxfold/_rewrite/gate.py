"""The one way to change a graph: a patch is checked, paid for, journalled and applied."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from .._base.errors import RuleMistakeError
from .._base.limits import FUEL, FUEL_PER_NODE
from .._graph import EXIT, Graph, Node, Unknown, Value
from .._shapes import Contradiction, Propagator
from .._storage import Spill
from . import mistakes
from .explaining import propose_explained
from .journal import Journal, Miss, Step
from .patch import GROWTH_PER_NODE, Patch, Workspace, must_stay
from .profile import Profile, Table, Violation
from .queries import will_fold
from .ranges import Ranges
from .rules import Rule, RuleSet

_MAX_NODES_CHECKED = 20_000  # by one gate, in the tests


class Gate:
    """Commits patches. It is good for one sweep, as its facts are.

    New nodes must be legal. With `minds_neighbours` the nodes around them must stay so too, or
    tidying would undo a lowering.
    """

    def __init__(
        self,
        facts: Propagator,
        journal: Journal,
        tables: Iterable[Table] = (),
        *,
        spill: Spill | None = None,
        growth: int | None = None,
        minds_neighbours: bool = False,
    ) -> None:
        self.facts, self.model, self.journal = facts, facts.model, journal
        self.profile = Profile(self.model.opset, tuple(tables))
        self.spill = spill or Spill()
        growth = GROWTH_PER_NODE if growth is None else growth
        ranges = Ranges(self.model.opset)
        self._workspace = Workspace(facts, self.profile, self.spill, growth, {}, ranges)
        self._minds_neighbours = minds_neighbours
        self._fuel, self._refuelled = FUEL, False
        self.is_out_of_fuel = False
        self._nodes_checked = 0

    def patch(self, node: Node) -> Patch:
        """Make an empty patch, whose nodes will go in front of this one."""
        return Patch(self._workspace, node)

    def commit(self, name: str, patch: Patch, *, required: bool = False) -> bool:
        """Apply the patch, or else discard it. A required one need not be legal yet."""
        acceptable = self.agrees(name, patch) and (required or self._is_allowed(name, patch))
        return self.commit_checked(name, patch, required) if acceptable else _refuse(patch)

    def commit_checked(self, name: str, patch: Patch, required: bool) -> bool:
        """Commit a patch whose types and legality the caller has checked."""
        if not (required or self._spend_fuel()):
            return _refuse(patch)
        if not (step := self.journal.admit(name, patch.node, required)):
            return _refuse(patch)
        if patch.users_rules or self.journal.users_nodes:
            self._note_users_part(step, patch)
        patch.apply()
        if patch.actions and mistakes.STRICT:
            self._check_graph(name)
        self.journal.assumptions |= patch.assumptions
        self.journal.warnings += patch.warnings
        return True

    def replace(self, name: str, node: Node, values: Sequence[Value]) -> bool:
        """Commit a patch that adds no node."""
        patch = self.patch(node)
        patch.replace(node, values)
        return self.commit(name, patch)

    def change(
        self, name: str, node: Node, action: Callable[[], object], *, required: bool = False
    ) -> bool:
        """Commit a change in place."""
        patch = self.patch(node)
        patch.then(action)
        return self.commit(name, patch, required=required)

    def apply(self, rules: RuleSet, node: Node, *, required: bool = False) -> list[Node] | None:
        """Commit the first of the rules that fits, and return the nodes that it added."""
        if not (candidates := rules.for_op(node.op)):
            return None
        context, patch = self.facts.context, Patch(self._workspace, node)
        assumed = context.assumptions.copy()
        for rule in candidates:
            if self.propose(rule, patch) and self.commit(rule.name, patch, required=required):
                return patch.added
            if context.assumptions != assumed:
                context.assumptions = assumed.copy()
        return None

    def propose(self, rule: Rule, patch: Patch) -> bool:
        """Have a rule fill in an empty patch. If the rule does not apply, it is empty again."""
        journal, proposal = self.journal, None
        if rule.place and rule in journal.users_nodes.get(patch.node, ()):
            return False  # or else a rule whose result holds its pattern would never end
        try:
            if rule.name in journal.misses:
                proposal = propose_explained(rule, patch, journal)
            else:
                proposal = rule.propose(patch, patch.node)
        except Unknown as declined:
            if declined.args:
                journal.declined[rule.name, patch.node.label] = str(declined)
        except Contradiction:
            pass
        except RuleMistakeError:
            raise
        except mistakes.UNFORESEEN as error:
            mistakes.report(f"At {patch.node}, '{rule.name}' raises {error!r}.")
        if proposal is None:
            if patch.added or patch.swaps or patch.actions or patch.assumptions or patch.warnings:
                patch.discard()
            return False
        extra, patch.swaps = patch.swaps, []
        patch.replace(patch.node, [proposal] if isinstance(proposal, Value) else proposal)
        patch.swaps += extra
        if rule.place:
            patch.users_rules = (rule,)
        return True

    def sweep(self, rewrite: Callable[[Node], Iterable[Node] | None]) -> bool:
        """Infer each node, then offer it to `rewrite`, which returns what it added.

        Subgraphs come before their node, and a graph's exit comes last. Say if anything changed.
        """

        def visit(graph: Graph) -> None:
            for node in graph:
                self.facts.infer(node, visit)
                if self.may_touch(node):
                    for new in rewrite(node) or ():
                        self.facts.infer(new)
            for new in rewrite(graph.exit) or ():
                self.facts.infer(new)

        done = len(self.journal)
        visit(self.model.graph)
        if len(self.journal) > done:
            self.journal.assumptions |= self.facts.context.assumptions
        return len(self.journal) > done

    def apply_everywhere(self, rules: RuleSet, *, required: bool = False) -> bool:
        """Try the rules on every node in one sweep, and say whether anything changed."""
        return self.sweep(lambda node: self.apply(rules, node, required=required))

    def may_touch(self, node: Node) -> bool:
        """Say whether rules may replace the node."""
        for value in node.outputs:
            if value.fact.container is not None and must_stay(value, self.profile.opset):
                return False
        return not node.kept

    def agrees(self, name: str, patch: Patch) -> bool:
        """Say whether each new value has the type and the known sizes of the old."""
        for old, new, _ in patch.swaps:
            if not new.absent and mistakes.disagree(old.fact, new.fact):
                mistakes.report(f"At {patch.node}, '{name}' gives {new.fact} for {old.fact}.")
                return False
        return True

    def note_illegal(self, name: str, node: Node, violations: Iterable[Violation]) -> None:
        """Note that a rule's result was dropped for these violations."""
        reason = min(each.reason for each in violations)
        self.note_refusal(name, node, f"what it writes is not legal: {reason}")

    def note_refusal(self, name: str, node: Node, reason: str) -> None:
        """Note why a rule that matched was not let through."""
        self.journal.declined[name, node.label] = reason
        self.journal.note_miss(name, node, Miss(math.inf, reason))

    def _is_allowed(self, name: str, patch: Patch) -> bool:
        """A user's rewrite stands. What it writes that is illegal gets lowered like any node."""
        if patch.users_rules:
            return True
        if self.journal.users_nodes and (undone := self._users_rule_undone(patch)):
            self.note_refusal(name, patch.node, f"it would undo the rule '{undone.name}'")
            return False
        return self._stays_legal(name, patch)

    def _users_rule_undone(self, patch: Patch) -> Rule | None:
        """Find a user's rule whose op a patch would bring back, from the nodes that replaced it."""
        displaced = patch.displaced()
        new_ops = {node.op for node in patch.added} - {node.op for node in displaced}
        rules = (rule for node in displaced for rule in self.journal.users_nodes.get(node, ()))
        return next((rule for rule in rules if not new_ops.isdisjoint(rule.ops)), None)

    def _note_users_part(self, step: Step, patch: Patch) -> None:
        """Record which users' rules the new nodes come of, in this step or an earlier one."""
        nodes = self.journal.users_nodes
        earlier = (nodes[node] for node in patch.displaced() if node in nodes)
        # A region is tried at the exit, but stands for the op that it ends in.
        own = (replace(r, ops=(patch.node.op,)) if EXIT in r.ops else r for r in patch.users_rules)
        if rules := frozenset(own).union(*earlier):
            nodes.update(dict.fromkeys(patch.added, rules))
        if patch.users_rules:
            self.journal.users_steps[step] = patch.users_rules
        if patch.replacement:
            self.journal.replacements[step] = patch.replacement

    def _stays_legal(self, name: str, patch: Patch) -> bool:
        """Say whether a patch has no violations but those of the nodes that it displaces."""
        if not patch.added and not self._minds_neighbours:
            return True
        violations = self.profile.violations
        raised = {each for node in to_be_judged(patch) for each in violations(node)}
        if raised and (new := raised - self._violations_of(patch.displaced())):
            self.note_illegal(name, patch.node, new)
            return False
        if not self._minds_neighbours:
            return True
        makers = (swap.new.producer for swap in patch.swaps)
        around = [node for node in (*patch.rewired(), *makers) if node and not will_fold(node)]
        before = [set(violations(node)) | raised for node in around]
        with patch.on_trial():
            pairs = zip(around, before, strict=True)
            return all(had.issuperset(violations(node)) for node, had in pairs)

    def _violations_of(self, nodes: Iterable[Node]) -> set[Violation]:
        return {each for node in nodes for each in self.profile.violations(node)}

    def _check_graph(self, name: str) -> None:
        """Check a large graph only after its first few changes, or that would be quadratic."""
        if self._nodes_checked < _MAX_NODES_CHECKED:
            self._nodes_checked += sum(1 for _ in self.model.graph.walk())
            mistakes.check_graph(self.model, f"'{name}'")

    def _spend_fuel(self) -> bool:
        """Pay for a step, to stop rules that undo each other. The graph is counted late."""
        if not self._fuel and not self._refuelled:
            self._fuel = FUEL_PER_NODE * sum(1 for _ in self.model.graph.walk())
            self._refuelled = True
        if not self._fuel:
            self.is_out_of_fuel = True
            return False
        self._fuel -= 1
        return True


def to_be_judged(patch: Patch) -> list[Node]:
    """List the nodes that a patch answers for: not the moved, the unused, or those that fold."""
    if not patch.added:
        return []
    needed = {swap.new for swap in patch.swaps}
    for node in reversed(patch.added):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.reads())
    moved = set(patch.moved)
    used = (node for node in patch.added if not needed.isdisjoint(node.outputs))
    return [node for node in used if node not in moved and not will_fold(node)]


def _refuse(patch: Patch) -> bool:
    patch.discard()
    return False
