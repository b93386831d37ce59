"""Constant factors that can be joined, or handed back to weights further up."""

import numpy as np

from .._dims import Source
from .._graph import Node, Unknown, Value, dtypes
from .affine import LAYERS, Affine, absorb, scaled_weight
from .driver import rule
from .edit import Edit
from .patterns import VIEW_OPS, either_order, with_scalar

_MODEST = 2.0**12  # factors within it cannot push ordinary values out of float32's range
_MAX_DISTANCE = 8


def _scaling(node: Node | None) -> tuple[Value, float]:
    """The data and the factor of a Mul or Div by a number, where moving that number is harmless."""
    found = with_scalar(node)
    if not node or not found or not 1 / _MODEST <= abs(found[1]) <= _MODEST:
        raise Unknown
    data, number = found
    # Arithmetic on sizes often ends in Floor, where the last bit counts.
    if data.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE) or data.source != Source.DATA:
        raise Unknown
    return data, number if node.op == "Mul" else 1 / number


@rule("Mul", "Div")
def fuse_distant_scale(node: Node, edit: Edit) -> Value | None:
    """A constant factor, such as attention's, passes back through reshaping into the weights."""
    return _with_factor(*_scaling(node), edit, _MAX_DISTANCE)


def _with_factor(value: Value, factor: float, edit: Edit, distance: int) -> Value | None:
    """`value` times `factor`, by changing weights alone."""
    node = value.made_only_by(*LAYERS, *VIEW_OPS, "Transpose", "Add")
    if node is None or not distance:
        return None
    if node.op in LAYERS and node.inputs[1].tensor:
        return absorb(node, Affine(np.array(factor), np.zeros(())), edit)
    if node.op == "Add":
        for data, bias in either_order(node):
            if bias.tensor and (product := _with_factor(data, factor, edit, distance - 1)):
                return edit.remake(
                    node, product, scaled_weight(bias, np.array(factor), edit)
                ).output
        return None
    passes_through = node.op == "MatMul" or node.op not in LAYERS
    if passes_through and node.inputs[0] not in node.inputs[1:]:
        if scaled := _with_factor(node.inputs[0], factor, edit, distance - 1):
            return edit.remake(node, scaled, *node.inputs[1:]).output
    return None


@rule("MatMul")
def merge_operand_scales(node: Node, edit: Edit) -> Value | None:
    """Constant factors on both sides of a MatMul are one factor on one side."""
    (left, first), (right, second) = (_scaling(value.made_only_by("Mul")) for value in node.inputs)
    scaled = edit.add("Mul", left, edit.constant(first * second, left.fact.dtype))
    return edit.remake(node, scaled, right).output
