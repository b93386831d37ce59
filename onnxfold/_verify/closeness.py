"""How far apart two results are, and whether that matters."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.options import Checks
from .._graph import Array

_TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-9}  # by the bytes of a float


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


def measure(expected: Any, actual: Any, checks: Checks) -> Gap:
    wanted, got = list(_arrays(expected)), list(_arrays(actual))
    if len(wanted) != len(got):
        return _mismatch(f"has {len(got)} items instead of {len(wanted)}")
    return widest([_gap(a, b, checks) for a, b in zip(wanted, got, strict=True)])


def widest(gaps: Sequence[Gap]) -> Gap:
    worst = max(gaps, key=lambda gap: (not gap.close, gap.largest), default=Gap())
    return worst._replace(informative=any(gap.informative for gap in gaps))


def _arrays(output: Any) -> Iterator[Array]:
    if isinstance(output, list):
        for item in output:
            yield from _arrays(item)
    elif isinstance(output, dict):
        keys = sorted(output)
        yield from (np.array(keys), np.array([output[key] for key in keys], np.float32))
    elif hasattr(output, "as_coo_view"):  # a sparse tensor
        yield output.values()
    elif output is not None:
        yield np.asarray(output)


def _mismatch(fault: str) -> Gap:
    return Gap(math.inf, math.inf, close=False, informative=True, fault=fault)


def _gap(expected: Array, actual: Array, checks: Checks) -> Gap:
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        forms = (f"{array.dtype}{list(array.shape)}" for array in (actual, expected))
        return _mismatch("is {} instead of {}".format(*forms))
    is_float = expected.dtype.kind == "f"
    if expected.dtype.kind not in "fiub":
        same = np.array_equal(expected, actual)
        return Gap(informative=expected.size > 0) if same else _mismatch("has other elements")
    if np.array_equal(expected, actual, equal_nan=is_float):
        return Gap(informative=bool(expected.size) and not (is_float and np.isnan(expected).all()))
    finite = np.isfinite(expected)
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=is_float):
        return _mismatch("has numbers where NaN or infinity was expected")
    wanted, got = (array[finite].astype(np.float64) for array in (expected, actual))
    if not np.isfinite(got).all():
        return _mismatch("has NaN or infinity where numbers were expected")
    with np.errstate(all="ignore"):
        errors, sizes = np.abs(got - wanted), np.abs(wanted)
        close = is_float and bool((errors <= _allowed(sizes, expected.itemsize, checks)).all())
        typical, signal = (float(np.sqrt(np.mean(np.square(each)))) for each in (errors, sizes))
    return Gap(float(errors.max()), typical, signal, close, informative=True)


def _allowed(sizes: Array, itemsize: int, checks: Checks) -> Array:
    default = _TOLERANCES[itemsize]
    # A few huge elements, such as masked logits, must not excuse errors in all the others.
    scale = min(sizes.max(), 1e3 * np.median(sizes[sizes > 0])) if sizes.any() else 1e-3
    atol = default * scale if checks.atol is None else checks.atol
    return np.asarray(atol + (default if checks.rtol is None else checks.rtol) * sizes)
