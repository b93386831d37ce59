"""Integer inputs as floats, for a runtime that has no Cast but looks up rows of a matrix."""

from collections.abc import Iterator
from math import prod

import numpy as np

from ..._base.limits import MAX_LOWERED_ELEMENTS
from ..._graph import Graph, Unknown, Value, dtypes, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from .low_rank import sizes_of


def looked_up(b: Patch, table: Value, indices: Value) -> Value:
    """Gathers rows of a table, with a matrix for the table and one for the indices."""
    (rows, *rest), front = sizes_of(table), indices.fact.dims
    if indices.fact.rank != 2:
        indices = b.reshape(indices, [1, prod(sizes_of(indices))])
    found = b.Gather(b.reshape(table, [rows, prod(rest)]), indices)
    if len(front) == 2 and len(rest) == 1:
        return found
    return b.reshape(found, [*integers(front), *rest])


def is_nonzero(b: Patch, x: Value) -> Value:
    """Gives 0 for 0, and 1 for any other integer."""
    places = b.Abs(b.Clip(x, -1, 1))
    return looked_up(b, b.constant([0, 1], dtypes.FLOAT), places)


def clipped(b: Patch, x: Value, top: int) -> Value:
    """Gives any integer as the nearest float from 0 to `top`."""
    if top >= min(MAX_LOWERED_ELEMENTS, dtypes.INTEGER_RANGES[x.fact.dtype][1]):
        raise Unknown
    places = b.Min(b.Max(x, 0), top)  # ncnn's Clip takes negative integers to the top
    return looked_up(b, b.constant(np.arange(top + 1), dtypes.FLOAT), places)


def rows_indexed(value: Value, graph: Graph | None) -> int | None:
    """Gives the rows of the shortest table in which this graph looks up all of these integers."""
    return min(_lengths(value, graph), default=None)


def _lengths(value: Value, graph: Graph | None) -> Iterator[int]:
    pending = [value]
    while pending:
        value = pending.pop()
        for user in (user for user in value.users if user.graph is graph):
            if user.op == "Gather" and user.inputs[1] is value:
                if (table := user.inputs[0].tensor) and table.size:
                    yield table.shape[user.inputs[0].fact.axis(user.attribute("axis", 0))]
            elif user.op in VIEW_OPS and user.inputs[0] is value:
                pending.append(user.output)
            elif user.op == "Add" and value.fact.size == 1:  # an offset, and positions from 0
                if any(each.tensor and 0 in each.tensor.array() for each in user.inputs):
                    pending.append(user.output)
