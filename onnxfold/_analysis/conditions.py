"""Inputs that only choose a branch, which `--input-value` can fix."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from .._graph import Model, Node, Value, dtypes
from .._report.results import Blocker
from .._report.wording import command_line

_STEPS = ("Cast", "Equal", "Gather", "Identity", "Not", "Reshape", "Squeeze", "Unsqueeze")


def deciding_values(model: Model) -> dict[str, str]:
    """For each If whose condition is a plain input, NAME=VALUE with a value that decides it."""
    inputs = set(model.inputs)
    ifs = (node for node in model.graph.walk() if node.op == "If")
    return {node.label: found for node in ifs if (found := _deciding(node, inputs))}


def value_flags(deciding: Mapping[str, str]) -> tuple[str, ...]:
    by_input = {text.rpartition("=")[0]: text for text in deciding.values()}
    return tuple(word for text in by_input.values() for word in ("--input-value", text))


def with_value_cures(
    blockers: Iterable[Blocker], deciding: Mapping[str, str]
) -> tuple[Blocker, ...]:
    def cured(blocker: Blocker) -> Blocker:
        flag = command_line(["--input-value", deciding[blocker.node]])
        return replace(blocker, cure=f"Fix its condition, as with {flag}. {blocker.cure}")

    return tuple(cured(b) if b.op == "If" and b.node in deciding else b for b in blockers)


def _deciding(branch: Node, inputs: set[Value]) -> str | None:
    value, example = branch.inputs[0], 1
    while step := value.made_by(*_STEPS):
        variable = [each for each in step.inputs if each.tensor is None]
        if len(variable) != 1:
            return None
        if step.op == "Equal":
            example = next(each for each in step.inputs if each.tensor).constant.array().flat[0]
        (value,) = variable
    if value not in inputs or value.fact.size != 1:
        return None
    return f"{value.name}={'true' if value.fact.dtype == dtypes.BOOL else example}"
