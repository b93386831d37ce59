"""If, Loop and Scan. A rule changes a copy of the node, so that it can be turned down."""

import numpy as np

from ..._dims import nonnegative
from ..._graph import (
    MAX_KNOWN_ELEMENTS,
    Graph,
    If,
    Loop,
    Node,
    Scan,
    Unknown,
    Value,
    ancestors,
    copy_node,
    dtypes,
    integers,
    is_pure,
    remove,
)
from ..._graph.op_kinds import UNARY_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_unused, may_copy
from ..._rewrite.rules import rule
from ..._shapes import trip_count

_MAX_UNROLLED_TRIPS = 32
_NEVER_FAIL = (*UNARY_OPS, "Shape", "Size", "Transpose", "Unsqueeze")


def _without_outputs(b: Patch, twin: If | Loop | Scan, results: dict[int, Value]) -> list[Value]:
    """Inserts a copy less some outputs, and gives `results` in their places."""
    outputs = [results.get(position, value) for position, value in enumerate(twin.node.outputs)]
    twin.drop_outputs(results)
    b.insert(twin.node)
    return outputs


@rule("If")
def inline_if(b: Patch, node: Node) -> list[Value] | None:
    """An If whose condition is known is its branch."""
    condition = integers(node.inputs[0].fact.known_elements)
    return _branch(b, node, any(condition)) if len(condition) == 1 else None


@rule("If")
def drop_impossible_branch(b: Patch, node: Node) -> list[Value] | None:
    """An If is its one branch if the other cannot run on the shapes that reach it."""
    then_fails, else_fails = (branch in b.cannot_run for branch in If(node).branches)
    if then_fails == else_fails:
        return None
    b.warn(f"One branch of If '{node.label}' cannot run at these shapes, so it was dropped.")
    return _branch(b, node, else_fails)


def _branch(b: Patch, node: Node, condition: bool) -> list[Value]:
    return b.inline(If(node).then_branch if condition else If(node).else_branch)


@rule("If")
def trim_if(b: Patch, node: Node) -> list[Value] | None:
    """An If need not give what nothing reads, or what is the same either way."""
    results = {
        position: first if first is second else Value.omitted()
        for position, (first, second) in enumerate(If(node).choices)
        if first is second or is_unused(node.outputs[position])
    }
    return _without_outputs(b, If(copy_node(node, {})), results) if results else None


@rule("Loop")
def drop_idle_loop(b: Patch, node: Node) -> list[Value] | None:
    """A Loop of no trips gives its start values."""
    loop = Loop(node)
    if trip_count(node) != 0:
        return None
    return [state.initial for state in loop.states] + [
        Value.omitted() if is_unused(each.stack) else _empty_stack(b, each.item)
        for each in loop.scan_outputs
    ]


def _empty_stack(b: Patch, item: Value) -> Value:
    if not item.fact.dtype:
        raise Unknown
    return b.constant(np.zeros((0, *integers(item.fact.shape))), item.fact.dtype)


@rule("Loop")
def unroll_loop(b: Patch, node: Node) -> list[Value] | None:
    """A Loop with a known trip count is written out, if the graph does not grow."""
    loop, trips = Loop(node), trip_count(node)
    if not isinstance(trips, int) or not 0 < trips <= _MAX_UNROLLED_TRIPS:
        return None
    if trips > 1 and not may_copy(loop.body):
        return None
    if _unrolled_size(loop, trips) > sum(1 for _ in node.walk()):
        return None
    carried, rows = [state.initial for state in loop.states], []
    for trip in range(trips):
        _, carried, items = b.inline_iteration(loop, trip, carried)
        rows.append(items)
    return carried + [b.stack(column) for column in zip(*rows, strict=True)]


def _unrolled_size(loop: Loop, trips: int) -> int:
    """The nodes that remain, given that small work on the counter and on constants folds away."""
    states = loop.states
    varying = {value for value in loop.node.captures() if value.tensor is None}
    varying |= {state.before for state in states if state.initial.tensor is None}
    needed = ancestors(loop.results, set(loop.body))
    while True:
        for node in needed:
            is_small = (node.output.fact.size or MAX_KNOWN_ELEMENTS + 1) <= MAX_KNOWN_ELEMENTS
            if not is_small or not varying.isdisjoint(node.reads()):
                varying.update(node.outputs)
        tainted = {state.before for state in states if state.after in varying}
        if tainted <= varying:
            break
        varying |= tainted
    each_trip = sum(sum(1 for _ in node.walk()) for node in needed if node.output in varying)
    stacking = len(loop.scan_outputs) * (trips + 1) if trips > 1 else 0
    return trips * each_trip + stacking


@rule("Loop")
def trim_loop(b: Patch, node: Node) -> list[Value] | None:
    """A Loop need not carry what never changes, nor compute what nothing reads."""
    loop = Loop(node)
    results = {i: Value.omitted() for i in _needless_outputs(loop)}
    results |= {i: each.initial for i, each in enumerate(loop.states) if each.after is each.before}
    if not results or any(inner.kept for inner in loop.body.walk()):
        return None
    if b.opset < 11 and results.keys() >= set(range(len(loop.states))):
        return None  # it had to carry something
    twin = Loop(copy_node(node, {}))
    for state in twin.states:
        if state.after is state.before:
            state.before.replace_with(state.initial)
    return _without_outputs(b, twin, results)


def _needless_outputs(loop: Loop) -> set[int]:
    needless = {i for i, value in enumerate(loop.node.outputs) if is_unused(value)}
    while needless:
        needed = [
            loop.condition_after,
            *(v for i, v in enumerate(loop.results) if i not in needless),
        ]
        read = {value for node in ancestors(needed, set(loop.body)) for value in node.reads()}
        read.update(needed)
        feeding = {i for i, state in enumerate(loop.states) if state.before in read}
        if not needless & feeding:
            break
        needless -= feeding
    return needless


@rule("Scan")
def trim_scan(b: Patch, node: Node) -> list[Value] | None:
    """A Scan need not stack what nothing reads."""
    stacks = range(len(Scan(node).states), len(node.outputs))
    results = {i: Value.omitted() for i in stacks if is_unused(node.outputs[i])}
    return _without_outputs(b, Scan(copy_node(node, {})), results) if results else None


@rule("Loop")
def hoist_invariants(b: Patch, node: Node) -> list[Value] | None:
    """What a Loop computes anew on every trip from outer values is computed once, before it."""
    trips = trip_count(node)
    surely_runs = trips is not None and nonnegative(trips - 1)
    if not _invariants(b, Loop(node).body, surely_runs):
        return None
    twin = copy_node(node, {})
    for inner in _invariants(b, Loop(twin).body, surely_runs):
        outer = b.move_out(inner, {})
        for old, new in zip(inner.outputs, outer.outputs, strict=True):
            old.replace_with(new)
        remove(inner)
    return b.insert(twin).outputs


def _invariants(b: Patch, body: Graph, surely_runs: bool) -> list[Node]:
    """Where the body may never run, only nodes that cannot fail may run in its stead."""
    local, found = {*body.inputs, *body.stored}, []
    for node in body:
        safe = surely_runs or (
            node.op in _NEVER_FAIL
            and node.inputs[0].fact.dtype in dtypes.NATIVE
            and node.output.fact.shape is not None
        )
        movable = is_pure(node) and not any(map(b.must_stay, node.outputs))
        if safe and movable and local.isdisjoint(node.reads()):
            found.append(node)
        else:
            local.update(node.outputs)
    return found
