"""Pads and Slices whose bounds are computed, as they are after a detector's selection."""

from ..._graph import Node, Value, dtypes, integers, operand, operand_dims, operand_ints
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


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
    sizes = integers(tuple(node.output.fact.dims[axis] for axis in axes))
    enough = [dict(zip(axes, sizes, strict=True)).get(axis, pad) for axis, pad in enumerate(after)]
    padded = b.Pad(data, pads=[*before, *enough], value=operand(node, "value"))
    return b.Slice(padded, starts=[0] * len(axes), ends=sizes, axes=axes)


@lowering("Slice")
def slice_by_mask(b: Patch, node: Node) -> Value | None:
    """A Slice whose bounds or sizes are computed gathers the positions within the bounds."""
    data = node.inputs[0]
    if set(operand_ints(node, "steps") or ()) - {1} or node.output.fact.static_shape is not None:
        return None
    starts, ends = operand(node, "starts"), operand(node, "ends")
    assert starts is not None
    assert ends is not None
    for index, axis in enumerate(operand_ints(node, "axes") or range(*integers(ends.fact.shape))):
        places, size = b.positions(data, axis), b.size_of(data, axis)
        start, end = (_from_front(b, b.Gather(each, [index]), size) for each in (starts, ends))
        within = b.And(b.Not(b.Greater(start, places)), b.Greater(end, places))
        data = b.Gather(data, b.Squeeze(b.NonZero(within), axes=[0]), axis=axis)
    return data


def _from_front(b: Patch, bound: Value, size: Value) -> Value:
    bound = b.cast(bound, dtypes.INT64)
    return b.Add(bound, b.Mul(b.cast(b.Greater(0, bound), dtypes.INT64), size))
