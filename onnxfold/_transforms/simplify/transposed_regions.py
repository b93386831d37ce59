"""Regions that are entered and left by Transposes, as converters from channels-last leave them.

Where that saves nodes, the whole region is computed in the layout from before the Transposes.
"""

from collections.abc import Iterable, Sequence

from ..._graph import Node, Unknown, Value, integers, operand, reachable
from ..._graph.op_kinds import ELEMENTWISE_OPS, REDUCTION_OPS
from ..._rewrite.gate import Gate
from ..._rewrite.patch import Patch
from ..._rewrite.reshaping import inverse, padded_shape
from ..._shapes import padding, permutation, reduced_axes
from ..passes import CANCELLING, TRANSPOSED_REGIONS

_MOVABLE_OPS = ELEMENTWISE_OPS | REDUCTION_OPS | {"Concat", "Pad"}


def relayout_regions(gate: Gate) -> None:
    """Compute each region between Transposes in the outer layout, where that saves nodes."""
    if not all(map(gate.journal.allows, CANCELLING)):
        return
    for graph in list(gate.model.graph.graphs()):
        position = {node: index for index, node in enumerate(graph)}
        visited: set[Node] = set()
        for entry in (node for node in graph if node.op == "Transpose"):
            b = gate.patch(entry)
            try:
                region = _Region(entry, position, visited, b)
                if region.nodes_saved() > 0:
                    region.relayout()
                    gate.commit(TRANSPOSED_REGIONS, b)
            except Unknown:
                b.discard()


class _Region:
    """The connected nodes after a Transpose that could work in another layout."""

    def __init__(
        self, entry: Node, position: dict[Node, int], visited: set[Node], b: Patch
    ) -> None:
        self._b, self._order = b, permutation(entry)
        self._back = inverse(self._order)

        def joining(nodes: Iterable[Node | None]) -> list[Node]:
            # untestable: without `visited`, it would only take quadratic time
            return [n for n in nodes if n in position and n not in visited and self._can_join(n)]

        def neighbours(node: Node) -> list[Node]:
            visited.add(node)  # so no node is walked twice, and the walk needs no bound
            return joining([*node.output.users, *(v.producer for v in self._operands(node))])

        found = reachable(joining(entry.output.users), neighbours, bounded=False)
        self._nodes = dict.fromkeys(sorted(found, key=position.__getitem__))

    def _can_join(self, node: Node) -> bool:
        try:
            return node.op in _MOVABLE_OPS and not node.kept and self._fits_layout(node)
        except Unknown:
            return False

    def _fits_layout(self, node: Node) -> bool:
        rank = len(self._order)
        if node.output.fact.rank != rank:
            return False
        if node.op in REDUCTION_OPS:  # over the last axis alone it is fast, and part of a norm
            return node.inputs[0].fact.rank == rank and reduced_axes(node) not in ([], [rank - 1])
        if node.op == "Pad":
            return bool(integers(sum(padding(node, self._b.context), ())))
        return node.op == "Concat" or all(
            self._b.may_rewrite(value) if value.tensor else value.fact.rank == rank
            for value in self._operands(node)
        )

    @staticmethod
    def _operands(node: Node) -> list[Value]:
        """List the inputs that have a layout."""
        if node.op == "Pad" or node.op in REDUCTION_OPS:
            return node.inputs[:1]
        given = (value for value in node.inputs if not value.absent)
        return [value for value in given if node.op == "Concat" or value.fact.size != 1]

    def nodes_saved(self) -> int:
        """Count the Transposes that would go, less those that would come."""
        inside, saved = self._nodes.keys(), 0
        for value in {v for node in inside for v in self._operands(node) if not v.tensor}:
            if maker := value.made_by("Transpose"):
                if maker.inputs[0].producer in inside:  # it would only change direction
                    return 0
                if maker.inputs[0].made_by("Transpose"):  # the region before has just cancelled it
                    return 0
                saved += (inside >= value.users.keys()) - (permutation(maker) != self._order)
            elif value.producer not in inside:
                saved -= 1
        for node in inside:
            outside = [user for user in node.output.users if user not in inside]
            exits = [user for user in outside if user.op == "Transpose" and not user.kept]
            saved += sum(permutation(user) == self._back for user in exits) - (exits != outside)
        return saved

    def relayout(self) -> None:
        """Rebuild the region between new Transposes, which the next sweep cancels."""
        b, made = self._b, dict[Value, Value]()
        for node in self._nodes:
            b.anchor = node
            operands = self._operands(node)
            for value in operands:
                made[value] = made.get(value) or self._moved_back(value)
            inputs = [made[value] if value in operands else value for value in node.inputs]
            moved = self._remade(node, inputs)
            result = b.Transpose(moved, perm=self._order)
            made[node.output] = moved
            b.replace(node, [result])

    def _moved_back(self, value: Value) -> Value:
        if value.tensor is None:
            return self._b.Transpose(value, perm=self._back)
        shape = integers(padded_shape(value, len(self._order)))
        array = value.tensor.array().reshape(shape).transpose(self._back)
        return self._b.constant(array, value.fact.dtype)

    def _remade(self, node: Node, inputs: Sequence[Value]) -> Value:
        b, order = self._b, self._order
        if node.op == "Concat":
            return b.remake(node, *inputs, axis=order[node.attribute("axis")]).output
        if node.op == "Pad":
            widths = padding(node, b.context)
            pads = [widths[axis][side] for side in (0, 1) for axis in self._back]
            mode = node.attributes.get("mode")
            changed = {"pads": pads, "value": operand(node, "value"), "mode": mode}
        elif node.op in REDUCTION_OPS:
            changed = {"axes": sorted(order[axis] for axis in reduced_axes(node))}
        else:
            return b.remake(node, *inputs).output
        result = b.add(node.op, inputs[0], **changed)
        b.added[-1].name = node.name
        return result
