"""Loops and Scans of known length, written out."""

from ..._graph import Graph, Loop, Node, Scan, Value, from_front, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..._shapes import trip_count
from ..simplify.control_flow import may_copy, write_trip

MAX_UNROLLED_NODES = 20_000


def _most_trips(body: Graph) -> int:
    """Each output may need a node of its own on each trip."""
    return MAX_UNROLLED_NODES // (len(body.outputs) + sum(1 for _ in body.walk()))


@lowering("Loop", provisional=True)
def write_out_loop(b: Patch, node: Node) -> list[Value] | None:
    """A Loop whose trips are known, or counted by its own condition, is its body repeated."""
    loop, known = Loop(node), trip_count(node)
    if not may_copy(body := loop.body):
        return None
    if isinstance(known, int):
        if not 0 < known <= _most_trips(body):
            return None
    elif not _may_be_counted(loop):
        return None
    last = integers(loop.limit.fact.known_elements)[0] if loop.limit else None
    carried, rows = [state.initial for state in loop.states], []
    for trip in range(_most_trips(body)):
        goes_on, carried, items = write_trip(b, loop, trip, carried)
        rows.append(items)
        if trip + 1 == last:
            break
        if known is None and integers(goes_on.fact.known_elements) == (0,):
            if loop.initial_condition is None:  # runtimes disagree on whether this ends it
                return None
            break
    else:
        return None
    return carried + [b.stack(column) for column in zip(*rows, strict=True)]


def _may_be_counted(loop: Loop) -> bool:
    """Nested control flow is left out: its copies keep the facts of all trips at once."""
    condition = loop.initial_condition
    if condition and condition.fact.known_elements != (1,):
        return False
    return not any(inner.subgraphs for inner in loop.body)


@lowering("Scan", provisional=True)
def write_out_scan(b: Patch, node: Node) -> list[Value] | None:
    """A Scan of known length is its body repeated."""
    scan = Scan(node)
    inputs, count = scan.scan_inputs, len(scan.states)
    if any(each.item.fact.shape is None for each in inputs):
        return None
    (trips,) = integers((inputs[0].stack.fact.dims[inputs[0].axis],))
    if not 0 < trips <= _most_trips(scan.body) or not may_copy(scan.body):
        return None
    carried, rows = [state.initial for state in scan.states], []
    for trip in range(trips):
        items = [
            b.Gather(data, b.ints(trips - 1 - trip if is_reversed else trip), axis=axis)
            for data, _, axis, is_reversed in inputs
        ]
        results = b.inline(scan.body, carried + items)
        carried = results[:count]
        rows.append(results[count:])
    stacks = []
    for output, column in zip(scan.scan_outputs, zip(*rows, strict=True), strict=True):
        axis = from_front(output.axis, column[0].fact.rank + 1)
        stacks.append(b.stack(column[::-1] if output.is_reversed else column, axis))
    return carried + stacks
