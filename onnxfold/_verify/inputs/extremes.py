"""Inputs at both ends of what float16 is made safe for, when there is no test data."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._base.options import Feed
from ..._graph import Array, Model, Node, Value, dtypes
from ..._transforms.precision.units import BOUNDING_OPS
from .uses import uses_of

PIXEL_RANGE, FAINT = 255, 1e-3
_FEW = 8  # elements, up to which an input is a parameter rather than data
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
        """Every pattern on the first sample, and two on the others, which take other branches."""
        for index, feed in enumerate(self._feeds):
            patterns: list[Pattern] = [partial(_flat, 1), _signs]
            if index == 0:
                rank = max(np.ndim(feed[value.name]) for value in self._inputs)
                patterns += [partial(_flat, -1), partial(_flat, 0), _pixels]
                patterns += [partial(_stripes, axis) for axis in range(-rank, 0)]
            for seed, pattern in enumerate(patterns):
                yield self._filled(feed, pattern, PIXEL_RANGE, seed)

    def faint(self) -> Iterator[Feed]:
        """Such as near silence, whose squares underflow."""
        return (self._filled(feed, _signs, FAINT, 0) for feed in self._feeds)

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
    most = limits.max if limits.bits <= 16 and scale == PIXEL_RANGE else math.ceil(scale)
    return np.array(np.maximum(numbers * most, float(limits.min)), dtype, order="C")


def _flat(level: float, _: np.random.Generator, shape: Shape) -> Array:
    return np.full(shape, level, np.float32)


def _pixels(random: np.random.Generator, shape: Shape) -> Array:
    return np.asarray(random.random(shape, np.float32))


def _signs(random: np.random.Generator, shape: Shape) -> Array:
    return np.where(_pixels(random, shape) < 0.5, np.float32(-1), np.float32(1))


def _stripes(axis: int, random: np.random.Generator, shape: Shape) -> Array:
    """Edges across one axis. Along the channels it is a pure colour, which white does not show."""
    if -axis > len(shape):
        return _signs(random, shape)
    signs = np.resize(np.array([1, -1], np.float32), shape[axis])
    return random.permutation(signs).reshape(-1, *[1] * (-axis - 1))


def _holds_magnitudes(value: Value, sizing: Collection[Value]) -> bool:
    """Whether it may take any number, as an index, a length or a scale may not."""
    fact, uses = value.fact, uses_of(value)
    if fact.container is not None or uses.tables or uses.is_length:
        return False
    if value in sizing and (fact.size or _FEW + 1) <= _FEW:
        return False
    if fact.dtype not in dtypes.INTEGER_RANGES or fact.dtype == dtypes.BOOL:
        return fact.dtype in dtypes.FLOATS
    return dtypes.bits(fact.dtype) <= 16 or len(fact.shape or ()) > 2


def _sizing_values(model: Model) -> set[Value]:
    """Those whose magnitude sets the size of a tensor, or the length of a Loop."""
    nodes = model.graph.walk()
    pending = [v for node in nodes for v in node.inputs[_SIZE_INPUTS.get(node.op, slice(0))]]
    found = set(pending)
    while pending:
        maker = pending.pop().producer
        if maker and _keeps_magnitudes(maker):
            pending += set(maker.reads()) - found
            found.update(maker.reads())
    return found


def _keeps_magnitudes(node: Node) -> bool:
    return node.op not in ("Shape", "Size") and node.op not in BOUNDING_OPS
