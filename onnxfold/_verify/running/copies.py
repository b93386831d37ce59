"""Copies of a model that verification may change."""

from onnx import ValueInfoProto

from ..._graph import Model, Value, ancestors, extract, prune, seal


def copied(model: Model) -> Model:
    """With every node, in the same order. The outputs lose their names."""
    inputs = {value.name: value for value in model.inputs}
    outputs = {f"output:{index}": value for index, value in enumerate(model.graph.outputs)}
    return extract(model.graph, inputs, outputs, model.header)


def ending_at(model: Model, ends: dict[str, Value]) -> Model:
    """A copy with these outputs, and without the nodes that they do not need."""
    needed = set(ancestors(ends.values(), set(model.graph)))
    inputs = {value.name: value for value in model.inputs}
    return extract((node for node in model.graph if node in needed), inputs, ends, model.header)


def end_at(copy: Model, ends: dict[str, Value]) -> Model:
    """Like `ending_at`, for a model that is a copy already."""
    copy.graph.set_outputs(list(ends.values()), [ValueInfoProto(name=name) for name in ends])
    prune(copy.graph)
    seal(copy)
    return copy
