"""Ops that keep or broadcast the shape, and whose elements are not followed."""

from ..._graph import Fact, Node, Unknown, dtypes
from ..._graph.op_kinds import SOFTMAX_OPS, UNARY_OPS
from ..context import Context, LeftToOnnx, shape_rule

# These change the type, or have their elements followed in `arithmetic.py`.
_OWN_RULE = {"Abs", "Cast", "Ceil", "Floor", "IsInf", "IsNaN", "Neg", "Not", "Relu", "Round"}


@shape_rule(*UNARY_OPS - _OWN_RULE, *SOFTMAX_OPS, "PRelu", "CumSum", "Trilu")
@shape_rule("InstanceNormalization", "GroupNormalization", "LRN", "LpNormalization")
@shape_rule("MeanVarianceNormalization", "ReverseSequence", "RotaryEmbedding")
@shape_rule("Scatter", "ScatterElements", "ScatterND", "TensorScatter")
def like_first_input(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    return Fact(data.dtype, data.shape) if data.known_elements else data


@shape_rule("BatchNormalization", "LayerNormalization")
def normalization(node: Node, context: Context) -> Fact:
    if any(not value.absent for value in node.outputs[1:]):
        raise LeftToOnnx
    return like_first_input(node, context)


@shape_rule("RMSNormalization")
def rms_normalization(node: Node, context: Context) -> Fact:
    data, scale = (value.fact for value in node.inputs)
    return Fact(scale.dtype, data.shape)


@shape_rule("DynamicQuantizeLinear")
def dynamic_quantization(node: Node, context: Context) -> list[Fact]:
    quantized = Fact(dtypes.UINT8, node.inputs[0].fact.shape)
    return [quantized, Fact(dtypes.FLOAT, ()), Fact(dtypes.UINT8, ())]


@shape_rule("Identity")
def identity(node: Node, context: Context) -> Fact:
    return node.inputs[0].fact


@shape_rule("Dropout")
def dropout(node: Node, context: Context) -> list[Fact]:
    data = like_first_input(node, context)
    return [data, Fact(dtypes.BOOL if context.opset >= 10 else data.dtype, data.shape)]


@shape_rule("IsNaN", "IsInf")
def classify(node: Node, context: Context) -> Fact:
    return Fact(dtypes.BOOL, node.inputs[0].fact.shape)


@shape_rule("Mean", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Pow")
def broadcasting(node: Node, context: Context) -> Fact:
    facts = [value.fact for value in node.inputs]
    return facts[0].with_shape(context.broadcast(*(fact.dims for fact in facts)))


@shape_rule("QuantizeLinear", "DequantizeLinear")
def quantization(node: Node, context: Context) -> Fact:
    zero_point = node.input(2)
    if node.op == "DequantizeLinear":
        dtype = node.inputs[1].fact.dtype
    else:
        dtype = zero_point.fact.dtype if zero_point else dtypes.UINT8
    if not (dtype := dtypes.checked(node.attribute("output_dtype") or dtype)):
        raise Unknown
    return Fact(dtype, node.inputs[0].fact.shape)
