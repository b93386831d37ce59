"""Regions that are entered and left by Transposes, as converters from channels-last leave them.

Where that saves nodes, the whole region is computed in the layout from before the Transposes.
"""

from collections.abc import Sequence

from ..._graph import Node, Unknown, Value, integers, operand
from ..._graph.op_kinds import ELEMENTWISE_OPS, REDUCTION_OPS
from ..._rewrite.gate import Gate
from ..._rewrite.patch import Patch
from ..._rewrite.reshaping import inverse
from ..._shapes import padding, permutation, reduced_axes
from ..passes import CANCELLING, TRANSPOSED_REGIONS


def relayout_regions(gate: Gate) -> None:
    if not all(map(gate.journal.allows, CANCELLING)):
        return
    for graph in list(gate.model.graph.graphs()):
        position = {node: index for index, node in enumerate(graph)}
        visited: set[Node] = set()
        for entry in (node for node in graph if node.op == "Transpose"):
            patch = gate.patch(entry)
            try:
                region = _Region(entry, position, visited, patch)
                if region.gain() > 0:
                    region.relayout()
                    gate.commit(TRANSPOSED_REGIONS, patch)
            except Unknown:
                patch.discard()


class _Region:
    def __init__(
        self, entry: Node, position: dict[Node, int], visited: set[Node], b: Patch
    ) -> None:
        self._b, self._order = b, permutation(entry)
        self._back = inverse(self._order)
        found, pending = set[Node](), list(entry.output.users)
        while pending:
            node = pending.pop()
            if node in position and node not in visited and self._can_relayout(node):
                visited.add(node)
                found.add(node)
                pending += node.output.users
                pending += [v.producer for v in self._operands(node) if v.producer]
        self._nodes = dict.fromkeys(sorted(found, key=position.__getitem__))

    def _can_relayout(self, node: Node) -> bool:
        rank = len(self._order)
        if node.kept or len(node.outputs) != 1:
            return False
        facts = [value.fact for value in node.inputs if not value.absent]
        if len(node.output.fact.shape or ()) != rank or any(f.shape is None for f in facts):
            return False
        try:
            if node.op in REDUCTION_OPS:  # over the last axis alone it is fast, and part of a norm
                keeps_rank = node.inputs[0].fact.rank == rank
                return keeps_rank and reduced_axes(node) not in ([], [rank - 1])
            if node.op == "Pad":
                return bool(integers(sum(padding(node, self._b.context), ())))
        except Unknown:
            return False
        return node.op == "Concat" or (
            node.op in ELEMENTWISE_OPS
            and all(
                self._b.may_rewrite(value) if value.tensor else value.fact.rank == rank
                for value in self._operands(node)
            )
        )

    @staticmethod
    def _operands(node: Node) -> list[Value]:
        """The inputs that have a layout."""
        if node.op == "Pad" or node.op in REDUCTION_OPS:
            return node.inputs[:1]
        given = (value for value in node.inputs if not value.absent)
        return [value for value in given if node.op == "Concat" or value.fact.size != 1]

    def gain(self) -> int:
        inside, gain = self._nodes.keys(), 0
        for value in {v for node in inside for v in self._operands(node) if not v.tensor}:
            if maker := value.made_by("Transpose"):
                if maker.inputs[0].producer in inside:  # it would only change direction
                    return 0
                gain += (inside >= value.users.keys()) - (permutation(maker) != self._order)
            elif value.producer not in inside:
                gain -= 1
        for node in inside:
            outside = [user for user in node.output.users if user not in inside]
            exits = [user for user in outside if user.op == "Transpose" and not user.kept]
            gain += sum(permutation(user) == self._back for user in exits) - (exits != outside)
        return gain

    def relayout(self) -> None:
        """The next sweep cancels the Transposes that this puts next to the old ones."""
        patch, made = self._b, dict[Value, Value]()
        for node in self._nodes:
            patch.anchor = node
            operands = self._operands(node)
            for value in operands:
                made[value] = made.get(value) or self._moved_back(value)
            inputs = [made[value] if value in operands else value for value in node.inputs]
            moved = self._remade(node, inputs)
            result = patch.Transpose(moved, perm=self._order)
            made[node.output] = moved
            patch.replace(node, [result])

    def _moved_back(self, value: Value) -> Value:
        if value.tensor is None:
            return self._b.Transpose(value, perm=self._back)
        shape = (1,) * (len(self._order) - value.fact.rank) + value.tensor.shape
        array = value.tensor.array().reshape(shape).transpose(self._back)
        return self._b.constant(array, value.fact.dtype)

    def _remade(self, node: Node, inputs: Sequence[Value]) -> Value:
        patch, order = self._b, self._order
        if node.op == "Concat":
            return patch.remake(node, *inputs, axis=order[node.attribute("axis")]).output
        if node.op == "Pad":
            widths = padding(node, patch.context)
            pads = [widths[axis][side] for side in (0, 1) for axis in self._back]
            changed = {
                "pads": pads,
                "value": operand(node, "value"),
                "mode": node.attributes.get("mode"),
            }
        elif node.op in REDUCTION_OPS:
            changed = {"axes": sorted(order[axis] for axis in reduced_axes(node))}
        else:
            return patch.remake(node, *inputs).output
        result = patch.add(node.op, inputs[0], **changed)
        patch.added[-1].name = node.name
        return result
