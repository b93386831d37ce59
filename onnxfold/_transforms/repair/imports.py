"""Domains that nodes use but the model does not import, as after merging two models."""

from functools import partial

from ..._graph import Node, schema
from ..._rewrite.gate import Gate

_NEWEST_VERSION = 32  # beyond that of any domain with schemas


def import_missing_domains(gate: Gate) -> None:
    """The standard domain is left out: its ops mean different things in different versions."""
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
