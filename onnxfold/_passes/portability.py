"""Last touches for runtimes that misread valid models."""

import numpy as np

from .._graph import Model, Node, Tensor, Value, dtypes, inherit
from .._rewrite.journal import Journal
from .catalogue import EMPTY_CONSTANTS

# Here an empty constant is how an input is left out, and converters look for just that.
_MEANS_ABSENT = ("Resize", "Upsample", "Reshape", "Expand", "ConstantOfShape", "Squeeze", "Split")


def make_portable(model: Model, target: str | None, journal: Journal) -> None:
    _spell_out_empty_constants(model, journal)
    _hide_zero_divisors(model)
    if target == "tract":
        _give_limits_rank_1(model)


def _hide_zero_divisors(model: Model) -> None:
    """onnxruntime refuses to load a constant one, even in a branch that never runs."""
    for graph in list(model.graph.graphs())[1:]:
        for node in graph:
            divisor = node.inputs[1].tensor if node.op in ("Div", "Mod") else None
            if divisor and divisor.dtype in dtypes.INTEGER_RANGES and not divisor.array().all():
                veil = graph.insert(Node("Identity", node.inputs[1:]), before=node).output
                veil.fact = node.inputs[1].fact
                node.set_inputs([node.inputs[0], veil])


def _give_limits_rank_1(model: Model) -> None:
    """The standard calls NonMaxSuppression's limits scalars, but tract takes only vectors."""
    for node in model.graph.walk():
        if node.op == "NonMaxSuppression" and not node.kept:
            node.set_inputs([*node.inputs[:2], *map(_as_vector, node.inputs[2:])])


def _as_vector(value: Value) -> Value:
    if value.tensor is None or value.tensor.shape:
        return value
    return Value(f"{value.name}_vector", value.tensor.reshaped((1,)))


def _spell_out_empty_constants(model: Model, journal: Journal) -> None:
    """OpenVINO reads a constant of no elements as a scalar, but gets ConstantOfShape right."""
    if model.opset < 9:
        return
    for graph in list(model.graph.graphs()):
        made: dict[Value, Value] = {}
        for node in (*graph, graph.exit):
            for position, value in enumerate(list(node.inputs)):
                if not _is_empty_data(value, node, position):
                    continue
                if not journal.admit(EMPTY_CONSTANTS, node):
                    continue
                if value not in made:
                    made[value] = graph.insert(_fill_like(value), before=node).output
                node.set_inputs(
                    made[value] if i == position else v for i, v in enumerate(node.inputs)
                )


def _is_empty_data(value: Value, user: Node, position: int) -> bool:
    tensor = value.tensor
    if tensor is None or tensor.size or tensor.dtype not in dtypes.NATIVE:
        return False
    if not user.is_standard or user.kept or user.op == "ConstantOfShape":
        return False
    return position == 0 or not (user.op in _MEANS_ABSENT or user.op.startswith("Reduce"))


def _fill_like(empty: Value) -> Node:
    tensor = empty.constant
    shape = Value(f"{empty.name}_shape", Tensor.of(tensor.shape, dtypes.INT64))
    node = Node("ConstantOfShape", [shape], 1, {"value": Tensor.of(np.zeros(1), tensor.dtype)})
    inherit(node.output, empty)
    node.output.fact = empty.fact
    return node
