"""What is legal: the model's own opset, and whatever a target or an older opset adds to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

from .._graph import EXIT, Node, dtypes, schema, type_string

_VARIADIC_OPS = ("Max", "Mean", "Min", "Sum")


class Objection(NamedTuple):
    """Why a node is illegal. The reason names no node, so that equal faults compare equal."""

    rule: str
    reason: str


class Table(Protocol):
    def objections(self, node: Node) -> Iterable[Objection]:
        """Of one node with its facts, less its subgraphs. A graph's exit is asked about too."""


@dataclass(frozen=True)
class Profile:
    opset: int
    tables: tuple[Table, ...] = ()

    def objections(self, node: Node) -> list[Objection]:
        found: list[Objection] = []
        if node.is_standard and node.op != EXIT:
            types = tuple([value.fact.dtype for value in node.inputs])
            found += _type_objections(node.op, self.opset, types)
            if self.opset < 8 and node.op in _VARIADIC_OPS and _may_broadcast(node):
                found.append(Objection("opset", f"Before opset 8, {node.op} does not broadcast."))
        for table in self.tables:
            found += table.objections(node)
        return found


def _may_broadcast(node: Node) -> bool:
    return len({value.fact.shape for value in node.inputs}) > 1


@cache
def _type_objections(op: str, opset: int, types: tuple[int, ...]) -> tuple[Objection, ...]:
    found = schema(op, opset)
    if found is None:
        return (Objection("opset", f"Opset {opset} has no {op}."),)
    formals = found.inputs
    refused = (
        dtype
        for position, dtype in enumerate(types)
        if dtype
        and formals
        and type_string(dtype) not in formals[min(position, len(formals) - 1)].types
    )
    return tuple(
        Objection("opset", f"In opset {opset}, {op} takes no {dtypes.name(dtype)}.")
        for dtype in dict.fromkeys(refused)
    )
