"""Removing work that is not needed: dead code, common subexpressions and duplicate weights."""

from collections.abc import Hashable
from functools import partial
from typing import Any

from onnx import AttributeProto

from ..._graph import SMALL_BYTES, Graph, Node, Tensor, Value, attribute_defaults, is_pure, prune
from ..._graph.op_kinds import COMMUTATIVE_OPS, VIEW_OPS
from ..._rewrite.gate import Gate
from ..passes import DEAD_CODE, DUPLICATE_WEIGHTS

_COMMUTATIVE = COMMUTATIVE_OPS - {"Max", "Min"}  # their order may decide between 0 and -0


class Duplicates:
    """Remembers the nodes and constants of one sweep."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._opset = gate, gate.profile.opset
        self._nodes: dict[Hashable, Node] = {}
        self._values: dict[Hashable, Node] = {}
        self._small: dict[Hashable, Value] = {}
        self._weights: dict[Hashable, list[Value]] = {}

    def share_constants(self, node: Node) -> None:
        """Have the node read the first of any equal constants."""
        for value in node.inputs:
            tensor = value.tensor
            if tensor is None or not self._gate.journal.allows(DUPLICATE_WEIGHTS):
                continue
            if tensor.nbytes <= SMALL_BYTES:  # each graph has its own, as it will in the file
                first = self._small.setdefault((node.graph, tensor.fingerprint()), value)
                node.replace_input(value, first)
                continue
            alike = self._weights.setdefault(tensor.fingerprint(), [])
            if value not in alike:
                equal = next((other for other in alike[:8] if tensor.same_as(other.constant)), None)
                if not (equal and self._share(node, value, equal)):
                    alike.append(value)

    def _share(self, node: Node, weight: Value, equal: Value) -> bool:
        patch = self._gate.patch(node)
        for user in weight.users:
            patch.rewire(user, weight, equal)
        return self._gate.commit(DUPLICATE_WEIGHTS, patch)

    def earlier_outputs(self, node: Node, scope: list[Graph]) -> list[Value] | None:
        """Return values in scope that equal the node's outputs, or else remember the node."""
        # untestable: no two subgraphs have one key, so the first is only a shortcut
        if node.subgraphs or not is_pure(node) or node.op == "Identity":
            return None
        if len(node.outputs) == 1 and (fact := node.output.fact).known_elements:
            key: Hashable = fact[:3]
            first = self._values.get(key)
            if first and first.graph in scope:
                return first.outputs
            self._values[key] = node
        key = self._key(node)
        earlier = self._nodes.get(key)
        if earlier and earlier.graph in scope:
            return earlier.outputs
        self._nodes[key] = node
        return None

    def _key(self, node: Node) -> Hashable:
        if node.op in VIEW_OPS and not node.inputs[0].tensor and node.output.fact.shape is not None:
            return node.inputs[0], node.output.fact.shape  # however it is spelt
        inputs: Any = [
            value.tensor.fingerprint()
            if value.tensor and value.tensor.nbytes <= SMALL_BYTES
            else (None if value.absent else value)
            for value in node.inputs
        ]
        inputs = frozenset(inputs) if node.op in _COMMUTATIVE else tuple(inputs)
        attributes: Hashable = None
        if node.attributes:
            defaults = attribute_defaults(node.op, self._opset)
            spelled = [(k, _frozen(v)) for k, v in node.attributes.items() if defaults.get(k) != v]
            attributes = frozenset(spelled) or None
        return node.op, inputs, attributes, tuple([value.absent for value in node.outputs])


def _frozen(attribute: Any) -> Hashable:
    if isinstance(attribute, Tensor):
        return attribute.fingerprint() if attribute.nbytes <= SMALL_BYTES else attribute
    if isinstance(attribute, AttributeProto):
        return bytes(attribute.SerializeToString())
    return repr(attribute)  # which tells 0.0 from -0.0


def remove_dead_code(gate: Gate) -> None:
    """Remove what was dead in the file. Rewrites remove what they leave unused themselves."""
    for node in list(gate.model.graph.walk()):
        if node.graph and not node.kept and not any(value.users for value in node.outputs):
            gate.change(DEAD_CODE, node, partial(prune, [node]))
    for graph in gate.model.graph.graphs():
        graph.stored = [
            value
            for value in graph.stored
            if value.users or value in graph.inputs or isinstance(value.stored, Tensor)
        ]
