"""onnxruntime's own ops, which its optimiser and its quantiser write into published models.

They get shapes and nothing more: like any op outside the standard, none is folded or merged.
"""

from functools import partial

from ..._dims import floordiv
from ..._graph import Fact, Node, Shape, Unknown, dtypes, integers
from ..context import Context, foreign_rule
from .elementwise import like_first_input
from .layout import joined
from .linear import gemm, gemm_shape, product_shape
from .spatial import conv, pool

contrib_rule = partial(foreign_rule, "com.microsoft")


def _count(node: Node, name: str) -> int:
    number = node.attribute(name)
    if not isinstance(number, int) or number < 1:
        raise Unknown
    return number


@contrib_rule("FusedConv")
def fused_conv(node: Node, context: Context) -> Fact:
    _check_window(node)
    return conv(node, context)


def _check_window(node: Node) -> None:
    for name in ("dilations", "pads", "strides"):
        integers(node.attribute(name, ()))
    integers((node.attribute("group", 1),))


@contrib_rule("QLinearAveragePool")
def quantized_pool(node: Node, context: Context) -> Fact:
    _check_window(node)
    if node.attribute("channels_last"):
        raise Unknown
    return pool(node, context)[0]


@contrib_rule("QLinearGlobalAveragePool")
def quantized_global_pool(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    ones = [1] * (data.rank - 2)
    if node.attribute("channels_last"):
        return data.with_shape((data.dims[0], *ones, data.dims[-1]))
    return data.with_shape((*data.dims[:2], *ones))


@contrib_rule("QLinearConcat")
def quantized_concat(node: Node, context: Context) -> Fact:
    parts = [value.fact for value in node.inputs[2::3]]
    (axis,) = integers((node.attribute("axis"),))
    return Fact(node.inputs[1].fact.dtype, joined(parts, axis, context).shape)


@contrib_rule("QLinearWhere")
def quantized_where(node: Node, context: Context) -> Fact:
    condition, yes, no = (node.inputs[position].fact for position in (0, 1, 4))
    return yes.with_shape(context.broadcast(condition.dims, yes.dims, no.dims))


@contrib_rule("QGemm")
def quantized_gemm(node: Node, context: Context) -> Fact:
    zero_point = node.input(8)
    shape = gemm_shape(node, node.inputs[0].fact, node.inputs[3].fact, context)
    return Fact(zero_point.fact.dtype if zero_point else dtypes.FLOAT, shape)


@contrib_rule("QuantizeLinear")
def quantize(node: Node, context: Context) -> Fact:
    zero_point = node.input(2)
    return Fact(zero_point.fact.dtype if zero_point else dtypes.UINT8, node.inputs[0].fact.shape)


@contrib_rule("DequantizeLinear")
def dequantize(node: Node, context: Context) -> Fact:
    return Fact(node.inputs[1].fact.dtype, node.inputs[0].fact.shape)


@contrib_rule("QAttention")
def quantized_attention(node: Node, context: Context) -> Fact:
    data, weights, bias = (value.fact for value in node.inputs[:3])
    batch, length, _ = data.dims
    return bias.with_shape((batch, length, floordiv(weights.dims[1], 3)))


contrib_rule("FusedGemm")(gemm)
contrib_rule("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "RotaryEmbedding")(like_first_input)
contrib_rule("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax")(like_first_input)


@foreign_rule("", "LayerNormalization", "SimplifiedLayerNormalization")
def normalization(node: Node, context: Context) -> Fact:
    """onnxruntime has these in the standard domain, the first of them before opset 17."""
    data, scale = (value.fact for value in node.inputs[:2])
    return Fact(data.dtype if data.dtype == scale.dtype else dtypes.UNKNOWN, data.shape)


@contrib_rule("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_normalization(node: Node, context: Context) -> list[Fact]:
    data = like_first_input(node, context)
    return [data, Fact(), Fact(), data]


@contrib_rule("EmbedLayerNormalization")
def embedding(node: Node, context: Context) -> list[Fact]:
    (batch, length), table = node.inputs[0].fact.dims, node.inputs[2].fact
    embedded = table.with_shape((batch, length, table.dims[1]))
    return [embedded, Fact(dtypes.INT32, (batch,)), embedded]


@contrib_rule("QLinearAdd", "QLinearMul")
def quantized_arithmetic(node: Node, context: Context) -> Fact:
    left, right = node.inputs[0].fact, node.inputs[3].fact
    return left.with_shape(context.broadcast(left.dims, right.dims))


@contrib_rule("FusedMatMul", "DynamicQuantizeMatMul", "MatMulIntegerToFloat")
def matmul(node: Node, context: Context) -> Fact:
    if node.attribute("transBatchA") or node.attribute("transBatchB"):
        raise Unknown
    left, right = _matrices(node, 0, "transA"), _matrices(node, 1, "transB")
    typed_as = 2 if node.op_type == "MatMulIntegerToFloat" else 0
    return node.inputs[typed_as].fact.with_shape(product_shape(left, right, context))


def _matrices(node: Node, index: int, flag: str) -> Shape:
    *batch, rows, columns = node.inputs[index].fact.dims
    return (*batch, columns, rows) if node.attribute(flag) else (*batch, rows, columns)


@contrib_rule("MatMulNBits", "MatMulBnb4")
def packed_matmul(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    *rows, _ = data.dims
    return data.with_shape((*rows, _count(node, "N")))


@contrib_rule("DynamicQuantizeLSTM")
def quantized_lstm(node: Node, context: Context) -> list[Fact]:
    data, hidden = node.inputs[0].fact, _count(node, "hidden_size")
    (steps, batch, _), (directions, _, _) = data.dims, node.inputs[1].fact.dims
    state = data.with_shape((directions, batch, hidden))
    return [data.with_shape((steps, *state.dims)), state, state]


@contrib_rule("Attention")
def projecting_attention(node: Node, context: Context) -> Fact:
    data, weights = (value.fact for value in node.inputs[:2])
    batch, length, _ = data.dims
    sizes = integers(node.attribute("qkv_hidden_sizes", ()))
    width = context.size(sizes[2]) if sizes else floordiv(weights.dims[1], 3)
    return data.with_shape((batch, length, width))


@contrib_rule("MultiHeadAttention")
def multi_head_attention(node: Node, context: Context) -> Fact:
    query, _, values = (value.fact for value in node.inputs[:3])
    (batch, length, _), (_, _, width) = query.dims, values.dims
    return query.with_shape((batch, length, width))


@contrib_rule("GroupQueryAttention")
def group_query_attention(node: Node, context: Context) -> Fact:
    query = node.inputs[0].fact
    batch, length, width = query.dims
    if node.input(1) is None:  # the query is packed with the keys and the values
        heads = _count(node, "num_heads")
        width = floordiv(width, heads + 2 * _count(node, "kv_num_heads")) * heads
    return query.with_shape((batch, length, width))
