"""The parts of a model that stay dynamic, and what to tell the user of each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from .._dims import symbols_of
from .._graph import Model, Node, dtypes
from .._graph.op_kinds import SHAPE_OPS
from .._report.results import Region
from .._report.wording import quoted
from .tracing import INPUTS, STATIC, Cause, Trace, is_unknown

_NO_FIX = ""  # the model is made that way, and only a target can tell whether that matters
_SELECTIONS = {
    "NonZero": "How many elements are not zero depends on the data.",
    "NonMaxSuppression": "How many boxes are kept depends on the data.",
    "Unique": "How many elements are distinct depends on the data.",
    "Compress": "How many elements are chosen depends on the data.",
}


def find_regions(model: Model, trace: Trace) -> tuple[Region, ...]:
    """Group the nodes that stay dynamic by their cause."""
    members: dict[int, list[Node]] = defaultdict(list)
    spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
    position = 0
    for number, run in groupby(trace.nodes, trace.nodes.__getitem__):
        nodes = list(run)
        members[number] += nodes
        spans[number].append((position, position := position + len(nodes)))
    members.pop(STATIC, None)
    reach = outputs_reached(model) if members else {}
    regions = []
    for number, nodes in sorted(members.items()):
        cause, reached = trace.causes[number], 0
        for node in nodes:
            reached |= reach.get(node, 0)
        first = cause.origins[0]
        reason, fix = _input_advice(nodes) if number == INPUTS else _advice(cause)
        regions.append(
            Region(
                cause=cause.kind,
                op=first.op_type if isinstance(first, Node) else None,
                origins=tuple(o.label if isinstance(o, Node) else o.name for o in cause.origins),
                reason=reason,
                cure=fix,
                pin_removes=_pin_removes(cause),
                nodes=len(nodes),
                outputs=tuple(
                    p.name for i, p in enumerate(model.graph.declared_outputs) if reached >> i & 1
                ),
                shape_nodes=tuple(node.label for node in nodes if node.op in SHAPE_OPS),
                spans=tuple(spans[number]),
            )
        )
    return tuple(regions)


def unknown_ops(model: Model) -> tuple[str, ...]:
    """Name each unknown op once, as "domain::op" or, in the standard domain, as "op"."""
    odd = (node for node in model.graph.walk() if not node.is_standard)
    return tuple(dict.fromkeys(n.op.removeprefix("::") for n in odd if is_unknown(n, model)))


def outputs_reached(model: Model) -> dict[Node, int]:
    """Give each live node a bit for each output that is computed from it."""
    reach: dict[Node, int] = {}
    for index, value in enumerate(model.graph.outputs):
        if value.producer:
            reach[value.producer] = reach.get(value.producer, 0) | 1 << index
    for node in reversed(list(model.graph)):
        if bits := reach.get(node):
            for value in node.reads():
                if producer := value.producer:
                    reach[producer] = reach.get(producer, 0) | bits
            if node.subgraphs:
                reach.update(dict.fromkeys(node.walk(), bits))
    return reach


def _pin_removes(cause: Cause) -> Literal["yes", "maybe", "no"]:
    return "yes" if cause.kind == "input" else "maybe" if cause.follows_inputs else "no"


def _input_advice(nodes: Sequence[Node]) -> tuple[str, str]:
    reason = "The sizes of the inputs are not pinned."
    fix = "Pin them with --input-shape or --dim."
    if casts := [node.label for node in _narrowing_casts(nodes)]:
        reason += (
            f" Cast {quoted(casts, 1)} cannot be followed, since a size of no known bound might "
            "not fit the new type."
        )
        fix += " To stay dynamic and fold more, bound them with --max-dim, such as 4096."
    return reason, fix


def _narrowing_casts(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        if node.op == "Cast" and (sizes := node.inputs[0].fact.known_elements):
            result = node.output.fact
            if result.dtype != dtypes.BOOL and result.known_elements != sizes:
                if (symbols := symbols_of(sizes)) and all(each.is_size for each in symbols):
                    yield node


def _advice(cause: Cause) -> tuple[str, str]:
    first = cause.origins[0]
    if not isinstance(first, Node):
        return "The shapes inside a sequence, map or optional are not followed.", _NO_FIX
    if cause.kind == "unknown-op":
        return (
            "onnxfold does not know this op, so it cannot tell the shapes of its outputs.",
            "If the shapes that the file declares behind it are true, pass --trust-shapes.",
        )
    if cause.kind == "data":
        read = "Its sizes are read from the elements of a tensor."
        return _SELECTIONS.get(first.op, read), _NO_FIX
    fix = "A pin may decide it: inspect again with one." if cause.follows_inputs else _NO_FIX
    if first.op == "If":
        return "Its branches are not known to give the same shapes.", fix
    if cause.kind == "control-flow":
        return (
            "Its number of iterations, or the shape of what it makes, is known only in a run.",
            fix,
        )
    if any(value.fact.container is not None for value in first.outputs):
        return "The shapes inside a sequence, map or optional are not followed.", fix
    return "Its operands are known, but onnxfold did not work out its sizes.", fix
