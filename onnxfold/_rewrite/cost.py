"""What a lowering adds to a model: nodes, stored bytes, and work in each run."""

from collections.abc import Collection
from dataclasses import dataclass
from math import prod

from .._graph import Node, Value
from .._graph.op_kinds import SHAPE_OPS, VIEW_OPS
from .queries import will_fold

_DYNAMIC_SIZE = 16  # a guess, which mostly cancels, since costs are compared with each other


@dataclass(frozen=True)
class Cost:
    nodes: int = 0
    bytes: int = 0  # of constants
    traffic: int = 0  # the elements that a run reads and writes, as a rough measure of its time

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.nodes + other.nodes, self.bytes + other.bytes, self.traffic + other.traffic
        )

    def __sub__(self, other: "Cost") -> "Cost":
        return self + Cost(-other.nodes, -other.bytes, -other.traffic)


def cost_of(nodes: Collection[Node]) -> Cost:
    """Measure these nodes as they will be after constant folding."""
    running = [node for node in nodes if not will_fold(node)]
    read = {value for node in running for value in node.inputs}
    constants = (v for v in read if v.tensor is not None or (v.producer and will_fold(v.producer)))
    working = (node for node in running if node.op not in VIEW_OPS | SHAPE_OPS)
    return Cost(
        len(running),
        sum(value.fact.nbytes or 0 for value in constants),
        sum(_elements(value) for node in working for value in (*node.inputs, *node.outputs)),
    )


def _elements(value: Value) -> int:
    sizes = value.fact.shape or ()
    return prod(size if isinstance(size, int) else _DYNAMIC_SIZE for size in sizes)
