"""Lowerings of pools."""

import itertools
import math

import numpy as np

from ..._dims import nonnegative
from ..._graph import Node, Unknown, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_unused
from ..._rewrite.rules import lowering
from ..._shapes import TO_THE_END
from ..._shapes.ops.spatial import Window, windows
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


@lowering("AveragePool")
def pad_before_average(b: Patch, node: Node) -> Value | None:
    """An average is taken over data that is padded first, and scaled where padding is left out."""
    x, pads = node.inputs[0], node.attribute("pads")
    if not pads or node.attribute("ceil_mode") or set(node.attribute("dilations", ())) - {1}:
        return None
    if node.attribute("auto_pad") != "NOTSET":
        return None  # old exporters write both, and then the pads do not count
    padded = b.Pad(x, pads=_pads_of_every_axis(node), mode="constant")
    average = b.remake(node, padded, pads=None, count_include_pad=None).output
    if node.attribute("count_include_pad"):
        return average
    scale = np.ones(())
    for index, axis in enumerate(windows(node, node.attribute("kernel_shape")), 2):
        old, new = known_sizes((axis.length, node.output.fact.dims[index]))
        starts = np.arange(new) * axis.stride - axis.before
        counts = np.minimum(starts + axis.kernel, old) - np.maximum(starts, 0)
        scale = np.multiply.outer(scale, axis.kernel / counts)
    return b.Mul(average, scale)


@lowering("MaxPool", "LayerNormalization")
def drop_unused_outputs(b: Patch, node: Node) -> Value | None:
    """Optional outputs that nothing reads are not asked for."""
    if len(node.outputs) == 1 or not all(map(is_unused, node.outputs[1:])):
        return None
    return b.insert(Node(node.op, node.inputs, 1, dict(node.attributes))).output


def _may_overhang(axis: Window) -> bool:
    """Say whether onnxruntime, which does so with a stride, may give a window to too short data."""
    is_long_enough = nonnegative(axis.room) or nonnegative(axis.room - axis.length + 1)
    return axis.stride > 1 and not is_long_enough


def _places(pool: Node) -> list[tuple[int, ...]]:
    """List the places within the window, in the order in which onnxruntime visits them."""
    axes = list(windows(pool, pool.attribute("kernel_shape")))
    if math.prod(axis.kernel for axis in axes) > _MAX_WINDOW:
        raise Unknown(f"its window has over {_MAX_WINDOW} elements")
    if pool.attribute("ceil_mode") or pool.attribute("auto_pad") not in ("NOTSET", "VALID"):
        raise Unknown("it has ceil_mode or SAME padding")
    if any(map(_may_overhang, axes)):
        raise Unknown("a dynamic size may be less than its window")
    return list(itertools.product(*(range(0, axis.reach, axis.dilation) for axis in axes)))


def _at(b: Patch, place: tuple[int, ...], pool: Node, data: Value) -> Value:
    """Give what each window holds at one of its places."""
    ends = [at - last or TO_THE_END for at, last in zip(place, _places(pool)[-1], strict=True)]
    axes, strides = range(2, 2 + len(place)), pool.attribute("strides")
    return b.Slice(data, starts=place, ends=ends, axes=axes, steps=strides)


def _pads_of_every_axis(pool: Node) -> list[int]:
    pads = pool.attribute("pads")
    return [0, 0, *pads[: len(pads) // 2], 0, 0, *pads[len(pads) // 2 :]]


def _is_padded(pool: Node) -> bool:
    return pool.attribute("auto_pad") != "VALID" and any(pool.attribute("pads", ()))


@lowering("MaxPool", "AveragePool")
def pool_as_slices(b: Patch, node: Node) -> Value | None:
    """A small pool, such as a dilated one, is the Max or the Mean of Slices."""
    data, is_max = node.inputs[0], node.op == "MaxPool"
    if not all(map(is_unused, node.outputs[1:])):
        return None
    if _is_padded(node):
        counts_padding = is_max or node.attribute("count_include_pad")
        if data.fact.dtype not in dtypes.FLOATS or not counts_padding:
            return None
        data = b.Pad(data, pads=_pads_of_every_axis(node), value=-math.inf if is_max else 0.0)
    slices = [_at(b, place, node, data) for place in _places(node)]
    return b.add("Max" if is_max else "Mean", *slices)


@lowering("MaxPool")
def pool_indices_by_argmax(b: Patch, node: Node) -> list[Value] | None:
    """The indices of a MaxPool are where its windows start, plus the place of the first maximum."""
    if len(node.outputs) < 2 or _is_padded(node) or node.attribute("storage_order"):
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
    if node.input(2) or _is_padded(node):  # runtimes disagree on what the indices count then
        return None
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
