"""Bringing a model from before opset 7, which onnxruntime cannot run, up to 7.

onnx's converter gets the old broadcasting by axis wrong, and fails on dynamic dimensions.
"""

from functools import partial

from ..._base.errors import ModelError
from ..._graph import (
    OLDEST_OPSET,
    Graph,
    Model,
    Node,
    Tensor,
    Unknown,
    Value,
    dtypes,
    make_node,
    schema,
)
from ..._rewrite.gate import Gate
from ..._rewrite.journal import Journal
from ..._shapes import Propagator

_BROADCAST_BY_AXIS = (
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Pow",
    "And",
    "Or",
    "Xor",
    "Equal",
    "Less",
    "Greater",
)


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
                    upgrade = partial(_upgrade, node, old, facts)
                    gate.change("upgrade-old-opset", node, upgrade, required=True)
                except Unknown:
                    raise ModelError(
                        f"{node} cannot be brought from opset {old} to {OLDEST_OPSET}, the oldest "
                        "that runtimes take. Export the model again with a newer opset."
                    ) from None
            facts.infer(node, visit)

    visit(model.graph)
    model.repairs.append(f"Raised the opset from {old} to {OLDEST_OPSET}.")


def _upgrade(node: Node, old: int, facts: Propagator) -> None:
    op, attributes = node.op, node.attributes
    attributes.pop("consumed_inputs", None)
    if op in _BROADCAST_BY_AXIS:
        axis = attributes.pop("axis", None)
        if attributes.pop("broadcast", 0) and axis is not None:
            _align(node, 1, node.inputs[0].fact.axis(axis), facts)
    elif op == "PRelu":
        if node.inputs[1].fact.rank == 1:  # the slopes were per channel
            _align(node, 1, 1, facts)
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
        shape = Value(tensor=Tensor.of(attributes.pop("shape"), dtypes.INT64))
        node.set_inputs([node.inputs[0], shape])
    elif op == "Concat":
        attributes.setdefault("axis", 1)
    elif op == "Cast" and isinstance(attributes["to"], str):
        attributes["to"] = _dtype_named(attributes["to"])
    elif op == "Pad" and "paddings" in attributes:
        attributes["pads"] = attributes.pop("paddings")
    elif op == "Upsample":
        attributes["scales"] = (
            1.0,
            1.0,
            attributes.pop("height_scale"),
            attributes.pop("width_scale"),
        )
        attributes["mode"] = attributes.get("mode", "nearest").replace("bilinear", "linear")
    elif (op == "Tile" and old < 6) or (op == "Split" and len(node.inputs) > 1):
        raise Unknown


def _align(node: Node, position: int, axis: int, facts: Propagator) -> None:
    """Line an operand up from `axis` on, where today's broadcasting lines it up at the end."""
    operand = node.inputs[position]
    spare = node.inputs[0].fact.rank - axis - operand.fact.rank
    if spare > 0 and operand.fact.rank:
        axes = range(operand.fact.rank, operand.fact.rank + spare)
        assert node.graph
        raised = make_node("Unsqueeze", [operand], {"axes": axes}, OLDEST_OPSET)
        facts.infer(node.graph.insert(raised, before=node))
        node.set_inputs([node.inputs[0], raised.output])


def _dtype_named(name: str) -> int:
    spelled = {"float": "float32", "double": "float64"}.get(name.lower(), name.lower())
    for dtype in dtypes.ALL:
        if dtypes.name(dtype) == spelled:
            return dtype
    raise Unknown
