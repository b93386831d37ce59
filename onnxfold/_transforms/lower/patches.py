"""Lowerings of the ops that add overlapping patches into an image: Col2Im and ConvTranspose."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

from ..._graph import Node, Value, integers, static
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes.ops.spatial import windows
from .axes import MAX_PARTS, Size, lengths, padded, plus, regrouped, times
from .convolutions import transposed_pads
from .slices import cut


class _Axis(NamedTuple):
    """Says how the patches lie along one axis of the image."""

    patches: Size
    kernel: int
    dilation: int
    stride: int
    before: int  # how far in front of the image the first patch starts
    length: Size  # of the image
    overhang: int  # the most by which the image may go on after the last patch


def _overlap_add(b: Patch, x: Value, batch: Size, channels: int, axes: Sequence[_Axis]) -> Value:
    """Sum patches of the shape [batch, channels * kernels, counts] into images."""
    kernels, counts = [axis.kernel for axis in axes], [axis.patches for axis in axes]
    rank, done = len(axes), list[Size]()
    pairs = [place for axis in range(rank) for place in (1 + rank + axis, 1 + axis)]
    x = b.Transpose(regrouped(b, x, [batch, channels], *kernels, *counts), perm=[0, *pairs])
    for index, axis in enumerate(axes):
        front, back = [batch, channels, *done], [*kernels[index + 1 :], *counts[index + 1 :]]
        x = _add_along(b, x, times(b, front), axis, times(b, back))
        done.append(axis.length)
    return regrouped(b, x, batch, channels, *done)


def _add_along(b: Patch, x: Value, front: Size, axis: _Axis, back: Size) -> Value:
    """Turn [front, count, kernel, back] into [front, length, back].

    Each patch is cut into pieces as long as the stride. The pieces of one number do not overlap.
    """
    reach = axis.kernel * axis.dilation
    pieces = -(-reach // axis.stride)
    if pieces > MAX_PARTS:
        b.decline(f"over {MAX_PARTS} of its patches overlap")
    if axis.dilation > 1:
        x = regrouped(b, x, front, [axis.patches, axis.kernel], 1, back)
        x = padded(b, x, 2, 0, axis.dilation - 1)
    x = regrouped(b, x, front, axis.patches, reach, back)
    x = padded(b, x, 2, 0, pieces * axis.stride - reach)
    terms = (
        padded(b, cut(b, x, 2, at * axis.stride, (at + 1) * axis.stride), 1, at, pieces - 1 - at)
        for at in range(pieces)
    )
    whole = [plus(b, axis.patches, pieces - 1), axis.stride]
    x = regrouped(b, reduce(b.Add, terms), front, whole, back)
    if isinstance(axis.length, int) and isinstance(held := times(b, whole), int):
        end = axis.before + axis.length
        return cut(b, padded(b, x, 1, 0, max(end - held, 0)), 1, axis.before, end)
    ends = b.vector([plus(b, axis.length, axis.before)])
    return b.Slice(padded(b, x, 1, 0, axis.overhang), starts=[axis.before], ends=ends, axes=[1])


@lowering("Col2Im")
def expand_col2im(b: Patch, node: Node) -> Value:
    """Col2Im is a Transpose between Reshapes, and a sum of shifted parts where patches overlap."""
    x, image, block = node.inputs
    kernels = integers(block.fact.known_elements)
    rank, (depth,) = len(kernels), integers(x.fact.dims[1:2])
    strides, dilations = (node.attribute(name) or (1,) * rank for name in ("strides", "dilations"))
    pads, fixed = node.attribute("pads") or (0,) * 2 * rank, static(image.fact.known_elements)
    axes = []
    for index, (kernel, dilation, stride) in enumerate(
        zip(kernels, dilations, strides, strict=True)
    ):
        length = fixed[index] if fixed else b.Gather(image, [index])
        more = pads[index] + pads[rank + index] - (kernel - 1) * dilation - 1 + stride
        room = plus(b, length, more)
        count = room // stride if isinstance(room, int) else b.Div(room, stride)
        axes.append(_Axis(count, kernel, dilation, stride, pads[index], length, stride - 1))
    return _overlap_add(b, x, lengths(b, x)[0], depth // prod(kernels), axes)


@lowering("ConvTranspose")
def transposed_conv_as_patches(b: Patch, node: Node) -> Value:
    """A ConvTranspose is a Conv that gives each pixel's patch, and a sum of those patches."""
    x, weights = node.inputs[:2]
    channels, members, *kernels = integers(weights.fact.dims)
    groups, rank, depth = node.attribute("group"), len(kernels), members * prod(kernels)
    (batch, _, *counts), pads = lengths(b, x), transposed_pads(node)
    flat = b.Transpose(b.reshape(weights, [groups, channels // groups, depth]), perm=[0, 2, 1])
    flat = b.reshape(flat, [groups * depth, channels // groups, 1, 1])
    image = regrouped(b, x, batch, channels, counts[:-1], counts[-1])
    patches = b.Conv(image, flat, group=groups, kernel_shape=[1, 1])
    extras, axes = node.attribute("output_padding") or (0,) * rank, []
    for index, each in enumerate(windows(node, tuple(kernels))):
        more = each.reach + extras[index] - each.stride - pads[index] - pads[rank + index]
        length = plus(b, times(b, [counts[index], each.stride]), more)
        steps = each.kernel, each.dilation, each.stride
        axes.append(_Axis(counts[index], *steps, pads[index], length, extras[index]))
    y = _overlap_add(b, patches, batch, groups * members, axes)
    bias = node.input(2)
    return b.Add(y, b.reshape(bias, [groups * members, *[1] * rank])) if bias else y
