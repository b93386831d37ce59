"""onnxruntime's own ops, which its optimiser and its quantiser write into published models.

They get shapes and nothing more: like any op outside the standard, none is folded or merged.
"""

from collections.abc import Callable, Sequence

from ..._dims import floordiv
from ..._graph import Fact, Node, Shape, Unknown, dtypes, integers
from ..context import Context
from ..registry import ShapeRule, shape_rule
from .elementwise import like_first_input
from .linear import gemm, product_shape
from .spatial import conv


def contrib_rule(*ops: str, domain: str = "com.microsoft") -> Callable[[ShapeRule], ShapeRule]:
    def register(rule: ShapeRule) -> ShapeRule:
        @shape_rule(*(f"{domain}::{op}" for op in ops))
        def guarded(node: Node, context: Context) -> Fact | Sequence[Fact]:
            try:
                return rule(node, context)
            except (IndexError, TypeError, ValueError):  # no schema has checked the node
                raise Unknown from None

        return rule

    return register


def _count(node: Node, name: str) -> int:
    number = node.attribute(name)
    if not isinstance(number, int) or number < 1:
        raise Unknown
    return number


@contrib_rule("FusedConv")
def fused_conv(node: Node, context: Context) -> Fact:
    for name in ("dilations", "pads", "strides"):
        integers(node.attribute(name, ()))
    integers((node.attribute("group", 1),))
    return conv(node, context)


@contrib_rule("FusedGemm")
def fused_gemm(node: Node, context: Context) -> Fact:
    return gemm(node, context)


@contrib_rule("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "RotaryEmbedding")
@contrib_rule("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax")
def pointwise(node: Node, context: Context) -> Fact:
    return like_first_input(node, context)


@contrib_rule("LayerNormalization", "SimplifiedLayerNormalization", domain="")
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


@contrib_rule("MatMulNBits")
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
