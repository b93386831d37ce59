"""What a file declares, before any of it is repaired or worked out afresh."""

from onnx import GraphProto

from .._graph import walk_protos
from .._shapes import PINNED_ZERO


def zeroed_inputs(graph: GraphProto) -> list[str]:
    """Name the inputs with a dimension written as 0, by which old exporters mean any size."""
    return [
        value.name
        for value in graph.input
        if any(
            dim.HasField("dim_value") and not dim.dim_value and dim.denotation != PINNED_ZERO
            for dim in value.type.tensor_type.shape.dim
        )
    ]


def names_inner_sizes(graph: GraphProto) -> bool:
    """Say whether value_info names a size. tf2onnx's unk__N stands for no name."""
    dims = (dim for value in graph.value_info for dim in value.type.tensor_type.shape.dim)
    return any(dim.dim_param and not str(dim.dim_param).startswith("unk__") for dim in dims)


def cuttable_names(graph: GraphProto) -> set[str]:
    """Name the main graph's values. Simplifying may lift others into it, but a cut is earlier."""
    return {name for node in graph.node for name in node.output}


def value_names(graph: GraphProto) -> set[str]:
    """Name the values that the file's own nodes make."""
    return {name for node in walk_protos(graph.node) for name in node.output}
