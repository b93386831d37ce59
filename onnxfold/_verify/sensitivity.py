"""How much a model's own outputs move when only rounding changes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from .._base.options import Feed
from .._graph import SMALL_BYTES, Array, Model, Tensor, dtypes
from .._runtime import RunError
from .._storage import Spill
from .closeness import Gap
from .subjects import Subject

NUDGES = (2, 8, 8, 32)  # in units of the last place, for each try
_MARGIN = 4


def nudged_outputs(original: Subject, feeds: Sequence[Feed], attempt: int) -> list[list[Any]]:
    """For each feed, the outputs with every float moved by a few units in the last place.

    There are none for a feed that no longer runs.
    """
    random, units = np.random.default_rng(attempt), NUDGES[attempt]
    results: list[list[Any]] = [[] for _ in feeds]
    with (
        suppress(RunError),
        _nudged_weights(original.model, units, random),
        Subject(original.model, original.libraries, isolated=original.isolated).opened() as run,
    ):
        for outputs, feed in zip(results, feeds, strict=True):
            with suppress(RunError):
                outputs += run(
                    {name: _nudged(array, units, random) for name, array in feed.items()}
                )
    return results


def explains(noise: Gap, gap: Gap) -> bool:
    """Whether the model's own noise is about as wide as a gap."""
    return gap.largest <= _MARGIN * noise.largest and gap.typical <= _MARGIN * noise.typical


def drowns(gap: Gap) -> bool:
    """Whether a gap, though explained, is too wide for the comparison to have shown anything."""
    return not gap.typical <= gap.signal / 2


def _nudged(array: Any, units: int, random: np.random.Generator) -> Any:
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f":
        return array
    step = np.finfo(array.dtype).eps * (1 if array.itemsize == 2 else units)
    factors: Array = 1 + step * np.asarray(
        2 * random.random(array.shape, np.float32) - 1, array.dtype
    )
    with np.errstate(all="ignore"):
        moved = np.asarray(array * factors, array.dtype)
    return np.where(np.isfinite(moved), moved, array)


@contextmanager
def _nudged_weights(model: Model, units: int, random: np.random.Generator) -> Iterator[None]:
    """Small constants are left alone: they may be sizes, scales or exponents."""
    constants = (value for graph in model.graph.graphs() for value in graph.constants)
    weights = {
        value: value.constant
        for value in constants
        if value.fact.dtype in dtypes.FLOATS and value.constant.nbytes > SMALL_BYTES // 16
    }
    spill = Spill()
    try:
        for value, tensor in weights.items():
            value.tensor = spill.keep(Tensor.of(_nudged(tensor.array(), units, random)))
        yield
    finally:
        for value, tensor in weights.items():
            value.tensor = tensor
