"""The table of rules, and applying them. A rule proposes; only this file changes the graph."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from .._graph import Node, Unknown, Value, replace
from .._rewrite.journal import Journal
from .._shapes import Contradiction
from .edit import Edit

Propose: TypeAlias = Callable[[Node, Edit], Value | Sequence[Value] | None]
"""Gives values equal to the node's outputs. None, or raising Unknown, means "does not apply"."""

_Propose = TypeVar("_Propose", bound=Propose)


class Rule(NamedTuple):
    name: str
    summary: str
    propose: Propose


RULES: dict[str, Rule] = {}
_BY_OP: defaultdict[str, list[Rule]] = defaultdict(list)


def rule(*ops: str) -> Callable[[_Propose], _Propose]:
    """Register a rule for nodes of these ops. Users see its name and its docstring's first line."""

    def register(propose: _Propose) -> _Propose:
        name = propose.__name__.replace("_", "-")
        RULES[name] = Rule(name, (propose.__doc__ or "").partition("\n")[0], propose)
        for op in ops:
            _BY_OP[op].append(RULES[name])
        return propose

    return register


def rewrite(node: Node, edit: Edit, journal: Journal) -> list[Node] | None:
    """Apply the first rule that fits, and return the nodes that it added."""
    edit.anchor = node
    for name, _, propose in _BY_OP.get(node.op, ()):
        if not journal.allows(name):
            continue
        assumed = set(edit.context.assumptions)
        try:
            proposal = propose(node, edit)
        except (Unknown, Contradiction):
            proposal = None
        if proposal is not None and journal.admit(name, node):
            return _commit(node, [proposal] if isinstance(proposal, Value) else proposal, edit)
        edit.context.assumptions = assumed
        if edit.added:
            edit.discard()
    return None


def _commit(node: Node, values: Sequence[Value], edit: Edit) -> list[Node]:
    added = edit.added
    if (heir := values[0].producer) in added and heir and not heir.name:
        heir.name, heir.notes = node.name, node.notes
    replace(node, values)
    edit.discard()
    return [new for new in added if new.graph]
