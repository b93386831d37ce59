"""Every number that says how far two results may be apart."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..._dims import Source
from ..._graph import Array, Model, Node, dtypes

BY_TYPE = {dtypes.BFLOAT16: 2e-2, dtypes.FLOAT16: 1e-2, dtypes.FLOAT: 1e-4, dtypes.DOUBLE: 1e-9}
GROSS = 2e-2  # for a value that a user's rule replaced, if the outputs agree
MEASURING = 2e-3  # for the single ops from which the table of a runtime is made
# Another runtime sums in another order, and rounds quantised values the other way.
_IN_TARGET, _QUANTIZED_IN_TARGET = 1e-3, 0.15
_QUANTIZERS = {
    *("DynamicQuantizeLinear", "QuantizeLinear", "QLinearConv", "QLinearMatMul"),
    *("DynamicQuantizeLSTM", "DynamicQuantizeMatMul"),
}
TIPPED = 0.25  # the root mean square of integers of which one in 16 is off by a level
MAX_GROWTH = 20  # of an error, from the node that is blamed for it to the outputs

# A gap beyond the tolerance may still be rounding, which the model amplifies.
PERTURBATIONS = (8, 32, 32)  # of the inputs and weights, in units of the last place, for each try
NOISE_MARGIN = 4  # how many times wider a gap may be than the one that a perturbation causes
# The share of an output's size that rounding may excuse, by the coarsest float type in the model.
_CAPS = {dtypes.BFLOAT16: 5e-2, dtypes.FLOAT16: 2e-2, dtypes.FLOAT: 1e-3, dtypes.DOUBLE: 1e-8}
PEAK_OVER_CAP = 30  # how far one element may exceed the cap, which holds for their mean square

# The scale of an output.
_SCALE_OF_ZEROS = 1e-3
_OUTLIER = 1e3  # times the median
_SAMPLED = 4099  # about as many elements of a large output give its median
_MASKED = 1e4  # in float16, outliers from here up are taken for masked logits
_FAR_SMALLER = 32  # float16's tolerance for the whole would be a third of such a row
_LONG_ROW = 256  # elements, which is enough to tell their own scale


class Tolerance(NamedTuple):
    """A float may be off by `atol + rtol * |expected|`. Integers and strings must be equal.

    `rtol` is `default` if it is left out, and `atol` is `default` times the output's scale.
    """

    rtol: float | None = None
    atol: float | None = None
    default: float | None = None  # None takes it from `BY_TYPE`

    @property
    def is_given(self) -> bool:
        """Whether the user has set it, in which case it is never widened."""
        return self.rtol is not None or self.atol is not None

    def with_rtol_for_both(self, otherwise: float) -> "Tolerance":
        """Return the tolerance in which `rtol` is the share of the output's scale as well."""
        return Tolerance(None, self.atol, otherwise if self.rtol is None else self.rtol)


def in_target(nodes: Sequence[Node]) -> float:
    """Give the default for nodes that are run in another runtime than onnxruntime."""
    if any(node.op_type in _QUANTIZERS and node.output.source == Source.DATA for node in nodes):
        return _QUANTIZED_IN_TARGET
    return BY_TYPE[dtypes.FLOAT16] if dtypes.FLOAT16 in _types_in(nodes) else _IN_TARGET


def rounding_cap(model: Model) -> float:
    return max(
        _CAPS[dtype] for dtype in {dtypes.DOUBLE, *_types_in(model.graph.walk())} & _CAPS.keys()
    )


def _types_in(nodes: Iterable[Node]) -> set[int]:
    return {value.fact.dtype for node in nodes for value in node.outputs}


def scale_of(sizes: Array) -> float:
    """Give the largest of some magnitudes, less outliers such as masked logits."""
    some = sizes[:: sizes.size // _SAMPLED | 1]
    some = some[some > 0] if some.any() else sizes[sizes > 0]
    if not some.size:
        return _SCALE_OF_ZEROS
    median = np.sort(some)[(some.size - 1) // 2]  # numpy's own would import its masked arrays
    return min(float(sizes.max()), _OUTLIER * float(median))


def float16_scales(array: Array) -> Array:
    """Give each element the largest magnitude of all, or of its row if that is far smaller.

    So boxes in pixels excuse no error in the scores beside them. No scale is below 1 unless the
    whole output is, since a probability near 0 is not known to 1% of itself.
    """
    sizes = np.where(np.isfinite(array), np.abs(array), 0).astype(np.float64)
    if not sizes.any():
        return np.array(_SCALE_OF_ZEROS)
    sizes[sizes >= max(_MASKED, _OUTLIER * float(np.median(sizes[sizes > 0])))] = 0
    scales = largest = sizes.max()
    for axis, length in enumerate(array.shape):
        if array.size >= length * _LONG_ROW:
            others = tuple(each for each in range(array.ndim) if each != axis)
            own = sizes.max(others, keepdims=True)
            scales = np.minimum(scales, np.where(own * _FAR_SMALLER < largest, own, largest))
    return np.asarray(np.maximum(scales, min(largest, 1)))
