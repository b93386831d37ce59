"""Facts through If, Loop and Scan."""

from collections.abc import Callable, Container, Sequence
from typing import TypeAlias

from .._dims import MAX_SIZE, Dim, Source, Symbol, maximum, nonnegative, symbols_of
from .._graph import Fact, Graph, Node, Unknown, dtypes, from_front
from .context import Context
from .fallback import type_only

Visit: TypeAlias = Callable[[Graph], None]
"""Gives every value of a graph its fact, once the graph's inputs have theirs."""

_MAX_GUESS_DEPTH = 4  # guesses within guesses multiply the work
_MAX_GUESSES = 5  # a change may pass to just one more carried value with each


def infer_if(node: Node, context: Context, visit: Visit) -> list[Fact]:
    branches = [node.attribute("then_branch"), node.attribute("else_branch")]
    first = _first_serial()
    for branch in branches:
        visit(branch)
    context.node = node
    if any(len(branch.outputs) != len(node.outputs) for branch in branches):
        raise Unknown
    pairs = zip(*(branch.outputs for branch in branches), strict=True)
    return [_either(a.fact, b.fact, first, context) for a, b in pairs]


def must_enter(node: Node, graphs: Container[Graph]) -> bool:
    """Whether every run of an If or a Loop runs one of these subgraphs."""
    if not all(graph in graphs for graph in node.subgraphs):
        return False
    trips = trip_count(node) if node.op == "Loop" else None
    return node.op == "If" or (trips is not None and nonnegative(trips - 1))


def infer_loop(node: Node, context: Context, visit: Visit, guess: Visit) -> list[Fact]:
    body: Graph = node.attribute("body")
    count = len(node.inputs) - 2
    if (len(body.inputs), len(body.outputs)) != (len(node.inputs), len(node.outputs) + 1):
        return infer_other(node, visit)
    if count not in range(len(node.outputs) + 1):
        return infer_other(node, visit)
    first, limit = _first_serial(), node.input(0)
    most = limit.fact.known_elements[0] if limit and limit.fact.known_elements else MAX_SIZE
    counter, condition = body.inputs[:2]
    step = context.fresh(Source.DATA, high=most - 1)
    counter.fact = Fact(dtypes.INT64, _declared_unit_shape(body, 0), (step,))
    # With no condition given, the body's own is passed on but never ends the loop.
    going = (1,) if node.input(1) else None
    condition.fact = Fact(dtypes.BOOL, _declared_unit_shape(body, 1), going)
    starts = [value.fact for value in node.inputs[2:]]
    states = _carried_facts(node, starts, slice(2, None), slice(1, count + 1), context, guess)
    visit(body)
    context.node = node
    trips = trip_count(node)
    trips = context.fresh(Source.DATA, high=most) if trips is None else context.size(trips)
    stacks = [_stacked(v.fact, trips, 0, first, context) for v in body.outputs[count + 1 :]]
    finals = (
        # A value that starts as an optional may come out of the body unwrapped.
        _outside(state, first, context) if state.container == last.fact.container else Fact()
        for state, last in zip(states, body.outputs[1:], strict=False)
    )
    return [*finals, *stacks]


def trip_count(loop: Node) -> Dim | None:
    """How often a Loop runs, if that is known before it starts."""
    limit, condition = loop.input(0), loop.input(1)
    starts = condition.fact.known_elements if condition else (1,)
    most = limit.fact.known_elements[0] if limit and limit.fact.known_elements else None
    if starts == (0,) or (isinstance(most, int) and most <= 0):
        return 0
    if starts != (1,) or most is None:
        return None
    goes_on = loop.attribute("body").outputs[0].fact.known_elements == (1,)
    return maximum(most, 0) if goes_on or most == 1 else None


def infer_scan(node: Node, context: Context, visit: Visit, guess: Visit) -> list[Fact]:
    body: Graph = node.attribute("body")
    count = len(node.inputs) - node.attribute("num_scan_inputs")
    # Before opset 9, it scans a batch.
    if context.opset < 9 or count not in range(len(node.inputs)):
        return infer_other(node, visit)
    scanned = [value.fact for value in node.inputs[count:]]
    input_axes = node.attribute("scan_input_axes") or [0] * len(scanned)
    output_axes = node.attribute("scan_output_axes") or [0] * (len(node.outputs) - count)
    if (
        (len(body.inputs), len(body.outputs)) != (len(node.inputs), len(node.outputs))
        or (len(input_axes), len(output_axes)) != (len(scanned), len(node.outputs) - count)
        or not all(map(_has_axis, scanned, input_axes))
    ):
        return infer_other(node, visit)
    first = _first_serial()
    for value, fact, axis in zip(body.inputs[count:], scanned, input_axes, strict=True):
        value.fact = fact.with_shape(d for a, d in enumerate(fact.dims) if a != fact.axis(axis))
    starts = [value.fact for value in node.inputs[:count]]
    states = _carried_facts(node, starts, slice(count), slice(count), context, guess)
    visit(body)
    context.node = node
    trips = scanned[0].dims[input_axes[0]]
    stacks = zip(body.outputs[count:], output_axes, strict=True)
    return [
        *(_outside(state, first, context) for state in states),
        *(_stacked(value.fact, trips, axis, first, context) for value, axis in stacks),
    ]


def _has_axis(fact: Fact, axis: int) -> bool:
    return fact.shape is not None and axis in range(-fact.rank, fact.rank)


def infer_other(node: Node, visit: Visit) -> list[Fact]:
    """Visit the subgraphs of an op that is unknown or malformed, knowing only declared types."""
    for graph in node.subgraphs:
        for value in graph.inputs:
            value.fact = type_only(value.declared)
        visit(graph)
    raise Unknown


def _declared_unit_shape(body: Graph, index: int) -> tuple[int, ...]:
    """onnxruntime gives the counter and the condition the rank that the body declares."""
    declared = body.inputs[index].declared
    return (1,) if declared and len(declared.tensor_type.shape.dim) == 1 else ()


def _carried_facts(
    node: Node,
    starts: Sequence[Fact],
    inputs: slice,
    outputs: slice,
    context: Context,
    guess: Visit,
) -> list[Fact]:
    """What holds for the carried values on every trip.

    Suppose that they keep the shapes they start with, and give up each size that the body changes.
    """
    body: Graph = node.attribute("body")
    shallow = len(body.ancestry()) <= _MAX_GUESS_DEPTH
    states = [
        start._replace(known_elements=None, shape=start.shape if shallow else None)
        if start.dtype or start.container
        else type_only(value.declared)
        for start, value in zip(starts, body.inputs[inputs], strict=True)
    ]
    given_up: set[Dim] = set()

    def enter(facts: list[Fact]) -> list[Fact]:
        for value, fact in zip(body.inputs[inputs], facts, strict=True):
            value.fact = fact
        return facts

    def widened(state: Fact, after: Fact) -> Fact:
        if state.shape is None or after.shape is None or state.rank != after.rank:
            return state._replace(shape=None)
        shape = list(state.shape)
        for axis, size in enumerate(shape):
            if size != after.shape[axis] and size not in given_up:
                shape[axis] = context.fresh(Source.DATA)
                given_up.add(shape[axis])
        return state.with_shape(shape)

    for _ in range(_MAX_GUESSES):
        if all(state.shape is None for state in states):
            break
        enter(states)
        guess(body)
        context.node = node
        after = [widened(s, v.fact) for s, v in zip(states, body.outputs[outputs], strict=True)]
        if after == states:
            return states
        states = after
    return enter([state._replace(shape=None) for state in states])


def _first_serial() -> int:
    """Symbols made from now on have greater serials, which is how inner ones are told."""
    return Symbol("").serial


def _is_inner(size: Dim, first: int) -> bool:
    return any(symbol.serial > first for symbol in symbols_of([size]))


def _outside(fact: Fact, first: int, context: Context) -> Fact:
    """A fact without the symbols of a subgraph, which mean nothing outside it."""
    if fact.shape is None:
        return fact
    return fact.with_shape(context.fresh() if _is_inner(d, first) else d for d in fact.shape)


def _either(left: Fact, right: Fact, first: int, context: Context) -> Fact:
    if left.shape is None or right.shape is None or left.rank != right.rank:
        same_kind = left.container == right.container
        return Fact(left.dtype or right.dtype, container=left.container if same_kind else None)
    pairs = zip(left.shape, right.shape, strict=True)
    # The outputs of one If come from the same branch, so equal choices are one size.
    shape = tuple(
        a if a == b and not _is_inner(a, first) else context.chosen(first, a, b) for a, b in pairs
    )
    return Fact(left.dtype or right.dtype, shape)


def _stacked(item: Fact, trips: Dim, axis: int, first: int, context: Context) -> Fact:
    if item.shape is None:
        return Fact(item.dtype)
    # After no trip at all, onnxruntime reports each size that is not static as 0.
    ran = nonnegative(trips - 1)
    shape = [d if ran or isinstance(d, int) else context.fresh() for d in item.shape]
    shape = list(_outside(item.with_shape(shape), first, context).dims)
    shape.insert(from_front(axis, item.rank + 1), trips)
    return item.with_shape(shape)
