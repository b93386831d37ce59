"""Other forms of products and transforms."""

import numpy as np

from ..._graph import Node, Value, dtypes, from_front, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .building import number_like, transpose

_MAX_DFT_LENGTH = 2048  # its two matrices then take 32 MiB


@lowering("MatMul")
def integer_product_as_sum(node: Node, patch: Patch) -> Value | None:
    """A MatMul of integers is a Mul and a ReduceSum."""
    op, (left, right) = patch.op, node.inputs
    if left.fact.dtype not in dtypes.INTEGER_RANGES or min(left.fact.rank, right.fact.rank) < 2:
        return None
    rows = op.Unsqueeze(left, axes=[left.fact.rank])
    terms = op.Mul(rows, op.Unsqueeze(right, axes=[right.fact.rank - 2]))
    return op.ReduceSum(terms, axes=[terms.fact.rank - 2], keepdims=0)


@lowering("ConvTranspose")
def stride_before_dilation(node: Node, patch: Patch) -> Value | None:
    """A ConvTranspose is one that only spreads its data by the strides, and one with no strides."""
    data, weights = node.inputs[:2]
    if node.attribute("auto_pad") != "NOTSET" or node.attribute("output_shape"):
        return None
    (channels,), axes = integers(weights.fact.dims[:1]), weights.fact.rank - 2
    ones = number_like(patch, np.ones((channels, 1, *[1] * axes)), data)
    moved = {name: node.attribute(name) for name in ("strides", "output_padding")}
    spread = patch.op.ConvTranspose(data, ones, group=channels, **moved)
    return patch.remake(node, spread, *node.inputs[1:], strides=None, output_padding=None).output


@lowering("DFT")
def fourier_as_matmul(node: Node, patch: Patch) -> Value | None:
    """A DFT of known length is a product with its matrices of cosines and sines."""
    op, signal, is_inverse = patch.op, node.inputs[0], node.attribute("inverse")
    last = signal.fact.rank - 1
    default = node.attribute("axis", 1) if patch.opset < 20 else -2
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
        values = transpose(patch, op.Gather(signal, part, axis=last), order)
        return op.MatMul(values, matrix)

    real, imaginary = times(0, waves.real), times(0, waves.imag)
    if parts == 2:
        real, imaginary = (
            op.Sub(real, times(1, waves.imag)),
            op.Add(imaginary, times(1, waves.real)),
        )
    both = op.Concat(*(op.Unsqueeze(each, axes=[last]) for each in (real, imaginary)), axis=last)
    return transpose(patch, both, [*map(order.index, range(last)), last])


def _given_or(value: Value | None, default: int) -> int:
    return integers(value.fact.contents)[0] if value else default


@lowering("ScatterND")
def scatter_rows_as_elements(node: Node, patch: Patch) -> Value | None:
    """A ScatterND of a list of rows is a ScatterElements, which more runtimes can reduce with."""
    op, (data, indices, updates) = patch.op, node.inputs
    if indices.fact.dims[1:] != (1,):
        return None
    column = op.Reshape(indices, [-1] + [1] * (data.fact.rank - 1))
    places = op.Expand(column, op.Shape(updates))
    return op.ScatterElements(data, places, updates, reduction=node.attributes.get("reduction"))
