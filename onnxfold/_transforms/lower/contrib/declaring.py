"""Declaring lowerings of contrib ops, which no schema checks and which keep gaining options."""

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
    domain: str = "com.microsoft",
) -> Callable[[Propose], Rule]:
    """Make a lowering that declines a node with other inputs, outputs or attributes than these."""
    off = defaults or {}

    def make(propose: Propose) -> Rule:
        @wraps(propose)
        def guarded(b: Patch, node: Node) -> Proposal:
            if not all(value.absent for value in node.inputs[inputs:]):
                b.decline(f"it has more than {inputs} inputs")
            if any(value.users for at, value in enumerate(node.outputs) if at not in outputs):
                b.decline("one of its optional outputs is used")
            for name, given in node.attributes.items():
                if name not in attributes.split() and given not in off.get(name, ()):
                    b.decline(f"it has the attribute '{name}'")
            try:
                return propose(b, node)
            except (IndexError, KeyError, TypeError, ValueError):  # a malformed node
                return None

        return lowering(*(f"{domain}::{op}" for op in ops))(guarded)

    return make


def standard(b: Patch, op: str, data: Value, *more: Value, **attributes: Any) -> Value:
    """Add an op that keeps its input's shape. If this opset lacks it, it is lowered in turn."""
    given = {name: each for name, each in attributes.items() if each is not None}
    output = b.insert(Node(op, [data, *more], 1, given)).output
    output.fact = Fact(data.fact.dtype, data.fact.shape)
    return output


def is_set(node: Node, flag: str) -> int | None:
    """Return 1 if the flag is 1, which alone onnxruntime takes for on, and otherwise None."""
    return 1 if node.attribute(flag) == 1 else None


def plus(b: Patch, x: Value, term: Value | None) -> Value:
    """Add a term that may be left out."""
    return b.Add(x, term) if term else x
