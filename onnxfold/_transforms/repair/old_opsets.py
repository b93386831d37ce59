"""Bringing a model from before opset 7, which onnxruntime cannot run, up to 7.

onnx's converter gets the old broadcasting by axis wrong, and fails on dynamic dimensions.
"""

from functools import partial

from onnx import TensorProto

from ..._base.errors import ModelError
from ..._graph import OLDEST_OPSET, Graph, Model, Node, Unknown, schema
from ..._rewrite.builder import Builder
from ..._rewrite.gate import Gate
from ..._rewrite.journal import Journal
from ..._shapes import Propagator

# Before opset 7, these broadcast their second input from an `axis` on.
_BY_AXIS = {"Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"}


def upgrade_old_opset(model: Model, journal: Journal) -> None:
    old = model.opset
    if not model.header.opset_import:  # IR versions 1 and 2 had no opsets
        model.header.opset_import.add(domain="", version=(old := 1))
    if old not in range(1, OLDEST_OPSET):
        return
    for entry in model.header.opset_import:
        if entry.domain in ("", "ai.onnx"):
            entry.version = OLDEST_OPSET
    model.header.ir_version = max(model.header.ir_version, 3)
    facts = Propagator(model)
    gate = Gate(facts, journal)

    def visit(graph: Graph) -> None:
        for node in graph:
            if schema(node.op_type, old) and node.domain in ("", "ai.onnx"):
                try:
                    upgrade = partial(_upgrade, Builder(node, OLDEST_OPSET, facts), node, old)
                    gate.change("upgrade-old-opset", node, upgrade, required=True)
                except Unknown:
                    raise ModelError(
                        f"{node} cannot be brought from opset {old} to {OLDEST_OPSET}, the oldest "
                        "that runtimes take. Export the model again with a newer opset."
                    ) from None
            facts.infer(node, visit)

    visit(model.graph)
    model.repairs.append(f"Raised the opset from {old} to {OLDEST_OPSET}.")


def _upgrade(b: Builder, node: Node, old: int) -> None:
    op, attributes = node.op, node.attributes
    attributes.pop("consumed_inputs", None)
    if op in _BY_AXIS:
        axis = attributes.pop("axis", None)
        if attributes.pop("broadcast", 0) and axis is not None:
            _align(b, node, node.inputs[0].fact.axis(axis))
    elif op == "PRelu":
        if node.inputs[1].fact.rank == 1:  # the slopes were per channel
            _align(b, node, 1)
    elif op in ("BatchNormalization", "Dropout"):
        # From opset 7 the outputs that are asked for tell training from inference.
        is_training = not attributes.pop("is_test", 0)
        if is_training and op == "Dropout" and attributes.get("ratio", 0.5):
            raise Unknown
        while len(node.outputs) > 1 and not node.outputs[-1].users:
            node.outputs.pop()
    elif op == "Gemm":
        attributes.pop("broadcast", None)
    elif op in ("RNN", "GRU", "LSTM"):
        attributes.pop("output_sequence", None)
    elif op == "Reshape" and "shape" in attributes:
        node.set_inputs([node.inputs[0], b.ints(attributes.pop("shape"))])
    elif op == "Concat":
        attributes.setdefault("axis", 1)
    elif op == "Cast" and isinstance(attributes["to"], str):
        if (name := attributes["to"].upper()) not in TensorProto.DataType.keys():  # noqa: SIM118
            raise Unknown
        attributes["to"] = TensorProto.DataType.Value(name)
    elif "paddings" in attributes:  # of a Pad
        attributes["pads"] = attributes.pop("paddings")
    elif op == "Upsample":
        scales = attributes.pop("height_scale"), attributes.pop("width_scale")
        attributes["scales"] = (1.0, 1.0, *scales)
        attributes["mode"] = attributes.get("mode", "nearest").replace("bilinear", "linear")
    elif (op == "Tile" and old < 6) or (op == "Split" and len(node.inputs) > 1):
        raise Unknown


def _align(b: Builder, node: Node, axis: int) -> None:
    """Line the second input up from `axis` on. Today's broadcasting lines it up at the end."""
    data, operand = node.inputs
    if operand.fact.rank:
        with b.without_folding():  # an edit may yet change the shapes
            raised = b.unsqueeze(operand, range(operand.fact.rank, data.fact.rank - axis))
        node.set_inputs([data, raised])
