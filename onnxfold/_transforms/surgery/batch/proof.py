"""Proving that the rows of a batch stay apart, from the inputs to the outputs."""

from collections.abc import Iterator, Mapping

from ...._graph import EXIT, Graph, Node, Unknown, Value, is_random
from ...._shapes import Context
from ..changes import BlockedError
from . import layers  # noqa: F401  (it registers tracks)
from .rows import VIEWS, Rows, placements
from .tracks import TRACKS, Track

_MAX_RETRIES = 64  # with other placements, for one node that stands in the way


class Proof:
    """Raises BlockedError, or else knows the `rows` of each value that has the batch."""

    def __init__(
        self, graph: Graph, axes: Mapping[Value, int], batch: int, context: Context
    ) -> None:
        self.graph, self.batch, self._context = graph, batch, context
        self.rows = {value: Rows(axis) for value, axis in axes.items()}
        self.tracks: dict[Node, Track] = {}
        self._nodes = [*graph, graph.exit]
        self._order = {node: index for index, node in enumerate(self._nodes)}
        self._untried: dict[Node, list[Rows]] = {}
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
        if is_random(node):
            raise BlockedError(node, "draws random numbers for the old size")
        if not any(value in self.rows for value in node.reads()) or node.op == "Shape":
            return
        self._context.node = node
        try:
            if node.op == EXIT:
                self._check_outputs()
            elif node.op in VIEWS:
                self._place(node)
            else:
                self._follow(node)
        except Unknown:
            raise BlockedError(node, "is not known to keep the rows apart") from None

    def _place(self, view: Node) -> None:
        if any(value in self.rows for value in view.inputs[1:]):
            raise Unknown
        found = placements(view, self.rows[view.inputs[0]], self.batch)
        if not found:
            raise BlockedError(view, "leaves no axis for the batch")
        self.rows[view.output], *self._untried[view] = found

    def _follow(self, node: Node) -> None:
        if node.op not in TRACKS:
            raise Unknown
        given = {at: self.rows[v] for at, v in enumerate(node.inputs) if v in self.rows}
        axes = {at: rows.axis for at, rows in given.items()}.items()
        tracks = TRACKS[node.op](node, self._context)
        track = next((track for track in tracks if axes <= track.inputs.items()), None)
        if track is None or len({rows.outer for rows in given.values()}) > 1:
            raise BlockedError(node, "works across the rows")
        places = (track.output,) * len(node.outputs) if type(track.output) is int else track.output
        assert isinstance(places, tuple)
        made = {v: axis for v, axis in zip(node.outputs, places, strict=False) if v.users}
        sizes = {value.fact.dims[axis] for value, axis in made.items()}
        for at, axis in track.inputs.items():
            value = node.input(at)
            if value and (at in given or not is_shared(value, axis, at in track.broadcasts)):
                sizes.add(value.fact.dims[axis])
        if len(sizes) > 1:
            raise BlockedError(node, "gives the batch's axis another size")
        latest = max(given.values(), key=lambda rows: self._order[rows.view] if rows.view else -1)
        for value, axis in made.items():
            self.rows[value] = Rows(axis, latest.outer, latest.view, latest.as_written)
        self.tracks[node] = track

    def _check_outputs(self) -> None:
        """The batch may share an output's axis only if it leads, and the exporter left it open."""
        for port, value in zip(self.graph.declared_outputs, self.graph.outputs, strict=True):
            rows = self.rows.get(value)
            if rows and rows.view and value.fact.dims[rows.axis] != self.batch:
                if not rows.as_written or rows != Rows(0):
                    reason = f"leaves the output '{port.name}' no axis for the batch"
                    raise BlockedError(rows.view, reason)


def is_shared(value: Value, axis: int, broadcasts: bool) -> bool:
    """Whether a value without the batch serves any number of rows as it is."""
    return broadcasts and value.fact.dims[axis] == 1
