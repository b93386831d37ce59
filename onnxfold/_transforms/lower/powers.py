"""Powers and logarithms that are newer than Pow, Exp and Log."""

import numpy as np

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .building import cast


@lowering("Pow")
def power_in_one_type(node: Node, patch: Patch) -> Value | None:
    """A Pow is taken in a float type that holds both the base and the exponent."""
    for dtype in (dtypes.FLOAT16, dtypes.FLOAT, dtypes.DOUBLE):
        if dtypes.holds_all(dtype, node.inputs[0].fact.dtype) and _fits(node.inputs[1], dtype):
            if node.inputs[0].fact.dtype in dtypes.FLOATS or dtype == dtypes.DOUBLE:
                power = patch.op.Pow(*(cast(patch, value, dtype) for value in node.inputs))
                return cast(patch, power, node.output.fact.dtype)
    return None


@lowering("Expm1")
def expand_expm1(node: Node, patch: Patch) -> Value:
    """Expm1 is `Tanh(x / 2) * (Exp(x) + 1)`, in which nothing cancels near 0."""
    op, x = patch.op, node.inputs[0]
    return op.Mul(op.Tanh(op.Mul(x, 0.5)), op.Add(op.Exp(x), 1))


@lowering("Log1p")
def expand_log1p(node: Node, patch: Patch) -> Value:
    """Log1p is `Log(1 + x)`, corrected by how much of `x` that sum lost."""
    op, x = patch.op, node.inputs[0]
    total = op.Add(x, 1)
    log, kept = op.Log(total), op.Sub(total, 1)
    corrected = op.Where(op.Equal(kept, 0), x, op.Mul(log, op.Div(x, kept)))
    return op.Where(op.Equal(kept, x), log, corrected)


def _fits(value: Value, dtype: int) -> bool:
    if value.tensor is None:
        return dtypes.holds_all(dtype, value.fact.dtype)
    numbers = value.tensor.array()
    with np.errstate(over="ignore"):
        return bool(numbers.astype(dtypes.to_numpy(dtype)).tolist() == numbers.tolist())
