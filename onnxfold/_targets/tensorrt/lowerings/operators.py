"""Single ops, with their operands in the form that TensorRT's parser needs."""

from ...._graph import Node, Value, dtypes
from ...._rewrite.patch import Patch
from ...._rewrite.rules import lowering


@lowering("DeformConv")
def pad_before_deform_conv(b: Patch, node: Node) -> Value | None:
    """What a DeformConv pads more at one end of an axis than at the other, a Pad adds first."""
    pads = node.attribute("pads", ())
    even = 2 * tuple(map(min, pads, pads[len(pads) // 2 :]))
    if even == pads:
        return None
    more = [pad - kept for pad, kept in zip(pads, even, strict=True)]
    amounts = [0, 0, *more[: len(more) // 2], 0, 0, *more[len(more) // 2 :]]
    padded = b.Pad(node.inputs[0], pads=amounts)
    return b.remake(node, padded, *node.inputs[1:], pads=even).output


@lowering("ScatterElements")
def widen_scatter_indices(b: Patch, node: Node) -> Value | None:
    """The int32 indices of a ScatterElements are cast to int64."""
    data, indices, updates = node.inputs
    if indices.fact.dtype != dtypes.INT32:
        return None
    return b.remake(node, data, b.Cast(indices, to=dtypes.INT64), updates).output


@lowering("ConvTranspose", "RoiAlign")
def show_demanded_size(b: Patch, node: Node) -> Value | None:
    """A Reshape states a size that the op demands anyway: the channels, or a box's 4 numbers."""
    position, size = (1, 4) if node.op == "RoiAlign" else (0, node.inputs[1].fact.dims[0])
    inputs = list(node.inputs)
    if not isinstance(size, int) or inputs[position].fact.dims[1] == size:
        return None
    shape = [size if axis == 1 else 0 for axis in range(inputs[position].fact.rank)]
    inputs[position] = b.Reshape(inputs[position], shape)
    return b.remake(node, *inputs).output
