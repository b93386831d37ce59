"""New names for inputs, outputs and dimensions."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping

from onnx import TensorShapeProto, TypeProto

from ..._base.errors import OptionError
from ..._base.suggestions import suggest
from ..._graph import Graph, without
from ..._rewrite.gate import Gate
from ..._shapes import equate, named_axes


def rename(gate: Gate, names: Mapping[str, str], erased: Container[str]) -> None:
    """All at once, so two may swap. An inner value that has a new name already makes way.

    `erased` holds the dimensions that other edits may have removed.
    """
    graph = gate.model.graph
    ports = dict.fromkeys(
        [*(v.name for v in graph.inputs), *(port.name for port in graph.declared_outputs)]
    )
    dims = dict.fromkeys(dim.dim_param for dim in _dimensions(graph) if dim.dim_param)
    for old in names:
        if old not in ports | dims and old not in erased:
            raise OptionError(
                f"There is no input, output or dimension '{old}' to rename. "
                f"The names are: {suggest(old, ports | dims)}."
            )
    for name, count in Counter(names.get(old, old) for old in ports).items():
        if count > 1:
            raise OptionError(
                f"Two inputs or outputs would be named '{name}'. Choose another name."
            )
    new_names = Counter(names.get(old, old) for old in named_axes(gate.model))
    gate.change("rename", graph.exit, lambda: _rename(graph, names), required=True)
    for name, axes in named_axes(gate.model).items():
        if new_names[name] > 1:
            equate(gate.model, axes)


def _rename(graph: Graph, names: Mapping[str, str]) -> None:
    for value in graph.inputs:  # their types may belong to the caller's model
        value.declared = value.declared and without(value.declared)
    graph.declared_outputs = [without(port) for port in graph.declared_outputs]
    for dim in _dimensions(graph):
        if dim.dim_param in names:
            dim.dim_param = names[dim.dim_param]
    pairs = zip(graph.declared_outputs, graph.outputs, strict=True)
    values = {*graph.inputs, *(value for port, value in pairs if value.name == port.name)}
    renamed = names.keys() & {value.name for value in values}
    for value in values:
        value.name = names.get(value.name, value.name)
    for port in graph.declared_outputs:
        port.name = names.get(port.name, port.name)
    for note in graph.header.quantization_annotation:
        if note.tensor_name in renamed:
            note.tensor_name = names[note.tensor_name]


def _dimensions(graph: Graph) -> Iterator[TensorShapeProto.Dimension]:
    for declared in (
        *(v.declared for v in graph.inputs),
        *(port.type for port in graph.declared_outputs),
    ):
        yield from _dimensions_in(declared or TypeProto())


def _dimensions_in(declared: TypeProto) -> Iterator[TensorShapeProto.Dimension]:
    yield from declared.tensor_type.shape.dim
    for container in ("sequence_type", "optional_type"):
        if declared.HasField(container):
            yield from _dimensions_in(getattr(declared, container).elem_type)
