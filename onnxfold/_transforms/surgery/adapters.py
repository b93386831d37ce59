"""Putting a node between an input or an output and the rest of the model."""

from typing import Any

from onnx import TypeProto

from ..._base.errors import OptionError
from ..._graph import Model, Node, Value, without


def after_input(
    model: Model, value: Value, op: str, attributes: dict[str, Any], suffix: str
) -> None:
    """Have the users of an input read a node's result instead, named with the suffix."""
    _refuse_if_passed_on(model, value.name)
    inner = Value(f"{value.name}_{suffix}")
    inner.fact = value.fact
    value.replace_with(inner)
    model.graph.insert(Node(op, [value], [inner], attributes), before=model.graph.exit.next)


def before_output(
    model: Model, name: str, op: str, attributes: dict[str, Any], suffix: str
) -> list[TypeProto]:
    """Have a node's result be an output. Return its declared types, for the caller to correct."""
    _refuse_if_passed_on(model, name)
    graph = model.graph
    declared = [without(each) for each in graph.declared_outputs]  # they may be the caller's
    places = [place for place, each in enumerate(declared) if each.name == name]
    inner, outer = graph.outputs[places[0]], Value(name)
    outer.fact = inner.fact
    if inner.name == name:
        inner.name = f"{name}_{suffix}"
    graph.insert(Node(op, [inner], [outer], attributes))
    outputs = [outer if place in places else each for place, each in enumerate(graph.outputs)]
    graph.set_outputs(outputs, declared)
    return [declared[place].type for place in places]


def _refuse_if_passed_on(model: Model, name: str) -> None:
    graph = model.graph
    if all(name in (each.name for each in side) for side in (graph.inputs, graph.declared_outputs)):
        raise OptionError(
            f"'{name}' is both an input and an output, so it cannot change. "
            f"Drop the output with --unused-output {name}."
        )
