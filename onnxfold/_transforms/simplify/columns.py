"""Arithmetic on single columns that are stacked again afterwards, as in the decoding of boxes.

If each Gather keeps its axis, no Unsqueeze has to bring it back, and the Gathers can be a Split.
"""

from ..._graph import Node, Shape, Unknown, Value, ancestors, integers, reachable
from ..._graph.op_kinds import ELEMENTWISE_OPS, VIEW_OPS
from ..._rewrite.gate import Gate
from ..._rewrite.patch import Patch
from ..._shapes import unsqueezed_axes
from ..passes import STACKED_COLUMNS


def keep_column_axes(gate: Gate) -> None:
    """Compute each region between Gathers and Unsqueezes with the axis in place, if that saves."""
    visited: set[Node] = set()
    for node in [each for each in gate.model.graph.walk() if each.op == "Unsqueeze"]:
        if node.graph is None or node.output.fact.known_elements:
            continue  # shape chains are rebuilt as a whole
        b = gate.patch(node)
        try:
            region = _Region(node, visited, b)
            if region.nodes_saved() > 0:
                region.rebuild()
                gate.commit(STACKED_COLUMNS, b)
        except Unknown:
            b.discard()


class _Region:
    """The connected elementwise nodes before an Unsqueeze, and the Gathers that they read."""

    def __init__(self, unsqueeze: Node, visited: set[Node], b: Patch) -> None:
        data, axes = unsqueeze.inputs[0], unsqueezed_axes(unsqueeze)
        if len(axes) > 1:
            raise Unknown
        self._b, self._axis, self._rank = b, axes[0], data.fact.rank

        def joining(nodes: list[Node | None]) -> list[Node]:
            near = (n for n in nodes if n and n.graph is unsqueeze.graph and n not in visited)
            return list(filter(self._can_join, near))

        def neighbours(node: Node) -> list[Node]:
            visited.add(node)  # so no node is walked twice, and the walk needs no bound
            return joining([*node.output.users, *(v.producer for v in self._operands(node))])

        found = dict.fromkeys(reachable(joining([data.producer]), neighbours, bounded=False))
        self._nodes = dict.fromkeys(ancestors([node.output for node in found], found))

    def _can_join(self, node: Node) -> bool:
        if node.kept or not (node.op == "Gather" or node.op in ELEMENTWISE_OPS):
            return False
        try:
            if node.output.fact.rank != self._rank:
                return False
            if node.op == "Gather":
                data, index = node.inputs
                is_one_column = index.tensor is not None and index.fact.rank == 0
                return is_one_column and data.fact.axis(node.attribute("axis")) == self._axis
            if node.op == "Clip" and not all(v.tensor or v.absent for v in node.inputs[1:]):
                return False
            operands = self._operands(node)
            return bool(operands) and all(value.fact.rank == self._rank for value in operands)
        except Unknown:
            return False

    def _operands(self, node: Node) -> list[Value]:
        """List the inputs that need the axis too. A single number broadcasts as it is."""
        given = {"Gather": [], "Clip": node.inputs[:1]}.get(node.op, node.inputs)
        return [value for value in given if not self._is_number(value)]

    def _is_number(self, value: Value) -> bool:
        return value.fact.size == 1 and (bool(value.tensor) or value.fact.rank < self._rank)

    def _exits(self, node: Node) -> list[Node]:
        """List the users that only add the axis."""
        dims = node.output.fact.dims
        wanted: Shape = (*dims[: self._axis], 1, *dims[self._axis :])
        views = (user for user in node.output.users if user.op in VIEW_OPS and not user.kept)
        return [u for u in views if u.inputs[0] is node.output and u.output.fact.shape == wanted]

    def _is_needed_as_it_is(self, node: Node) -> bool:
        inner = (user for user in node.output.users if user in self._nodes)
        return not node.output.users.keys() <= {*self._exits(node), *inner}

    def nodes_saved(self) -> int:
        """Count the views that would go, less those that would come."""
        if not any(node.op == "Gather" for node in self._nodes):
            return 0  # it is no work on columns, and may be part of a layer
        operands = {value for node in self._nodes for value in self._operands(node)}
        entries = sum(not v.tensor and v.producer not in self._nodes for v in operands)
        exits = sum(len(self._exits(n)) - self._is_needed_as_it_is(n) for n in self._nodes)
        return exits - entries

    def rebuild(self) -> None:
        b, made = self._b, dict[Value, Value]()
        for node in self._nodes:
            b.anchor, operands = node, self._operands(node)
            if node.op == "Gather":
                inputs = [node.inputs[0], b.ints(integers(node.inputs[1].fact.elements))]
            else:
                lifted = {v: made.get(v) or b.Unsqueeze(v, axes=[self._axis]) for v in operands}
                inputs = [lifted.get(value, value) for value in node.inputs]
            made[node.output] = result = b.remake(node, *inputs).output
            for view in self._exits(node):
                b.replace(view, [result])
            if self._is_needed_as_it_is(node):
                b.replace(node, [b.Squeeze(result, axes=[self._axis])])
