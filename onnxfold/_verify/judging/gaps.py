"""How far apart two results are, and whether that matters."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base.options import Checks
from ..._graph import Array, dtypes

TOLERANCES = {dtypes.BFLOAT16: 2e-2, dtypes.FLOAT16: 1e-2, dtypes.FLOAT: 1e-4, dtypes.DOUBLE: 1e-9}
_SAMPLED = 4099  # about as many elements of a large output give its median


class Gap(NamedTuple):
    """Between an expected and an actual output. Errors are infinite if the forms differ."""

    largest: float = 0.0
    typical: float = 0.0  # root mean square
    signal: float = 0.0  # root mean square of the expected elements
    close: bool = True
    informative: bool = False  # some element was there, and was no NaN
    fault: str = ""  # how the forms differ, if they do

    def __str__(self) -> str:
        return self.fault or f"is off by up to {self.largest:.3g}"


def measure(expected: Any, actual: Any, checks: Checks, precision: int = dtypes.DOUBLE) -> Gap:
    """`precision` is the float type that the results were computed in, if coarser than theirs."""
    wanted, got = list(arrays_in(expected)), list(arrays_in(actual))
    if len(wanted) != len(got):
        return _mismatch(f"has {len(got)} items instead of {len(wanted)}")
    return widest([_gap(a, b, checks, precision) for a, b in zip(wanted, got, strict=True)])


def widest(gaps: Sequence[Gap]) -> Gap:
    worst = max(gaps, key=lambda gap: (not gap.close, gap.largest), default=Gap())
    return worst._replace(informative=any(gap.informative for gap in gaps))


def arrays_in(output: Any) -> Iterator[Array]:
    if isinstance(output, list):
        for item in output:
            yield from arrays_in(item)
    elif isinstance(output, dict):
        keys = sorted(output)
        yield from (np.array(keys), np.array([output[key] for key in keys], np.float32))
    elif output is not None:
        yield np.asarray(output)


def _mismatch(fault: str) -> Gap:
    return Gap(math.inf, math.inf, close=False, informative=True, fault=fault)


def _gap(expected: Array, actual: Array, checks: Checks, precision: int) -> Gap:
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        forms = (f"{array.dtype}{list(array.shape)}" for array in (actual, expected))
        return _mismatch("is {} instead of {}".format(*forms))
    if np.array_equal(expected, actual):
        return Gap(informative=bool(expected.size))
    if expected.dtype.kind == "f":
        with np.errstate(all="ignore"):
            return _float_gap(expected.ravel(), actual.ravel(), checks, precision)
    if expected.dtype.kind not in "iub":
        return _mismatch("has other elements")
    # Unsigned arithmetic wraps around, which keeps the difference of any two integers exact.
    high, low = (pick(expected, actual) for pick in (np.maximum, np.minimum))
    errors = np.subtract(high, low, dtype=np.uint64, casting="unsafe")
    return Gap(float(errors.max()), _rms(errors), _rms(expected), close=False, informative=True)


def _float_gap(expected: Array, actual: Array, checks: Checks, precision: int) -> Gap:
    default = max(TOLERANCES[dtypes.from_numpy(expected.dtype)], TOLERANCES[precision])
    if not (finite := np.isfinite(expected)).all():
        if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
            return _mismatch("has numbers where NaN or infinity was expected")
        if np.array_equal(expected[finite], actual[finite]):
            return Gap(informative=not np.isnan(expected).all())
        expected, actual = expected[finite], actual[finite]
    if not np.isfinite(actual).all():
        return _mismatch("has NaN or infinity where numbers were expected")
    wide = np.promote_types(expected.dtype, np.float32)
    errors, sizes = np.abs(np.subtract(actual, expected, dtype=wide)), np.abs(expected, dtype=wide)
    largest, scale = float(errors.max()), scale_of(sizes)
    atol = default * scale if checks.atol is None else checks.atol
    rtol = default if checks.rtol is None else checks.rtol
    close = largest <= atol or bool((errors <= atol + rtol * sizes).all())
    return Gap(largest, _rms(errors), _rms(np.minimum(sizes, scale)), close, informative=True)


def scale_of(sizes: Array) -> float:
    """The largest of some magnitudes, less outliers such as masked logits, which excuse nothing."""
    some = sizes[:: sizes.size // _SAMPLED | 1]
    some = some[some > 0] if some.any() else sizes[sizes > 0]
    if not some.size:
        return 1e-3
    median = np.sort(some)[(some.size - 1) // 2]  # numpy's own would import its masked arrays
    return min(float(sizes.max()), 1e3 * float(median))


def _rms(numbers: Array) -> float:
    flat = numbers.ravel()
    return math.sqrt(np.einsum("i,i", flat, flat, dtype=np.float64, casting="unsafe") / flat.size)


def varies(runs: Sequence[Any]) -> bool:
    """Whether an output, over some runs, is more than one number or one row over and over."""
    arrays = [array for output in runs for array in arrays_in(output) if array.size]
    if not arrays:
        return False
    first = arrays[0]
    if len(arrays) == 1:
        is_plain = first.size == 1 and first.any() and np.array_equal(first, first)  # not 0 or NaN
        return bool(is_plain) or not _repeats(first.flat[0], first)
    units = (first.flat[0], first.reshape(-1, *first.shape[-1:])[0], first)
    return not any(all(_repeats(unit, array) for array in arrays) for unit in units)


def _repeats(unit: Any, array: Array) -> bool:
    if np.shape(unit) not in ((), array.shape[-1:], array.shape):
        return False
    repeated = np.broadcast_to(unit, array.shape)
    return np.array_equal(repeated, array, equal_nan=repeated.dtype.kind == array.dtype.kind == "f")
