"""Following numbers through a graph, into and out of its subgraphs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ..._graph import Graph, Loop, Node, Scan, State, Unknown, Value, reachable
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
        """Return the starts, and the float32 values that they are handed on to."""
        reached = set(starts)

        def later(value: Value) -> list[Value]:
            users = (user for user in value.users if not user.subgraphs)
            made = [v for user in users if passes(user, value, reached) for v in user.outputs]
            return list(filter(is_float32, made + self._later[value]))

        for value in reachable(reached, later, bounded=False):
            reached.add(value)
        return reached

    def backward(self, ends: Iterable[Value], stops: Callable[[Node], bool]) -> set[Value]:
        """Return the float32 values that `ends` are computed from, back to where it stops."""

        def counts(value: Value) -> bool:
            return is_float32(value) and not (value.producer and stops(value.producer))

        def earlier(value: Value) -> Iterator[Value]:
            node = value.producer
            read = node.inputs if node and not node.subgraphs else []
            return filter(counts, read + self._earlier[value])

        return set(reachable(filter(counts, ends), earlier, bounded=False))


def running_totals(node: Node) -> Iterator[State]:
    """Yield the states of a Loop or a Scan that each iteration adds to."""
    for state in _states(node):
        if (step := state.after.made_by("Add", "Sub")) and state.before in step.inputs:
            yield state


def crossings(node: Node) -> Iterator[tuple[Value, Value]]:
    """Yield pairs of values that hold the same numbers on both sides of a subgraph's edge."""
    for graph in node.subgraphs:
        yield from zip(reversed(node.inputs), reversed(graph.inputs), strict=False)
        yield from zip(reversed(graph.outputs), reversed(node.outputs), strict=False)
    yield from ((state.after, state.before) for state in _states(node))


def _states(node: Node) -> list[State]:
    if node.op not in ("Loop", "Scan"):
        return []
    try:
        return (Loop(node) if node.op == "Loop" else Scan(node)).states
    except Unknown:  # no ranges are measured in a malformed node, so all of it stays float32
        return []
