"""One op in the place of another that says the same."""

from ..._graph import Node, Value
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering

_MIRRORED = {"Less": "Greater", "LessOrEqual": "GreaterOrEqual"}
_MIRRORED |= {second: first for first, second in _MIRRORED.items()}


@lowering(*_MIRRORED)
def swap_comparison(node: Node, patch: Patch) -> Value:
    """`a < b` is `b > a`."""
    return patch.add(_MIRRORED[node.op], *reversed(node.inputs))


@lowering("Equal")
def self_equality_as_nan_test(node: Node, patch: Patch) -> Value | None:
    """`x == x` is `Not(IsNaN(x))`."""
    left, right = node.inputs
    return patch.op.Not(patch.op.IsNaN(left)) if left is right else None


@lowering("Gemm")
def gemm_as_matmul(node: Node, patch: Patch) -> Value:
    """Gemm is `alpha * MatMul(a, b) + beta * c`."""
    op, (a, b) = patch.op, node.inputs[:2]
    a = op.Transpose(a) if node.attribute("transA") else a
    b = op.Transpose(b) if node.attribute("transB") else b
    y = op.Mul(op.MatMul(a, b), node.attribute("alpha"))
    if (bias := node.input(2)) and (beta := node.attribute("beta")):
        return op.Add(y, op.Mul(bias, beta))
    return y
