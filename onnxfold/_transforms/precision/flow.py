"""Following numbers through a graph, into and out of its subgraphs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ..._graph import Graph, Node, Value
from .units import is_float32

Passes = Callable[[Node, Value, set[Value]], bool]
"""Whether a node hands on what one of its inputs has, given all the values that have it."""


class Flow:
    def __init__(self, graph: Graph) -> None:
        self._later = defaultdict[Value, list[Value]](list)
        self._earlier = defaultdict[Value, list[Value]](list)
        for node in graph.walk():
            for before, after in crossings(node):
                self._later[before].append(after)
                self._earlier[after].append(before)

    def forward(self, starts: Iterable[Value], passes: Passes) -> set[Value]:
        reached = set(starts)
        pending = list(reached)
        while pending:
            value = pending.pop()
            users = (user for user in value.users if not user.subgraphs)
            made = (v for user in users if passes(user, value, reached) for v in user.outputs)
            for new in (*made, *self._later[value]):
                if is_float32(new) and new not in reached:
                    reached.add(new)
                    pending.append(new)
        return reached

    def backward(self, ends: Iterable[Value], stops: Callable[[Node], bool]) -> set[Value]:
        """The float32 values that `ends` are computed from, back to the nodes where it stops."""
        reached, pending = set[Value](), list(ends)
        while pending:
            value = pending.pop()
            maker = value.producer
            if value in reached or not is_float32(value) or (maker and stops(maker)):
                continue
            reached.add(value)
            pending += self._earlier[value]
            pending += maker.inputs if maker and not maker.subgraphs else ()
        return reached


def carried(node: Node) -> Iterator[tuple[Value, Value]]:
    """For each state of a Loop or a Scan, its values at the start and the end of a trip."""
    if node.op == "Loop":
        body = node.subgraphs[0]
        yield from zip(body.inputs[2:], body.outputs[1:], strict=False)
    elif node.op == "Scan":
        body = node.subgraphs[0]
        states = body.inputs[: -node.attribute("num_scan_inputs")]
        yield from zip(states, body.outputs, strict=False)


def running_totals(node: Node) -> Iterator[tuple[Value, Value]]:
    """The states that each iteration adds to."""
    for start, end in carried(node):
        if (step := end.made_by("Add", "Sub")) and start in step.inputs:
            yield start, end


def crossings(node: Node) -> Iterator[tuple[Value, Value]]:
    """Pairs of values that hold the same numbers on both sides of a subgraph's edge."""
    for graph in node.subgraphs:
        yield from zip(reversed(node.inputs), reversed(graph.inputs), strict=False)
        yield from zip(reversed(graph.outputs), reversed(node.outputs), strict=False)
    yield from ((end, start) for start, end in carried(node))
