"""What a lowering needs for ops that no schema has checked, and that gain options every year."""

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, TypeAlias

from ...._graph import Fact, Node, Value
from ...._rewrite.patch import Patch
from ...._rewrite.rules import Proposal, Propose, Rule, lowering

Defaults: TypeAlias = Mapping[str, Collection[object]]
"""For each option that a lowering lacks, the values that turn it off."""


def contrib_lowering(
    *ops: str,
    inputs: int,
    outputs: Collection[int] = (0,),
    attributes: str = "",
    defaults: Defaults | None = None,
) -> Callable[[Propose], Rule]:
    """It is tried only on nodes that use no other inputs, outputs or attributes than these."""
    off = defaults or {}

    def is_understood(node: Node) -> bool:
        used = {position for position, value in enumerate(node.outputs) if value.users}
        given = {name for name, each in node.attributes.items() if each not in off.get(name, ())}
        return (
            all(value.absent for value in node.inputs[inputs:])
            and used.issubset(outputs)
            and given.issubset(attributes.split())
        )

    def make(propose: Propose) -> Rule:
        @wraps(propose)
        def guarded(b: Patch, node: Node) -> Proposal:
            try:
                return propose(b, node) if is_understood(node) else None
            except (IndexError, KeyError, TypeError, ValueError):  # a malformed node
                return None

        return lowering(*(op if "::" in op else f"com.microsoft::{op}" for op in ops))(guarded)

    return make


def standard(b: Patch, op: str, data: Value, *more: Value, **attributes: Any) -> Value:
    """An op that keeps its input's shape. If this opset lacks it, it is lowered in turn."""
    given = {name: each for name, each in attributes.items() if each is not None}
    output = b.insert(Node(op, [data, *more], 1, given)).output
    output.fact = Fact(data.fact.dtype, data.fact.shape)
    return output


def is_set(node: Node, flag: str) -> int | None:
    """onnxruntime takes only 1 for "on". The result is fit to be an attribute."""
    return 1 if node.attribute(flag) == 1 else None


def plus(b: Patch, x: Value, term: Value | None) -> Value:
    return b.Add(x, term) if term else x
