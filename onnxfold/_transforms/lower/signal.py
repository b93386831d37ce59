"""Lowerings of the Fourier transforms."""

import math

import numpy as np

from ..._graph import Array, Node, Value, dtypes, from_front, integers
from ..._rewrite.patch import Patch
from ..._rewrite.reshaping import inverse
from ..._rewrite.rules import lowering
from .axes import counting, lengths, moved, padded, plus, regrouped
from .low_rank import known_sizes
from .slices import cut

_MAX_DFT_LENGTH = 2048  # its two matrices then take 32 MiB


def _waves(samples: int, bins: int, length: int) -> Array:
    """Return the complex factor of each sample in each bin of a forward transform."""
    turns = np.outer(np.arange(samples), np.arange(bins)) % length / length
    waves: Array = np.exp(-2j * np.pi * turns)
    return waves


def _given_or(value: Value | None, default: int) -> int:
    return integers(value.fact.known_elements)[0] if value else default


def _axis_and_length(b: Patch, dft: Node) -> tuple[int, int]:
    signal = dft.inputs[0]
    default = dft.attribute("axis", 1) if b.opset < 20 else -2
    axis = from_front(_given_or(dft.input(2), default), signal.fact.rank)
    (samples,) = known_sizes([signal.fact.dims[axis]])
    is_to_real = dft.attribute("inverse") and dft.attribute("onesided")
    return axis, _given_or(dft.input(1), 2 * (samples - 1) if is_to_real else samples)


@lowering("DFT")
def fourier_as_matmul(b: Patch, node: Node) -> Value:
    """A DFT of known length is a product with its matrices of cosines and sines."""
    signal, last = node.inputs[0], node.inputs[0].fact.rank - 1
    axis, length = _axis_and_length(b, node)
    if length > _MAX_DFT_LENGTH:
        b.decline(f"it is longer than {_MAX_DFT_LENGTH}")
    given, parts = known_sizes((signal.fact.dims[axis], signal.fact.dims[last]))
    is_inverse, half = node.attribute("inverse"), length // 2 + 1
    is_to_real = is_inverse and node.attribute("onesided")
    samples = min(given, half if is_to_real else length)
    bins = half if node.attribute("onesided") and not is_inverse else length
    waves = _waves(samples, bins, length)
    if is_inverse:
        waves = waves.conj() / length
    if is_to_real:
        waves[1 : (length + 1) // 2] *= 2  # each of these bins also stands for its mirror image
    signal, order = cut(b, signal, axis, 0, samples), moved(last, axis, last - 1)

    def times(part: int, matrix: Array) -> Value:
        return b.MatMul(b.transpose(b.Gather(signal, part, axis=last), order), matrix)

    real, imaginary = times(0, waves.real), times(0, waves.imag)
    if parts == 2:
        real = b.Sub(real, times(1, waves.imag))
        imaginary = b.Add(imaginary, times(1, waves.real))
    result = b.stack([real] if is_to_real else [real, imaginary], last)
    return b.transpose(result, [*inverse(order), last])


@lowering("DFT")
def fourier_in_two_steps(b: Patch, node: Node) -> Value:
    """A long DFT is two short ones, along the columns and the rows of its samples as a matrix."""
    signal, last = node.inputs[0], node.inputs[0].fact.rank - 1
    axis, length = _axis_and_length(b, node)
    if node.attribute("inverse") and node.attribute("onesided"):
        b.decline("it is the inverse of a one-sided transform")
    rows = max(each for each in range(1, math.isqrt(length) + 1) if length % each == 0)
    columns = length // rows
    if rows == 1 or columns > _MAX_DFT_LENGTH:
        b.decline(f"its length is no product of two numbers up to {_MAX_DFT_LENGTH}")
    given, parts = known_sizes((signal.fact.dims[axis], signal.fact.dims[last]))
    signal = padded(b, cut(b, signal, axis, 0, min(given, length)), axis, 0, max(length - given, 0))
    order = moved(last + 1, axis, last - 1)
    signal = b.transpose(signal, order)
    others = lengths(b, signal)[:-2]

    def along(x: Value, axis: int) -> Value:
        direction = node.attribute("inverse")
        if b.opset < 20:
            return b.DFT(x, axis=axis, inverse=direction)
        return b.DFT(x, None, axis, inverse=direction)

    first = along(regrouped(b, signal, others, rows, columns, parts), 1)
    twiddles = _waves(rows, columns, length)
    twiddles = twiddles.conj() if node.attribute("inverse") else twiddles
    factors = [np.stack([each.real, each.imag], -1) for each in (twiddles, twiddles * 1j)]
    turned = b.Add(*(b.Mul(cut(b, first, 3, part, part + 1), factors[part]) for part in (0, 1)))
    bins = regrouped(b, b.Transpose(along(turned, 2), perm=[0, 2, 1, 3]), *others, length, 2)
    if node.attribute("onesided"):
        bins = cut(b, bins, last - 1, 0, length // 2 + 1)
    return b.transpose(bins, inverse(order))


def _framing(b: Patch, stft: Node) -> tuple[Value, int, int]:
    """Give an STFT's signal at rank 3, the step between its frames, and their length."""
    signal, window = stft.inputs[0], stft.input(2)
    (step,) = integers(stft.inputs[1].fact.known_elements)
    if given := stft.input(3):
        (length,) = known_sizes(given.fact.elements)
    else:
        (length,) = known_sizes(window.fact.dims if window else signal.fact.dims[1:2])
    return b.unsqueeze(signal, range(signal.fact.rank, 3)), step, length


@lowering("STFT")
def stft_as_conv(b: Patch, node: Node) -> Value | None:
    """An STFT of a real signal is a strided Conv, whose kernels are the windowed waves."""
    signal, step, length = _framing(b, node)
    if signal.fact.dims[2] != 1 or signal.fact.dtype == dtypes.DOUBLE:
        return None  # few runtimes have a Conv of doubles
    if length > _MAX_DFT_LENGTH:
        b.decline(f"its frames are longer than {_MAX_DFT_LENGTH}")
    bins = length // 2 + 1 if node.attribute("onesided") else length
    waves = _waves(length, bins, length).T
    kernels = np.stack([waves.real, waves.imag], 1).reshape(2 * bins, 1, length)
    window = node.input(2)
    if window and window.tensor:
        kernels, window = kernels * window.tensor.array(), None
    weights = b.Mul(kernels, window) if window else b.constant_like(kernels, signal)
    batch, samples, _ = lengths(b, signal)
    row = regrouped(b, signal, batch, 1, samples)
    frames = b.Transpose(
        b.Conv(row, weights, kernel_shape=[length], strides=[step]), perm=[0, 2, 1]
    )
    return regrouped(b, frames, *lengths(b, frames)[:2], bins, 2)


@lowering("STFT")
def stft_as_dft(b: Patch, node: Node) -> Value:
    """An STFT gathers its frames, multiplies them by the window, and takes their DFT."""
    signal, step, length = _framing(b, node)
    count = b.Div(b.vector([plus(b, lengths(b, signal)[1], step - length)]), step)
    starts = b.Mul(counting(b, count, trailing=1), step)
    frames = b.Gather(signal, b.Add(starts, counting(b, length)), axis=1)
    if window := node.input(2):
        frames = b.Mul(frames, b.unsqueeze(window, [1]))
    axis = 2 if b.opset < 20 else None  # from then on, it is the default
    return b.DFT(frames, axis=axis, onesided=node.attribute("onesided"))
