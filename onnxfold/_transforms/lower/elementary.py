"""Lowerings of the elementary functions to others, as precise as a kernel of their own."""

import math

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .formulas import decomposition, float_limits, negated, odd_polynomial, widened

# A minimax fit of atanh(erf(x)). Its Tanh is within 1e-7 of erf(x), relative to it, for every x.
_ERF_FACTORS = (
    *(1.12837927, 0.102769056, -1.91830921e-4, -6.19784563e-4),
    *(8.76372931e-5, -5.66847029e-6, 1.41851932e-7),
)
_TANH_FACTORS = (1, -1 / 3, 2 / 15, -17 / 315)  # of its Taylor series
_LARGE = 2.0**60  # from here on, 1 is lost beside it in any type, and yet its square is finite


@decomposition("Erf")
def erf_by_tanh(b: Patch, node: Node) -> Value | None:
    """Erf is the Tanh of a polynomial, to the precision of float32."""
    x = node.inputs[0]
    if x.fact.dtype not in (dtypes.FLOAT, dtypes.FLOAT16, dtypes.BFLOAT16):
        return None
    return b.cast(b.Tanh(odd_polynomial(b, widened(b, x), _ERF_FACTORS)), x.fact.dtype)


@decomposition("Tanh")
def tanh_by_sigmoid(b: Patch, node: Node) -> Value:
    """Tanh is `2 * Sigmoid(2 * x) - 1`, and its series near 0, where that would cancel."""
    x = node.inputs[0]
    edge = 2**-7 if x.fact.dtype == dtypes.DOUBLE else 2**-2
    inner = b.Clip(x, min=-edge, max=edge)
    beyond = b.Sub(b.Sigmoid(b.Mul(x, 2)), b.Sigmoid(b.Mul(inner, 2)))
    return b.Add(odd_polynomial(b, inner, _TANH_FACTORS), b.Mul(beyond, 2))


@decomposition("Cosh", "Sinh")
def hyperbolic_by_exp(b: Patch, node: Node) -> Value:
    """Cosh is the mean of `Exp(x)` and `Exp(-x)`, and Sinh is that times `Tanh(x)`."""
    x = node.inputs[0]
    roots = (b.Exp(b.Mul(x, half)) for half in (0.5, -0.5))  # Exp(x) overflows before Cosh does
    cosh = b.Add(*(b.Mul(b.Mul(root, 0.5), root) for root in roots))
    return cosh if node.op == "Cosh" else b.Mul(cosh, b.Tanh(x))


@decomposition("Cos")
def cos_by_sin(b: Patch, node: Node) -> Value:
    """Cos is `1 - 2 * Sin(x / 2) ** 2`. Adding a quarter turn would round a large angle."""
    sine = b.Sin(b.Mul(node.inputs[0], 0.5))
    return b.Add(b.Mul(b.Mul(sine, sine), -2), 1)


@decomposition("Tan")
def tan_as_quotient(b: Patch, node: Node) -> Value:
    """Tan is Sin over Cos."""
    return b.Div(b.Sin(node.inputs[0]), b.Cos(node.inputs[0]))


@decomposition("Acos", "Asin")
def arc_by_atan(b: Patch, node: Node) -> Value:
    """Asin and Acos are twice the Atan of the tangent of half the angle."""
    x = node.inputs[0]
    below, above = b.Sub(1, x), b.Add(x, 1)
    if node.op == "Acos":
        return b.Mul(b.Atan(b.Sqrt(b.Div(below, above))), 2)
    return b.Mul(b.Atan(b.Div(x, b.Add(b.Sqrt(b.Mul(below, above)), 1))), 2)


@decomposition("Atan")
def atan_by_series(b: Patch, node: Node) -> Value:
    """Atan halves its angle three times, and is then a short series."""
    tangent = b.Clip(widened(b, node.inputs[0]), min=-_LARGE, max=_LARGE)
    for _ in range(3):
        tangent = b.Div(tangent, b.Add(b.Sqrt(b.Add(b.Mul(tangent, tangent), 1)), 1))
    precision = float_limits(tangent).eps
    terms = math.ceil(math.log(precision, math.tan(math.pi / 16) ** 2))
    factors = [8 * (-1) ** term / (2 * term + 1) for term in range(terms)]
    return b.cast(odd_polynomial(b, tangent, factors), node.output.fact.dtype)


@decomposition("Acosh", "Asinh", "Atanh")
def area_by_log(b: Patch, node: Node) -> Value:
    """Asinh, Acosh and Atanh are logarithms, in forms that neither cancel nor overflow."""
    x = widened(b, node.inputs[0])
    size = x if node.op == "Acosh" else b.Abs(x)
    if node.op == "Atanh":
        area = b.Mul(_log1p(b, b.Div(b.Mul(size, 2), b.Sub(1, size))), 0.5)
    else:
        if node.op == "Acosh":
            excess = b.Sub(x, 1)
            excess = b.Add(excess, b.Mul(b.Sqrt(excess), b.Sqrt(b.Add(x, 1))))
        else:
            square = b.Mul(x, x)
            excess = b.Add(size, b.Div(square, b.Add(b.Sqrt(b.Add(square, 1)), 1)))
        area = b.Where(b.Greater(size, _LARGE), b.Add(b.Log(size), math.log(2)), _log1p(b, excess))
    if node.op != "Acosh":
        area = b.Where(b.Greater(0, x), negated(b, area), area)
    return b.cast(area, node.output.fact.dtype)


@lowering("Expm1")
def expand_expm1(b: Patch, node: Node) -> Value:
    """Expm1 is `Tanh(x / 2) * (Exp(x) + 1)`, in which nothing cancels near 0."""
    x = node.inputs[0]
    return b.Mul(b.Tanh(b.Mul(x, 0.5)), b.Add(b.Exp(x), 1))


@lowering("Log1p")
def expand_log1p(b: Patch, node: Node) -> Value:
    """Log1p is `Log(1 + x)`, corrected by how much of `x` that sum lost."""
    return _log1p(b, node.inputs[0])


def _log1p(b: Patch, x: Value) -> Value:
    total = b.Add(x, 1)
    log, kept = b.Log(total), b.Sub(total, 1)
    corrected = b.Where(b.Equal(kept, 0), x, b.Mul(log, b.Div(x, kept)))
    return b.Where(b.Equal(kept, x), log, corrected)
