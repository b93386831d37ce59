"""Holding a model to a target's table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from onnx import ModelProto

from .._graph import Graph, Model, Node, Value
from .._report.results import Blocker
from .._targets.target import RUN_ONNXFOLD, Target
from .declarations import names_inner_sizes, zeroed_inputs
from .regions import outputs_reached
from .tracing import Trace


def node_blockers(model: Model, trace: Trace, target: Target) -> Iterator[Blocker]:
    """Positions count the nodes of `trace`."""
    unread = set(_avoidable(model.graph, trace, target))
    if not target.reads_every_node:
        unread |= trace.nodes.keys() - outputs_reached(model)
    functions = {(function.domain, function.name) for function in model.header.functions}
    for position, node in enumerate(trace.nodes):
        is_call = (node.domain, node.op_type) in functions
        judged = (node, *(graph.exit for graph in node.subgraphs))
        for rule, reason, advice, sure in (f for each in judged for f in target.faults(each)):
            if not (is_call and rule == "missing-op"):
                sure = sure and node not in unread
                yield Blocker(rule, node.op_type, node.label, reason, advice, sure, False, position)
    for rule, reason, advice, sure in target.faults(model.graph.exit):
        yield Blocker(rule, None, "outputs", reason, advice, sure)


def model_blockers(
    model: Model, target: Target, written: ModelProto | None = None
) -> Iterator[Blocker]:
    """Those that are no node's. `written` is given for a file that onnxfold did not write."""
    opset = model.opset
    if (known := target.opsets) and opset not in known:
        reason = f"{target.name} is known to take opsets {known[0]} to {known[-1]}."
        cure = f"Simplify with --opset {min(max(opset, known[0]), known[-1])}."
        yield Blocker("opset", None, f"opset {opset}", reason, cure, sure=False)
    declared = ModelProto() if written is None else written
    functions = (*declared.functions, *model.header.functions)
    subjects = {
        "dynamic-input": [value.name for value in model.inputs if value.fact.static_shape is None],
        "zero-dimension": zeroed_inputs(declared.graph),
        "named-sizes": ["value_info"] if names_inner_sizes(declared.graph) else [],
        "shared-name": [value.name for value in model.inputs if _repeats_a_name(value)],
        "local-function": list(dict.fromkeys(function.name for function in functions)),
    }
    for rule in target.model_limits:
        for name in subjects[rule.id]:
            is_meant = rule.id == "zero-dimension" and _is_only_appended_to(name, model)
            yield Blocker(rule.id, None, name, rule.reason, rule.advice, rule.sure and not is_meant)


def _repeats_a_name(value: Value) -> bool:
    """Say whether an input has two dimensions of one name that the graph lets differ."""
    dims = value.declared.tensor_type.shape.dim if value.declared else ()
    pairs = zip((dim.dim_param for dim in dims), value.fact.shape or (), strict=False)
    named = {(name, size) for name, size in pairs if name and not isinstance(size, int)}
    return len(named) > len(dict(named))


def _is_only_appended_to(name: str, model: Model) -> bool:
    """Such an input, a cache for one, may well be empty."""
    users = (user for value in model.inputs if value.name == name for user in value.users)
    return all(user.op in ("Concat", "Shape") for user in users)


def with_cures(given: Sequence[Blocker], left: Sequence[Blocker]) -> Iterator[Blocker]:
    """The blockers of a file, each told by whether it is among those `left` after simplifying."""
    had = {(b.rule, b.op, b.node) for b in given}
    stays = {(b.rule, b.op, b.node) for b in left}
    renamed = {key[:2] for key in stays - had}  # these could be any of their kind
    for blocker in given:
        key = (blocker.rule, blocker.op, blocker.node)
        cured = key not in stays and key[:2] not in renamed
        yield replace(blocker, cure=RUN_ONNXFOLD, simplifying_cures=True) if cured else blocker


def _avoidable(graph: Graph, trace: Trace, target: Target) -> Iterator[Node]:
    """The nodes in branches that a runtime may drop unread, once it has decided the condition."""
    for node in graph.walk():
        if node.op != "If" or trace.depends_on_data(node.inputs[0]):
            continue
        if node.inputs[0].tensor is not None or not target.reads_every_node:
            for branch in node.subgraphs:
                yield from branch.walk()
