"""Facts through If, Loop and Scan."""

from collections.abc import Callable, Container
from typing import NoReturn, TypeAlias, TypeVar

from .._dims import MAX_SIZE, Dim, Source, Symbol, maximum, minimum, nonnegative, symbols_of
from .._graph import (
    Fact,
    Graph,
    If,
    Loop,
    Node,
    Scan,
    ScanOutput,
    State,
    Unknown,
    Value,
    behind,
    dtypes,
    from_front,
    integers,
)
from .._graph.op_kinds import VIEW_OPS
from .context import Context
from .fallback import type_only

Visit: TypeAlias = Callable[[Graph], None]
"""Gives every value of a graph its fact, once the graph's inputs have theirs."""

_View = TypeVar("_View", If, Loop, Scan)

_PASSING_OPS = VIEW_OPS | {"Identity"}
_MAX_GUESS_DEPTH = 4  # guesses within guesses multiply the work
_MAX_GUESSES = 5  # a change may pass to just one more carried value with each


def infer_if(node: Node, context: Context, visit: Visit) -> list[Fact]:
    choice, first = _view(If, node, visit), _first_serial()
    for branch in choice.branches:
        visit(branch)
    context.node = node
    return [_either(a.fact, b.fact, first, context) for a, b in choice.choices]


def must_enter(node: Node, graphs: Container[Graph]) -> bool:
    """Say whether every run of an If or a Loop runs one of these subgraphs."""
    if not all(graph in graphs for graph in node.subgraphs):
        return False
    count = trip_count(node) if node.op == "Loop" else None
    return node.op == "If" or (count is not None and nonnegative(count - 1))


def infer_loop(node: Node, context: Context, visit: Visit, guess: Visit) -> list[Fact]:
    loop, first = _view(Loop, node, visit), _first_serial()
    known = loop.limit.fact.known_elements if loop.limit else None
    most = known[0] if known else MAX_SIZE
    step = context.fresh(Source.DATA, high=most - 1)
    loop.counter.fact = Fact(dtypes.INT64, _declared_unit_shape(loop.counter), (step,))
    # With no condition given, the body's own is passed on but never ends the loop.
    condition, going = loop.condition_before, (1,) if loop.initial_condition else None
    condition.fact = Fact(dtypes.BOOL, _declared_unit_shape(condition), going)
    facts = _carried_facts(loop, context, guess)
    visit(loop.body)
    context.node = node
    count = trip_count(node)
    count = context.fresh(Source.DATA, high=most) if count is None else context.size(count)
    stacks = [_stacked(each, count, first, context) for each in loop.scan_outputs]
    finals = (
        # A value that starts as an optional may come out of the body unwrapped.
        _outside(fact, first, context) if fact.container == state.after.fact.container else Fact()
        for fact, state in zip(facts, loop.states, strict=True)
    )
    return [*finals, *stacks]


def trip_count(loop: Node) -> Dim | None:
    """Return the number of a Loop's iterations, if that is known before it starts."""
    limit, condition = loop.input(0), loop.input(1)
    starts = condition.fact.known_elements if condition else (1,)
    most = limit.fact.known_elements[0] if limit and limit.fact.known_elements else None
    if starts == (0,) or (isinstance(most, int) and most <= 0):
        return 0
    if starts != (1,):
        return None
    if condition and (most is not None or not limit) and (counted := _counted_iterations(loop)):
        return counted if most is None else minimum(counted, maximum(most, 0))
    if most is None:
        return None
    goes_on = loop.attribute("body").outputs[0].fact.known_elements == (1,)
    return maximum(most, 0) if goes_on or most == 1 else None


def _counted_iterations(node: Node) -> int | None:
    """Return how often a body runs that goes on while a count is below a constant."""
    try:
        loop = Loop(node)
        goes_on = behind(loop.condition_after, _PASSING_OPS)
        both = goes_on.made_by("And")
        return min(_until_false(loop, each) for each in (both.inputs if both else [goes_on]))
    except Unknown:
        return None


def _until_false(loop: Loop, condition: Value) -> int:
    """Return the number of the first iteration, from 1, in which `count < bound` fails."""
    test = behind(condition, _PASSING_OPS).made_by("Less", "Greater")
    if test is None:
        raise Unknown
    count, limit = test.inputs if test.op == "Less" else test.inputs[::-1]
    (base, offset), bound = _as_sum(count), _integer(limit)
    if base is loop.counter:
        start, step = 0, 1
    else:
        state = next((each for each in loop.states if each.before is base), None)
        if state is None or (after := _as_sum(state.after))[0] is not base:
            raise Unknown
        start, step = _integer(state.initial), after[1]
    # Beyond these, the count might wrap around.
    if step <= 0 or not all(abs(each) < 2**29 for each in (start, step, offset)):
        raise Unknown
    if bound + step + abs(offset) > dtypes.INTEGER_RANGES[count.fact.dtype][1]:
        raise Unknown
    return 1 + max(0, -((start + offset - bound) // step))


def _as_sum(value: Value) -> tuple[Value, int]:
    """Take a value apart into another and the constant that is added to that, which may be 0."""
    value = behind(value, _PASSING_OPS)
    if (add := value.made_by("Add")) is None:
        return value, 0
    term, constant = add.inputs[::-1] if add.inputs[0].tensor else add.inputs
    return behind(term, _PASSING_OPS), _integer(constant)


def _integer(value: Value) -> int:
    numbers = integers(value.fact.known_elements)
    if len(numbers) != 1 or value.fact.dtype not in (dtypes.INT32, dtypes.INT64):
        raise Unknown
    return numbers[0]


def infer_scan(node: Node, context: Context, visit: Visit, guess: Visit) -> list[Fact]:
    scan, first = _view(Scan, node, visit), _first_serial()
    if not all(_has_axis(each.stack.fact, each.axis) for each in scan.scan_inputs):
        infer_other(node, visit)
    for stack, item, axis, _ in scan.scan_inputs:
        sizes = list(stack.fact.dims)
        del sizes[axis]
        item.fact = stack.fact.with_shape(sizes)
    facts = _carried_facts(scan, context, guess)
    visit(scan.body)
    context.node = node
    stack, _, axis, _ = scan.scan_inputs[0]
    return [
        *(_outside(fact, first, context) for fact in facts),
        *(_stacked(each, stack.fact.dims[axis], first, context) for each in scan.scan_outputs),
    ]


def _view(kind: type[_View], node: Node, visit: Visit) -> _View:
    """Make a view of the node. If it is malformed, still visit its subgraphs before giving up."""
    try:
        return kind(node)
    except Unknown:
        infer_other(node, visit)


def _has_axis(fact: Fact, axis: int) -> bool:
    return fact.shape is not None and axis in range(-fact.rank, fact.rank)


def infer_other(node: Node, visit: Visit) -> NoReturn:
    """Visit the subgraphs of an op that is unknown or malformed, knowing only declared types."""
    for graph in node.subgraphs:
        for value in graph.inputs:
            value.fact = type_only(value.declared)
        visit(graph)
    raise Unknown


def _declared_unit_shape(value: Value) -> tuple[int, ...]:
    """Return the shape that onnxruntime gives the counter or the condition, as declared."""
    return (1,) if value.declared and len(value.declared.tensor_type.shape.dim) == 1 else ()


def _carried_facts(loop: Loop | Scan, context: Context, guess: Visit) -> list[Fact]:
    """Work out what holds for the states in every iteration, and give the body's inputs that.

    Suppose that they keep the shapes they start with, and give up each size that the body changes.
    """
    states, is_shallow = loop.states, len(loop.body.ancestry()) <= _MAX_GUESS_DEPTH
    given_up: set[Dim] = set()

    def first_guess(state: State) -> Fact:
        fact = state.initial.fact
        if not fact.dtype and not fact.container:
            return type_only(state.before.declared)
        return fact._replace(known_elements=None, shape=fact.shape if is_shallow else None)

    def enter(facts: list[Fact]) -> list[Fact]:
        for state, fact in zip(states, facts, strict=True):
            state.before.fact = fact
        return facts

    def widened(before: Fact, state: State) -> Fact:
        after = state.after.fact
        if before.shape is None or after.shape is None or before.rank != after.rank:
            return before._replace(shape=None)
        shape = list(before.shape)
        for axis, size in enumerate(shape):
            if size != after.shape[axis] and size not in given_up:
                shape[axis] = context.fresh(Source.DATA)
                given_up.add(shape[axis])
        return before.with_shape(shape)

    facts = list(map(first_guess, states))
    for _ in range(_MAX_GUESSES):
        if all(fact.shape is None for fact in facts):
            break
        enter(facts)
        guess(loop.body)
        context.node = loop.node
        guessed, facts = facts, list(map(widened, facts, states))
        if facts == guessed:
            return facts
    return enter([fact._replace(shape=None) for fact in facts])


def _first_serial() -> int:
    """Return a number below the serials of all later symbols, by which inner ones are told."""
    return Symbol("").serial


def _is_inner(size: Dim, first: int) -> bool:
    return any(symbol.serial > first for symbol in symbols_of([size]))


def _outside(fact: Fact, first: int, context: Context) -> Fact:
    """Replace a subgraph's symbols in a fact by new ones, as they mean nothing outside it."""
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


def _stacked(output: ScanOutput, count: Dim, first: int, context: Context) -> Fact:
    item = output.item.fact
    if item.shape is None:
        return Fact(item.dtype)
    # After no iteration at all, onnxruntime reports each size that is not static as 0.
    ran = nonnegative(count - 1)
    shape = [d if ran or isinstance(d, int) else context.fresh() for d in item.shape]
    shape = list(_outside(item.with_shape(shape), first, context).dims)
    shape.insert(from_front(output.axis, item.rank + 1), count)
    return item.with_shape(shape)
