"""Other forms of products and transforms."""

import numpy as np

from ..._graph import Node, Value, dtypes, from_front, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering

_MAX_DFT_LENGTH = 2048  # its two matrices then take 32 MiB


@lowering("MatMul")
def integer_product_as_sum(b: Patch, node: Node) -> Value | None:
    """A MatMul of integers is a Mul and a ReduceSum."""
    left, right = node.inputs
    if left.fact.dtype not in dtypes.INTEGER_RANGES or min(left.fact.rank, right.fact.rank) < 2:
        return None
    rows = b.Unsqueeze(left, axes=[left.fact.rank])
    terms = b.Mul(rows, b.Unsqueeze(right, axes=[right.fact.rank - 2]))
    return b.ReduceSum(terms, axes=[terms.fact.rank - 2], keepdims=0)


@lowering("ConvTranspose")
def stride_before_dilation(b: Patch, node: Node) -> Value | None:
    """A ConvTranspose is one that only spreads its data by the strides, and one with no strides."""
    data, weights = node.inputs[:2]
    if node.attribute("auto_pad") != "NOTSET" or node.attribute("output_shape"):
        return None
    (channels,), axes = integers(weights.fact.dims[:1]), weights.fact.rank - 2
    ones = b.constant_like(np.ones((channels, 1, *[1] * axes)), data)
    moved = {name: node.attribute(name) for name in ("strides", "output_padding")}
    spread = b.ConvTranspose(data, ones, group=channels, **moved)
    return b.remake(node, spread, *node.inputs[1:], strides=None, output_padding=None).output


@lowering("DFT")
def fourier_as_matmul(b: Patch, node: Node) -> Value | None:
    """A DFT of known length is a product with its matrices of cosines and sines."""
    signal, is_inverse = node.inputs[0], node.attribute("inverse")
    last = signal.fact.rank - 1
    default = node.attribute("axis", 1) if b.opset < 20 else -2
    axis = from_front(_given_or(node.input(2), default), last + 1)
    samples, parts = integers((signal.fact.dims[axis], signal.fact.dims[last]))
    length = _given_or(node.input(1), samples)
    if not samples <= length <= _MAX_DFT_LENGTH or (is_inverse and node.attribute("onesided")):
        return None
    bins = length // 2 + 1 if node.attribute("onesided") else length
    turns = np.outer(np.arange(samples), np.arange(bins)) % length / length
    waves = np.exp(2j * np.pi * turns) / length if is_inverse else np.exp(-2j * np.pi * turns)
    order = [*(each for each in range(last) if each != axis), axis]

    def times(part: int, matrix: dtypes.Array) -> Value:
        values = b.transpose(b.Gather(signal, part, axis=last), order)
        return b.MatMul(values, matrix)

    real, imaginary = times(0, waves.real), times(0, waves.imag)
    if parts == 2:
        real, imaginary = (
            b.Sub(real, times(1, waves.imag)),
            b.Add(imaginary, times(1, waves.real)),
        )
    both = b.Concat(*(b.Unsqueeze(each, axes=[last]) for each in (real, imaginary)), axis=last)
    return b.transpose(both, [*map(order.index, range(last)), last])


def _given_or(value: Value | None, default: int) -> int:
    return integers(value.fact.known_elements)[0] if value else default


@lowering("ScatterND")
def scatter_rows_as_elements(b: Patch, node: Node) -> Value | None:
    """A ScatterND of a list of rows is a ScatterElements, which more runtimes can reduce with."""
    data, indices, updates = node.inputs
    if indices.fact.dims[1:] != (1,):
        return None
    column = b.Reshape(indices, [-1] + [1] * (data.fact.rank - 1))
    places = b.Expand(column, b.Shape(updates))
    return b.ScatterElements(data, places, updates, reduction=node.attributes.get("reduction"))
