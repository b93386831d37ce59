"""If, Loop and Scan. A rule changes a copy of the node, so that it can be turned down."""

from collections.abc import Collection, Sequence

import numpy as np

from ..._dims import nonnegative
from ..._graph import (
    MAX_CONTENTS,
    Graph,
    Node,
    Unknown,
    Value,
    ancestors,
    copy_node,
    dtypes,
    integers,
    is_pure,
    is_random,
    prune,
    remove,
)
from ..._graph.op_kinds import UNARY_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_unused
from ..._rewrite.rules import rule
from ..._shapes import trip_count

_MAX_UNROLLED_TRIPS = 32
_NEVER_FAIL = (*UNARY_OPS, "Shape", "Size", "Transpose", "Unsqueeze")


def body_of(loop: Node) -> Graph:
    body: Graph = loop.attribute("body")
    carried = len(loop.inputs) - 2
    takes_the_state = carried >= 0 and len(body.inputs) == len(loop.inputs)
    gives_the_state = len(loop.outputs) >= carried
    gives_the_outputs = len(body.outputs) == 1 + len(loop.outputs)
    if not (takes_the_state and gives_the_state and gives_the_outputs):
        raise Unknown
    return body


def _drop_outputs(graph: Graph, positions: Collection[int]) -> None:
    dropped = [graph.outputs[position].producer for position in positions]
    rest = [position for position in range(len(graph.outputs)) if position not in positions]
    graph.set_outputs([graph.outputs[i] for i in rest], [graph.ports[i] for i in rest])
    prune(dropped)


def _without_outputs(twin: Node, results: dict[int, Value], patch: Patch) -> list[Value]:
    """Insert `twin` less some outputs, and give `results` in their places."""
    outputs = [results.get(position, value) for position, value in enumerate(twin.outputs)]
    twin.outputs = [value for position, value in enumerate(twin.outputs) if position not in results]
    patch.insert(twin)
    return outputs


@rule("If")
def inline_if(node: Node, patch: Patch) -> list[Value] | None:
    """An If whose condition is known is its branch."""
    condition = integers(node.inputs[0].fact.contents)
    return _branch(node, any(condition), patch) if len(condition) == 1 else None


@rule("If")
def drop_impossible_branch(node: Node, patch: Patch) -> list[Value] | None:
    """An If is its one branch if the other cannot run on the shapes that reach it."""
    then_fails, else_fails = (
        node.attribute(f"{x}_branch") in patch.cannot_run for x in ("then", "else")
    )
    return _branch(node, else_fails, patch) if then_fails != else_fails else None


def _branch(node: Node, condition: bool, patch: Patch) -> list[Value] | None:
    branch: Graph = node.attribute("then_branch" if condition else "else_branch")
    fits = not branch.inputs and len(branch.outputs) == len(node.outputs)
    return patch.inline(branch) if fits else None


@rule("If")
def trim_if(node: Node, patch: Patch) -> list[Value] | None:
    """An If need not give what nothing reads, or what is the same either way."""
    if any(len(branch.outputs) != len(node.outputs) for branch in node.subgraphs):
        return None
    sides = zip(node.outputs, *(branch.outputs for branch in node.subgraphs), strict=True)
    results = {
        position: first if first is second else Value.omitted()
        for position, (output, first, second) in enumerate(sides)
        if first is second or is_unused(output)
    }
    if not results:
        return None
    twin = copy_node(node, {})
    for branch in twin.subgraphs:
        _drop_outputs(branch, results)
    return _without_outputs(twin, results, patch)


@rule("Loop")
def drop_idle_loop(node: Node, patch: Patch) -> list[Value] | None:
    """A Loop of no trips gives its start values."""
    body, starts = body_of(node), node.inputs[2:]
    if trip_count(node) != 0:
        return None
    stacks = zip(node.outputs[len(starts) :], body.outputs[1 + len(starts) :], strict=True)
    return starts + [
        Value.omitted() if is_unused(stack) else _empty_stack(item, patch) for stack, item in stacks
    ]


def _empty_stack(item: Value, patch: Patch) -> Value:
    if not item.fact.dtype:
        raise Unknown
    return patch.constant(np.zeros((0, *integers(item.fact.shape))), item.fact.dtype)


@rule("Loop")
def unroll_loop(node: Node, patch: Patch) -> list[Value] | None:
    """A Loop with a known trip count is written out, if the graph does not grow."""
    body, trips = body_of(node), trip_count(node)
    if not isinstance(trips, int) or not 0 < trips <= _MAX_UNROLLED_TRIPS:
        return None
    if trips > 1 and not may_copy(body):
        return None
    if _unrolled_size(node, trips) > sum(1 for _ in node.walk()):
        return None
    carried, rows = node.inputs[2:], []
    for trip in range(trips):
        _, carried, items = write_trip(body, trip, carried, patch)
        rows.append(items)
    return carried + [stack(column, patch) for column in zip(*rows, strict=True)]


def may_copy(body: Graph) -> bool:
    """Copies of a random op would repeat its numbers, and an unknown op may keep a state."""
    return all(inner.is_standard and not is_random(inner) for inner in body.walk())


def write_trip(
    body: Graph, trip: int, carried: Sequence[Value], patch: Patch
) -> tuple[Value, list[Value], list[Value]]:
    """A copy of a Loop's body: its condition, what it carries on, and its items to stack."""
    counter, condition = (integers(value.fact.shape) for value in body.inputs[:2])
    step, going = np.full(counter, trip, np.int64), np.full(condition, True)
    goes_on, *results = patch.inline(body, [patch.constant(step), patch.constant(going), *carried])
    return goes_on, results[: len(carried)], results[len(carried) :]


def stack(items: Sequence[Value], patch: Patch, axis: int = 0) -> Value:
    rows = [patch.add("Unsqueeze", item, axes=[axis]) for item in items]
    return patch.add("Concat", *rows, axis=axis)


def _unrolled_size(loop: Node, trips: int) -> int:
    """The nodes that remain, given that small work on the counter and on constants folds away."""
    body, count = body_of(loop), len(loop.inputs) - 2
    carried = list(zip(loop.inputs[2:], body.inputs[2:], body.outputs[1:], strict=False))
    varying = {value for value in loop.captures() if value.tensor is None}
    varying |= {inner for start, inner, _ in carried if start.tensor is None}
    needed = ancestors(body.outputs[1:], set(body))
    while True:
        for node in needed:
            is_small = (node.output.fact.size or MAX_CONTENTS + 1) <= MAX_CONTENTS
            if not is_small or not varying.isdisjoint(node.reads()):
                varying.update(node.outputs)
        tainted = {inner for _, inner, after in carried if after in varying}
        if tainted <= varying:
            break
        varying |= tainted
    each_trip = sum(sum(1 for _ in node.walk()) for node in needed if node.output in varying)
    stacking = (len(loop.outputs) - count) * (trips + 1) if trips > 1 else 0
    return trips * each_trip + stacking


@rule("Loop")
def trim_loop(node: Node, patch: Patch) -> list[Value] | None:
    """A Loop need not carry what never changes, nor compute what nothing reads."""
    body, count = body_of(node), len(node.inputs) - 2
    unchanged = [i for i in range(count) if body.outputs[1 + i] is body.inputs[2 + i]]
    results = {i: Value.omitted() for i in _needless_outputs(node)}
    results |= {i: node.inputs[2 + i] for i in unchanged}
    if not results or any(inner.kept for inner in body.walk()):
        return None
    if patch.opset < 11 and results.keys() >= set(range(count)):  # it had to carry something
        return None
    twin = copy_node(node, {})
    body = body_of(twin)
    _drop_outputs(body, [1 + i for i in results])
    for position in unchanged:
        body.inputs[2 + position].replace_with(node.inputs[2 + position])
    rest = [0, 1, *(2 + i for i in range(count) if i not in results)]
    body.inputs = [body.inputs[i] for i in rest]
    twin.set_inputs(twin.inputs[i] for i in rest)
    return _without_outputs(twin, results, patch)


def _needless_outputs(loop: Node) -> set[int]:
    body, needless = body_of(loop), {i for i, value in enumerate(loop.outputs) if is_unused(value)}
    while needless:
        needed = [value for i, value in enumerate(body.outputs) if i - 1 not in needless]
        read = {value for node in ancestors(needed, set(body)) for value in node.reads()}
        feeding = {i for i, value in enumerate(body.inputs[2:]) if value in read or value in needed}
        if not needless & feeding:
            break
        needless -= feeding
    return needless


@rule("Scan")
def trim_scan(node: Node, patch: Patch) -> list[Value] | None:
    """A Scan need not stack what nothing reads."""
    states = len(node.inputs) - node.attribute("num_scan_inputs")
    stacks = range(max(states, 0), len(node.outputs))
    results = {i: Value.omitted() for i in stacks if is_unused(node.outputs[i])}
    if not results or patch.opset < 9 or len(node.subgraphs[0].outputs) != len(node.outputs):
        return None
    twin = copy_node(node, {})
    _drop_outputs(twin.subgraphs[0], results)
    for name in ("scan_output_axes", "scan_output_directions"):
        given = zip(stacks, twin.attributes.pop(name, ()), strict=False)
        if rest := tuple(entry for position, entry in given if position not in results):
            twin.attributes[name] = rest
    return _without_outputs(twin, results, patch)


@rule("Loop")
def hoist_invariants(node: Node, patch: Patch) -> list[Value] | None:
    """What a Loop computes anew on every trip from outer values is computed once, before it."""
    trips = trip_count(node)
    surely_runs = trips is not None and nonnegative(trips - 1)
    if not _invariants(body_of(node), surely_runs, patch):
        return None
    twin = copy_node(node, {})
    for inner in _invariants(body_of(twin), surely_runs, patch):
        outer = patch.move_out(inner, {})
        for old, new in zip(inner.outputs, outer.outputs, strict=True):
            old.replace_with(new)
        remove(inner)
    return patch.insert(twin).outputs


def _invariants(body: Graph, surely_runs: bool, patch: Patch) -> list[Node]:
    """Where the body may never run, only nodes that cannot fail may run in its stead."""
    local, found = {*body.inputs, *body.stored}, []
    for node in body:
        safe = surely_runs or (
            node.op in _NEVER_FAIL
            and node.inputs[0].fact.dtype in dtypes.NATIVE
            and node.output.fact.shape is not None
        )
        movable = is_pure(node) and not any(map(patch.must_stay, node.outputs))
        if safe and movable and local.isdisjoint(node.reads()):
            found.append(node)
        else:
            local.update(node.outputs)
    return found
