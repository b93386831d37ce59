"""The table of shape rules."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from .._graph import Fact, Node, Unknown
from .context import Context

ShapeRule: TypeAlias = Callable[[Node, Context], Fact | Sequence[Fact]]
"""Gives the facts of a node's outputs, or raises Unknown or Contradiction."""

_Rule = TypeVar("_Rule", bound=ShapeRule)

SHAPE_RULES: dict[str, ShapeRule] = {}


def shape_rule(*ops: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        SHAPE_RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def foreign_rule(domain: str, *ops: str) -> Callable[[ShapeRule], ShapeRule]:
    """For ops outside the standard domain, whose nodes no schema has checked."""

    def register(rule: ShapeRule) -> ShapeRule:
        @shape_rule(*(f"{domain}::{op}" for op in ops))
        def guarded(node: Node, context: Context) -> Fact | Sequence[Fact]:
            try:
                return rule(node, context)
            except (IndexError, TypeError, ValueError):
                raise Unknown from None

        return rule

    return register


class LeftToOnnx(Exception):  # noqa: N818
    """Raised by a rule for a rare form of its op, which onnx's inference gets right."""
