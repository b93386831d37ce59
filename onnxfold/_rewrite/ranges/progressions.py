"""Integer tensors that count along their axes, as exporters build them for indices and masks."""

from typing import NamedTuple

import numpy as np

from ..._dims import Dim
from ..._graph import Array, Node, Shape, Unknown, Value, bounded_recursion, dtypes
from ..._graph.op_kinds import VIEW_OPS

# Each holds where `sign * (left - right) + offset` is not negative.
_COMPARISONS = {
    "GreaterOrEqual": (1, 0),
    "Greater": (1, -1),
    "LessOrEqual": (-1, 0),
    "Less": (-1, -1),
}


class Progression(NamedTuple):
    """The element at an index is `start + sum(steps * index)`. An axis of size 1 has no step."""

    start: Dim
    steps: Shape

    def times(self, factor: Dim, plus: Dim = 0) -> "Progression":
        return Progression(self.start * factor + plus, tuple(step * factor for step in self.steps))

    def plus(self, other: "Progression") -> "Progression":
        steps = tuple(a + b for a, b in zip(self.steps, other.steps, strict=True))
        return Progression(self.start + other.start, steps)

    def negated(self) -> "Progression":
        """Return a progression that is not negative just where this one is negative."""
        return self.times(-1, plus=-1)

    def broadcast(self, old: Shape, new: Shape) -> "Progression":
        """Broadcast it. An axis that counts must keep its size, as a symbol may turn out 1."""
        kept = zip(reversed(self.steps), reversed(old), reversed(new), strict=False)
        if any(step != 0 and before != after for step, before, after in kept):
            raise Unknown
        return Progression(self.start, (0,) * (len(new) - len(old)) + self.steps)

    def viewed(self, old: Shape, new: Shape) -> "Progression":
        if without_ones(old) != without_ones(new):
            raise Unknown
        steps = (step for step, size in zip(self.steps, old, strict=True) if size != 1)
        return Progression(self.start, tuple(0 if size == 1 else next(steps) for size in new))

    def passed_through(self, node: Node) -> "Progression":
        """Return the progression of the output of a view or an Expand that reads this one."""
        shapes = node.inputs[0].fact.dims, node.output.fact.dims
        return self.broadcast(*shapes) if node.op == "Expand" else self.viewed(*shapes)


def without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


@bounded_recursion
def progression(value: Value) -> Progression:
    """Find how an int64 tensor counts, or raise Unknown. Narrower integers might wrap around."""
    fact = value.fact
    if fact.dtype != dtypes.INT64:
        raise Unknown
    if fact.size == 1:
        return Progression(fact.elements[0], (0,) * fact.rank)
    if value.tensor:
        return _of_array(value.tensor.array())
    if node := value.made_by("Range"):
        start, _, step = (each.fact.elements[0] for each in node.inputs)
        return Progression(start, (step,))
    if node := value.made_by(*VIEW_OPS, "Expand"):
        return progression(node.inputs[0]).passed_through(node)
    if node := value.made_by("Add", "Sub"):
        left, right = _operands(node)
        return left.plus(right if node.op == "Add" else right.times(-1))
    if node := value.made_by("Mul"):
        left, right = _operands(node)
        for factor, other in ((left, right), (right, left)):
            if not any(factor.steps):
                return other.times(factor.start)
    raise Unknown


def comparison(node: Node) -> Progression:
    """Return a progression that is not negative just where the comparison holds."""
    if node.op not in _COMPARISONS:
        raise Unknown
    left, right = _operands(node)
    return left.plus(right.times(-1)).times(*_COMPARISONS[node.op])


def coordinates(indices: Value) -> list[Progression]:
    """Return the index into each axis, for the indices of a GatherND or ScatterND."""
    if indices.tensor:
        return [_of_array(column) for column in np.moveaxis(indices.tensor.array(), -1, 0)]
    joined = indices.made_by("Concat")
    parts = joined.inputs if joined else [indices]
    if any(part.fact.dims != (*indices.fact.dims[:-1], 1) for part in parts):
        raise Unknown
    columns = (progression(part) for part in parts)
    return [Progression(start, steps[:-1]) for start, steps in columns]


@bounded_recursion
def counter_behind(value: Value, length: Dim) -> Value | None:
    """Return the vector 0, 1, ..., `length` - 1, if the value is computed from it."""
    if node := value.made_by("Range"):
        counts = value.fact.dims == (length,) and progression(value) == (0, (1,))
        return value if counts else None
    node = value.made_by(*VIEW_OPS, "Expand", "Add", "Mul", "Concat")
    found = (counter_behind(each, length) for each in (node.inputs if node else ()))
    return next(filter(None, found), None)


def _operands(node: Node) -> list[Progression]:
    result = node.output.fact.dims
    return [progression(each).broadcast(each.fact.dims, result) for each in node.inputs]


def _of_array(array: Array) -> Progression:
    if not array.size:
        raise Unknown
    steps = []
    for axis, size in enumerate(array.shape):
        differences = np.diff(array, axis=axis)
        steps.append(int(differences.flat[0]) if size > 1 else 0)
        if (differences != steps[-1]).any():
            raise Unknown
    return Progression(int(array.flat[0]), tuple(steps))
