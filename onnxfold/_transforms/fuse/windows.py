"""Fusing a Pad into the convolution or pool after it, and tidying up their attributes."""

from operator import gt
from typing import Any

from ..._dims import ceildiv, divide_exactly, floordiv, nonnegative
from ..._graph import Node, Unknown, Value, integers, operand, static
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Shared, op, rewrite
from ..._rewrite.queries import is_unused, scalar
from ..._rewrite.rules import rule
from ..._shapes import padding, windows


def _merged_pads(b: Patch) -> tuple[Value, float | None, tuple[int, ...]]:
    """Return the data before the Pad, the number padded with, and the next node's new `pads`."""
    node, pad = b.node, b.node.inputs[0].node
    if node.attribute("auto_pad") not in ("NOTSET", "VALID"):
        raise Unknown
    data, widths = pad.inputs[0], padding(pad, b.context)
    extra = integers(tuple(pair[side] for side in (0, 1) for pair in widths[2:]))
    own = node.attribute("pads") or (0,) * len(extra)
    if widths[:2] != [(0, 0)] * 2 or len(own) != len(extra) or min(extra, default=-1) < 0:
        raise Unknown
    if node.attribute("auto_pad") == "VALID" and any(own):
        raise Unknown
    fill = operand(pad, "value")
    return data, scalar(fill) if fill else 0, tuple(map(sum, zip(own, extra, strict=True)))


@rewrite(lambda: op.Conv(Shared(op.Pad(..., mode="constant")), ...))
def fuse_pad_into_conv(b: Patch) -> Value | None:
    """Padding with zeros is what Conv's own `pads` do."""
    node, (data, fill, pads) = b.node, _merged_pads(b)
    if fill != 0:
        b.decline("the Pad adds something other than zeros")
    return b.remake(node, data, *node.inputs[1:], pads=pads, auto_pad=None).output


@rewrite(lambda: op.Conv(Shared(op.Pad(..., mode="constant")), ...))
def fuse_same_padding(b: Patch) -> Value | None:
    """Pads that are computed as TensorFlow's SAME are the Conv's `auto_pad`."""
    node, pad = b.node, b.node.inputs[0].node
    data, fill, widths = pad.inputs[0], operand(pad, "value"), padding(pad, b.context)
    if (fill and scalar(fill) != 0) or widths[:2] != [(0, 0)] * 2:
        return None
    if node.attribute("auto_pad").startswith("SAME") or any(node.attribute("pads", ())):
        return None
    kernel = integers(node.inputs[1].fact.dims[2:])
    strides = node.attribute("strides") or (1,) * len(kernel)
    # Runtimes disagree on SAME with dilations, and with a stride beyond the kernel.
    if set(node.attribute("dilations", ())) - {1} or any(map(gt, strides, kernel)):
        return None
    if static(sum(widths, ())) is not None:  # numbers are plainer, and `pads` takes those
        return None
    axes = zip(data.fact.dims[2:], kernel, strides, strict=True)
    totals = [(ceildiv(length, step) - 1) * step + size - length for length, size, step in axes]
    if widths[2:] != [(floordiv(total, 2), total - floordiv(total, 2)) for total in totals]:
        return None
    return b.remake(node, data, *node.inputs[1:], pads=None, auto_pad="SAME_UPPER").output


@rewrite(lambda: op["AveragePool", "MaxPool"](Shared(op.Pad(..., mode="constant"))))
def fuse_pad_into_pool(b: Patch) -> list[Value] | None:
    """A pool pads by itself: an average counts the zeros, and a maximum ignores what cannot win."""
    node, (data, fill, pads) = b.node, _merged_pads(b)
    kernel = node.attribute("kernel_shape")
    plain = not node.attribute("ceil_mode") and set(node.attribute("dilations", ())) <= {1}
    # Each window must still cover some data.
    covers = all(pad < size for pad, size in zip(pads, kernel * 2, strict=False))
    if not plain or not covers or not all(nonnegative(size - 1) for size in data.fact.dims[2:]):
        return None
    if node.op == "MaxPool":
        # What a window makes of NaN or -inf depends on its padding, in onnxruntime too.
        held = b.ranges.of(data)
        never_wins = fill is not None and held.is_finite and fill <= held.low
        if never_wins and all(map(is_unused, node.outputs[1:])):
            return b.remake(node, data, pads=pads, auto_pad=None).outputs
    elif fill == 0 and (node.attribute("count_include_pad") or not any(node.attribute("pads", ()))):
        return b.remake(node, data, pads=pads, auto_pad=None, count_include_pad=1).outputs
    return None


@rule("AveragePool", "MaxPool")
def settle_ceil_mode(b: Patch, node: Node) -> list[Value] | None:
    """Where `ceil_mode` drops a last window, which converters miscount, padding replaces it."""
    if not node.attribute("ceil_mode") or node.attribute("auto_pad").startswith("SAME"):
        return None
    lengths, counts = (integers(v.fact.dims[2:]) for v in (node.inputs[0], node.output))
    rank, kernel = len(lengths), node.attribute("kernel_shape")
    strides = node.attribute("strides") or (1,) * rank
    pads = node.attribute("pads") or (0,) * 2 * rank
    if set(node.attribute("dilations", ())) - {1}:
        return None
    # How far the last window reaches past the padding; below 0, it stops short.
    overhangs = [
        (counts[axis] - 1) * strides[axis] + kernel[axis] - lengths[axis] - sum(pads[axis::rank])
        for axis in range(rank)
    ]
    if min(overhangs) >= 0 or (max(overhangs) > 0 and node.attribute("count_include_pad")):
        return None
    after = (pad + max(extra, 0) for pad, extra in zip(pads[rank:], overhangs, strict=True))
    pads = (*pads[:rank], *after)
    return b.remake(node, *node.inputs, ceil_mode=None, auto_pad=None, pads=pads).outputs


@rule("AveragePool", "Conv", "MaxPool")
def drop_idle_attributes(b: Patch, node: Node) -> list[Value] | None:
    """A `ceil_mode`, `count_include_pad`, `storage_order` or dilation that changes nothing goes."""
    idle = []
    is_explicit, rounds_up = node.attribute("auto_pad") == "NOTSET", node.attribute("ceil_mode")
    if rounds_up and is_explicit and _windows_fit(node):
        idle.append("ceil_mode")
    if node.attribute("count_include_pad") and is_explicit and not rounds_up:
        if not any(node.attribute("pads", ())):
            idle.append("count_include_pad")
    if node.attribute("storage_order") and len(node.outputs) == 1:
        idle.append("storage_order")
    if set(dilations := node.attribute("dilations", ())) - {1}:
        kernel = node.attribute("kernel_shape") or node.inputs[1].fact.dims[2:]
        if all(1 in pair for pair in zip(kernel, dilations, strict=False)):
            idle.append("dilations")
    removed: dict[str, Any] = dict.fromkeys(idle)
    return b.remake(node, *node.inputs, **removed).outputs if idle else None


def _windows_fit(pool: Node) -> bool:
    """Say whether the last window ends just where the padded data does, and starts in the data."""
    return all(
        divide_exactly(each.room, each.stride) is not None and each.after < each.reach
        for each in windows(pool, pool.attribute("kernel_shape"))
    )
