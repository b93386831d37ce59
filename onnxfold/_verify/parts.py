"""Verifying the parts of a model around ops that onnxruntime does not know."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._graph import Model, Node, Value, ancestors, dtypes, extract
from .._options import Feed
from .._shapes import declared_dims

_GUESSES = ((2, 4), (2, 5), (4,), (2, 4, 8), (1, 3, 16, 16), (1, 16, 16, 3), (2, 4, 8, 8), ())


def unknown_nodes(model: Model) -> list[Node]:
    """Those of the main graph that are unknown, or hold an unknown one."""
    return [node for node in model.graph if not all(inner.is_standard for inner in node.walk())]


class Parts:
    """A model less its unknown nodes: what they read is an output, and what they give an input.

    Ports are named by the nodes' serials, which a model and its simplification share.
    """

    def __init__(self, model: Model, with_after: bool) -> None:
        unknown = unknown_nodes(model)
        self.given = {f"{n.serial}:out{i}": v for n in unknown for i, v in enumerate(n.outputs)}
        self._model, self._known = model, set(model.graph) - set(unknown)
        ends = {f"{n.serial}:in{i}": v for n in unknown for i, v in enumerate(n.inputs)}
        ends |= {
            port.name: v for port, v in zip(model.graph.ports, model.graph.outputs, strict=True)
        }
        beyond = {*self.given.values()}
        for node in () if with_after else model.graph:
            if not beyond.isdisjoint(node.reads()):
                beyond.update(node.outputs)
        self.ends = {name: v for name, v in ends.items() if v not in beyond and not v.absent}
        left_out = (value for name, value in ends.items() if name not in self.ends)
        self.covers_all = not any(value.producer in self._known for value in left_out)

    def carve(self, names: Iterable[str], types: dict[str, int]) -> Model:
        """The model that gives these ends. It takes the original's inputs, and those in `types`."""
        ends = {name: self.ends[name] for name in names}
        inputs = {value.name: value for value in self._model.inputs}
        for name, dtype in types.items():
            inputs[name] = self.given.get(name) or Value(name)
            inputs[name].fact = inputs[name].fact._replace(dtype=dtype)
        nodes = ancestors(ends.values(), self._known)
        return extract(nodes, inputs, ends, self._model.header)

    def guessed_types(self) -> dict[str, int]:
        """For what the unknown nodes give to known ones."""
        read = {name: v for name, v in self.given.items() if not self._known.isdisjoint(v.users)}
        return {name: value.fact.dtype or _likely_type(value) for name, value in read.items()}

    def guessed_feeds(
        self, feed: Feed, seen: dict[str, Any], types: dict[str, int]
    ) -> Iterator[Feed]:
        """An unknown op's result may have its declared shape, that of an input, or a common one."""
        random = np.random.default_rng(0)
        for guess in ("declared", "in0", "in1", *_GUESSES):
            shapes = {name: self._shape(name, guess, seen) for name in types}
            yield dict(feed) | {
                name: np.asarray(random.random(shapes[name])).astype(dtypes.to_numpy(dtype))
                for name, dtype in types.items()
            }

    def _shape(
        self, name: str, guess: str | tuple[int, ...], seen: dict[str, Any]
    ) -> tuple[int, ...]:
        if (declared := declared_dims(self.given[name])) is not None:
            shape = tuple(size if isinstance(size, int) else 2 for size in declared)
            if guess == "declared" and np.prod(shape, dtype=float) < 2**24:
                return shape
        if isinstance(guess, str):
            return tuple(np.shape(seen.get(f"{name.partition(':')[0]}:{guess}", 0)))
        return guess


def _likely_type(value: Value) -> int:
    indexes = any(node.op == "Gather" and node.inputs[1] is value for node in value.users)
    return dtypes.INT64 if indexes else dtypes.FLOAT
