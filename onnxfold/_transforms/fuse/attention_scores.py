"""Reading what happens to attention's scores between their product and the Softmax."""

import math
from typing import NamedTuple

from ..._graph import Node, Shape, Value, bounded_recursion
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.queries import either_order, with_scalar


class Bias(NamedTuple):
    """A value that is added to the scores or, given a condition, takes their place."""

    value: Value
    batch: Shape  # the scores' axes before queries and keys, at that point
    condition: Value | None = None
    fills_where: bool = True

    @property
    def operands(self) -> list[Value]:
        return [self.value, self.condition] if self.condition else [self.value]


class Scores(NamedTuple):
    """The product of queries and keys, and all that is done to it before the Softmax."""

    product: Node
    unbiased: Value  # the product after its scale and cap
    scale: float = 1.0
    softcap: float | None = None
    biases: tuple[Bias, ...] = ()
    is_reshaped: bool = False
    is_broadcast: bool = False


@bounded_recursion
def read_scores(value: Value) -> Scores | None:
    """Follow the input of a Softmax back to its product, if Attention can do all in between."""
    node = value.made_only_by("MatMul", "Einsum", "Mul", "Div", "Add", "Where", *VIEW_OPS)
    if node is None:
        return None
    if node.op in ("MatMul", "Einsum"):
        return Scores(node, value)
    if node.op in ("Mul", "Div"):
        return _scaled(node)
    dims = value.fact.dims
    if node.op in VIEW_OPS:
        scores = read_scores(node.inputs[0])
        keeps_rows = node.inputs[0].fact.dims[-2:] == dims[-2:]
        return scores._replace(is_reshaped=True) if scores and keeps_rows else None
    if node.op == "Add":
        readings = [(inner, Bias(bias, dims[:-2])) for inner, bias in either_order(node)]
    else:
        condition, yes, no = node.inputs
        readings = [
            (no, Bias(yes, dims[:-2], condition)),
            (yes, Bias(no, dims[:-2], condition, fills_where=False)),
        ]
    for inner, bias in readings:
        if _may_keep_rows(inner.fact.dims, dims) and (scores := read_scores(inner)):
            is_broadcast = scores.is_broadcast or inner.fact.dims[:-1] != dims[:-1]
            return scores._replace(biases=(*scores.biases, bias), is_broadcast=is_broadcast)
    return None


def _may_keep_rows(old: Shape, new: Shape) -> bool:
    """Say whether a bias broadcasts no row, unless a dynamic size turns out to be 1."""
    pairs = zip(old[:-1], new[:-1], strict=False)
    return len(old) == len(new) and all(a == b or not isinstance(a, int) for a, b in pairs)


def _scaled(node: Node) -> Scores | None:
    data, factor = without_factor(node.output)
    tanh = data.made_only_by("Tanh")
    scores = read_scores(tanh.inputs[0] if tanh else data) if factor != 1 else None
    if scores is None or scores.biases or scores.softcap:
        return None
    softcap = factor if tanh else None
    return scores._replace(unbiased=node.output, scale=scores.scale * factor, softcap=softcap)


def without_factor(value: Value) -> tuple[Value, float]:
    """Return what a positive number multiplies and that number, or else the value and 1."""
    node = value.made_by("Mul", "Div")
    found = with_scalar(node)
    if not node or not found or not 0 < found[1] < math.inf:
        return value, 1.0
    return found[0], found[1] if node.op == "Mul" else 1 / found[1]
