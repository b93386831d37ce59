"""Measuring how far an output is from the expected one."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._graph import Array, dtypes
from ..running.runnable import Outputs, Runnable
from .tolerances import BY_TYPE, MAX_GROWTH, TIPPED, Tolerance, float16_scales, scale_of


class Gap(NamedTuple):
    """The errors of one output. They are infinite if there is a `mismatch`."""

    largest: float = 0.0
    typical: float = 0.0  # root mean square
    signal: float = 0.0  # root mean square of the expected elements
    is_close: bool = True  # within the tolerance
    mismatch: str = ""  # a difference that is no matter of degree, such as another shape

    @classmethod
    def of_mismatch(cls, mismatch: str) -> "Gap":
        return cls(math.inf, math.inf, is_close=False, mismatch=mismatch)

    @property
    def share(self) -> float:
        """The typical error as a share of the output, up to 1."""
        return self.typical / self.signal if self.typical < self.signal else 1.0

    def __str__(self) -> str:
        return self.mismatch or f"is off by up to {self.largest:.3g}"


def measure(expected: Any, actual: Any, tolerance: Tolerance) -> Gap:
    """Compare two tensors, sequences, maps or optionals."""
    wanted, got = list(arrays_in(expected)), list(arrays_in(actual))
    if len(wanted) != len(got):
        return Gap.of_mismatch(f"has {len(got)} items instead of {len(wanted)}")
    return widest([_tensor_gap(a, b, tolerance) for a, b in zip(wanted, got, strict=True)])


def measure_float16(expected: Any, actual: Any, tolerance: Tolerance) -> Gap:
    """Does as `measure` for float16, whose error follows the size of an element's neighbours."""
    tolerance = tolerance.with_rtol_for_both(otherwise=BY_TYPE[dtypes.FLOAT16])
    gap = measure(expected, actual, tolerance)
    if gap.mismatch or not gap.largest or not is_float(expected) or tolerance.atol is not None:
        return gap
    scales = float16_scales(expected)
    scaled = measure(expected / scales, actual / scales, tolerance._replace(atol=tolerance.default))
    return scaled._replace(largest=gap.largest)


def measure_in_target(expected: Any, actual: Any, tolerance: Tolerance) -> Gap:
    """Does as `measure` for another runtime, which may drop axes of size 1 and change types."""
    if not isinstance(expected, np.ndarray) or not isinstance(actual, np.ndarray):
        return measure(expected, actual, tolerance)
    if expected.size == actual.size == 0:
        return Gap()
    if expected.squeeze().shape == actual.squeeze().shape:
        actual = actual.reshape(expected.shape)
    if expected.dtype.kind in "fiub" and actual.dtype.kind in "fiub":
        with np.errstate(all="ignore"):
            retyped = actual.astype(expected.dtype)
        if is_float(expected) or np.array_equal(retyped, actual):
            actual = retyped
    return measure(expected, actual, tolerance)


def is_far_off(expected: Any, gap: Gap, to_explain: float) -> bool:
    """Say whether a gap inside a model is a fault, and no mere tipping of a few elements.

    `to_explain` is the share by which the model's output is off.
    """
    tips = gap.largest <= 1 and gap.typical < TIPPED and _holds_levels(expected)
    return not (gap.is_close or tips) and gap.share * MAX_GROWTH >= to_explain


def _holds_levels(output: Any) -> bool:
    """Say whether it has integers, or whole floats that are more than a mask."""
    if is_float(output):
        return bool((output == output.round()).all() and (abs(output) > 1).any())
    return isinstance(output, np.ndarray) and output.dtype.kind in "iu"


def gaps_between(
    expected: Outputs, actual: Outputs, original: Runnable, gap_of: Callable[[Any, Any], Gap]
) -> list[Gap]:
    """Measure each output of one run."""

    def is_empty_stack(*pair: Any) -> bool:
        # After no iteration, onnxruntime gives a Loop's stack any inner sizes that it knows.
        are_empty = all(isinstance(each, np.ndarray) and each.shape[:1] == (0,) for each in pair)
        return are_empty and pair[0].dtype == pair[1].dtype and original.has_loops

    pairs = zip(expected, actual, strict=True)
    return [Gap() if is_empty_stack(*pair) else gap_of(*pair) for pair in pairs]


def widest(gaps: Sequence[Gap]) -> Gap:
    return max(gaps, key=lambda gap: (not gap.is_close, gap.largest), default=Gap())


def arrays_in(output: Any) -> Iterator[Array]:
    if isinstance(output, list):
        for item in output:
            yield from arrays_in(item)
    elif isinstance(output, dict):
        keys = sorted(output)
        yield from (np.array(keys), np.array([output[key] for key in keys], np.float32))
    elif output is not None:
        yield np.asarray(output)


def is_float(output: Any) -> bool:
    return isinstance(output, np.ndarray) and output.dtype.kind == "f"


def _tensor_gap(expected: Array, actual: Array, tolerance: Tolerance) -> Gap:
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        got, wanted = (f"{array.dtype}{list(array.shape)}" for array in (actual, expected))
        return Gap.of_mismatch(f"is {got} instead of {wanted}")
    if np.array_equal(expected, actual):
        return Gap()
    if is_float(expected):
        with np.errstate(all="ignore"):
            return _float_gap(expected.ravel(), actual.ravel(), tolerance)
    if expected.dtype.kind not in "iub":
        return Gap.of_mismatch("has other elements")
    # Unsigned arithmetic wraps around, which keeps the difference of any two integers exact.
    high, low = np.maximum(expected, actual), np.minimum(expected, actual)
    errors = np.subtract(high, low, dtype=np.uint64, casting="unsafe")
    return Gap(float(errors.max()), _rms(errors), _rms(expected), is_close=False)


def _float_gap(expected: Array, actual: Array, tolerance: Tolerance) -> Gap:
    if not (finite := np.isfinite(expected)).all():
        if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
            return Gap.of_mismatch("has numbers where NaN or infinity was expected")
        expected, actual = expected[finite], actual[finite]
        if np.array_equal(expected, actual):
            return Gap()
    if not np.isfinite(actual).all():
        return Gap.of_mismatch("has NaN or infinity where numbers were expected")
    wide = np.promote_types(expected.dtype, np.float32)
    errors, sizes = np.abs(np.subtract(actual, expected, dtype=wide)), np.abs(expected, dtype=wide)
    largest, scale = float(errors.max()), scale_of(sizes)
    rtol, atol, default = tolerance
    if default is None:
        default = BY_TYPE.get(dtypes.from_numpy(expected.dtype), 0)
    rtol = default if rtol is None else rtol
    atol = default * scale if atol is None else atol
    is_close = largest <= atol or bool((errors <= atol + rtol * sizes).all())
    return Gap(largest, _rms(errors), _rms(np.minimum(sizes, scale)), is_close)


def _rms(numbers: Array) -> float:
    flat = numbers.ravel()
    return math.sqrt(np.einsum("i,i", flat, flat, dtype=np.float64, casting="unsafe") / flat.size)
