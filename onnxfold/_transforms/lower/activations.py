"""Lowerings that decompose an activation into its formula."""

import math

from ..._graph import Node, Value, dtypes, is_random, softmax_axes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .formulas import decomposition, negated


@lowering("Gelu")
def expand_gelu(b: Patch, node: Node) -> Value:
    """Gelu is written with Erf, or with Tanh if it is the approximation."""
    x = node.inputs[0]
    if node.attribute("approximate") == "tanh":
        cubic = b.Add(x, b.Mul(b.Mul(b.Mul(x, x), x), 0.044715))
        curve = b.Tanh(b.Mul(cubic, math.sqrt(2 / math.pi)))
    else:
        curve = b.Erf(b.Div(x, math.sqrt(2)))
    return b.Mul(b.Mul(x, 0.5), b.Add(curve, 1))


@lowering("HardSwish")
def expand_hard_swish(b: Patch, node: Node) -> Value:
    """HardSwish is `x * HardSigmoid(x)`."""
    x = node.inputs[0]
    return b.Mul(x, b.HardSigmoid(x, alpha=1 / 6, beta=0.5))


@lowering("HardSigmoid")
def expand_hard_sigmoid(b: Patch, node: Node) -> Value:
    """HardSigmoid is `Clip(alpha * x + beta, 0, 1)`."""
    x = node.inputs[0]
    line = b.Add(b.Mul(x, node.attribute("alpha")), node.attribute("beta"))
    return b.Clip(line, min=0.0, max=1.0)


@lowering("Mish")
def expand_mish(b: Patch, node: Node) -> Value:
    """Mish is `x * Tanh(Softplus(x))`."""
    x = node.inputs[0]
    return b.Mul(x, b.Tanh(b.Softplus(x)))


@lowering("Swish")
def expand_swish(b: Patch, node: Node) -> Value:
    """Swish is `x * Sigmoid(alpha * x)`."""
    x = node.inputs[0]
    return b.Mul(x, b.Sigmoid(b.Mul(x, node.attribute("alpha"))))


@decomposition("Sigmoid")
def expand_sigmoid(b: Patch, node: Node) -> Value:
    """Sigmoid is `1 / (1 + Exp(-x))`."""
    return b.Div(1, b.Add(b.Exp(negated(b, node.inputs[0])), 1))


@decomposition("Sigmoid")
def sigmoid_by_tanh(b: Patch, node: Node) -> Value:
    """Sigmoid is `Tanh(x / 2) / 2 + 1 / 2`."""
    return b.Add(b.Mul(b.Tanh(b.Mul(node.inputs[0], 0.5)), 0.5), 0.5)


@lowering("Softplus")
def expand_softplus(b: Patch, node: Node) -> Value:
    """Softplus is `Relu(x) + Log(1 + Exp(-|x|))`, which cannot overflow."""
    x = node.inputs[0]
    return b.Add(b.Relu(x), b.Log(b.Add(b.Exp(b.Neg(b.Abs(x))), 1)))


@lowering("Softsign")
def expand_softsign(b: Patch, node: Node) -> Value:
    """Softsign is `x / (1 + |x|)`."""
    x = node.inputs[0]
    return b.Div(x, b.Add(b.Abs(x), 1))


@lowering("Elu", "Selu", "Celu")
def expand_exponential_unit(b: Patch, node: Node) -> Value:
    """Elu, Selu and Celu are `Relu(x)` plus an Exp of the negative part."""
    x, alpha = node.inputs[0], node.attribute("alpha")
    negative = b.Neg(b.Relu(b.Neg(x)))
    if node.op == "Celu":
        negative = b.Div(negative, alpha)
    unit = b.Add(b.Relu(x), b.Mul(b.Sub(b.Exp(negative), 1), alpha))
    return b.Mul(unit, node.attribute("gamma")) if node.op == "Selu" else unit


@lowering("LeakyRelu", "PRelu")
def expand_leaky_relu(b: Patch, node: Node) -> Value:
    """LeakyRelu and PRelu are `Relu(x) - slope * Relu(-x)`."""
    x = node.inputs[0]
    slope = node.input(1) or node.attribute("alpha")
    return b.Sub(b.Relu(x), b.Mul(b.Relu(b.Neg(x)), slope))


@lowering("Relu")
def relu_as_maximum(b: Patch, node: Node) -> Value:
    """Relu is `Max(x, 0)`."""
    return b.Max(node.inputs[0], 0)


@lowering("ThresholdedRelu")
def expand_thresholded_relu(b: Patch, node: Node) -> Value:
    """ThresholdedRelu is `Where(x > alpha, x, 0)`."""
    x = node.inputs[0]
    return b.Where(b.Greater(x, node.attribute("alpha")), x, 0)


@lowering("Shrink")
def expand_shrink(b: Patch, node: Node) -> Value | None:
    """Shrink of floats is two Wheres."""
    x = node.inputs[0]
    if x.fact.dtype not in dtypes.FLOATS:
        return None
    bias, limit = node.attribute("bias"), node.attribute("lambd")
    upper = b.Where(b.Greater(x, limit), b.Sub(x, bias), 0)
    return b.Where(b.Less(x, -limit), b.Add(x, bias), upper)


@lowering("Dropout")
def dropout_as_identity(b: Patch, node: Node) -> list[Value] | None:
    """A Dropout that is not training passes its input on, and its mask is true everywhere."""
    if is_random(node) or b.opset < 12:  # the mask of an older one is not defined for inference
        return None
    x = node.inputs[0]
    return [x, b.Expand(b.constant(True), b.Shape(x))]


@decomposition("Softmax")
def expand_softmax(b: Patch, node: Node) -> Value:
    """Softmax is `Exp(x)` over its sum, once the maximum is taken off `x`."""
    x = node.inputs[0]
    axes = softmax_axes(node, b.opset)
    weights = b.Exp(b.Sub(x, b.ReduceMax(x, axes=axes)))
    return b.Div(weights, b.ReduceSum(weights, axes=axes))


@lowering("LogSoftmax")
def expand_log_softmax(b: Patch, node: Node) -> Value:
    """LogSoftmax is `x - Log(ReduceSum(Exp(x)))`, once the maximum is taken off `x`."""
    x = node.inputs[0]
    axes = softmax_axes(node, b.opset)
    shifted = b.Sub(x, b.ReduceMax(x, axes=axes))
    return b.Sub(shifted, b.Log(b.ReduceSum(b.Exp(shifted), axes=axes)))
