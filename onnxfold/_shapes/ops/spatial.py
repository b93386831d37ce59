"""Convolutions, pools and resizing."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..._dims import Dim, bounds, ceildiv, floordiv, minimum, nonnegative
from ..._graph import Fact, Node, Shape, Unknown, dtypes, integers, operand, static
from ..._graph.op_kinds import POOLING_OPS
from ..context import Context, Contradiction, require_rank, shape_rule
from .layout import sizes_in


class Window(NamedTuple):
    """The way that a kernel moves along one axis."""

    length: Dim
    kernel: int
    dilation: int
    stride: int
    before: int
    after: int

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def room(self) -> Dim:
        return self.length + self.before + self.after - self.reach


def windows(node: Node, kernel: Shape) -> Iterator[Window]:
    lengths, count = node.inputs[0].fact.dims[2:], len(kernel)
    strides, dilations = (node.attribute(name) or (1,) * count for name in ("strides", "dilations"))
    pads = node.attribute("pads") or (0,) * 2 * count
    if node.attribute("auto_pad") == "VALID":
        pads = (0,) * 2 * count
    if {len(strides), len(dilations), len(pads) / 2} != {count}:
        raise Unknown
    if min(strides, default=0) < 1:
        raise Unknown
    require_rank(node.inputs[0].fact, count + 2)
    return map(Window, lengths, integers(kernel), dilations, strides, pads[:count], pads[count:])


def _pads_to_same(node: Node) -> bool:
    return node.attribute("auto_pad") in ("SAME_UPPER", "SAME_LOWER")


@shape_rule("Conv", "ConvInteger")
def conv(node: Node, context: Context) -> Fact:
    data, weight = (value.fact for value in node.inputs[:2])
    dtype = dtypes.INT32 if node.op == "ConvInteger" else data.dtype or weight.dtype
    return _convolved(node, data, weight, dtype, context)


@shape_rule("QLinearConv")
def quantized_conv(node: Node, context: Context) -> Fact:
    data, weight, zero_point = (node.inputs[position].fact for position in (0, 3, 7))
    return _convolved(node, data, weight, zero_point.dtype, context)


def _convolved(node: Node, data: Fact, weight: Fact, dtype: int, context: Context) -> Fact:
    if weight.rank < 3:
        raise Unknown
    if data.shape is None:
        return Fact(dtype, (context.fresh(), weight.dims[0], *context.fresh_shape(weight.rank - 2)))
    sizes = []
    for window in windows(node, weight.dims[2:]):
        if _pads_to_same(node):
            sizes.append(ceildiv(window.length, window.stride))
            continue
        if isinstance(window.room, int) and window.room < 0:
            raise Contradiction(
                f"a kernel of {window.reach} does not fit a size of {window.length}"
            )
        context.learn(window.room, at_least=0)
        sizes.append(floordiv(window.room, window.stride) + 1)
        context.learn(sizes[-1], at_least=1)
    channels = weight.dims[1] * node.attribute("group", 1)
    context.same(data.dims[1], channels, "the channels of the data and of the weights")
    return Fact(dtype, (data.dims[0], weight.dims[0], *map(context.size, sizes)))


@shape_rule("ConvTranspose")
def conv_transpose(node: Node, context: Context) -> Fact:
    data, weight = (value.fact for value in node.inputs[:2])
    axes = list(windows(node, weight.dims[2:]))
    extras = node.attribute("output_padding") or (0,) * len(axes)
    if len(extras) != len(axes):
        raise Unknown
    sizes = node.attribute("output_shape", ())[-len(axes) :] or [
        _spread(node, window, extra, context) for window, extra in zip(axes, extras, strict=True)
    ]
    if len(sizes) != len(axes):
        raise Unknown
    context.same(data.dims[1], weight.dims[0], "the channels of the data and of the weights")
    channels = weight.dims[1] * node.attribute("group")
    return data.with_shape((data.dims[0], channels, *map(context.size, sizes)))


def _spread(node: Node, window: Window, extra: int, context: Context) -> Dim:
    """Return the size of an axis after a ConvTranspose."""
    if not _pads_to_same(node):
        full = (window.length - 1) * window.stride + window.reach + extra
        return full - window.before - window.after
    if window.reach >= window.stride and not extra:
        return window.length * window.stride
    return context.fresh()  # runtimes disagree


@shape_rule(*POOLING_OPS)
def pool(node: Node, context: Context) -> list[Fact]:
    data, kernel = node.inputs[0].fact, node.attribute("kernel_shape")
    sizes = [_pooled(node, window, context) for window in windows(node, kernel)]
    shape = (*data.dims[:2], *map(context.size, sizes))
    return [data.with_shape(shape), Fact(dtypes.INT64, shape)]


def _pooled(node: Node, window: Window, context: Context) -> Dim:
    """Return the size of a pooled axis. Where runtimes disagree, it only gets a name."""
    mode, rounds_up = node.attribute("auto_pad", "NOTSET"), node.attribute("ceil_mode", 0)
    if _pads_to_same(node):
        if window.dilation == 1:
            return ceildiv(window.length, window.stride)
    elif nonnegative(window.room) or (window.stride == 1 and bounds(window.room)[1] >= 0):
        if not rounds_up or window.stride == 1:
            return floordiv(window.room, window.stride) + 1
        # The last window must start before the padding does.
        starts_inside = ceildiv(window.length + window.before, window.stride)
        count = minimum(ceildiv(window.room, window.stride) + 1, starts_inside)
        # Under VALID the specification allows only whole windows, but onnxruntime rounds up.
        if mode != "VALID" or count == floordiv(window.room, window.stride) + 1:
            return count
    return context.function_of(("pool", mode, rounds_up), *window)


@shape_rule("Resize", "Upsample")
def resize(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    scales = (
        operand(node, "scales")
        if node.op == "Upsample"
        else node.input(min(2, len(node.inputs) - 1))
    )
    axes = [data.axis(axis) for axis in node.attribute("axes") or range(data.rank)]
    lengths = [data.dims[axis] for axis in axes]
    if (target := node.input(3)) and target.fact.size != 0:
        sizes = list(sizes_in(target.fact, context))
        if node.attribute("keep_aspect_ratio_policy", "stretch") != "stretch":
            sizes = _in_proportion(node, lengths, sizes, context)
    elif scales and scales.tensor and scales.fact.size == len(axes):
        if node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize":
            raise Unknown
        factors = scales.tensor.array().ravel().tolist()
        sizes = [_scaled(*pair, context) for pair in zip(lengths, factors, strict=True)]
    else:
        raise Unknown
    if len(sizes) != len(axes):
        raise Unknown
    resized = dict(zip(axes, map(context.size, sizes), strict=True))
    return data.with_shape(resized.get(axis, size) for axis, size in enumerate(data.dims))


def _in_proportion(
    node: Node, lengths: list[Dim], limits: list[Dim], context: Context
) -> list[Dim]:
    """Return the sizes after one scale for all axes, where float32 and exact arithmetic agree."""
    if len(limits) != len(lengths):
        raise Unknown
    if min(node.attribute("axes") or (0,)) < 0:  # onnxruntime leaves such an axis as it is
        raise Unknown
    old, wanted = static(tuple(lengths)), static(tuple(limits))
    if not old or not wanted or 0 in old:
        return list(context.fresh_shape(len(lengths)))
    pick = min if node.attribute("keep_aspect_ratio_policy") == "not_larger" else max
    scale = pick(map(Fraction, wanted, old))
    rough = np.float32(scale.numerator) / np.float32(scale.denominator)
    exact = [math.floor(scale * length + Fraction(1, 2)) for length in old]
    rounded = [math.floor(float(rough * np.float32(length)) + 0.5) for length in old]
    return [a if a == b else context.fresh() for a, b in zip(exact, rounded, strict=True)]


def _scaled(length: Dim, factor: float, context: Context) -> Dim:
    """Scale a length, where the specification's exact product and float32 agree."""
    if not (factor > 0 and factor < 2**20):  # NaN is neither
        raise Unknown
    top, bottom = factor.as_integer_ratio()
    exact = floordiv(length * top, bottom)
    if isinstance(length, int):
        agree = exact == int(np.float32(factor) * np.float32(length))
    else:  # a power of two rounds nothing on an axis whose own length fits float32
        agree = top.bit_count() == 1 or bounds(length)[1] * top <= 2**24
    return exact if agree else context.function_of(("scale", factor), length)


@shape_rule("RoiAlign", "MaxRoiPool")
def roi_pool(node: Node, context: Context) -> Fact:
    data, regions = (value.fact for value in node.inputs[:2])
    count = regions.shape[0] if regions.shape else context.fresh()
    channels = data.shape[1] if data.shape and data.rank == 4 else context.fresh()
    sizes = node.attribute("pooled_shape") or (
        node.attribute(name) for name in ("output_height", "output_width")
    )
    return data.with_shape((count, channels, *map(context.size, sizes)))


@shape_rule("GridSample")
def grid_sample(node: Node, context: Context) -> Fact:
    data, grid = (value.fact for value in node.inputs)
    return data.with_shape((*data.dims[:2], *grid.dims[1:-1]))


@shape_rule("STFT")
def stft(node: Node, context: Context) -> Fact:
    signal, step = (value.fact for value in node.inputs[:2])
    window, length = node.input(2), node.input(3)
    frame = window.fact.dims if window and not length else ()
    if length:
        frame = length.fact.elements
    if signal.rank < 2 or len(frame) != 1 or len(step.elements) != 1:
        raise Unknown
    (stride,) = integers(step.elements)
    room = signal.dims[1] - frame[0]
    if stride < 1:
        raise Unknown
    fits = nonnegative(room)
    frames = floordiv(room, stride) + 1 if fits else context.function_of("frames", room, stride)
    bins = floordiv(frame[0], 2) + 1 if node.attribute("onesided") else frame[0]
    return signal.with_shape((signal.dims[0], frames, context.size(bins), 2))
