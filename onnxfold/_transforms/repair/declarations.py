"""Declared types that are missing or malformed."""

from onnx import TypeProto

from ..._base.errors import ModelError
from ..._graph import Model, dtypes
from ..._shapes import PINNED_ZERO


def _is_complete(declared: TypeProto) -> bool:
    if declared.HasField("tensor_type"):
        return declared.tensor_type.elem_type in dtypes.ALL
    return declared.WhichOneof("value") is not None


def note_malformed_types(model: Model) -> None:
    """These need no work, since types are worked out afresh, but the user should know."""
    for value in model.inputs:
        declared = value.declared
        if declared is None or not _is_complete(declared):
            raise ModelError(
                f"The input '{value.name}' has no element type, so nothing can run the model. "
                "Give it one, or export the model again."
            )
        given = (d for d in declared.tensor_type.shape.dim if d.denotation != PINNED_ZERO)
        if sizes := {d.dim_value for d in given if d.HasField("dim_value") and d.dim_value <= 0}:
            model.repairs.append(
                f"Read the dimensions of input '{value.name}' written as {max(sizes)} as dynamic."
            )
    untyped = [
        value
        for node in model.graph.walk()
        for value in node.outputs
        if value.declared
        and value.declared.HasField("tensor_type")
        and not value.declared.tensor_type.elem_type
    ]
    for value in untyped:
        value.declared = None
    if untyped:
        model.repairs.append(
            f"Inferred again {len(untyped)} value_info without an element type, "
            f"such as '{untyped[0].name}'."
        )
