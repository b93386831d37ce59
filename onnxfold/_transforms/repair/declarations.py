"""Types and opset imports that a model declares wrongly, or not at all."""

from functools import partial

from onnx import TypeProto

from ..._base.errors import ModelError
from ..._graph import Model, Node, dtypes, schema
from ..._rewrite.gate import Gate
from ..._shapes import PINNED_ZERO

_NEWEST_VERSION = 32  # beyond that of any domain with schemas


def _is_complete(declared: TypeProto) -> bool:
    if declared.HasField("tensor_type"):
        return declared.tensor_type.elem_type in dtypes.ALL
    return declared.WhichOneof("value") is not None


def _lacks_dtype(declared: TypeProto) -> bool:
    return declared.HasField("tensor_type") and not declared.tensor_type.elem_type


def report_malformed_types(model: Model) -> None:
    """Tell the user of malformed types. They need no work, since types are inferred again."""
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
    outputs = (value for node in model.graph.walk() for value in node.outputs)
    untyped = [value for value in outputs if value.declared and _lacks_dtype(value.declared)]
    for value in untyped:
        value.declared = None
    if untyped:
        model.repairs.append(
            f"Inferred again {len(untyped)} value_info without an element type, "
            f"such as '{untyped[0].name}'."
        )


def import_missing_domains(gate: Gate) -> None:
    """Import the domains that nodes use, but not the standard one, whose version matters."""
    model = gate.model
    imported = {"", "ai.onnx", *(entry.domain for entry in model.header.opset_import)}
    missing: dict[str, list[Node]] = {}
    for node in model.graph.walk():
        if node.domain not in imported:
            missing.setdefault(node.domain, []).append(node)
    for domain, nodes in missing.items():
        version = _first_version_with(nodes)
        add = partial(model.header.opset_import.add, domain=domain, version=version)
        gate.change("import-domain", nodes[0], add, required=True)
        model.repairs.append(f"Imported version {version} of the domain '{domain}' for {nodes[0]}.")


def _first_version_with(nodes: list[Node]) -> int:
    """Domains that onnx does not know are at version 1, as onnxruntime's are."""
    versions = range(1, _NEWEST_VERSION)
    return next((v for v in versions if all(_is_defined(node, v) for node in nodes)), 1)


def _is_defined(node: Node, version: int) -> bool:
    found = schema(node.op_type, version, node.domain)
    return found is not None and node.attributes.keys() <= found.attributes.keys()
