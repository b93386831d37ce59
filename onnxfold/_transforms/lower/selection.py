"""NonZero and NonMaxSuppression, for a runtime that lacks them but slices by a computed count."""

import math

import numpy as np

from ..._graph import Fact, Graph, Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .building import cast, positions, product_of, vector


def _is_nested(node: Node) -> bool:
    """There a computed count is refused too, so the If or Loop around it must go first."""
    return bool(node.graph and node.graph.owner)


@lowering("NonZero")
def nonzero_by_scatter(node: Node, patch: Patch) -> Value | None:
    """NonZero moves the places of true elements to the front, and cuts off the others."""
    op, data = patch.op, node.inputs[0]
    if data.fact.rank == 0 or _is_nested(node):
        return None
    flat = op.Reshape(cast(patch, data, dtypes.BOOL), [-1])
    places, so_far = positions(patch, flat, 0), op.CumSum(cast(patch, flat, dtypes.INT64), 0)
    count = op.Gather(op.Concat([0], so_far, axis=0), [-1])
    # The others go behind, so that no place is written twice.
    moves = op.Where(flat, op.Sub(so_far, 1), op.Add(count, op.Sub(places, so_far)))
    chosen = op.Slice(op.ScatterElements(places, moves, places), starts=[0], ends=count, axes=[0])
    sizes = [op.Max(patch.size_of(data, axis), 1) for axis in range(data.fact.rank)]
    rows = [chosen]
    if len(sizes) > 1:
        steps = (product_of(patch, sizes[axis + 1 :]) for axis in range(len(sizes)))
        rows = [op.Mod(op.Div(chosen, s), size) for s, size in zip(steps, sizes, strict=True)]
    return op.Concat(*(op.Unsqueeze(row, axes=[0]) for row in rows), axis=0)


@lowering("NonMaxSuppression")
def suppress_in_a_loop(node: Node, patch: Patch) -> Value | None:
    """NonMaxSuppression is a Loop that takes each class's best box, and strikes out its like."""
    op, (boxes, scores), limit = patch.op, node.inputs[:2], node.input(2)
    if limit is None or _is_nested(node) or node.attribute("center_point_box"):
        return None
    most = max(integers(limit.fact.contents)[0], 0)  # of each class
    # One box more, which is never taken, so that there is a best one even if there are none.
    boxes = op.Pad(boxes, pads=[0, 0, 0, 0, 1, 0])
    floor = node.input(4)
    alive = op.Greater(scores, floor) if floor else op.Equal(scores, scores)
    alive = op.Cast(op.Pad(op.Cast(alive, to=dtypes.FLOAT), pads=[0] * 5 + [1]), to=dtypes.BOOL)
    scores = op.Pad(op.Max(scores, np.finfo(np.float32).min), pads=[0] * 5 + [1])
    trips = op.Min(patch.size_of(scores, 2), most)
    sizes = vector(patch, [patch.size_of(scores, 0), patch.size_of(scores, 1), trips])
    taken = op.Expand(patch.ints(-1), sizes)
    body = _greedy_step(boxes, scores, node.input(3), [alive, taken], patch)
    inputs = [op.Reshape(trips, []), patch.constant(True), alive, taken]
    final = patch.insert(Node("Loop", inputs, 2, {"body": body})).outputs[1]
    final.fact, final.source = taken.fact._replace(contents=None), scores.source
    found = op.Transpose(op.NonZero(op.Greater(final, -1)))
    numbers = op.Unsqueeze(op.GatherND(final, found), axes=[1])
    return op.Concat(op.Gather(found, [0, 1], axis=1), numbers, axis=1)


def _greedy_step(
    boxes: Value, scores: Value, overlap: Value | None, states: list[Value], patch: Patch
) -> Graph:
    """The states are which boxes are left, and the box that each trip took, or -1."""
    op = patch.op
    corners = op.Gather(boxes, [0, 1], axis=2), op.Gather(boxes, [2, 3], axis=2)
    low, high = op.Min(*corners), op.Max(*corners)
    area = _area(op.Sub(high, low), patch)
    numbers, slots = positions(patch, scores, 2), positions(patch, states[1], 2)
    body = Graph()
    trip, _, alive, taken = body.inputs = [Value() for _ in range(4)]
    facts = Fact(dtypes.INT64, ()), Fact(dtypes.BOOL, ()), *(state.fact for state in states)
    for value, fact in zip(body.inputs, facts, strict=True):
        value.fact = fact._replace(contents=None)

    patch = patch.within(body)
    op = patch.op
    best = op.ArgMax(op.Where(alive, scores, -math.inf), axis=2)
    is_best = op.And(alive, op.Equal(numbers, best))
    took_one = op.ReduceMax(op.Cast(is_best, to=dtypes.FLOAT), axes=[2])
    is_slot = op.And(op.Equal(slots, trip), op.Greater(took_one, 0))

    def of_best(value: Value) -> Value:
        return op.Unsqueeze(op.GatherND(value, best, batch_dims=1), axes=[2])

    def of_all(value: Value) -> Value:
        return op.Unsqueeze(value, axes=[1])

    sides = op.Sub(op.Min(of_best(high), of_all(high)), op.Max(of_best(low), of_all(low)))
    shared = _area(op.Max(sides, 0), patch)
    ratio = op.Div(shared, op.Sub(op.Add(of_best(area), of_all(area)), shared))
    left = op.And(alive, op.Not(op.Or(is_best, op.Greater(ratio, overlap or 0))))
    goes_on = op.Greater(op.ReduceMax(op.Cast(left, to=dtypes.FLOAT), keepdims=0), 0)
    body.set_outputs([goes_on, left, op.Where(is_slot, best, taken)])
    return body


def _area(sides: Value, patch: Patch) -> Value:
    return patch.op.Mul(*(patch.op.Gather(sides, each, axis=-1) for each in (0, 1)))
