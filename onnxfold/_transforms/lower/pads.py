"""Lowerings of Pad, and to Pad."""

from functools import reduce
from itertools import accumulate

import numpy as np

from ..._graph import (
    Node,
    Value,
    dtypes,
    integers,
    operand,
    operand_dims,
    operand_ints,
)
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END
from .axes import MAX_PARTS, lengths, padded
from .low_rank import known_sizes, working_axis


@lowering("Pad")
def pad_every_axis(b: Patch, node: Node) -> Value | None:
    """A Pad with `axes` is given pads for every axis."""
    if (given := operand_ints(node, "axes")) is None:
        return None
    x, pads = node.inputs[:2]
    axes = [x.fact.axis(axis) for axis in given]
    places = [*axes, *(axis + x.fact.rank for axis in axes)]
    full = spread(b, pads, places, b.ints([0] * 2 * x.fact.rank))
    return b.remake(node, x, full, *node.inputs[2:3]).output


@lowering("Pad")
def pad_as_gather(b: Patch, node: Node) -> Value | None:
    """A Pad that wraps around, reflects or repeats the edge is a Gather along each padded axis."""
    x, mode, pads = node.inputs[0], node.attribute("mode"), operand_ints(node, "pads") or ()
    if mode == "constant" or node.input(3) or min(pads, default=0) < 0:
        return None
    for axis, (before, after) in enumerate(zip(pads, pads[x.fact.rank :], strict=False)):
        if not (before or after):
            continue
        if isinstance(length := x.fact.dims[axis], int) and length:
            places = b.constant(np.pad(np.arange(length), (before, after), mode), dtypes.INT64)
        else:
            size = b.Gather(b.Shape(x), axis)
            places = _folded_back(b, b.Range(-before, b.Add(size, after), 1), size, mode)
        x = b.Gather(x, places, axis=axis)
    return x


def _folded_back(b: Patch, places: Value, size: Value, mode: str) -> Value:
    """Give the element that a Pad's mode reads for each place, inside the axis or beyond it."""
    last = b.Sub(size, 1)
    if mode == "wrap":
        return b.Mod(places, size)
    if mode == "edge":
        return b.Min(b.Max(places, 0), last)
    return b.Sub(last, b.Abs(b.Sub(b.Mod(places, b.Max(b.Add(last, last), 1)), last)))


@lowering("Pad")
def pad_then_trim(b: Patch, node: Node) -> Value | None:
    """A Pad that fills an axis up to a known size adds all of that size, and cuts off the rest."""
    data, pads = node.inputs[0], operand_dims(node, "pads") or ()
    if node.attribute("mode") != "constant" or node.input(3):
        return None
    before, after = integers(pads[: data.fact.rank]), pads[data.fact.rank :]
    axes = [axis for axis, pad in enumerate(after) if not isinstance(pad, int)]
    if not axes:
        return None
    sizes = known_sizes([node.output.fact.dims[axis] for axis in axes])
    enough = [dict(zip(axes, sizes, strict=True)).get(axis, pad) for axis, pad in enumerate(after)]
    padded = b.Pad(data, pads=[*before, *enough], value=operand(node, "value"))
    return b.Slice(padded, starts=[0] * len(axes), ends=sizes, axes=axes)


@lowering("Pad")
def crop_as_slice(b: Patch, node: Node) -> Value | None:
    """The negative pads of a Pad are a Slice."""
    x, pads = node.inputs[0], operand_ints(node, "pads") or ()
    if min(pads, default=0) >= 0 or node.input(3):
        return None
    before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    axes = [axis for axis in range(len(before)) if min(before[axis], after[axis]) < 0]
    starts = [max(-before[axis], 0) for axis in axes]
    ends = [after[axis] if after[axis] < 0 else TO_THE_END for axis in axes]
    added, mode = [max(pad, 0) for pad in pads], node.attribute("mode")
    if any(added) and mode == "constant":  # first, since the crop may reach into the padding
        x = b.Pad(x, pads=added, value=operand(node, "value"))
    x = b.Slice(x, starts=starts, ends=ends, axes=axes)
    return b.Pad(x, pads=added, mode=mode) if any(added) and mode != "constant" else x


@lowering("Pad")
def pad_as_concat(b: Patch, node: Node) -> Value | None:
    """A Pad with a constant joins blocks of it to each axis, and slices off what it crops."""
    x, pads, rank = node.inputs[0], operand(node, "pads"), node.inputs[0].fact.rank
    if node.attribute("mode") != "constant" or node.input(3) or pads is None:
        return None
    given = operand(node, "value") or b.constant_like("" if x.fact.dtype == dtypes.STRING else 0, x)
    fill, known = b.reshape(given, []), pads.fact.known_elements or (None,) * 2 * rank
    for axis in range(rank):
        for place in (axis, rank + axis):
            amount, pad = known[place], b.Gather(pads, [place])
            if not isinstance(amount, int) or amount > 0:
                sizes = lengths(b, x)
                sizes[axis] = amount if isinstance(amount, int) else b.Max(pad, 0)
                block = b.Expand(fill, b.vector(sizes))
                x = b.Concat(*((block, x) if place == axis else (x, block)), axis=axis)
        if not all(isinstance(each, int) and each >= 0 for each in known[axis::rank]):
            start, end = (b.Min(b.Gather(pads, [place]), 0) for place in (axis, rank + axis))
            ends = b.Add(b.size_of(x, axis), end)
            x = b.Slice(x, starts=b.Neg(start), ends=ends, axes=[axis])
    return x


@lowering("Concat")
def concat_as_pad(b: Patch, node: Node) -> Value | None:
    """Joining floats is padding each part with zeros to the whole length, and adding them."""
    if node.output.fact.dtype not in dtypes.FLOATS or len(node.inputs) > MAX_PARTS:
        return None
    axis = working_axis(node, b.opset)
    ends = list(accumulate(integers(tuple(each.fact.dims[axis] for each in node.inputs))))
    terms, constants = list[Value](), list[Value]()
    for part, start, end in zip(node.inputs, [0, *ends], ends, strict=False):
        (constants if part.tensor else terms).append(padded(b, part, axis, start, ends[-1] - end))
    return reduce(b.Add, [*terms, reduce(b.Add, constants)] if constants else terms)


def spread(b: Patch, given: Value, places: list[int], defaults: Value) -> Value:
    """Give the vector `defaults`, with the elements of `given` in these places."""
    (count,) = integers(defaults.fact.shape)
    picks = [count + places.index(place) if place in places else place for place in range(count)]
    if given.tensor and defaults.tensor:  # a further lowering may need it to be constant at once
        return b.constant(np.concatenate([defaults.tensor.array(), given.tensor.array()])[picks])
    return b.Gather(b.Concat(defaults, given, axis=0), picks)
