"""Edits that would rid a model of blockers: fixing the input that picks a branch, or a cut."""

from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import replace

from .._graph import Model, Node, Unknown, Value, dtypes, reachable
from .._graph.op_kinds import VIEW_OPS
from .._report.results import Blocker
from .._report.wording import command_line
from .tracing import DATA, Trace

# What exporters put between an input and the condition of an If.
_STEPS = VIEW_OPS | {"Cast", "Equal", "Gather", "Identity", "Not"}


def deciding_values(model: Model) -> dict[str, str]:
    """Give, for each If whose condition is a plain input, a NAME=VALUE that decides it."""
    inputs = set(model.inputs)
    ifs = (node for node in model.graph.walk() if node.op == "If")
    return {node.label: found for node in ifs if (found := _deciding(node, inputs))}


def value_flags(deciding: Mapping[str, str]) -> tuple[str, ...]:
    by_input = {text.rpartition("=")[0]: text for text in deciding.values()}
    return tuple(word for text in by_input.values() for word in ("--input-value", text))


def with_value_fixes(
    blockers: Iterable[Blocker], deciding: Mapping[str, str]
) -> tuple[Blocker, ...]:
    """Advise `--input-value` for each blocker at an If that a plain input decides."""

    def with_flag(blocker: Blocker) -> Blocker:
        flag = command_line(["--input-value", deciding[blocker.node]])
        return replace(blocker, cure=f"Fix its condition, as with {flag}. {blocker.cure}")

    return tuple(with_flag(b) if b.op == "If" and b.node in deciding else b for b in blockers)


def _deciding(branch: Node, inputs: set[Value]) -> str | None:
    """Follow a condition back to an input, past nodes whose other operands are constants."""

    def earlier(value: Value) -> list[Value]:
        step = value.made_by(*_STEPS)
        computed = [each for each in step.inputs if each.tensor is None] if step else []
        return computed if len(computed) == 1 else []

    try:
        *path, value = reachable(branch.inputs, earlier)
    except Unknown:
        return None
    if value not in inputs or value.fact.size != 1:
        return None
    example = 1
    for test in filter(None, (each.made_by("Equal") for each in path)):
        example = next(each.tensor for each in test.inputs if each.tensor).array().flat[0]
    return f"{value.name}={'true' if value.fact.dtype == dtypes.BOOL else example}"


def cut_before(
    blocked: Collection[Node], model: Model, trace: Trace, names: Container[str]
) -> tuple[str, ...]:
    """Name the last values of real data, among `names`, in which no blocked node has a part."""
    lost: dict[Node, None] = {}
    for node in model.graph if blocked else ():
        holds_one = any(inner in blocked for inner in node.walk())
        if holds_one or any(value.producer in lost for value in node.reads()):
            lost[node] = None
    if not lost:
        return ()

    def is_usable(value: Value) -> bool:
        return value.producer not in lost and trace.elements(value) == DATA

    def can_end(value: Value) -> bool:
        return is_usable(value) and value.name in names and _can_be_output(value)

    def earlier(value: Value) -> list[Value]:
        return (
            value.producer.reads()
            if value.producer and is_usable(value) and not can_end(value)
            else []
        )

    ends = [*(value for node in lost for value in node.reads()), *model.graph.outputs]
    chosen = set(filter(can_end, reachable(ends, earlier, bounded=False)))
    return tuple(value.name for node in model.graph for value in node.outputs if value in chosen)


def _can_be_output(value: Value) -> bool:
    """Say whether it has the rank that the checker demands, and a name that a flag can take."""
    spellable = "," not in value.name and not value.name.startswith("-")
    return spellable and value.fact.shape is not None
