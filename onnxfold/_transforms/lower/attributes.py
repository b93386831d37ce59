"""The same op with its attributes in another form, for a parser that departs from ONNX."""

from typing import Any

from ..._graph import Node, Scan, Value, attribute_defaults, copy_node, dtypes, integers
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


@lowering("Scan")
def count_scan_axes_from_front(b: Patch, node: Node) -> list[Value] | None:
    """The negative axes of a Scan are counted from the front."""
    scan, twin = Scan(node), copy_node(node, {})
    for name, scanned in (
        ("scan_input_axes", scan.scan_inputs),
        ("scan_output_axes", scan.scan_outputs),
    ):
        if node.attribute(name):
            twin.attributes[name] = tuple(each.stack.fact.axis(each.axis) for each in scanned)
    return b.insert(twin).outputs


@lowering("Scan")
def give_scan_a_state(b: Patch, node: Node) -> list[Value] | None:
    """A Scan with no state carries a number that nothing reads."""
    if Scan(node).states:
        return None
    twin, start, before = Scan(copy_node(node, {})), b.constant([0], dtypes.FLOAT), Value()
    after = twin.body.insert(Node("Identity", [before])).output
    before.fact = after.fact = start.fact._replace(known_elements=None)
    twin.add_state(start, before, after)
    return b.insert(twin.node).outputs[1:]
