"""Renaming inputs, outputs and dimensions."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping

from onnx import TensorShapeProto, TypeProto

from ..._base.errors import OptionError
from ..._base.suggestions import suggest
from ..._graph import Graph, Model, without
from ..._rewrite.journal import Journal
from ..._shapes import equate, named_axes
from . import edit


def rename(
    model: Model, names: Mapping[str, str], erased: Container[str], journal: Journal
) -> None:
    """Rename all at once, so that two may swap. An inner value gives up a name that is taken.

    `erased` holds the dimensions that other edits may have removed.
    """
    graph = model.graph
    outputs = [output.name for output in graph.declared_outputs]
    interface = dict.fromkeys([*(value.name for value in graph.inputs), *outputs])
    dims = dict.fromkeys(dim.dim_param for dim in _dimensions(graph) if dim.dim_param)
    for old in names:
        if old not in interface | dims and old not in erased:
            raise OptionError(
                f"There is no input, output or dimension '{old}' to rename. "
                f"The names are: {suggest(old, interface | dims)}."
            )
    for name, count in Counter(names.get(old, old) for old in interface).items():
        if count > 1:
            raise OptionError(
                f"Two inputs or outputs would be named '{name}'. Choose another name."
            )
    new_names = Counter(names.get(old, old) for old in named_axes(model))
    with edit("rename", model, journal):
        _rename(graph, names)
    for name, axes in named_axes(model).items():
        if new_names[name] > 1:
            equate(model, axes)


def _rename(graph: Graph, names: Mapping[str, str]) -> None:
    for value in graph.inputs:  # their types may belong to the caller's model
        value.declared = without(value.declared) if value.declared else None
    graph.declared_outputs = [without(output) for output in graph.declared_outputs]
    for dim in _dimensions(graph):
        if dim.dim_param in names:
            dim.dim_param = names[dim.dim_param]
    pairs = zip(graph.declared_outputs, graph.outputs, strict=True)
    values = {*graph.inputs, *(value for output, value in pairs if value.name == output.name)}
    renamed = names.keys() & {value.name for value in values}
    for value in values:
        value.name = names.get(value.name, value.name)
    for output in graph.declared_outputs:
        output.name = names.get(output.name, output.name)
    for annotation in graph.header.quantization_annotation:
        if annotation.tensor_name in renamed:
            annotation.tensor_name = names[annotation.tensor_name]


def _dimensions(graph: Graph) -> Iterator[TensorShapeProto.Dimension]:
    inputs = [value.declared for value in graph.inputs]
    for declared in (*inputs, *(output.type for output in graph.declared_outputs)):
        yield from _dimensions_in(declared or TypeProto())


def _dimensions_in(declared: TypeProto) -> Iterator[TensorShapeProto.Dimension]:
    yield from declared.tensor_type.shape.dim
    for container in ("sequence_type", "optional_type"):
        if declared.HasField(container):
            yield from _dimensions_in(getattr(declared, container).elem_type)
