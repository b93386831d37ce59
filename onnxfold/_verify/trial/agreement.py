"""Whether a runtime's output is the expected one, as far as its tensors can say."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.options import Checks
from ..._graph import Array
from ..judging.gaps import measure, scale_of


def disagreement(expected: Any, actual: Any, checks: Checks) -> str | None:
    """Such as "is off by up to 0.3". With only `rtol` given, `atol` is that share of the scale."""
    is_float = isinstance(expected, np.ndarray) and expected.dtype.kind == "f"
    if is_float and checks.atol is None and checks.rtol is not None:
        checks = replace(
            checks, atol=checks.rtol * scale_of(np.abs(expected[np.isfinite(expected)]))
        )
    gap = measure(expected, _conformed(expected, actual), checks)
    return None if gap.close else str(gap)


def _conformed(expected: Any, actual: Any) -> Any:
    """Runtimes drop or add axes of size 1, and hold numbers in the types that they have."""
    if not isinstance(expected, np.ndarray) or not isinstance(actual, np.ndarray):
        return actual
    if expected.size == actual.size == 0:
        return expected
    if expected.squeeze().shape == actual.squeeze().shape:
        actual = actual.reshape(expected.shape)
    return _retyped(actual, expected.dtype)


def _retyped(array: Array, dtype: np.dtype[Any]) -> Array:
    if array.dtype.kind not in "fiub" or dtype.kind not in "fiub":
        return array
    with np.errstate(all="ignore"):
        retyped = array.astype(dtype)
    return retyped if dtype.kind == "f" or np.array_equal(retyped, array) else array
