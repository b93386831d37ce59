"""Topological order."""

from collections.abc import Container, Iterable

from .._base.errors import ModelError
from .core import Graph, Node, Value


def sort(graph: Graph) -> bool:
    """Put each node after those that it reads, and say whether that took any moving."""
    nodes = list(graph)
    if not _first_misplaced(nodes):
        return False
    ordered = ancestors((value for node in nodes for value in node.outputs), set(nodes))
    ordered += [node for node in nodes if not node.outputs]
    if node := _first_misplaced(ordered):
        raise ModelError(
            f"The graph has a cycle: {node} depends on its own output '{node.output.name}'. "
            "Break the cycle, or export the model again."
        )
    for node in ordered:
        graph.insert(node)
    return True


def _first_misplaced(nodes: list[Node]) -> Node | None:
    ahead = set(nodes)
    for node in nodes:
        for value in node.reads():
            if value.producer in ahead:
                return node
        ahead.remove(node)
    return None


def ancestors(values: Iterable[Value], within: Container[Node]) -> list[Node]:
    """List the nodes of `within` that compute `values`, in an order in which they can run."""
    ordered: dict[Node, None] = {}
    entered: set[Node] = set()
    stack = [value.producer for value in values][::-1]
    while stack:
        node = stack[-1]
        if node is None or node not in within:
            stack.pop()
        elif node in entered:
            ordered[node] = None
            stack.pop()
        else:
            entered.add(node)
            stack += [v.producer for v in node.reads()[::-1] if v.producer not in entered]
    return list(ordered)
