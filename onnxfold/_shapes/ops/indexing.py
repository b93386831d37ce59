"""Ops that pick elements."""

from typing import NamedTuple

from ..._dims import (
    MAX_SIZE,
    Dim,
    Source,
    bounds,
    ceildiv,
    maximum,
    minimum,
    nonnegative,
    product,
    source_of,
)
from ..._graph import Array, Fact, Node, Unknown, dtypes, integers, operand, operand_ints, static
from ..context import Context, Contradiction, shape_rule
from ..elements import rearranged
from .layout import sizes_in

TO_THE_END = 2**63 - 1
_INT32_MAX = 2**31 - 1


class Cut(NamedTuple):
    """The bounds and the step of a Slice along one axis."""

    start: Dim
    end: Dim
    step: Dim = 1

    def span(self, length: Dim) -> tuple[Dim, Dim] | None:
        """Return the first index and the count, or None where a sign is not known."""
        start, end, step = self
        if not isinstance(step, int) or not step:
            return None
        # Both are ONNX's advice for "to the end"; going backwards, runtimes disagree on them.
        if end in (_INT32_MAX, TO_THE_END):
            if step < 0:
                return None
            end = TO_THE_END
        if step > 0:
            first, stop = _forwards(start, length), _forwards(end, length)
        else:
            first, stop = _backwards(start, length, 0), _backwards(end, length, -1)
        if first is None or stop is None:
            return None
        reverses_all = step < 0 and (start, stop) == (-1, -1)
        if reverses_all and not isinstance(length, int):
            return length - 1, ceildiv(length, -step)
        return first, ceildiv(maximum(stop - first if step > 0 else first - stop, 0), abs(step))


def _forwards(index: Dim, length: Dim) -> Dim | None:
    """Count an index from the front, and clamp it to [0, length]."""
    if isinstance(index, int) and abs(index) > MAX_SIZE:
        return length if index > 0 else 0
    if nonnegative(index):
        return minimum(index, length)
    if index + length == 0:  # x[-len(x):], which is also right for an empty x
        return 0
    return maximum(index + length, 0) if nonnegative(-index - 1) else None


def _backwards(index: Dim, length: Dim, lowest: int) -> Dim | None:
    """Count an index from the front, and clamp it to [lowest, length - 1], or -1 if empty."""
    if isinstance(index, int) and abs(index) > MAX_SIZE:
        return length - 1 if index > 0 else minimum(lowest, length - 1)
    if nonnegative(index):
        return minimum(index, length - 1)
    if nonnegative(-index - 1):
        return minimum(maximum(index + length, lowest), length - 1)
    return None


def cuts(node: Node, context: Context) -> dict[int, Cut]:
    """Return a Slice's cuts by axis."""
    starts, ends, steps = (
        sizes_in(value.fact, context) if (value := operand(node, name)) else None
        for name in ("starts", "ends", "steps")
    )
    assert starts is not None
    assert ends is not None
    steps = steps or (1,) * len(starts)
    given = operand_ints(node, "axes") or range(len(starts))
    axes = [node.inputs[0].fact.axis(axis) for axis in given]
    lengths = {len(each) for each in (starts, ends, steps, axes, set(axes))}
    if len(lengths) != 1:
        raise Unknown
    return dict(zip(axes, map(Cut, starts, ends, steps), strict=True))


@shape_rule("Slice")
def slice_(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    shape, picks = list(data.dims), {}
    for axis, cut in cuts(node, context).items():
        span = cut.span(data.dims[axis])
        if span is None:
            shape[axis] = context.function_of("slice", data.dims[axis], *cut)
        else:
            shape[axis] = context.size(span[1])
        picks[axis] = span and static((*span, cut.step))
    if not data.known_elements or not all(picks.values()):
        return data.with_shape(shape)

    def pick(array: Array) -> Array:
        for axis, numbers in picks.items():
            first, count, step = integers(numbers)
            array = array.take([first + index * step for index in range(count)], axis)
        return array

    return rearranged(shape, pick, data)


@shape_rule("Gather")
def gather(node: Node, context: Context) -> Fact:
    data, indices = (value.fact for value in node.inputs)
    axis = data.axis(node.attribute("axis"))
    shape = (*data.dims[:axis], *indices.dims, *data.dims[axis + 1 :])
    positions, length = static(indices.known_elements), data.dims[axis]
    if not positions or not isinstance(length, int):
        return data.with_shape(shape)
    if stray := [index for index in positions if index not in range(-length, length)]:
        raise Contradiction(f"the index {stray[0]} is outside an axis of size {length}")
    if data.known_elements and data.rank == 1:
        return Fact(data.dtype, shape, tuple(data.known_elements[index] for index in positions))
    return rearranged(shape, lambda x: x.take(positions, axis), data)


@shape_rule("GatherElements")
def gather_elements(node: Node, context: Context) -> Fact:
    return Fact(node.inputs[0].fact.dtype, node.inputs[1].fact.shape)


@shape_rule("GatherND")
def gather_nd(node: Node, context: Context) -> Fact:
    data, indices = (value.fact for value in node.inputs)
    depth = indices.dims[indices.axis(-1)]
    if not isinstance(depth, int):
        raise Unknown
    rest = data.dims[node.attribute("batch_dims") + depth :]
    return data.with_shape((*indices.dims[:-1], *rest))


@shape_rule("TopK")
def top_k(node: Node, context: Context) -> list[Fact]:
    data, count = node.inputs[0].fact, operand(node, "k")
    if count is None or count.fact.size != 1:
        raise Unknown
    axis = data.axis(node.attribute("axis"))
    shape = list(data.dims)
    shape[axis] = kept = context.size(sizes_in(count.fact, context)[0])
    if static((kept, data.dims[axis])) and not nonnegative(data.dims[axis] - kept):
        raise Contradiction(f"it takes the top {kept} of only {data.dims[axis]}")
    return [data.with_shape(shape), Fact(dtypes.INT64, tuple(shape))]


@shape_rule("NonZero")
def non_zero(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    if not data.rank:  # the specification says 0 rows and onnxruntime gives 1
        return Fact(dtypes.INT64, context.fresh_shape(2))
    return Fact(dtypes.INT64, (data.rank, context.fresh(high=product(data.dims))))


@shape_rule("NonMaxSuppression")
def non_max_suppression(node: Node, context: Context) -> Fact:
    scores, limit = node.inputs[1].fact, node.input(2)
    most: Dim = MAX_SIZE
    if scores.shape is not None and scores.rank == 3:
        batch, classes, boxes = scores.dims
        if limit and limit.fact.known_elements:
            boxes = min(bounds(boxes)[1], max(bounds(limit.fact.known_elements[0])[1], 0))
        most = batch * classes * boxes
    return Fact(dtypes.INT64, (context.fresh(high=most), 3))


@shape_rule("Compress")
def compress(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    if "axis" not in node.attributes:
        return data.with_shape([context.fresh()])
    axis = data.axis(node.attribute("axis"))
    source = max(node.inputs[1].source, source_of(data.dims), Source.INPUT_SIZES)
    kept = context.fresh(source, high=data.dims[axis])
    return data.with_shape((*data.dims[:axis], kept, *data.dims[axis + 1 :]))
