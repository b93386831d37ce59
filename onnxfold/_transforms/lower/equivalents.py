"""One op in the place of another that says the same."""

from ..._graph import Node, Value
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering

_MIRRORED = {"Less": "Greater", "LessOrEqual": "GreaterOrEqual"}
_MIRRORED |= {second: first for first, second in _MIRRORED.items()}


@lowering(*_MIRRORED)
def swap_comparison(b: Patch, node: Node) -> Value:
    """`a < b` is `b > a`."""
    return b.add(_MIRRORED[node.op], *reversed(node.inputs))


@lowering("Equal")
def self_equality_as_nan_test(b: Patch, node: Node) -> Value | None:
    """`x == x` is `Not(IsNaN(x))`."""
    left, right = node.inputs
    return b.Not(b.IsNaN(left)) if left is right else None


@lowering("Gemm")
def gemm_as_matmul(b: Patch, node: Node) -> Value:
    """Gemm is `alpha * MatMul(a, b) + beta * c`."""
    left, right = node.inputs[:2]
    left = b.Transpose(left) if node.attribute("transA") else left
    right = b.Transpose(right) if node.attribute("transB") else right
    y = b.Mul(b.MatMul(left, right), node.attribute("alpha"))
    if (bias := node.input(2)) and (beta := node.attribute("beta")):
        return b.Add(y, b.Mul(bias, beta))
    return y
