"""Proving that no node mixes the rows of a batch, from the inputs to the outputs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import repeat

from ...._graph import EXIT, Graph, Node, Unknown, Value, is_random
from ...._graph.op_kinds import VIEW_OPS
from ...._shapes import Context
from ..changes import BlockedError
from .independent_axes import INDEPENDENT_AXES, Axis
from .placement import BatchAxis, placements

_MAX_RETRIES = 64  # with other placements, for one node that stands in the way


class BatchProof:
    """Finds where the batch lies in each value that has it, or raises BlockedError."""

    def __init__(
        self, graph: Graph, axes: Mapping[Value, int], batch: int, context: Context
    ) -> None:
        self.graph, self.batch, self._context = graph, batch, context
        self.rows = {value: BatchAxis(axis) for value, axis in axes.items()}
        self.axes: dict[Node, Axis] = {}
        self._nodes = [*graph, graph.exit]
        self._order = {node: index for index, node in enumerate(self._nodes)}
        self._untried: dict[Node, list[BatchAxis]] = {}
        self._search()

    def _search(self) -> None:
        """At a node in the way, go back to the latest view that has another place for the batch."""
        index, furthest, retries = 0, -1, 0
        while index < len(self._nodes):
            node = self._nodes[index]
            try:
                self._visit(node)
            except BlockedError as error:
                if index > furthest:
                    first_error, furthest, retries = error, index, 0
                views = (view for view in self._views_behind(node) if self._untried[view])
                view = max(views, key=self._order.__getitem__, default=None)
                if view is None or retries == _MAX_RETRIES:
                    raise first_error from None
                self.rows[view.output] = self._untried[view].pop(0)
                index, retries = self._order[view], retries + 1
            index += 1

    def _views_behind(self, node: Node) -> Iterator[Node]:
        for value in node.reads():
            while value in self.rows and (view := self.rows[value].view):
                yield view
                value = view.inputs[0]

    def _visit(self, node: Node) -> None:
        if any(map(is_random, node.walk())):
            raise BlockedError(node, "draws random numbers for the old size")
        if not any(value in self.rows for value in node.reads()) or node.op == "Shape":
            return
        self._context.node = node
        try:
            if node.op == EXIT:
                self._check_outputs()
            elif node.op in VIEW_OPS:
                self._place(node)
            else:
                self._follow(node)
        except Unknown:
            raise BlockedError(node, "is not known to keep the rows of the batch apart") from None

    def _place(self, view: Node) -> None:
        if any(value in self.rows for value in view.inputs[1:]):
            raise Unknown
        found = placements(view, self.rows[view.inputs[0]], self.batch)
        if not found:
            raise BlockedError(view, "leaves no axis for the batch")
        self.rows[view.output], *self._untried[view] = found

    def _follow(self, node: Node) -> None:
        if node.op not in INDEPENDENT_AXES:
            raise Unknown
        given = {at: self.rows[v] for at, v in enumerate(node.inputs) if v in self.rows}
        axes = {at: rows.axis for at, rows in given.items()}.items()
        choices = INDEPENDENT_AXES[node.op](node, self._context)
        along = next((each for each in choices if axes <= each.inputs.items()), None)
        if along is None or len({rows.outer for rows in given.values()}) > 1:
            raise BlockedError(node, "works across the rows")
        places = repeat(along.output) if isinstance(along.output, int) else along.output
        made = {v: axis for v, axis in zip(node.outputs, places, strict=False) if v.users}
        sizes = {value.fact.dims[axis] for value, axis in made.items()}
        for at, axis in along.inputs.items():
            value = node.input(at)
            if value and (at in given or not is_shared(value, axis, at in along.broadcasts)):
                sizes.add(value.fact.dims[axis])
        if len(sizes) > 1:
            raise BlockedError(node, "gives the batch's axis another size")
        latest = max(given.values(), key=lambda rows: self._order[rows.view] if rows.view else -1)
        for value, axis in made.items():
            self.rows[value] = replace(latest, axis=axis)
        self.axes[node] = along

    def _check_outputs(self) -> None:
        """The batch may share an output's axis only if it leads, and the exporter left it open."""
        for declared, value in zip(self.graph.declared_outputs, self.graph.outputs, strict=True):
            rows = self.rows.get(value)
            # untestable: with no view, the axis has the batch's size
            if rows and rows.view and value.fact.dims[rows.axis] != self.batch:
                if not rows.as_written or rows != BatchAxis(0):
                    reason = f"leaves the output '{declared.name}' no axis for the batch"
                    raise BlockedError(rows.view, reason)


def is_shared(value: Value, axis: int, broadcasts: bool) -> bool:
    """Say whether a value without the batch serves any number of rows as it is."""
    return broadcasts and value.fact.dims[axis] == 1
