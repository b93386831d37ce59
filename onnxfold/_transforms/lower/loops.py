"""Lowerings of Loop and Scan."""

from ..._dims import Source, nonnegative, symbols_of
from ..._graph import (
    Graph,
    Loop,
    Node,
    Scan,
    State,
    Unknown,
    Value,
    copy_node,
    from_front,
    integers,
    make_node,
    remove,
)
from ..._rewrite.patch import Patch
from ..._rewrite.queries import may_copy, only_user
from ..._rewrite.rules import lowering
from ..._shapes import trip_count

MAX_UNROLLED_NODES = 20_000


@lowering("Loop")
def stack_growing_state(b: Patch, node: Node) -> list[Value] | None:
    """A Loop state that only grows by Concat is a scan output, joined to its start afterwards."""
    loop = Loop(node)
    growing = [i for i, state in enumerate(loop.states) if _only_grows(state, loop.body)]
    if not growing:
        return None
    twin = Loop(b.insert(copy_node(node, {})))
    results, appended = list(twin.node.outputs), []
    for position in growing:
        state = twin.states[position]
        concat = state.after.producer
        assert concat
        axis = state.initial.fact.axis(concat.attribute("axis"))
        count = _rows_added(concat)
        item = _item_to_stack(b, concat, state.initial, axis)
        appended.append((position, axis, count, add_scan_output(b, twin, item)))
        _stop_changing(state, twin.body)
    for position, axis, count, stack in appended:
        start = loop.states[position].initial
        rows = _as_rows(b, stack, start, axis, count)
        results[position] = b.Concat(start, rows, axis=axis)
    return results


def _only_grows(carried: State, body: Graph) -> bool:
    start, state, grown, _ = carried
    concat = grown.made_only_by("Concat")
    if concat is None or only_user(state, "Concat") is not concat:
        return False
    if concat.inputs[1:] == [state] or len(concat.inputs) != 2 or body.outputs.count(grown) > 1:
        return False
    count, axis = _rows_added(concat), start.fact.axis(concat.attribute("axis"))
    # Merging two axes moves the later ones, where Reshape would misread a size of 0.
    movable = all(nonnegative(size - 1) for size in start.fact.dims[axis + 1 :])
    return count == 1 or (count > 1 and movable)


def _rows_added(concat: Node) -> int:
    item = concat.inputs[1].fact
    return integers((item.dims[item.axis(concat.attribute("axis"))],))[0]


def _item_to_stack(b: Patch, concat: Node, start: Value, axis: int) -> Value:
    """A single row loses its axis. Concat made it fit the start, which a Reshape lets all see."""
    item, count, sizes = concat.inputs[1], _rows_added(concat), list(start.fact.dims)
    sizes[axis : axis + 1] = [count] if count > 1 else []
    fact = start.fact.with_shape(sizes)
    if fact.size:
        node = make_node("Reshape", [item, b.ints(integers(fact.shape))], {}, b.opset)
    elif count == 1:
        node = make_node("Squeeze", [item], {"axes": [axis]}, b.opset)
    else:
        node = Node("Identity", [item])
    assert concat.graph
    concat.graph.insert(node).output.fact = fact
    return node.output


def _stop_changing(state: State, body: Graph) -> None:
    """The state is passed on as it is, for `trim-loop` to remove."""
    state.before.fact = state.initial.fact
    body.exit.replace_input(state.after, state.before)
    assert state.after.producer
    remove(state.after.producer)


def _as_rows(b: Patch, stack: Value, start: Value, axis: int, count: int) -> Value:
    """After no trip, a stack has lost its dynamic sizes, so they are taken from the start."""
    rank = start.fact.rank
    trips = b.Mul(b.size_of(stack, 0), count)
    sizes = [trips if each == axis else b.size_of(start, each) for each in range(rank)]
    if axis:
        stack = b.Transpose(stack, perm=trips_moved_to(axis, stack.fact.rank))
    return b.Reshape(stack, b.Concat(*sizes, axis=0))


def trips_moved_to(axis: int, rank: int) -> list[int]:
    """The permutation that takes a stack's first axis there."""
    return [*range(1, axis + 1), 0, *range(axis + 1, rank)]


def add_scan_output(b: Patch, loop: Loop, item: Value) -> Value:
    """Adds a scan output, with its fact, to a Loop that the patch adds."""
    stack, trips = loop.add_scan_output(item), trip_count(loop.node)
    length = b.context.fresh(Source.DATA) if trips is None else trips
    ran = nonnegative(length - 1)
    sizes = (s if ran or isinstance(s, int) else b.context.fresh() for s in item.fact.dims)
    stack.fact = item.fact.with_shape((length, *sizes))
    return stack


def stack_of_appended(b: Patch, sequence: Value) -> Value:
    """The items of a sequence that a Loop fills from empty, as a new scan output of it."""
    loop = sequence.made_by("Loop")
    if loop is None or not _only_appends(Loop(loop), position := loop.outputs.index(sequence)):
        raise Unknown
    twin = Loop(copy_node(loop, {}))
    b.anchor = loop
    b.replace(loop, b.insert(twin.node).outputs)
    b.anchor = b.node
    insert = twin.states[position].after.producer
    assert insert
    return add_scan_output(b, twin, insert.inputs[1])


def _only_appends(loop: Loop, position: int) -> bool:
    state = loop.states[position]
    insert = state.after.made_by("SequenceInsert")
    if insert is None or insert.inputs[0] is not state.before or insert.input(2):
        return False
    outer = [(*(v.fact.shape or ()), *(v.fact.known_elements or ())) for v in loop.node.reads()]
    is_steady = symbols_of(insert.inputs[1].fact.dims) <= symbols_of(sum(outer, ()))
    return is_steady and state.initial.made_by("SequenceEmpty") is not None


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
        goes_on, carried, items = b.inline_iteration(loop, trip, carried)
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
