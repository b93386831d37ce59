"""If, Loop and Scan."""

from dataclasses import replace

from ...._dims import equal
from ...._graph import Node, Value
from ...._rewrite.profile import Violation
from ...._shapes import trip_count
from ...._transforms.lower.loop_inputs import has_no_limit
from ...fixes import CUT, NO_IF
from ...limits import (
    TENSOR_LIST_LOOP,
    branch_ranks_differ,
)
from ...target import Limit
from ...traits import source


def _ranks_differ(node: Node) -> Violation | None:
    """A condition on dynamic sizes is not known when the engine is built."""
    match = branch_ranks_differ(node)
    return replace(match, sure=True) if match and source(node.inputs[0]) else None


def _has_dynamic_condition(node: Node) -> bool:
    condition = node.inputs[0].fact
    return condition.shape is not None and condition.static_shape is None


def _carried_shape_changes(node: Node) -> Violation | None:
    skipped = 2 if node.op == "Loop" else 0
    count = len(node.inputs) - node.attribute("num_scan_inputs", 0)
    body, match = node.attribute("body"), None
    states = node.inputs[skipped:count], body.inputs[skipped:], body.outputs[skipped // 2 :]
    for start, before, after in zip(*states, strict=False):
        if start.fact.shape is not None and start.fact.shape != before.fact.shape:
            sizes = zip(before.fact.shape or (), after.fact.shape or (), strict=False)
            if any(equal(a, b) is False for a, b in sizes):
                return Violation()
            match = Violation(sure=False)
    return match


def _stacks_unknown_trips(loop: Node) -> Violation | None:
    """With a limit it builds, but a scan output has that length however early the Loop ends."""
    if len(loop.outputs) <= len(loop.inputs) - 2:
        return None
    if has_no_limit(loop):
        return Violation()
    return Violation(sure=False) if trip_count(loop) is None and loop.input(1) else None


def _reads_body_input(loop: Node, position: int) -> bool:
    inputs: list[Value] = loop.attribute("body").inputs
    return any(value.users for value in inputs[position : position + 1])


def _reads_missing_counter(loop: Node) -> bool:
    return has_no_limit(loop) and _reads_body_input(loop, 0)


def _reads_missing_condition(loop: Node) -> bool:
    return loop.input(1) is None and _reads_body_input(loop, 1)


def _has_negative_axis(scan: Node) -> bool:
    names = ("scan_input_axes", "scan_output_axes")
    return any(axis < 0 for name in names for axis in scan.attribute(name, ()))


# fmt: off
PARSER = (
    Limit("if-ranks", ["If"], _ranks_differ,
          "TensorRT needs the same rank from both branches.", NO_IF),
    Limit("if-condition", ["If"], _has_dynamic_condition,
          "TensorRT must see that the condition has one element.", NO_IF),
    Limit("loop-shapes", ["Loop", "Scan"], _carried_shape_changes,
          "TensorRT needs a carried value to keep its shape, so it cannot grow by Concat.",
          f"Export it as a scan output, or {CUT}."),
    Limit("loop-length", ["Loop"], _stacks_unknown_trips,
          "TensorRT needs the length of a scan output before the Loop starts.",
          f"Export with a number of trips and no early exit, or {CUT}."),
    Limit("loop-counter", ["Loop"], _reads_missing_counter,
          "TensorRT gives the body no counter unless the Loop has a number of trips."),
    Limit("loop-condition", ["Loop"], _reads_missing_condition,
          "TensorRT gives the body no condition unless the Loop has one."),
    Limit("scan-axis", ["Scan"], _has_negative_axis,
          "TensorRT needs the axes of a Scan counted from the front."),
    Limit("scan-state", ["Scan"],
          lambda scan: len(scan.inputs) == scan.attribute("num_scan_inputs"),
          "TensorRT needs a Scan to carry a state."),
    TENSOR_LIST_LOOP,
)
SEEN_ON_RTX: tuple[Limit, ...] = ()
# fmt: on
