"""What is legal: the model's own opset, and whatever a target or an older opset adds to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol

from .._graph import EXIT, STAND_IN, Node, dtypes, formal_at, is_custom, schema, type_string

_VARIADIC_OPS = ("Max", "Mean", "Min", "Sum")


@dataclass(frozen=True)
class Violation:
    """Says that something is not legal here, and why.

    Two are equal if they have the same cause, so the reason names no node.
    """

    id: str = ""
    reason: str = ""
    fix: str = field(default="", compare=False)  # what the user can do if no lowering applies
    sure: bool = field(default=True, compare=False)  # or else it is reported as a warning


class Table(Protocol):
    """Says which nodes a target, or another opset, does not take."""

    def violations(self, node: Node) -> Iterable[Violation]:
        """Judge one node by its facts, without its subgraphs. It may be a graph's exit."""


@dataclass(frozen=True)
class Profile:
    """A node is legal if the opset's schema and every table accept it."""

    opset: int
    tables: tuple[Table, ...] = ()

    def violations(self, node: Node) -> list[Violation]:
        found: list[Violation] = []
        if node.is_standard and node.op != EXIT:
            types = tuple([value.fact.dtype for value in node.inputs])
            found += _type_violations(node.op, self.opset, types)
            if self.opset < 8 and node.op in _VARIADIC_OPS and _may_broadcast(node):
                found.append(Violation("opset", f"Before opset 8, {node.op} does not broadcast."))
        elif node.op == STAND_IN or is_custom(node):  # its user vouches for the kernel
            return found
        for table in self.tables:
            found += table.violations(node)
        return found


def _may_broadcast(node: Node) -> bool:
    return len({value.fact.shape for value in node.inputs}) > 1


@cache
def _type_violations(op: str, opset: int, types: tuple[int, ...]) -> tuple[Violation, ...]:
    found = schema(op, opset)
    if found is None:
        return (Violation("opset", f"Opset {opset} has no {op}."),)
    formals = found.inputs
    refused = (
        dtype
        for position, dtype in enumerate(types)
        if dtype and formals and type_string(dtype) not in formal_at(formals, position).types
    )
    return tuple(
        Violation("opset", f"In opset {opset}, {op} takes no {dtypes.name(dtype)}.")
        for dtype in dict.fromkeys(refused)
    )
