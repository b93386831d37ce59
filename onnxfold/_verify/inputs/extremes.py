"""Generating inputs at both ends of the range that float16 is made safe for."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._base.options import Feed
from ..._graph import Array, Model, Value, dtypes, upstream
from ..._graph.op_kinds import SHAPE_OPS
from ..._transforms.precision.units import BOUNDING_OPS
from .elements import MAX_PARAMETER_SIZE
from .uses import uses_of

_PIXEL_RANGE, _FAINT = 255, 1e-3
# The inputs whose numbers say how large a result is.
_SIZE_INPUTS = {
    **dict.fromkeys(("ConstantOfShape", "Range"), slice(None)),
    **dict.fromkeys(("Expand", "Resize", "Tile", "Upsample"), slice(1, None)),
    **dict.fromkeys(("OneHot", "Pad"), slice(1, 2)),
    "Loop": slice(1),
}

Shape = tuple[int, ...]
Pattern = Callable[[np.random.Generator, Shape], Array]
"""Makes numbers from -1 to 1, which are then scaled to an input's range."""


class Extremes:
    """Copies of the usual samples, with other numbers in the inputs that the user did not give."""

    def __init__(self, model: Model, feeds: Sequence[Feed], given: Collection[str]) -> None:
        sizing = _sizing_values(model)
        generated = (value for value in model.inputs if value.name not in given)
        self._inputs = [value for value in generated if _holds_magnitudes(value, sizing)]
        self._feeds = feeds if self._inputs else ()

    def loud(self) -> Iterator[Feed]:
        """Yield every pattern for the first sample, and two for those that take other branches."""
        for index, feed in enumerate(self._feeds):
            patterns: list[Pattern] = [partial(_flat, 1), _signs]
            if index == 0:
                rank = max(np.ndim(feed[value.name]) for value in self._inputs)
                patterns += [partial(_flat, -1), partial(_flat, 0), _pixels]
                patterns += [partial(_stripes, axis) for axis in range(-rank, 0)]
            for seed, pattern in enumerate(patterns):
                yield self._filled(feed, pattern, _PIXEL_RANGE, seed)

    def faint(self) -> Iterator[Feed]:
        """Yield inputs such as near silence, whose squares underflow."""
        return (self._filled(feed, _signs, _FAINT, 0) for feed in self._feeds)

    def _filled(self, feed: Feed, pattern: Pattern, scale: float, seed: int) -> Feed:
        random, filled = np.random.default_rng(seed), dict(feed)
        for value in self._inputs:
            usual = np.asarray(feed[value.name])
            numbers = np.broadcast_to(pattern(random, usual.shape), usual.shape)
            filled[value.name] = _scaled(numbers, scale, usual.dtype)
        return filled


def _scaled(numbers: Array, scale: float, dtype: np.dtype[Any]) -> Array:
    """Narrow integers, such as pixels or audio samples, use the whole range of their type."""
    if dtype.kind == "f":
        return np.array(numbers * scale, dtype, order="C")
    limits = np.iinfo(dtype)
    most = limits.max if limits.bits <= 16 and scale == _PIXEL_RANGE else math.ceil(scale)
    return np.array(np.maximum(numbers * most, float(limits.min)), dtype, order="C")


def _flat(level: float, _: np.random.Generator, shape: Shape) -> Array:
    return np.full(shape, level, np.float32)


def _pixels(random: np.random.Generator, shape: Shape) -> Array:
    return np.asarray(random.random(shape, np.float32))


def _signs(random: np.random.Generator, shape: Shape) -> Array:
    return np.where(_pixels(random, shape) < 0.5, np.float32(-1), np.float32(1))


def _stripes(axis: int, random: np.random.Generator, shape: Shape) -> Array:
    """Make edges across one axis. Along the channels, that is a pure colour."""
    if -axis > len(shape):
        return _signs(random, shape)
    signs = np.resize(np.array([1, -1], np.float32), shape[axis])
    return random.permutation(signs).reshape(-1, *[1] * (-axis - 1))


def _holds_magnitudes(value: Value, sizing: Collection[Value]) -> bool:
    """Say whether it may take any number, as an index, a length or a scale may not."""
    fact, uses = value.fact, uses_of(value)
    if fact.container is not None or uses.tables or uses.is_length:
        return False
    if value in sizing and fact.size and fact.size <= MAX_PARAMETER_SIZE:
        return False
    if fact.dtype not in dtypes.INTEGER_RANGES or fact.dtype == dtypes.BOOL:
        return fact.dtype in dtypes.FLOATS
    return dtypes.bits(fact.dtype) <= 16 or len(fact.shape or ()) > 2


def _sizing_values(model: Model) -> set[Value]:
    """Find the values whose magnitude sets the size of a tensor, or the length of a Loop."""
    nodes = model.graph.walk()
    sizes = (v for node in nodes for v in node.inputs[_SIZE_INPUTS.get(node.op, slice(0))])
    forgetting = SHAPE_OPS | BOUNDING_OPS
    return set(upstream(sizes, lambda node: node.op not in forgetting, bounded=False))
