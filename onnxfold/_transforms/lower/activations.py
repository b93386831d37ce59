"""Activations, as their formulas."""

import math

from ..._graph import Node, Value, attribute_defaults, dtypes, softmax_axes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


@lowering("Gelu")
def expand_gelu(node: Node, patch: Patch) -> Value:
    """Gelu is written with Erf, or with Tanh if it is the approximation."""
    op, x = patch.op, node.inputs[0]
    if node.attribute("approximate") == "tanh":
        cubic = op.Add(x, op.Mul(op.Mul(op.Mul(x, x), x), 0.044715))
        curve = op.Tanh(op.Mul(cubic, math.sqrt(2 / math.pi)))
    else:
        curve = op.Erf(op.Div(x, math.sqrt(2)))
    return op.Mul(op.Mul(x, 0.5), op.Add(curve, 1))


@lowering("HardSwish")
def expand_hard_swish(node: Node, patch: Patch) -> Value:
    """HardSwish is `x * HardSigmoid(x)`."""
    op, x = patch.op, node.inputs[0]
    return op.Mul(x, op.HardSigmoid(x, alpha=1 / 6, beta=0.5))


@lowering("HardSigmoid")
def expand_hard_sigmoid(node: Node, patch: Patch) -> Value:
    """HardSigmoid is `Clip(alpha * x + beta, 0, 1)`."""
    op, x = patch.op, node.inputs[0]
    line = op.Add(op.Mul(x, node.attribute("alpha")), node.attribute("beta"))
    return op.Clip(line, min=0.0, max=1.0)


@lowering("Mish")
def expand_mish(node: Node, patch: Patch) -> Value:
    """Mish is `x * Tanh(Softplus(x))`."""
    op, x = patch.op, node.inputs[0]
    return op.Mul(x, op.Tanh(op.Softplus(x)))


@lowering("Swish")
def expand_swish(node: Node, patch: Patch) -> Value:
    """Swish is `x * Sigmoid(alpha * x)`."""
    op, x = patch.op, node.inputs[0]
    return op.Mul(x, op.Sigmoid(op.Mul(x, node.attribute("alpha"))))


@lowering("Softplus")
def expand_softplus(node: Node, patch: Patch) -> Value:
    """Softplus is `Relu(x) + Log(1 + Exp(-|x|))`, which cannot overflow."""
    op, x = patch.op, node.inputs[0]
    return op.Add(op.Relu(x), op.Log(op.Add(op.Exp(op.Neg(op.Abs(x))), 1)))


@lowering("Softsign")
def expand_softsign(node: Node, patch: Patch) -> Value:
    """Softsign is `x / (1 + |x|)`."""
    op, x = patch.op, node.inputs[0]
    return op.Div(x, op.Add(op.Abs(x), 1))


@lowering("Elu", "Selu", "Celu")
def expand_exponential_unit(node: Node, patch: Patch) -> Value:
    """Elu, Selu and Celu are `Relu(x)` plus an Exp of the negative part."""
    op, x = patch.op, node.inputs[0]
    given = attribute_defaults(node.op, patch.opset) | node.attributes
    negative = op.Neg(op.Relu(op.Neg(x)))
    if node.op == "Celu":
        negative = op.Div(negative, given["alpha"])
    unit = op.Add(op.Relu(x), op.Mul(op.Sub(op.Exp(negative), 1), given["alpha"]))
    return op.Mul(unit, given.get("gamma", 1))


@lowering("LeakyRelu", "PRelu")
def expand_leaky_relu(node: Node, patch: Patch) -> Value:
    """LeakyRelu and PRelu are `Relu(x) - slope * Relu(-x)`."""
    op, x = patch.op, node.inputs[0]
    slope = node.input(1) or node.attribute("alpha", 0.01)
    return op.Sub(op.Relu(x), op.Mul(op.Relu(op.Neg(x)), slope))


@lowering("Relu")
def relu_as_maximum(node: Node, patch: Patch) -> Value:
    """Relu is `Max(x, 0)`."""
    return patch.op.Max(node.inputs[0], 0)


@lowering("ThresholdedRelu")
def expand_thresholded_relu(node: Node, patch: Patch) -> Value:
    """ThresholdedRelu is `Where(x > alpha, x, 0)`."""
    op, x = patch.op, node.inputs[0]
    return op.Where(op.Greater(x, node.attribute("alpha")), x, 0)


@lowering("Shrink")
def expand_shrink(node: Node, patch: Patch) -> Value | None:
    """Shrink of floats is two Wheres."""
    op, x = patch.op, node.inputs[0]
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    bias, limit = node.attribute("bias"), node.attribute("lambd")
    upper = op.Where(op.Greater(x, limit), op.Sub(x, bias), 0)
    return op.Where(op.Less(x, -limit), op.Add(x, bias), upper)


@lowering("LogSoftmax")
def expand_log_softmax(node: Node, patch: Patch) -> Value:
    """LogSoftmax is `x - Log(ReduceSum(Exp(x)))`, once the maximum is taken off `x`."""
    op, x = patch.op, node.inputs[0]
    axes = softmax_axes(node, patch.opset)
    shifted = op.Sub(x, op.ReduceMax(x, axes=axes))
    return op.Sub(shifted, op.Log(op.ReduceSum(op.Exp(shifted), axes=axes)))
