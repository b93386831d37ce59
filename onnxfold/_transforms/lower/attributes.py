"""The same op with its attributes in another form, for a parser that departs from ONNX."""

from typing import Any

from ..._graph import Node, Value, attribute_defaults, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, lowering
from ..._shapes.ops.spatial import windows


@lowering(ANY_OP)
def respell_default(b: Patch, node: Node) -> list[Value] | None:
    """An attribute at its default is written out, or left out, as the runtime needs it."""
    if not node.is_standard or node.subgraphs:
        return None
    for name, default in attribute_defaults(node.op, b.opset).items():
        if node.attribute(name, default) == default:
            other_way: dict[str, Any] = {name: None if name in node.attributes else default}
            twin = b.remake(node, *node.inputs, **other_way)
            if set(b.profile.violations(twin)) < set(b.violations):
                return twin.outputs
    return None


@lowering("AveragePool", "LpPool", "MaxPool")
def pool_without_ceil_mode(b: Patch, node: Node) -> list[Value] | None:
    """A pool that rounds up is one that rounds down, with more padding at the end."""
    if not node.attribute("ceil_mode") or node.attribute("auto_pad") != "NOTSET":
        return None
    axes = list(windows(node, node.attribute("kernel_shape")))
    if node.attribute("count_include_pad") or any(axis.dilation > 1 for axis in axes):
        return None  # more padding would change the mean, or be larger than the kernel
    # No window starts in the padding.
    ends = (min(axis.after + axis.stride, axis.reach) - 1 for axis in axes)
    pads = (*(axis.before for axis in axes), *ends)
    return b.remake(node, *node.inputs, ceil_mode=None, pads=pads).outputs


@lowering("ConvTranspose")
def spell_out_transposed_pads(b: Patch, node: Node) -> Value | None:
    """A ConvTranspose is given the pads that its `auto_pad` or its `output_shape` stands for."""
    mode, wanted = node.attribute("auto_pad"), node.attribute("output_shape")
    if mode == "NOTSET" and not wanted:
        return None
    axes = list(windows(node, node.inputs[1].fact.dims[2:]))
    extras = node.attribute("output_padding") or (0,) * len(axes)
    excess = [axis.reach + extra - axis.stride for axis, extra in zip(axes, extras, strict=True)]
    if wanted:
        strided = integers(tuple(axis.length * axis.stride for axis in axes))
        sizes = zip(excess, strided, wanted[-len(axes) :], strict=True)
        excess = [more + length - size for more, length, size in sizes]
        if min(excess) < 0:
            return None
    elif mode == "VALID":
        excess = [0] * len(axes)
    halves = [max(total, 0) // 2 for total in excess]
    rests = [max(total, 0) - half for total, half in zip(excess, halves, strict=True)]
    pads = (*halves, *rests) if mode == "SAME_UPPER" else (*rests, *halves)
    return b.remake(node, *node.inputs, auto_pad=None, output_shape=None, pads=pads).output
