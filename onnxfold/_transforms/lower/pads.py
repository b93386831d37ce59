"""Lowerings of Pad, and to Pad."""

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
from .low_rank import known_sizes, sizes_of, working_axis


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
        if mode == "wrap":
            size = b.Gather(b.Shape(x), axis)
            places = b.Mod(b.Range(-before, b.Add(size, after), 1), size)
        else:
            (length,) = known_sizes(x.fact.dims[axis : axis + 1])
            places = b.constant(np.pad(np.arange(length), (before, after), mode), dtypes.INT64)
        x = b.Gather(x, places, axis=axis)
    return x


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
    if max(pads) > 0:
        if node.attribute("mode") != "constant":
            return None  # the other modes would repeat what is cropped
        x = b.Pad(x, pads=[max(pad, 0) for pad in pads], value=operand(node, "value"))
    before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    axes = [axis for axis in range(len(before)) if min(before[axis], after[axis]) < 0]
    starts = [max(-before[axis], 0) for axis in axes]
    ends = [after[axis] if after[axis] < 0 else TO_THE_END for axis in axes]
    return b.Slice(x, starts=starts, ends=ends, axes=axes)


@lowering("Concat")
def concat_as_pad(b: Patch, node: Node) -> Value | None:
    """Joining constants to one tensor of floats is padding it with zeros, and adding them."""
    computed = [index for index, each in enumerate(node.inputs) if each.tensor is None]
    if len(computed) != 1 or node.output.fact.dtype != dtypes.FLOAT:
        return None
    axis, (place,) = working_axis(node, b.opset), computed
    parts = [
        each.tensor.array() if each.tensor else np.zeros(sizes_of(each), np.float32)
        for each in node.inputs
    ]
    pads = np.zeros((2, node.output.fact.rank), np.int64)
    pads[:, axis] = [
        sum(p.shape[axis] for p in side) for side in (parts[:place], parts[place + 1 :])
    ]
    padded = b.Pad(node.inputs[place], pads=pads.ravel().tolist(), mode="constant")
    return b.Add(padded, np.concatenate(parts, axis))


def spread(b: Patch, given: Value, places: list[int], defaults: Value) -> Value:
    """Give the vector `defaults`, with the elements of `given` in these places."""
    (count,) = integers(defaults.fact.shape)
    picks = [count + places.index(place) if place in places else place for place in range(count)]
    if given.tensor and defaults.tensor:  # a further lowering may need it to be constant at once
        return b.constant(np.concatenate([defaults.tensor.array(), given.tensor.array()])[picks])
    return b.Gather(b.Concat(defaults, given, axis=0), picks)
