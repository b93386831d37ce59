"""Holding a model to a runtime's rules."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from onnx import ModelProto

from .._graph import Graph, Model, Node, schema
from .._report.results import Blocker
from .._targets.rulebook import CUT, RUN_ONNXFOLD, Match, Rule, Runtime
from .declarations import names_inner_sizes, zeroed_inputs
from .regions import outputs_reached
from .tracing import Trace, is_unknown


class _Fault(NamedTuple):
    rule: str
    reason: str
    cure: str
    sure: bool


def node_blockers(model: Model, trace: Trace, runtime: Runtime) -> Iterator[Blocker]:
    """Positions count the nodes of `trace`."""
    live, avoidable = outputs_reached(model), set(_avoidable(model.graph, trace))
    functions = {(function.domain, function.name) for function in model.header.functions}
    rules: dict[str, list[Rule]] = {}
    for position, node in enumerate(trace.nodes):
        if node.op not in rules:
            rules[node.op] = [r for r in runtime.rules if r.ops is None or node.op in r.ops]
        is_call = (node.domain, node.op_type) in functions
        lacking = None if is_call else _lack(node, model, runtime)
        for fault in [lacking] if lacking else _broken(node, rules[node.op], trace):
            sure = fault.sure and node in live and node not in avoidable
            yield Blocker(
                fault.rule, node.op_type, node.label, *fault[1:3], sure, position=position
            )


def model_blockers(
    model: Model, runtime: Runtime, written: ModelProto | None = None
) -> Iterator[Blocker]:
    """Those that are no node's. `written` is given for a file that onnxfold did not write."""
    opset = model.opset
    if (known := runtime.opsets) and opset not in known:
        reason = f"{runtime.name} is known to take opsets {known[0]} to {known[-1]}."
        cure = f"Simplify with --opset {min(max(opset, known[0]), known[-1])}."
        yield Blocker("opset", None, f"opset {opset}", reason, cure, sure=False)
    declared = ModelProto() if written is None else written
    functions = (*declared.functions, *model.header.functions)
    subjects = {
        "dynamic-input": [value.name for value in model.inputs if value.fact.static_shape is None],
        "zero-dimension": zeroed_inputs(declared.graph),
        "named-sizes": ["value_info"] if names_inner_sizes(declared.graph) else [],
        "local-function": list(dict.fromkeys(function.name for function in functions)),
    }
    for rule in runtime.model_rules:
        for name in subjects[rule.id]:
            yield Blocker(rule.id, None, name, rule.reason, rule.cure, rule.sure)


def with_cures(given: Sequence[Blocker], left: Sequence[Blocker]) -> Iterator[Blocker]:
    """The blockers of a file, each told by whether it is among those `left` after simplifying."""
    had = {(b.rule, b.op, b.node) for b in given}
    stays = {(b.rule, b.op, b.node) for b in left}
    renamed = {key[:2] for key in stays - had}  # these could be any of their kind
    for blocker in given:
        key = (blocker.rule, blocker.op, blocker.node)
        cured = key not in stays and key[:2] not in renamed
        yield replace(blocker, cure=RUN_ONNXFOLD, simplifying_cures=True) if cured else blocker


def _lack(node: Node, model: Model, runtime: Runtime) -> _Fault | None:
    op, full_name = node.op_type, node.op.removeprefix("::")
    matches_by_type = runtime.ignores_domains or node.domain in ("", "ai.onnx", "ai.onnx.ml")
    name = op if matches_by_type else full_name
    if name in runtime.extra:
        return None
    cure = runtime.cures.get(name, f"{runtime.extension}, or {CUT}.")
    if name in runtime.doubtful:
        return _Fault("doubtful-op", runtime.doubtful[name], f"Try it. If it fails, {CUT}.", False)
    is_foreign = is_unknown(node, model) and not (matches_by_type and _is_standard_name(op))
    if name in runtime.missing or is_foreign:
        sure = node.domain not in runtime.domains
        reason = f"{runtime.name} {'has no' if sure else 'may lack the'} op {full_name}."
        return _Fault("missing-op", reason, cure, sure)
    return None


def _is_standard_name(op: str) -> bool:
    """Of an op of today. onnx also keeps schemas for the experimental ops that it removed."""
    found = schema(op, 2**15)
    return found is not None and (not found.deprecated or op in ("Scatter", "Upsample"))


def _broken(node: Node, rules: Iterable[Rule], trace: Trace) -> Iterator[_Fault]:
    for rule in rules:
        if found := rule.test(node, trace):
            match = found if isinstance(found, Match) else Match()
            yield _Fault(rule.id, rule.reason, match.cure or rule.cure, rule.sure and match.sure)


def _avoidable(graph: Graph, trace: Trace) -> Iterator[Node]:
    """The nodes in branches that a runtime may drop unread, once it has settled the condition."""
    for node in graph.walk():
        if node.op == "If" and not trace.depends_on_data(node.inputs[0]):
            for branch in node.subgraphs:
                yield from branch.walk()
