"""TensorRT's limits on If, Loop and Scan."""

from dataclasses import replace

from ...._dims import equal
from ...._graph import Loop, Node, Scan
from ...._rewrite.profile import Violation
from ...._shapes import trip_count
from ...fixes import CUT, NO_IF
from ...limits import TENSOR_LIST_LOOP, branch_ranks_differ
from ...target import Limit
from ...traits import source
from ..lowerings.control_flow import has_no_limit


def _ranks_differ(node: Node) -> Violation | None:
    """A condition on dynamic sizes is not known when the engine is built."""
    violation = branch_ranks_differ(node)
    return replace(violation, sure=True) if violation and source(node.inputs[0]) else None


def _has_dynamic_condition(node: Node) -> bool:
    condition = node.inputs[0].fact
    return condition.shape is not None and condition.static_shape is None


def _carried_shape_changes(node: Node) -> Violation | None:
    violation = None
    for initial, before, after, _ in (Loop if node.op == "Loop" else Scan)(node).states:
        if initial.fact.shape is not None and initial.fact.shape != before.fact.shape:
            sizes = zip(before.fact.shape or (), after.fact.shape or (), strict=False)
            if any(equal(a, b) is False for a, b in sizes):
                return Violation()
            violation = Violation(sure=False)
    return violation


def _has_unknown_length(loop: Node) -> Violation | bool:
    """With a limit it builds, but a scan output has that length however early the Loop ends."""
    if not Loop(loop).scan_outputs:
        return False
    goes_on = Loop(loop).condition_after.fact.known_elements == (1,)
    may_end_early = loop.input(1) is not None and not (goes_on and trip_count(loop) is not None)
    return has_no_limit(loop) or (may_end_early and Violation(sure=False))


def _reads_missing_counter(loop: Node) -> bool:
    return has_no_limit(loop) and bool(Loop(loop).counter.users)


def _reads_missing_condition(loop: Node) -> bool:
    return loop.input(1) is None and bool(Loop(loop).condition_before.users)


def _has_negative_axis(scan: Node) -> bool:
    names = ("scan_input_axes", "scan_output_axes")
    return any(axis < 0 for name in names for axis in scan.attribute(name, ()))


# fmt: off
PARSER = (
    Limit("if-ranks", ["If"], _ranks_differ,
          "TensorRT needs the same rank from both branches.", NO_IF),
    Limit("if-condition", ["If"], _has_dynamic_condition,
          "TensorRT must see that the condition has one element.", NO_IF, lowered=True),
    Limit("loop-shapes", ["Loop", "Scan"], _carried_shape_changes,
          "TensorRT needs a carried value to keep its shape, so it cannot grow by Concat.",
          f"Export it as a scan output, or {CUT}.", lowered=True),
    Limit("loop-length", ["Loop"], _has_unknown_length,
          "TensorRT needs the length of a scan output before the Loop starts.",
          f"Export with a trip count and no early exit, or {CUT}.", lowered=True),
    Limit("loop-counter", ["Loop"], _reads_missing_counter,
          "TensorRT gives the body no counter unless the Loop has a trip count.", lowered=True),
    Limit("loop-condition", ["Loop"], _reads_missing_condition,
          "TensorRT gives the body no condition unless the Loop has one.", lowered=True),
    Limit("scan-axis", ["Scan"], _has_negative_axis,
          "TensorRT needs the axes of a Scan counted from the front.", lowered=True),
    Limit("scan-state", ["Scan"],
          lambda scan: len(scan.inputs) == scan.attribute("num_scan_inputs"),
          "TensorRT needs a Scan to carry a state.", lowered=True),
    TENSOR_LIST_LOOP,
)
# fmt: on
