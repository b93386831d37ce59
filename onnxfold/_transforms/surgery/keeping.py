"""Shielding the nodes and values that the user names from every rewrite."""

from collections.abc import Sequence

from ..._base.wildcards import matching
from ..._graph import Model


def mark_kept(model: Model, patterns: Sequence[str]) -> set[str]:
    """Mark what matches by name or op type, and return the patterns that matched something."""
    annotated = _annotated_names(model)
    matched: set[str] = set()
    if not patterns and not annotated:  # untestable: only a shortcut
        return matched

    def matches(*names: str) -> bool:
        hits = {pattern for pattern in patterns if any(matching(pattern, names))}
        matched.update(hits)
        return bool(hits) or not annotated.isdisjoint(names)

    for graph in reversed(list(model.graph.graphs())):
        for value in (*graph.inputs, *graph.stored):
            matches(value.name)  # these stay anyway
        for value in graph.constants:
            node_name = graph.constant_nodes.get(value, "")
            if value.tensor is not None and matches(value.name, node_name):
                value.stored, value.tensor = value.tensor, None
                graph.stored.append(value)
        for node in graph:
            node.kept |= matches(node.name, node.op_type, *(value.name for value in node.outputs))
        if graph.owner and any(node.kept for node in graph):
            graph.owner.kept = True
    return matched


def _annotated_names(model: Model) -> set[str]:
    """Return the values that quantisation annotations refer to, which would dangle without them."""
    names = set()
    for each in model.graph.header.quantization_annotation:
        names |= {each.tensor_name, *(entry.value for entry in each.quant_parameter_tensor_names)}
    return names
