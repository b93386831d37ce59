"""A model less the ops that onnxruntime does not know."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..._base.options import Feed
from ..._graph import Model, Node, Value, ancestors, dtypes, extract, node_proto
from ..._shapes import SHAPE_RULES, declared_dims

_GUESSES = ((2, 5), (2, 4), (4,), (2, 4, 8), (1, 3, 16, 16), (1, 16, 16, 3), (2, 4, 8, 8), ())
_MAX_GUESSED_ELEMENTS = 2**24


def unknown_ops(model: Model) -> list[str]:
    return list(dict.fromkeys(node.op_type for node in model.graph.walk() if not _is_known(node)))


def _is_known(node: Node) -> bool:
    """The other ops that have shape rules are onnxruntime's own, whose results need no guess."""
    return node.is_standard or node.op in SHAPE_RULES


class Parts:
    """What the unknown nodes read is an `end`, like the outputs, and what they give is `given`.

    Both go by names that a model and its simplification share. A Loop or an If that holds an
    unknown node is left out whole.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        graph = model.graph
        self._known = {node for node in graph if all(map(_is_known, node.walk()))}
        self.is_empty = not self._known
        self.given: dict[str, Value] = {}
        self.ends = {
            port.name: v for port, v in zip(graph.declared_outputs, graph.outputs, strict=True)
        }
        self.calls: set[tuple[int, bytes]] = set()
        self.has_gaps = False  # whether known nodes are left out with the unknown ones
        for node in (node for node in graph if node not in self._known):
            self.has_gaps |= bool(node.subgraphs)
            if node.is_standard:  # rewrites may reorder its inputs and outputs
                self.given |= {f"{value.name}:given": value for value in node.outputs}
                continue
            self.calls.add((node.serial, _signature(node)))
            self.given |= {f"{node.serial}:out{i}": v for i, v in enumerate(node.outputs)}
            self.ends |= {f"{node.serial}:in{i}": v for i, v in enumerate(node.inputs)}
        given = set(self.given.values())
        self.ends = {name: v for name, v in self.ends.items() if v not in given and not v.absent}

    def early_ends(self) -> list[str]:
        """Those that depend on no unknown node."""
        beyond = set(self.given.values())
        for node in self._model.graph:
            if not beyond.isdisjoint(node.reads()):
                beyond.update(node.outputs)
        return [name for name, value in self.ends.items() if value not in beyond]

    def carve(self, names: Iterable[str], types: dict[str, int]) -> Model:
        """The model that gives these ends. It takes the original's inputs, and those in `types`."""
        ends = {name: self.ends[name] for name in names}
        inputs = {value.name: value for value in self._model.inputs}
        for name, dtype in types.items():
            inputs[name] = self.given.get(name) or Value(name)
            inputs[name].fact = inputs[name].fact._replace(dtype=dtype)
        return extract(ancestors(ends.values(), self._known), inputs, ends, self._model.header)

    def guessed_types(self) -> dict[str, int]:
        """For what the unknown nodes give to known ones."""
        read = {v for node in self._known for v in node.reads()}
        return {
            name: v.fact.dtype or _likely_type(v) for name, v in self.given.items() if v in read
        }

    def guessed_feeds(self, feed: Feed, seen: dict[str, Any]) -> Iterator[Feed]:
        """An unknown op's result may have its declared shape, that of an input, or a common one."""
        random, types = np.random.default_rng(0), self.guessed_types()
        for guess in ("declared", "in0", "in1", *_GUESSES):
            shapes = {name: self._shape(name, guess, seen) for name in types}
            yield dict(feed) | {
                name: np.asarray(random.uniform(-1, 1, shapes[name])).astype(dtypes.to_numpy(dtype))
                for name, dtype in types.items()
            }

    def _shape(
        self, name: str, guess: str | tuple[int, ...], seen: dict[str, Any]
    ) -> tuple[int, ...]:
        if guess == "declared" and (declared := declared_dims(self.given[name])) is not None:
            shape = tuple(size if isinstance(size, int) else 2 for size in declared)
            if np.prod(shape, dtype=float) < _MAX_GUESSED_ELEMENTS:
                return shape
        if isinstance(guess, str):
            return tuple(getattr(seen.get(f"{name.partition(':')[0]}:{guess}"), "shape", ()))
        return guess


def _signature(node: Node) -> bytes:
    """The op and its attributes."""
    attributes = sorted(each.SerializeToString() for each in node_proto(node, [], []).attribute)
    return b"".join([node.op.encode(), *attributes])


def _likely_type(value: Value) -> int:
    indexes = any(node.op == "Gather" and node.inputs[1] is value for node in value.users)
    return dtypes.INT64 if indexes else dtypes.FLOAT
