"""Bit operations with a constant, as arithmetic. Narrow types may need widening afterwards."""

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


@lowering("BitwiseNot", provisional=True)
def invert_by_subtracting(b: Patch, node: Node) -> Value | None:
    """BitwiseNot subtracts from the number that has every bit set."""
    low, high = dtypes.INTEGER_RANGES[node.output.fact.dtype or dtypes.INT64]
    return b.Sub(-1 if low else high, node.inputs[0])


@lowering("BitwiseAnd", provisional=True)
def mask_as_modulo(b: Patch, node: Node) -> Value | None:
    """BitwiseAnd with a mask of the lowest bits is a Mod."""
    data, given = node.inputs if node.inputs[1].tensor else node.inputs[::-1]
    masks = given.constant.array()
    most = dtypes.INTEGER_RANGES[given.fact.dtype][1]
    if ((masks < 0) | (masks == most)).any() or (masks & (masks + 1)).any():
        return None
    return b.Mod(data, masks + 1)


@lowering("BitShift", provisional=True)
def shift_as_product(b: Patch, node: Node) -> Value | None:
    """BitShift of unsigned integers by a constant is a Mul or a Div."""
    data, amounts = node.inputs[0], node.inputs[1].constant.array()
    if amounts.dtype.kind != "u" or (amounts >= 8 * amounts.itemsize).any():
        return None
    scale = b.Mul if node.attribute("direction") == "LEFT" else b.Div
    return scale(data, amounts.dtype.type(1) << amounts)
