"""Running ops on bfloat16 and the smaller types, for which onnxruntime has few kernels.

float32 holds all their values, so a node runs in that, and its result is narrowed where this
gives just what the node itself would.
"""

from collections.abc import Sequence

import numpy as np

from ..._graph import Fact, Node, Tensor, Value, dtypes
from ..._graph.dtypes import Array
from ..._graph.op_kinds import COMPARISON_OPS, SELECTING_OPS
from ..._runtime import RunError

_NARROW = frozenset(
    dtype for dtype in dtypes.ALL - dtypes.NATIVE - {dtypes.STRING} if dtypes.bits(dtype) <= 16
)
_CASTS = frozenset({"Cast", "CastLike"})
_NEVER_ROUND = SELECTING_OPS | COMPARISON_OPS | {"Abs", "Ceil", "ConstantOfShape", "Floor", "Neg"}
# float32 has more than twice the digits of bfloat16, so for these, rounding twice is harmless.
_ROUND_ONCE = frozenset({"Add", "Div", "Mul", "Reciprocal", "Sqrt", "Sub"})


def has_narrow_type(node: Node) -> bool:
    return any(value.fact.dtype in _NARROW for value in (*node.reads(), *node.outputs))


def has_runnable_types(node: Node) -> bool:
    """Say whether onnxruntime can give its exact result, by way of float32 if need be."""
    types = {value.fact.dtype for value in node.outputs if not value.absent}
    if not has_narrow_type(node):
        return types <= dtypes.NATIVE | {dtypes.STRING}
    types |= {value.fact.dtype for value in node.inputs if not value.absent}
    return node.op in _CASTS | _NEVER_ROUND | _ROUND_ONCE and types <= dtypes.NATIVE | _NARROW


def widened(node: Node, inputs: Sequence[Tensor | None]) -> Node:
    """Copy the node outside any graph, on these constants, with float32 for each narrow type."""
    values = [Value(tensor=_widen(tensor)) if tensor else Value.omitted() for tensor in inputs]
    attributes = {
        name: _widen(value) if isinstance(value, Tensor) else value
        for name, value in node.attributes.items()
    }
    op, types = node.op, [_wide_type(value.fact.dtype) for value in node.outputs]
    if op in _CASTS:
        if node.output.fact.dtype in _NARROW:  # a Cast to float32 might round unseen
            types = [values[0].fact.dtype]
        op, values, attributes = "Cast", values[:1], {"to": types[0]}
    copy = Node(op, values, len(node.outputs), attributes)
    for output, dtype in zip(copy.outputs, types, strict=True):
        output.fact = Fact(dtype, None)
    return copy


def narrowed(tensor: Tensor, dtype: int) -> Tensor:
    """Convert a result of the widened node to the type that the node itself gives."""
    if dtype not in _NARROW:
        return tensor
    exact = tensor.array()
    with np.errstate(all="ignore"):
        single = exact.astype(np.float32)
        narrow = single.astype(dtypes.to_numpy(dtype))
        if dtype == dtypes.BFLOAT16:  # every runtime rounds it to the nearest even
            is_right = _same(single.astype(exact.dtype), exact)
        else:  # how these round and saturate depends on attributes, opsets and runtimes
            is_right = _same(narrow.astype(np.float32).astype(exact.dtype), exact)
            is_right &= bool(np.isfinite(single).all())
    if not is_right:
        raise RunError(f"The result is not exact in {dtypes.name(dtype)}.")
    return Tensor.of(narrow, dtype)


def _same(first: Array, second: Array) -> bool:
    return bool(np.array_equal(first, second, equal_nan=True))


def _wide_type(dtype: int) -> int:
    return dtypes.FLOAT if dtype in _NARROW else dtype


def _widen(tensor: Tensor) -> Tensor:
    return Tensor.of(tensor.array().astype(np.float32)) if tensor.dtype in _NARROW else tensor
