"""Lowerings of onnxruntime's normalisations, and of what it fuses in front of them."""

from ...._graph import Node, Value, dtypes
from ...._rewrite.patch import Patch
from .declaring import contrib_lowering, plus, standard

_EPSILON = 1e-12  # of the fused ops


@contrib_lowering(
    "LayerNormalization",
    "SimplifiedLayerNormalization",
    domain="",
    inputs=3,
    attributes="axis epsilon stash_type",
)
def standardize_normalization(b: Patch, node: Node) -> Value | None:
    """onnxruntime's normalisations in the default domain are Layer- and RMSNormalization."""
    if node.inputs[0].fact.dtype != node.inputs[1].fact.dtype:
        return None  # the result has the type of the scale
    return standard(b, _standard_op(node), *node.inputs, **node.attributes)


@contrib_lowering(
    "SkipLayerNormalization",
    "SkipSimplifiedLayerNormalization",
    inputs=5,
    outputs=(0, 3),
    attributes="epsilon",
)
def expand_skip_normalization(b: Patch, node: Node) -> list[Value]:
    """SkipLayerNormalization and its simplified form are Adds and a normalisation."""
    op = _standard_op(node)
    shift, bias = (None, node.input(3)) if op == "RMSNormalization" else map(node.input, (3, 4))
    total = plus(b, b.Add(*node.inputs[:2]), bias)
    parameters = [node.inputs[2], shift] if shift else [node.inputs[2]]
    y = standard(b, op, total, *parameters, epsilon=node.attribute("epsilon", _EPSILON))
    return [y, Value.omitted(), Value.omitted(), total]


@contrib_lowering(
    "EmbedLayerNormalization", inputs=9, outputs=(0, 1, 2), attributes="epsilon mask_index_type"
)
def expand_embedding(b: Patch, node: Node) -> list[Value]:
    """EmbedLayerNormalization is a sum of Gathers and a LayerNormalization."""
    tokens, _, words, places, segments, scale, shift = node.inputs[:7]
    total = b.Gather(places, node.input(8) or b.positions(tokens, 1))
    total = b.Add(b.Gather(words, tokens), total)
    if segment_ids := node.input(1):
        total = b.Add(total, b.Gather(segments, segment_ids))
    epsilon = node.attribute("epsilon", _EPSILON)
    y = standard(b, "LayerNormalization", total, scale, shift, epsilon=epsilon)
    mask = node.input(7) or b.Mul(tokens, 0)
    lengths = b.ReduceSum(b.cast(b.Equal(mask, 1), dtypes.INT32), axes=[1], keepdims=0)
    return [y, lengths, total]


def _standard_op(node: Node) -> str:
    return "RMSNormalization" if "Simplified" in node.op_type else "LayerNormalization"
