"""Powers and logarithms that are newer than Pow, Exp and Log."""

import numpy as np

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


@lowering("Pow")
def power_in_one_type(b: Patch, node: Node) -> Value | None:
    """A Pow is taken in a float type that holds both the base and the exponent."""
    for dtype in (dtypes.FLOAT16, dtypes.FLOAT, dtypes.DOUBLE):
        if dtypes.holds_all(dtype, node.inputs[0].fact.dtype) and _fits(node.inputs[1], dtype):
            if node.inputs[0].fact.dtype in dtypes.FLOATS or dtype == dtypes.DOUBLE:
                power = b.Pow(*(b.cast(value, dtype) for value in node.inputs))
                return b.cast(power, node.output.fact.dtype)
    return None


@lowering("Expm1")
def expand_expm1(b: Patch, node: Node) -> Value:
    """Expm1 is `Tanh(x / 2) * (Exp(x) + 1)`, in which nothing cancels near 0."""
    x = node.inputs[0]
    return b.Mul(b.Tanh(b.Mul(x, 0.5)), b.Add(b.Exp(x), 1))


@lowering("Log1p")
def expand_log1p(b: Patch, node: Node) -> Value:
    """Log1p is `Log(1 + x)`, corrected by how much of `x` that sum lost."""
    x = node.inputs[0]
    total = b.Add(x, 1)
    log, kept = b.Log(total), b.Sub(total, 1)
    corrected = b.Where(b.Equal(kept, 0), x, b.Mul(log, b.Div(x, kept)))
    return b.Where(b.Equal(kept, x), log, corrected)


def _fits(value: Value, dtype: int) -> bool:
    if value.tensor is None:
        return dtypes.holds_all(dtype, value.fact.dtype)
    numbers = value.tensor.array()
    with np.errstate(over="ignore"):
        return bool(numbers.astype(dtypes.to_numpy(dtype)).tolist() == numbers.tolist())
