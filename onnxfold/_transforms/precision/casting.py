"""Rewriting nodes in float16, one at a time, so that the model is valid after each step."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..._graph import Fact, Graph, Model, Node, Tensor, Value, copy_graph, dtypes, prune, without
from ..._rewrite.gate import Gate
from ..._rewrite.patch import Patch
from ..._rewrite.profile import Profile
from ..._storage import Spill
from .masks import with_shifted_mask
from .units import Unit, first_output, half_inputs, is_float32

TO_FLOAT16, STORE_IN_FLOAT16 = "to-float16", "store-in-float16"


def takes_float16(profile: Profile) -> bool:
    """Say whether Casts to it and back are legal."""
    for before, after in ((dtypes.FLOAT, dtypes.FLOAT16), (dtypes.FLOAT16, dtypes.FLOAT)):
        cast = Graph().insert(Node("Cast", [Value()], 1, {"to": after}))
        cast.inputs[0].fact, cast.output.fact = Fact(before), Fact(after)
        if profile.violations(cast):
            return False
    return True


class Converter:
    """Makes float16 copies of one model. They share its weights, each rounded once."""

    def __init__(self, model: Model) -> None:
        self._model, self._spill, self._rounded = model, Spill(), dict[Tensor, Tensor]()

    def converted(
        self,
        units: Collection[Unit],
        stored: Mapping[Unit, list[Value]],
        gate_for: Callable[[Model], Gate],
    ) -> Model:
        """Return an unsealed copy. Of a unit in `stored`, only those weights become float16."""
        model, twins = self._model, dict[Value, Value]()
        for value in (value for graph in model.graph.graphs() for value in graph.constants):
            twins[value] = twin = Value(value.name, value.tensor)
            twin.declared, twin.metadata = value.declared, value.metadata
        graph = copy_graph(model.graph, twins)
        copy = Model(without(model.header), graph, model.has_external_data, model.repairs)
        keys = {twins[unit.key]: unit for unit in units if unit not in stored}
        weights = {twins[weight] for unit in units for weight in stored.get(unit, ())}
        _Sweep(gate_for(copy), keys, weights, self._round).run()
        return copy

    def _round(self, tensor: Tensor) -> Tensor:
        if tensor not in self._rounded:
            chunks = (np.frombuffer(chunk, "<f4").astype("<f2") for chunk in tensor.chunks())
            rounded = Tensor(dtypes.FLOAT16, tensor.shape, b"".join(c.tobytes() for c in chunks))
            self._rounded[tensor] = self._spill.keep(rounded)
            self._rounded[tensor].metadata = tensor.metadata
        return self._rounded[tensor]


class _Sweep:
    """Converts the nodes in order, and casts each result back to float32.

    Later nodes read past that Cast, which goes with its last user.
    """

    def __init__(
        self,
        gate: Gate,
        keys: Mapping[Value, Unit],
        weights: Collection[Value],
        rounded: Callable[[Tensor], Tensor],
    ) -> None:
        self._gate, self._keys, self._weights, self._rounded = gate, keys, weights, rounded
        self._halves: dict[Value, Value] = {}  # for a float32 value, the same in float16
        graphs = gate.model.graph.graphs()
        self._homes: dict[Value, Graph] = {v: graph for graph in graphs for v in graph.inputs}

    def run(self) -> None:
        self._gate.sweep(self._rewrite)
        for wide, half in self._halves.items():
            if wide.users:
                half.name = f"{wide.name}_float16"
            else:
                half.name, half.metadata = wide.name, wide.metadata

    def _rewrite(self, node: Node) -> list[Node] | None:
        if node.op == "If":
            for place, output in enumerate(node.outputs):
                if output in self._keys:
                    self._convert_result(node, place)
        elif any(value in self._keys for value in node.outputs):
            return self._convert(node)
        elif any(value in self._weights for value in node.inputs):
            return self._store_weights(node)
        return None

    def _store_weights(self, node: Node) -> list[Node] | None:
        """Have the node go on computing in float32, on weights that are cast up."""
        b, inputs, new = self._gate.patch(node), list(node.inputs), dict[Value, Value]()
        for place, value in enumerate(inputs):
            if value in self._weights:
                half = self._half(b, value, new)
                inputs[place] = _cast(b, half, dtypes.FLOAT, value.name)
        b.replace(node, b.remake(node, *inputs).outputs)
        if not self._gate.commit(STORE_IN_FLOAT16, b):
            return None
        self._halves |= new
        return b.added

    def _convert(self, node: Node) -> list[Node] | None:
        b, inputs, new = self._gate.patch(node), list(node.inputs), dict[Value, Value]()
        has_huge_mask = self._keys[first_output(node)].has_huge_mask
        for place in half_inputs(node, b.opset) or ():
            if has_huge_mask and place == 3:
                inputs[0], inputs[3] = with_shifted_mask(b, inputs[0], inputs[3])
            else:
                inputs[place] = self._half(b, inputs[place], new)
        twin = b.remake(node, *inputs, **self._attributes(node))
        results = list(twin.outputs)
        for place, old in enumerate(node.outputs):
            if is_float32(old):
                results[place] = _cast(b, twin.outputs[place], dtypes.FLOAT, old.name)
                new[results[place]] = twin.outputs[place]
        b.replace(node, results)
        if not self._gate.commit(TO_FLOAT16, b):
            return None
        twin.serial = node.serial
        self._halves |= new
        return b.added

    def _convert_result(self, node: Node, place: int) -> None:
        """Convert one output of an If in place, since a new If would copy its branches."""
        b, new = self._gate.patch(node), dict[Value, Value]()
        halves = [self._half(b, branch.outputs[place], new) for branch in node.subgraphs]
        b.then(partial(self._retype_result, node, place, halves))
        if self._gate.commit(TO_FLOAT16, b):
            self._halves |= new

    def _retype_result(self, node: Node, place: int, halves: list[Value]) -> None:
        assert node.graph
        for branch, half in zip(node.subgraphs, halves, strict=True):
            outputs = list(branch.outputs)
            old, outputs[place] = outputs[place], half
            branch.exit.set_inputs(outputs)
            prune([old.producer])
        wide, half = node.outputs[place], Value()
        half.producer, half.source, node.outputs[place] = node, wide.source, half
        half.fact = wide.fact._replace(dtype=dtypes.FLOAT16)
        cast = Node("Cast", [half], [wide], {"to": dtypes.FLOAT}, f"{wide.name}_to_float32")
        node.graph.insert(cast, before=node.next)
        self._halves[wide] = half

    def _half(self, b: Patch, value: Value, new: dict[Value, Value]) -> Value:
        """Give a value in float16. The Cast follows its maker, where all readers can share it."""
        if found := self._halves.get(value) or new.get(value):
            return found
        if value.tensor is not None:
            new[value] = Value(tensor=self._rounded(value.tensor))
        else:
            b.anchor = (value.producer or self._homes[value].exit).next
            new[value] = _cast(b, value, dtypes.FLOAT16, value.name)
            b.anchor = b.node
        return new[value]

    def _attributes(self, node: Node) -> dict[str, Any]:
        """Give new attributes to the ops whose result does not follow the type of an input."""
        if not is_float32(first_output(node)):
            return {}
        if node.op == "ConstantOfShape":
            return {"value": self._rounded(node.attribute("value") or Tensor.of([0], dtypes.FLOAT))}
        return {"to": dtypes.FLOAT16} if node.op == "Cast" else {}


def _cast(b: Patch, value: Value, dtype: int, stem: str) -> Value:
    name = f"{stem}_to_{dtypes.name(dtype)}"
    return b.insert(Node("Cast", [value], 1, {"to": dtype}, name)).output
