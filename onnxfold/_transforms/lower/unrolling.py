"""Loops and Scans of known length, written out."""

from ..._graph import Graph, Node, Value, from_front, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import trip_count
from ..simplify.control_flow import body_of, may_copy, stack, write_trip

MAX_UNROLLED_NODES = 20_000


def _most_trips(body: Graph) -> int:
    """Each output may need a node of its own on each trip."""
    return MAX_UNROLLED_NODES // (len(body.outputs) + sum(1 for _ in body.walk()))


@lowering("Loop", provisional=True)
def write_out_loop(node: Node, patch: Patch) -> list[Value] | None:
    """A Loop whose trips are known, or counted by its own condition, is its body repeated."""
    body, known = body_of(node), trip_count(node)
    if not may_copy(body):
        return None
    if isinstance(known, int):
        if not 0 < known <= _most_trips(body):
            return None
    elif not _may_be_counted(node):
        return None
    limit = node.input(0)
    last = integers(limit.fact.contents)[0] if limit else None
    carried, rows = node.inputs[2:], []
    for trip in range(_most_trips(body)):
        goes_on, carried, items = write_trip(body, trip, carried, patch)
        rows.append(items)
        if trip + 1 == last:
            break
        if known is None and integers(goes_on.fact.contents) == (0,):
            if node.input(1) is None:  # runtimes disagree on whether this ends it
                return None
            break
    else:
        return None
    return carried + [stack(column, patch) for column in zip(*rows, strict=True)]


def _may_be_counted(loop: Node) -> bool:
    """Nested control flow is left out: its copies keep the facts of all trips at once."""
    condition = loop.input(1)
    if condition and condition.fact.contents != (1,):
        return False
    return not any(inner.subgraphs for inner in body_of(loop))


@lowering("Scan", provisional=True)
def write_out_scan(node: Node, patch: Patch) -> list[Value] | None:
    """A Scan of known length is its body repeated."""
    body: Graph = node.attribute("body")
    count = len(node.inputs) - node.attribute("num_scan_inputs")
    carried, scanned = node.inputs[:count], node.inputs[count:]
    if patch.opset < 9 or any(value.fact.shape is None for value in body.inputs[count:]):
        return None  # it is malformed, or of opset 8, where it scans a batch
    inputs = list(zip(scanned, *_axes_and_directions(node, "input", len(scanned)), strict=False))
    (trips,) = integers((scanned[0].fact.dims[inputs[0][1]],))
    if not 0 < trips <= _most_trips(body) or not may_copy(body):
        return None
    rows = []
    for trip in range(trips):
        items = [
            patch.add("Gather", data, patch.ints(trips - 1 - trip if back else trip), axis=axis)
            for data, axis, back in inputs
        ]
        results = patch.inline(body, carried + items)
        carried = results[:count]
        rows.append(results[count:])
    columns = zip(*rows, strict=True)
    layout = _axes_and_directions(node, "output", len(rows[0]))
    return carried + [
        stack(column[::-1] if back else column, patch, from_front(axis, column[0].fact.rank + 1))
        for column, axis, back in zip(columns, *layout, strict=False)
    ]


def _axes_and_directions(scan: Node, side: str, count: int) -> list[tuple[int, ...]]:
    names = f"scan_{side}_axes", f"scan_{side}_directions"
    return [scan.attribute(name) or (0,) * count for name in names]
