"""Lowerings of pools."""

import itertools
import math
from typing import Any

import numpy as np

from ..._dims import nonnegative
from ..._graph import Node, Unknown, Value, dtypes
from ..._graph.op_kinds import POOLING_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_unused
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END
from ..._shapes.ops.spatial import Window, windows
from .axes import lengths, regrouped
from .convolutions import explicit_pads, of_every_axis
from .low_rank import known_sizes

_MAX_WINDOW = 64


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


def _covering_pads(pool: Node) -> list[int]:
    """Return the pads with which each window lies within the data, also under `ceil_mode`."""
    pads = list(explicit_pads(pool))
    if pool.attribute("ceil_mode"):
        old, new = (known_sizes(each.fact.dims[2:]) for each in (pool.inputs[0], pool.output))
        for index, axis in enumerate(windows(pool, pool.attribute("kernel_shape"))):
            needed = (new[index] - 1) * axis.stride + axis.reach - old[index] - pads[index]
            pads[len(old) + index] = max(pads[len(old) + index], needed)
    return pads


@lowering("AveragePool")
def pad_before_average(b: Patch, node: Node) -> Value | None:
    """An average is taken over data that is padded first, and scaled where padding is left out."""
    x, pads, is_counted = node.inputs[0], _covering_pads(node), node.attribute("count_include_pad")
    if not (any(pads) or node.attribute("ceil_mode")):
        return None
    if is_counted and tuple(pads) != explicit_pads(node):
        b.decline("runtimes disagree on whether what lies beyond the padding counts")
    plain: dict[str, Any] = dict.fromkeys(("auto_pad", "ceil_mode", "count_include_pad", "pads"))
    padded = b.Pad(x, pads=of_every_axis(pads), mode="constant")
    average = b.remake(node, padded, **plain).output
    if is_counted:
        return average
    scale = np.ones(())
    for index, axis in enumerate(windows(node, node.attribute("kernel_shape"))):
        old, new = known_sizes((axis.length, node.output.fact.dims[index + 2]))
        starts = np.arange(new) * axis.stride - pads[index]
        taps = np.add.outer(starts, range(0, axis.reach, axis.dilation))
        counts = ((taps >= 0) & (taps < old)).sum(axis=1)
        scale = np.multiply.outer(scale, axis.kernel / np.maximum(counts, 1))
    return b.Mul(average, scale)


@lowering("MaxPool", "LayerNormalization")
def drop_unused_outputs(b: Patch, node: Node) -> Value | None:
    """Optional outputs that nothing reads are not asked for."""
    if len(node.outputs) == 1 or not all(map(is_unused, node.outputs[1:])):
        return None
    return b.insert(Node(node.op, node.inputs, 1, dict(node.attributes))).output


@lowering("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool_as_reduction(b: Patch, node: Node) -> Value | None:
    """A global pool is a reduction along the spatial axes."""
    x, axes = node.inputs[0], list(range(2, node.inputs[0].fact.rank))
    if not axes:
        return None
    if node.op != "GlobalLpPool":
        return b.add("ReduceMax" if "Max" in node.op else "ReduceMean", x, axes=axes, keepdims=1)
    wide, power = (
        b.cast(x, dtypes.FLOAT) if x.fact.dtype == dtypes.FLOAT16 else x,
        node.attribute("p"),
    )
    powers = b.Pow(b.Abs(wide), b.constant_like(power, wide))
    total = b.ReduceSum(powers, axes=axes, keepdims=1)
    return b.cast(b.Pow(total, b.constant_like(1 / power, wide)), x.fact.dtype)


@lowering("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool_as_window(b: Patch, node: Node) -> Value:
    """A global pool of known sizes is a pool whose window is the whole image."""
    x, op = node.inputs[0], node.op.removeprefix("Global")
    return b.remake(node, x, op=op, kernel_shape=known_sizes(x.fact.dims[2:])).output


def _along(b: Patch, pool: Node, x: Value, axes: tuple[int | None, ...]) -> Value:
    """Pool each spatial axis as the node pools the one that is named for it, or else not at all."""
    count = pool.inputs[0].fact.rank - 2

    def picked(given: tuple[int, ...], idle: int) -> tuple[int, ...]:
        return tuple(idle if axis is None else given[axis] for axis in axes)

    names = pool.attributes.keys() & {"dilations", "kernel_shape", "strides"}
    changes = {name: picked(pool.attributes[name], 1) for name in names}
    if pads := pool.attribute("pads"):
        changes["pads"] = picked(pads[:count], 0) + picked(pads[count:], 0)
    return b.add(pool.op, x, **(pool.attributes | changes))


@lowering(*POOLING_OPS)
def pool_by_planes(b: Patch, node: Node) -> Value | None:
    """A pool of a volume is one of each plane, and then one across the planes."""
    x = node.inputs[0]
    if x.fact.rank != 5 or not all(map(is_unused, node.outputs[1:])):
        return None
    batch, channels, depth, *sizes = lengths(b, x)
    planes = _along(b, node, regrouped(b, x, batch, [channels, depth], *sizes), (1, 2))
    sizes = lengths(b, planes)[2:]
    columns = regrouped(b, planes, batch, channels, depth, sizes)
    if _windows_fit(node):
        y = _along(b, node, columns, (0, None))
        return regrouped(b, y, batch, channels, lengths(b, y)[2], *sizes)
    # The planes may now be empty, which a pool allows only of its batch.
    rows = regrouped(
        b, b.Transpose(columns, perm=[0, 1, 3, 2]), [batch, channels, *sizes], 1, depth, 1
    )
    y = _along(b, node, rows, (0, None))
    return b.Transpose(
        regrouped(b, y, batch, channels, *sizes, lengths(b, y)[2]), perm=[0, 1, 4, 2, 3]
    )


def _windows_fit(pool: Node) -> bool:
    """Say whether the padded data is proved to be as long as the window, along every axis."""
    return all(nonnegative(axis.room) for axis in windows(pool, pool.attribute("kernel_shape")))


@lowering(*POOLING_OPS)
def pool_one_axis_at_a_time(b: Patch, node: Node) -> Value | None:
    """A pool along several axes is one along each in turn, with a smaller window."""
    x, kernel = node.inputs[0], node.attribute("kernel_shape")
    if sum(size > 1 for size in kernel) < 2 or not all(map(is_unused, node.outputs[1:])):
        return None
    if not _windows_fit(node):
        b.decline("one pool may leave the data empty, which the next refuses")
    for axis in range(len(kernel)):
        x = _along(b, node, x, tuple(each if each == axis else None for each in range(len(kernel))))
    return x


@lowering("AveragePool")
def average_as_conv(b: Patch, node: Node) -> Value | None:
    """An average that counts its padding is a depthwise Conv with equal weights."""
    x, kernel, pads = node.inputs[0], node.attribute("kernel_shape"), explicit_pads(node)
    if node.attribute("ceil_mode") or (any(pads) and not node.attribute("count_include_pad")):
        return None
    if not _windows_fit(node):
        b.decline("the data may be shorter than the window, which a Conv refuses")
    (channels,) = known_sizes(x.fact.dims[1:2])
    share = b.constant_like(1 / math.prod(kernel), x)
    steps = {name: node.attribute(name) for name in ("strides", "dilations")}
    weights = b.Expand(share, [channels, 1, *kernel])
    return b.Conv(x, weights, group=channels, kernel_shape=kernel, pads=pads, **steps)


def _may_overhang(axis: Window) -> bool:
    """Say whether onnxruntime, which does so with a stride, may give a window to too short data."""
    is_long_enough = nonnegative(axis.room) or nonnegative(axis.room - axis.length + 1)
    return axis.stride > 1 and not is_long_enough


def _places(pool: Node) -> list[tuple[int, ...]]:
    """List the places within the window, in the order in which onnxruntime visits them."""
    axes = list(windows(pool, pool.attribute("kernel_shape")))
    if math.prod(axis.kernel for axis in axes) > _MAX_WINDOW:
        raise Unknown(f"its window has over {_MAX_WINDOW} elements")
    is_covered = pool.attribute("ceil_mode") or pool.attribute("auto_pad") not in (
        "NOTSET",
        "VALID",
    )
    if not is_covered and any(map(_may_overhang, axes)):
        raise Unknown("a dynamic size may be less than its window")
    return list(itertools.product(*(range(0, axis.reach, axis.dilation) for axis in axes)))


def _at(b: Patch, place: tuple[int, ...], pool: Node, data: Value) -> Value:
    """Give what each window holds at one of its places."""
    ends = [at - last or TO_THE_END for at, last in zip(place, _places(pool)[-1], strict=True)]
    axes, strides = range(2, 2 + len(place)), pool.attribute("strides")
    return b.Slice(data, starts=place, ends=ends, axes=axes, steps=strides)


@lowering("MaxPool", "AveragePool")
def pool_as_slices(b: Patch, node: Node) -> Value | None:
    """A small pool, such as a dilated one, is the Max or the Mean of Slices."""
    data, is_max = node.inputs[0], node.op == "MaxPool"
    if not all(map(is_unused, node.outputs[1:])):
        return None
    if any(pads := _covering_pads(node)):
        if not is_max and (node.attribute("ceil_mode") or not node.attribute("count_include_pad")):
            return None
        lowest, _ = dtypes.INTEGER_RANGES.get(data.fact.dtype, (-math.inf, math.inf))
        data = b.Pad(data, pads=of_every_axis(pads), value=lowest if is_max else 0.0)
    slices = [_at(b, place, node, data) for place in _places(node)]
    return b.add("Max" if is_max else "Mean", *slices)


@lowering("MaxPool")
def pool_indices_by_argmax(b: Patch, node: Node) -> list[Value] | None:
    """The indices of a MaxPool are where its windows start, plus the place of the first maximum."""
    if len(node.outputs) < 2 or any(_covering_pads(node)) or node.attribute("storage_order"):
        return None
    data, places = node.inputs[0], _places(node)
    offsets = np.ravel_multi_index(tuple(np.transpose(places)), known_sizes(data.fact.dims[2:]))
    windows = b.stack([_at(b, place, node, data) for place in places])
    numbered = b.Reshape(b.positions(b.Reshape(data, [-1]), 0), b.Shape(data))
    chosen = b.Gather(offsets.astype(np.int64), b.ArgMax(windows, axis=0, keepdims=0))
    largest = b.ReduceMax(windows, axes=[0], keepdims=0)
    return [largest, b.Add(_at(b, places[0], node, numbered), chosen)]


@lowering("MaxUnpool")
def unpool_as_scatter(b: Patch, node: Node) -> Value | None:
    """MaxUnpool scatters its values among zeros."""
    values, indices = node.inputs[:2]
    if node.input(2) or any(node.attribute("pads", ())):
        return None  # runtimes disagree on what the indices count then
    kernel = node.attribute("kernel_shape")
    strides = node.attribute("strides") or (1,) * len(kernel)
    extra = [k - s for k, s in zip(kernel, strides, strict=True)]
    shape = b.Add(b.Mul(b.Shape(values), [1, 1, *strides]), [0, 0, *extra])
    zeros = b.Expand(b.constant(0, values.fact.dtype), shape)
    flat = (b.Reshape(value, [-1]) for value in (zeros, indices, values))
    return b.Reshape(b.ScatterElements(*flat), shape)


@lowering("LpPool")
def norm_pool_by_average(b: Patch, node: Node) -> Value | None:
    """LpPool is a root of an AveragePool of powers."""
    data, power = node.inputs[0], float(node.attribute("p"))
    if node.attribute("ceil_mode") or dtypes.bits(data.fact.dtype) < 32:  # powers would overflow
        return None
    powers = b.Pow(b.Abs(data), b.constant_like(power, data))
    mean = b.remake(node, powers, op="AveragePool", p=None, count_include_pad=1).output
    total = b.Mul(mean, math.prod(node.attribute("kernel_shape")))
    return b.Pow(total, b.constant(1 / power, data.fact.dtype))
