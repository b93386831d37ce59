"""How near a float16 result must come."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.options import Checks
from ..._graph import Array, dtypes
from .gaps import TOLERANCES, Gap, measure

_TOLERANCE = TOLERANCES[dtypes.FLOAT16]
_MASKED = 1e4  # outliers from here up are taken for masked logits
_FAR_SMALLER = 32  # the tolerance of the whole would be a third of such a row
_LONG_ROW = 256  # elements, which is enough to tell their own scale


def float16_gap(expected: Any, actual: Any, checks: Checks) -> Gap:
    """Float16's error follows the size of an element's neighbours, rather than its own."""
    gap = measure(expected, actual, checks, dtypes.FLOAT16)
    is_float = isinstance(expected, np.ndarray) and expected.dtype.kind == "f"
    if gap.fault or not gap.largest or not is_float or checks.atol is not None:
        return gap
    scales = _scales(expected)
    relative = replace(checks, atol=_TOLERANCE if checks.rtol is None else checks.rtol)
    scaled = measure(
        np.asarray(expected / scales), np.asarray(actual / scales), relative, dtypes.FLOAT16
    )
    return scaled._replace(largest=gap.largest)


def _scales(array: Array) -> Array:
    """For each element, the largest magnitude of all, or of its row if that is far smaller.

    So boxes in pixels excuse no error in the scores beside them. No scale is below 1 unless the
    whole output is, since a probability near 0 is not known to 1% of itself.
    """
    sizes = np.where(np.isfinite(array), np.abs(array), 0).astype(np.float64)
    if not sizes.any():
        return np.array(1e-3)
    sizes[sizes >= max(_MASKED, 1e3 * float(np.median(sizes[sizes > 0])))] = 0
    scales = largest = sizes.max()
    for axis, length in enumerate(array.shape):
        if array.size >= length * _LONG_ROW:
            others = tuple(each for each in range(array.ndim) if each != axis)
            own = sizes.max(others, keepdims=True)
            scales = np.minimum(scales, np.where(own * _FAR_SMALLER < largest, own, largest))
    return np.asarray(np.maximum(scales, min(largest, 1)))
