"""Simplifying If, Loop and Scan. A rule changes a copy, so that the gate can still refuse it."""

import numpy as np

from ..._dims import nonnegative
from ..._graph import (
    MAX_KNOWN_ELEMENTS,
    Graph,
    If,
    Loop,
    Node,
    Scan,
    Value,
    ancestors,
    copy_node,
    dtypes,
    integers,
    is_pure,
    reachable,
    remove,
)
from ..._graph.op_kinds import SHAPE_OPS, UNARY_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import is_unused, may_copy
from ..._rewrite.rules import rule
from ..._shapes import trip_count

_MAX_UNROLLED_ITERATIONS = 32
_NEVER_FAIL = UNARY_OPS | SHAPE_OPS | {"Transpose", "Unsqueeze"}


def _without_outputs(b: Patch, copy: If | Loop | Scan, results: dict[int, Value]) -> list[Value]:
    """Insert a copy without some outputs, and return `results` in their places."""
    outputs = [results.get(position, value) for position, value in enumerate(copy.node.outputs)]
    copy.drop_outputs(results)
    b.insert(copy.node)
    return outputs


@rule("If")
def inline_if(b: Patch, node: Node) -> list[Value] | None:
    """An If whose condition is known is replaced by that branch."""
    condition = integers(node.inputs[0].fact.known_elements)
    return _inline_branch(b, node, any(condition)) if len(condition) == 1 else None


@rule("If")
def drop_impossible_branch(b: Patch, node: Node) -> list[Value] | None:
    """An If is replaced by one branch if the other cannot run on the shapes that reach it."""
    then_fails, else_fails = (branch in b.cannot_run for branch in If(node).branches)
    if then_fails == else_fails:
        return None
    b.warn(f"One branch of If '{node.label}' cannot run at these shapes, so it was dropped.")
    return _inline_branch(b, node, else_fails)


def _inline_branch(b: Patch, node: Node, condition: bool) -> list[Value]:
    return b.inline(If(node).then_branch if condition else If(node).else_branch)


@rule("If")
def trim_if(b: Patch, node: Node) -> list[Value] | None:
    """An If loses the outputs that nothing reads, and those that are the same in both branches."""
    results = {
        position: first if first is second else Value.omitted()
        for position, (first, second) in enumerate(If(node).choices)
        if first is second or is_unused(node.outputs[position])
    }
    return _without_outputs(b, If(copy_node(node, {})), results) if results else None


@rule("Loop")
def drop_idle_loop(b: Patch, node: Node) -> list[Value] | None:
    """A Loop of no iterations is replaced by its initial states."""
    loop = Loop(node)
    if trip_count(node) != 0:
        return None
    return [state.initial for state in loop.states] + [
        Value.omitted() if is_unused(each.stack) else _empty_stack(b, each.item)
        for each in loop.scan_outputs
    ]


def _empty_stack(b: Patch, item: Value) -> Value:
    return b.constant_like(np.zeros((0, *integers(item.fact.shape))), item)


@rule("Loop")
def unroll_loop(b: Patch, node: Node) -> list[Value] | None:
    """A Loop with a known number of iterations is unrolled, if the graph does not grow."""
    loop, iterations = Loop(node), trip_count(node)
    if not isinstance(iterations, int) or not 0 < iterations <= _MAX_UNROLLED_ITERATIONS:
        return None
    if iterations > 1 and not may_copy(loop.body):
        return None
    if _unrolled_size(loop, iterations) > sum(1 for _ in node.walk()):
        return None
    states, rows = [state.initial for state in loop.states], []
    for index in range(iterations):
        _, states, items = b.inline_iteration(loop, index, states)
        rows.append(items)
    return states + [b.stack(column) for column in zip(*rows, strict=True)]


def _unrolled_size(loop: Loop, iterations: int) -> int:
    """Count the nodes that unrolling leaves, once small work on constants has been folded."""
    states = loop.states
    varying = {value for value in loop.node.captures() if value.tensor is None}
    varying |= {state.before for state in states if state.initial.tensor is None}
    needed = ancestors(loop.results, set(loop.body))
    while True:
        for node in needed:
            is_small = (node.output.fact.size or MAX_KNOWN_ELEMENTS + 1) <= MAX_KNOWN_ELEMENTS
            if not is_small or not varying.isdisjoint(node.reads()):
                varying.update(node.outputs)
        varying_states = {state.before for state in states if state.after in varying}
        if varying_states <= varying:
            break
        varying |= varying_states
    per_iteration = sum(sum(1 for _ in node.walk()) for node in needed if node.output in varying)
    stacking = len(loop.scan_outputs) * (iterations + 1) if iterations > 1 else 0
    return iterations * per_iteration + stacking


@rule("Loop")
def trim_loop(b: Patch, node: Node) -> list[Value] | None:
    """A Loop loses the states that never change, and the outputs that nothing reads."""
    loop = Loop(node)
    results = {i: Value.omitted() for i in _unused_outputs(loop)}
    results |= {i: each.initial for i, each in enumerate(loop.states) if each.after is each.before}
    if not results:
        return None
    if b.opset < 11 and results.keys() >= set(range(len(loop.states))):
        return None  # a Loop needed at least one state
    copy = Loop(copy_node(node, {}))
    for state in copy.states:
        if state.after is state.before:
            state.before.replace_with(state.initial)
    return _without_outputs(b, copy, results)


def _unused_outputs(loop: Loop) -> set[int]:
    """Return the positions of the outputs that neither the graph nor a later iteration needs."""
    unused = {i for i, value in enumerate(loop.node.outputs) if is_unused(value)}
    updates = {state.before: [state.after] for state in loop.states}

    def sources(value: Value) -> list[Value]:
        node = value.producer
        # untestable: staying in the body is only a shortcut
        return node.reads() if node and node.graph is loop.body else updates.get(value, [])

    results = [value for i, value in enumerate(loop.results) if i not in unused]
    needed = set(reachable([loop.condition_after, *results], sources, bounded=False))
    return unused - {i for i, state in enumerate(loop.states) if state.before in needed}


@rule("Scan")
def trim_scan(b: Patch, node: Node) -> list[Value] | None:
    """A Scan loses the scan outputs that nothing reads."""
    stacks = range(len(Scan(node).states), len(node.outputs))
    results = {i: Value.omitted() for i in stacks if is_unused(node.outputs[i])}
    return _without_outputs(b, Scan(copy_node(node, {})), results) if results else None


@rule("Loop")
def hoist_invariants(b: Patch, node: Node) -> list[Value] | None:
    """Nodes of a Loop's body that read only outer values are computed once, before the Loop."""
    iterations = trip_count(node)
    surely_runs = iterations is not None and nonnegative(iterations - 1)
    if not _invariants(b, Loop(node).body, surely_runs):
        return None
    copy = copy_node(node, {})
    for inner in _invariants(b, Loop(copy).body, surely_runs):
        outer = b.move_out(inner, {})
        for old, new in zip(inner.outputs, outer.outputs, strict=True):
            old.replace_with(new)
        remove(inner)
    return b.insert(copy).outputs


def _invariants(b: Patch, body: Graph, surely_runs: bool) -> list[Node]:
    """List the nodes to hoist. If the body may never run, take only those that cannot fail."""
    local, found = {*body.inputs, *body.stored}, []
    for node in body:
        safe = surely_runs or _cannot_fail(node)
        movable = is_pure(node) and not any(map(b.must_stay, node.outputs))
        if safe and movable and local.isdisjoint(node.reads()):
            found.append(node)
        else:
            local.update(node.outputs)
    return found


def _cannot_fail(node: Node) -> bool:
    """Say whether the node runs on any input. Axes that may not fit leave its result no shape."""
    is_numeric = node.op in _NEVER_FAIL and node.inputs[0].fact.dtype in dtypes.NATIVE
    return is_numeric and node.output.fact.shape is not None
