"""Lowerings of bit operations to arithmetic."""

import numpy as np

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .formulas import decomposition


# These three are provisional, since a narrow type may need widening afterwards.
@lowering("BitwiseNot", provisional=True)
def invert_by_subtracting(b: Patch, node: Node) -> Value:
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


@decomposition("BitwiseAnd", "BitwiseOr", "BitwiseXor")
def combine_bit_by_bit(b: Patch, node: Node) -> Value | None:
    """And, Or and Xor of at most 32 bits spread those along a new axis, and add them up again."""
    dtype = node.output.fact.dtype
    if dtype not in dtypes.INTEGER_RANGES or dtypes.bits(dtype) > 32:
        return None
    low, count = dtypes.INTEGER_RANGES[dtype][0], dtypes.bits(dtype)
    worth = 2 ** np.arange(count, dtype=np.int64)

    def bits_of(x: Value) -> Value:
        positive = b.Add(b.unsqueeze(x, [x.fact.rank]), 2**count)  # it has the same low bits
        return b.Sub(b.Div(positive, worth), b.Mul(b.Div(positive, 2 * worth), 2))

    left, right = (b.cast(each, dtypes.INT64) for each in node.inputs)
    shared = b.Mul(b.Mul(bits_of(left), bits_of(right)), [*worth[:-1], low or worth[-1]])
    both = b.ReduceSum(shared, axes=[shared.fact.rank - 1], keepdims=0)
    if node.op == "BitwiseAnd":
        return b.cast(both, dtype)
    twice_counted = b.Mul(both, 2) if node.op == "BitwiseXor" else both
    return b.cast(b.Sub(b.Add(left, right), twice_counted), dtype)
