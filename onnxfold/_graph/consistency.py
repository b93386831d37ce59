"""What must be true of a graph between any two changes."""

from collections.abc import Iterator

from .core import Graph, Node, Value


def inconsistencies(graph: Graph, outer: frozenset[Value] = frozenset()) -> Iterator[str]:
    """Yield a sentence for each broken link, and for each value that is read where it is not made.

    `outer` holds the values of the enclosing graphs that this one may read.
    """
    if len(graph.declared_outputs) != len(graph.outputs):
        yield "The graph does not declare each of its outputs once."
    for value in (*graph.inputs, *graph.stored):
        if value.producer:
            yield f"The input '{value.name}' is also made by {value.producer}."
        yield from _stale_users(value)
    made = {*outer, *graph.inputs, *graph.stored}
    for node in (*graph, graph.exit):
        yield from _broken_inputs(node, made)
        for inner in node.subgraphs:
            if inner.owner is not node:
                yield f"A subgraph of {node} has another owner."
            yield from inconsistencies(inner, frozenset(made))
        for value in node.outputs:
            if value.absent:
                continue
            if value.producer is not node or value in made:
                yield f"The output '{value.name}' of {node} has another producer."
            yield from _stale_users(value)
            made.add(value)


def _broken_inputs(node: Node, made: set[Value]) -> Iterator[str]:
    for value in node.inputs:
        if node not in value.users:
            yield f"{node} reads '{value.name}', but is not among its users."
        if value not in made and value.tensor is None and not value.absent:
            yield f"{node} reads '{value.name}', which nothing before it makes."


def _stale_users(value: Value) -> Iterator[str]:
    for user in value.users:
        if user.graph is None or value not in user.inputs:
            yield f"{user} is among the users of '{value.name}', but is gone or does not read it."
