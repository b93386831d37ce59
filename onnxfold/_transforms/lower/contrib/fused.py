"""Lowerings of onnxruntime's activations and Trilu, and of its fused Conv, Gemm and MatMul."""

from collections.abc import Sequence

from ...._graph import Node, Value, dtypes
from ...._rewrite.patch import Patch
from .declaring import contrib_lowering, plus, standard

_ACTIVATION_PARAMETERS = {
    **dict.fromkeys(("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish"), ()),
    **dict.fromkeys(("LeakyRelu", "Elu", "ThresholdedRelu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Clip": ("min", "max"),
}
_WINDOW = "auto_pad dilations group kernel_shape pads strides"
_GEMM = "alpha beta transA transB"


@contrib_lowering("Gelu", "BiasGelu", "FastGelu", inputs=2)
def expand_contrib_gelu(b: Patch, node: Node) -> Value:
    """onnxruntime's Gelu, BiasGelu and FastGelu are an Add and the standard Gelu."""
    x = plus(b, node.inputs[0], node.input(1))
    return standard(b, "Gelu", x, approximate="tanh" if node.op_type == "FastGelu" else None)


@contrib_lowering("QuickGelu", inputs=1, attributes="alpha")
def expand_quick_gelu(b: Patch, node: Node) -> Value:
    """QuickGelu is `x * Sigmoid(alpha * x)`."""
    x = node.inputs[0]
    return b.Mul(x, b.Sigmoid(b.Mul(x, node.attribute("alpha", 1.702))))


@contrib_lowering("Trilu", inputs=2, attributes="upper")
def standardize_trilu(b: Patch, node: Node) -> Value:
    """onnxruntime's Trilu is the standard one."""
    return standard(b, "Trilu", *node.inputs, upper=node.attribute("upper", 1))


@contrib_lowering("FusedConv", inputs=4, attributes=f"activation activation_params {_WINDOW}")
def expand_fused_conv(b: Patch, node: Node) -> Value:
    """FusedConv is a Conv, an Add and an activation."""
    window = {name: node.attribute(name) for name in _WINDOW.split()}
    y = plus(b, b.Conv(*node.inputs[:3], **window), node.input(3))
    return _activated(b, node, y, node.attribute("activation_params", ()))


@contrib_lowering(
    "FusedGemm", inputs=3, attributes=f"activation activation_alpha activation_beta {_GEMM}"
)
def expand_fused_gemm(b: Patch, node: Node) -> Value:
    """FusedGemm is a Gemm and an activation."""
    y = b.Gemm(*node.inputs, **{name: node.attribute(name) for name in _GEMM.split()})
    parameters = [node.attribute(f"activation_{name}") for name in ("alpha", "beta")]
    return _activated(b, node, y, parameters)


@contrib_lowering("FusedMatMul", inputs=2, attributes="alpha transA transB transBatchA transBatchB")
def expand_fused_matmul(b: Patch, node: Node) -> Value:
    """FusedMatMul is a MatMul between Transposes and a Mul."""

    def arranged(x: Value, side: str) -> Value:
        order = list(range(x.fact.rank))
        if node.attribute(f"transBatch{side}"):
            order = [*order[1:-1], 0, order[-1]]
        if node.attribute(f"trans{side}"):
            order[-2:] = order[-2:][::-1]
        return b.transpose(x, order)

    left, right = map(arranged, node.inputs, "AB")
    alpha = node.attribute("alpha", 1.0)
    if left.fact.dtype == dtypes.FLOAT16 and abs(alpha) < 1:  # the plain product may overflow
        return b.MatMul(b.Mul(left, alpha), right)
    return b.Mul(b.MatMul(left, right), alpha)


def _activated(b: Patch, node: Node, x: Value, parameters: Sequence[float | None]) -> Value:
    if (op := node.attribute("activation")) is None:
        return x
    return b.add(op, x, **dict(zip(_ACTIVATION_PARAMETERS[op], parameters, strict=False)))
