"""Lowerings of Loop and Scan."""

import numpy as np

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
    dtypes,
    from_front,
    integers,
    make_node,
    remove,
    static,
)
from ..._rewrite.patch import Patch
from ..._rewrite.queries import may_copy, only_user
from ..._rewrite.rules import lowering
from ..._shapes import trip_count
from .low_rank import known_sizes
from .safety import cannot_fail

MAX_UNROLLED_NODES = 20_000
_TOO_LONG = f"unrolled, it would have over {MAX_UNROLLED_NODES} nodes"
_NOT_COUNTED = "its number of iterations is not known before it runs"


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
        concat = state.after.node
        axis = state.initial.fact.axis(concat.attribute("axis"))
        count = _rows_added(concat)
        item = _item_to_stack(b, concat, state.initial, axis)
        appended.append((position, axis, count, _add_scan_output(b, twin, item)))
        _stop_changing(state, twin.body)
    for position, axis, count, stack in appended:
        start = loop.states[position].initial
        rows = _as_rows(b, stack, start, axis, count)
        results[position] = b.Concat(start, rows, axis=axis)
    return results


def _only_grows(carried: State, body: Graph) -> bool:
    """Say whether each iteration only appends a fixed number of rows to the state."""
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
    """Give the appended rows in a shape that the scan output can stack. One row loses its axis.

    Concat made them fit the start, which a Reshape lets shape inference see.
    """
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
    """Have the body pass the state on as it is, for `trim-loop` to remove."""
    state.before.fact = state.initial.fact
    body.exit.replace_input(state.after, state.before)
    remove(state.after.node)


def _as_rows(b: Patch, stack: Value, start: Value, axis: int, count: int) -> Value:
    """Give the stack as rows. Its sizes come from the start, since an empty stack has lost them."""
    rank = start.fact.rank
    iterations = b.Mul(b.size_of(stack, 0), count)
    sizes = [iterations if each == axis else b.size_of(start, each) for each in range(rank)]
    if axis:
        stack = b.Transpose(stack, perm=first_axis_moved_to(axis, stack.fact.rank))
    return b.Reshape(stack, b.Concat(*sizes, axis=0))


def first_axis_moved_to(axis: int, rank: int) -> list[int]:
    """Return the permutation that moves the first axis to this position."""
    return [*range(1, axis + 1), 0, *range(axis + 1, rank)]


def _add_scan_output(b: Patch, loop: Loop, item: Value) -> Value:
    """Add a scan output, with its fact, to a Loop that the patch adds."""
    stack, iterations = loop.add_scan_output(item), trip_count(loop.node)
    length = b.context.fresh(Source.DATA) if iterations is None else iterations
    ran = nonnegative(length - 1)
    sizes = (s if ran or isinstance(s, int) else b.context.fresh() for s in item.fact.dims)
    stack.fact = item.fact.with_shape((length, *sizes))
    return stack


def stack_of_appended(b: Patch, sequence: Value) -> Value:
    """Give the items of a sequence that a Loop fills from empty, as a new scan output of it."""
    loop = sequence.made_by("Loop")
    if loop is None or not _only_appends(Loop(loop), position := loop.outputs.index(sequence)):
        raise Unknown
    twin = Loop(copy_node(loop, {}))
    b.anchor = loop
    b.replace(loop, b.insert(twin.node).outputs)
    b.anchor = b.node
    return _add_scan_output(b, twin, twin.states[position].after.node.inputs[1])


def _only_appends(loop: Loop, position: int) -> bool:
    """Say whether the state starts empty, and each iteration appends an item of one shape."""
    state = loop.states[position]
    insert = state.after.made_by("SequenceInsert")
    if insert is None or insert.inputs[0] is not state.before or insert.input(2):
        return False
    # A size that is known outside the body is the same in every iteration.
    outer = (each for v in loop.node.reads() for each in (v.fact.shape, v.fact.known_elements))
    is_steady = symbols_of(insert.inputs[1].fact.dims) <= symbols_of(sum(filter(None, outer), ()))
    return is_steady and state.initial.made_by("SequenceEmpty") is not None


def _most_iterations(b: Patch, body: Graph) -> int:
    """Return how many copies of a body may be written, or decline if none may."""
    if not may_copy(body):
        b.decline("its body has a random or an unknown op")
    # Each output may need a node of its own in each iteration.
    return MAX_UNROLLED_NODES // (len(body.outputs) + sum(1 for _ in body.walk()))


@lowering("Loop", provisional=True)
def write_out_loop(b: Patch, node: Node) -> list[Value] | None:
    """A Loop whose iterations are known, or counted by its own condition, is unrolled."""
    loop, known = Loop(node), trip_count(node)
    most = _most_iterations(b, loop.body)
    if not isinstance(known, int) and not _may_be_counted(loop):
        b.decline(_NOT_COUNTED)
    if known == 0:
        return None  # there is no item to give the scan outputs their shapes
    if isinstance(known, int) and known > most:  # untestable: only a shortcut
        b.decline(_TOO_LONG)
    last = _number(b, loop.limit) if loop.limit and not isinstance(known, int) else known
    carried, rows = [state.initial for state in loop.states], []
    for iteration in range(most):
        goes_on, carried, items = b.inline_iteration(loop, iteration, carried)
        rows.append(items)
        if iteration + 1 == last:
            break
        # untestable: a known count says when the condition ends the Loop
        if known is None and not _number(b, goes_on):
            if loop.initial_condition is None:  # runtimes disagree on whether this ends it
                return None
            break
    else:
        b.decline(_TOO_LONG)
    return carried + [b.stack(column) for column in zip(*rows, strict=True)]


def _number(b: Patch, control: Value) -> int:
    """Return the limit or the condition of a Loop, or decline if it is not known."""
    numbers = static(control.fact.known_elements)
    return numbers[0] if numbers else b.decline(_NOT_COUNTED)


def _may_be_counted(loop: Loop) -> bool:
    """Say whether it is sure to start, and has no subgraph, whose copies would share facts."""
    condition = loop.initial_condition
    if condition and condition.fact.known_elements != (1,):
        return False
    return not any(inner.subgraphs for inner in loop.body)


@lowering("Loop", provisional=True)
def write_out_bounded_loop(b: Patch, node: Node) -> list[Value] | None:
    """A Loop that data may end early is unrolled to its limit, and then repeats its last iteration.

    So the body only sees inputs that it did see in the Loop, on which it cannot fail.
    """
    loop = Loop(node)
    starts, most = loop.initial_condition, _most_iterations(b, loop.body)
    if loop.limit is None or starts is None or any(inner.subgraphs for inner in loop.body):
        return None
    if (iterations := _number(b, loop.limit)) not in range(1, most + 1):
        b.decline(_TOO_LONG)
    if any(state.before.fact.dims != state.initial.fact.dims for state in loop.states):
        b.decline("its states change their shapes")
    is_sure = starts.fact.known_elements == (1,)
    if not is_sure and not all(map(cannot_fail, loop.body)):
        b.decline("it may not start, and its body may then fail")
    starts, yes = b.reshape(starts, []), np.full(integers(loop.condition_before.fact.shape), True)
    counter = b.constant(np.zeros(integers(loop.counter.fact.shape), np.int64))
    given, rows = [state.initial for state in loop.states], []
    for iteration in range(1, iterations + 1):
        goes_on, *results = b.inline(loop.body, [counter, b.constant(yes), *given])
        finals = results[: len(given)]
        rows.append(results[len(given) :])
        if iteration < iterations:
            goes_on = b.reshape(goes_on, []) if is_sure else b.And(starts, b.reshape(goes_on, []))
            given = [b.Where(goes_on, *pair) for pair in zip(finals, given, strict=True)]
            counter = b.Add(counter, b.cast(goes_on, dtypes.INT64))
    count = b.Reshape(b.Add(counter, 1), [1])
    if not is_sure:
        count = b.Mul(count, b.cast(starts, dtypes.INT64))
        finals = [b.Where(starts, *pair) for pair in zip(finals, given, strict=True)]
    stacks = (b.stack(column) for column in zip(*rows, strict=True))
    return finals + [b.Slice(stack, starts=[0], ends=count, axes=[0]) for stack in stacks]


@lowering("Scan", provisional=True)
def write_out_scan(b: Patch, node: Node) -> list[Value] | None:
    """A Scan of known length is unrolled."""
    scan = Scan(node)
    inputs, count = scan.scan_inputs, len(scan.states)
    if any(each.item.fact.shape is None for each in inputs):
        return None
    (iterations,) = known_sizes([inputs[0].stack.fact.dims[inputs[0].axis]])
    if iterations > _most_iterations(b, scan.body):
        b.decline(_TOO_LONG)
    carried, rows = [state.initial for state in scan.states], []
    for iteration in range(iterations):
        items = [
            b.Gather(
                data, b.ints(iterations - 1 - iteration if is_reversed else iteration), axis=axis
            )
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
