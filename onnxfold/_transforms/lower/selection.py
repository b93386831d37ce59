"""NonZero and NonMaxSuppression, for a runtime that lacks them but slices by a computed count."""

import math

import numpy as np

from ..._graph import Fact, Graph, Node, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


def _is_nested(node: Node) -> bool:
    """There a computed count is refused too, so the If or Loop around it must go first."""
    return bool(node.graph and node.graph.owner)


@lowering("NonZero")
def nonzero_by_scatter(b: Patch, node: Node) -> Value | None:
    """NonZero moves the places of true elements to the front, and cuts off the others."""
    data = node.inputs[0]
    if data.fact.rank == 0 or _is_nested(node):
        return None
    flat = b.Reshape(b.cast(data, dtypes.BOOL), [-1])
    places, so_far = b.positions(flat, 0), b.CumSum(b.cast(flat, dtypes.INT64), 0)
    count = b.Gather(b.Concat([0], so_far, axis=0), [-1])
    # The others go behind, so that no place is written twice.
    moves = b.Where(flat, b.Sub(so_far, 1), b.Add(count, b.Sub(places, so_far)))
    chosen = b.Slice(b.ScatterElements(places, moves, places), starts=[0], ends=count, axes=[0])
    sizes = [b.Max(b.size_of(data, axis), 1) for axis in range(data.fact.rank)]
    rows = [chosen]
    if len(sizes) > 1:
        steps = (b.product_of(sizes[axis + 1 :]) for axis in range(len(sizes)))
        rows = [b.Mod(b.Div(chosen, s), size) for s, size in zip(steps, sizes, strict=True)]
    return b.Concat(*(b.Unsqueeze(row, axes=[0]) for row in rows), axis=0)


@lowering("NonMaxSuppression")
def suppress_in_a_loop(b: Patch, node: Node) -> Value | None:
    """NonMaxSuppression is a Loop that takes each class's best box, and strikes out its like."""
    (boxes, scores), limit = node.inputs[:2], node.input(2)
    if limit is None or _is_nested(node) or node.attribute("center_point_box"):
        return None
    most = max(integers(limit.fact.known_elements)[0], 0)  # of each class
    # One box more, which is never taken, so that there is a best one even if there are none.
    boxes = b.Pad(boxes, pads=[0, 0, 0, 0, 1, 0])
    floor = node.input(4)
    alive = b.Greater(scores, floor) if floor else b.Equal(scores, scores)
    alive = b.Cast(b.Pad(b.Cast(alive, to=dtypes.FLOAT), pads=[0] * 5 + [1]), to=dtypes.BOOL)
    scores = b.Pad(b.Max(scores, np.finfo(np.float32).min), pads=[0] * 5 + [1])
    trips = b.Min(b.size_of(scores, 2), most)
    sizes = b.vector([b.size_of(scores, 0), b.size_of(scores, 1), trips])
    taken = b.Expand(b.ints(-1), sizes)
    body = _greedy_step(b, boxes, scores, node.input(3), [alive, taken])
    inputs = [b.Reshape(trips, []), b.constant(True), alive, taken]
    final = b.insert(Node("Loop", inputs, 2, {"body": body})).outputs[1]
    final.fact, final.source = taken.fact._replace(known_elements=None), scores.source
    found = b.Transpose(b.NonZero(b.Greater(final, -1)))
    numbers = b.Unsqueeze(b.GatherND(final, found), axes=[1])
    return b.Concat(b.Gather(found, [0, 1], axis=1), numbers, axis=1)


def _greedy_step(
    b: Patch, boxes: Value, scores: Value, overlap: Value | None, states: list[Value]
) -> Graph:
    """The states are which boxes are left, and the box that each trip took, or -1."""
    corners = b.Gather(boxes, [0, 1], axis=2), b.Gather(boxes, [2, 3], axis=2)
    low, high = b.Min(*corners), b.Max(*corners)
    area = _area(b, b.Sub(high, low))
    numbers, slots = b.positions(scores, 2), b.positions(states[1], 2)
    body = Graph()
    trip, _, alive, taken = body.inputs = [Value() for _ in range(4)]
    facts = Fact(dtypes.INT64, ()), Fact(dtypes.BOOL, ()), *(state.fact for state in states)
    for value, fact in zip(body.inputs, facts, strict=True):
        value.fact = fact._replace(known_elements=None)

    b = b.within(body)
    best = b.ArgMax(b.Where(alive, scores, -math.inf), axis=2)
    is_best = b.And(alive, b.Equal(numbers, best))
    took_one = b.ReduceMax(b.Cast(is_best, to=dtypes.FLOAT), axes=[2])
    is_slot = b.And(b.Equal(slots, trip), b.Greater(took_one, 0))

    def of_best(value: Value) -> Value:
        return b.Unsqueeze(b.GatherND(value, best, batch_dims=1), axes=[2])

    def of_all(value: Value) -> Value:
        return b.Unsqueeze(value, axes=[1])

    sides = b.Sub(b.Min(of_best(high), of_all(high)), b.Max(of_best(low), of_all(low)))
    shared = _area(b, b.Max(sides, 0))
    ratio = b.Div(shared, b.Sub(b.Add(of_best(area), of_all(area)), shared))
    left = b.And(alive, b.Not(b.Or(is_best, b.Greater(ratio, overlap or 0))))
    goes_on = b.Greater(b.ReduceMax(b.Cast(left, to=dtypes.FLOAT), keepdims=0), 0)
    body.set_outputs([goes_on, left, b.Where(is_slot, best, taken)])
    return body


def _area(b: Patch, sides: Value) -> Value:
    return b.Mul(*(b.Gather(sides, each, axis=-1) for each in (0, 1)))
