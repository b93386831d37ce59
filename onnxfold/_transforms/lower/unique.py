"""The lowering of Unique."""

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


@lowering("Unique")
def unique_by_sorting(b: Patch, node: Node) -> list[Value]:
    """Unique sorts the elements with TopK, and takes the first of each run of equal ones."""
    x = node.inputs[0]
    if "axis" in node.attributes and x.fact.rank != 1:
        b.decline("it compares whole slices")
    if b.ranges.of(x).may_be_nan:
        b.decline("its input may hold a NaN, which has no place in the order")
    ordered, origins = _sorted(b, b.Reshape(x, [-1]))
    places = b.positions(ordered, 0)
    previous = b.Gather(ordered, b.Max(b.Sub(places, 1), 0))
    is_first = b.Or(b.Equal(places, 0), b.Not(b.Equal(ordered, previous)))
    starts = b.Reshape(b.NonZero(is_first), [-1])
    bounds = b.Concat(starts, b.size_of(ordered, 0), axis=0)
    counts = b.Sub(b.Slice(bounds, starts=[1], ends=b.Shape(bounds)), starts)
    values, indices = b.Gather(ordered, starts), b.Gather(origins, starts)
    runs = b.Sub(b.CumSum(b.cast(is_first, dtypes.INT64), 0), 1)
    inverse = b.ScatterElements(runs, origins, runs)
    if not node.attribute("sorted"):
        indices, order = _sorted(b, indices)
        values, counts = b.Gather(values, order), b.Gather(counts, order)
        inverse = b.Gather(b.ScatterElements(order, order, b.positions(order, 0)), inverse)
    return [values, indices, inverse, counts][: len(node.outputs)]


def _sorted(b: Patch, vector: Value) -> list[Value]:
    """Give the elements in rising order, and their old places. Equal ones keep their order."""
    return b.add_many("TopK", 2, vector, b.size_of(vector, 0), largest=0)
