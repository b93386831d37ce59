"""The violations of a whole model, as the blockers of a report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from onnx import ModelProto

from .._graph import Graph, Model, Node, Value
from .._report.results import Blocker
from .._rewrite.profile import Violation
from .._targets.described import DescribedTarget
from .._targets.fixes import RUN_ONNXFOLD
from .declarations import names_inner_sizes, zeroed_inputs
from .regions import outputs_reached
from .tracing import Trace


def node_blockers(model: Model, trace: Trace, target: DescribedTarget) -> Iterator[Blocker]:
    """Yield what the target refuses in the nodes. Positions count the nodes of `trace`."""
    unread = set(_avoidable(model.graph, trace, target))
    if not target.reads_every_node:
        unread |= trace.nodes.keys() - outputs_reached(model)
    functions = {(function.domain, function.name) for function in model.header.functions}
    for position, node in enumerate(trace.nodes):
        is_call = (node.domain, node.op_type) in functions
        judged = (node, *(graph.exit for graph in node.subgraphs))
        for violation in (found for each in judged for found in target.blocking(each)):
            if not (is_call and violation.id == "missing-op"):
                blocker = _blocker(violation, node.label, sure=node not in unread)
                yield replace(blocker, op=node.op_type, position=position)
    for violation in target.blocking(model.graph.exit):
        yield _blocker(violation, "outputs")


def _blocker(violation: Violation, name: str, sure: bool = True) -> Blocker:
    sure = sure and violation.sure
    return Blocker(violation.id, None, name, violation.reason, violation.fix, sure)


def model_blockers(
    model: Model, target: DescribedTarget, written: ModelProto | None = None
) -> Iterator[Blocker]:
    """Yield what it refuses in the declarations. `written` is a file that others wrote."""
    first, last = target.table.opsets or (model.opset, model.opset)
    if (file := target.file).opset and model.opset > file.opset:
        reason, fix = (
            f"The newest opset of {file.name} is {file.opset}.",
            f"Simplify with --opset {file.opset}.",
        )
        yield Blocker("opset", None, f"opset {model.opset}", reason, fix, sure=True)
    elif not first <= model.opset <= last:
        reason = f"{target.table.name} is known to take opsets {first} to {last}."
        fix = f"Simplify with --opset {min(max(model.opset, first), last)}."
        yield Blocker("opset", None, f"opset {model.opset}", reason, fix, sure=False)
    if file.ir_version and (own := (written or model.header).ir_version) > file.ir_version:
        reason = f"The newest IR version of {file.name} is {file.ir_version}."
        fix = f"Simplify with --ir-version {file.ir_version}."
        yield Blocker("ir-version", None, f"IR version {own}", reason, fix, sure=True)
    declared = ModelProto() if written is None else written
    functions = (*declared.functions, *model.header.functions)
    offenders = {
        "dynamic-input": [value.name for value in model.inputs if value.fact.static_shape is None],
        "zero-dimension": zeroed_inputs(declared.graph),
        "named-sizes": ["value_info"] if names_inner_sizes(declared.graph) else [],
        "shared-name": [value.name for value in model.inputs if _repeats_a_name(value)],
        "local-function": list(dict.fromkeys(function.name for function in functions)),
    }
    for limit in target.model_limits:
        for name in offenders[limit.id]:
            is_meant = limit.id == "zero-dimension" and _is_only_appended_to(name, model)
            yield _blocker(limit, name, sure=not is_meant)


def _repeats_a_name(value: Value) -> bool:
    """Say whether an input has two dimensions of one name that the graph lets differ."""
    dims = value.declared.tensor_type.shape.dim if value.declared else ()
    pairs = zip((dim.dim_param for dim in dims), value.fact.shape or (), strict=False)
    named = {(name, size) for name, size in pairs if name and not isinstance(size, int)}
    return len(named) > len(dict(named))


def _is_only_appended_to(name: str, model: Model) -> bool:
    """Say whether an input only grows by Concat, as a cache does, and so may well be empty."""
    users = (user for value in model.inputs if value.name == name for user in value.users)
    return all(user.op in ("Concat", "Shape") for user in users)


def mark_fixed_by_simplifying(
    given: Sequence[Blocker], left: Sequence[Blocker]
) -> Iterator[Blocker]:
    """Mark the blockers of a file that are not among those `left` after simplifying."""
    had = {(b.rule, b.op, b.node) for b in given}
    stays = {(b.rule, b.op, b.node) for b in left}
    renamed = {key[:2] for key in stays - had}  # these could be any of their kind
    for blocker in given:
        key = (blocker.rule, blocker.op, blocker.node)
        goes = key not in stays and key[:2] not in renamed
        yield replace(blocker, cure=RUN_ONNXFOLD, simplifying_cures=True) if goes else blocker


def _avoidable(graph: Graph, trace: Trace, target: DescribedTarget) -> Iterator[Node]:
    """Yield the nodes in branches that a runtime may drop unread, once it knows the condition."""
    for node in graph.walk():
        if node.op != "If" or trace.depends_on_data(node.inputs[0]):
            continue
        if node.inputs[0].tensor is not None or not target.reads_every_node:
            for branch in node.subgraphs:
                yield from branch.walk()
