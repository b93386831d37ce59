"""The tracks of matrix products, recurrent layers and attention."""

from collections.abc import Iterator

from ...._graph import Node, Unknown, einsum_labels
from ...._shapes import Context
from .tracks import Track, Tracks, from_the_back, tracks_of

# Of the inputs of onnxruntime's ops, how many lead with the batch, and how many are understood.
_CONTRIB = {
    "com.microsoft::Attention": (1, 3),
    "com.microsoft::MultiHeadAttention": (3, 4),
    "com.microsoft::MatMulNBits": (1, 6),
    "com.microsoft::MatMulBnb4": (1, 3),
    "com.microsoft::FusedConv": (1, 3),
    "com.microsoft::QLinearAveragePool": (1, 5),
    "com.microsoft::QLinearGlobalAveragePool": (1, 5),
    "com.microsoft::QLinearLeakyRelu": (1, 5),
    "com.microsoft::QLinearSigmoid": (1, 5),
    **{f"com.microsoft::{kind}Gelu": (1, 2) for kind in ("", "Bias", "Fast", "Quick")},
}


@tracks_of("MatMul", "MatMulInteger", "QLinearMatMul")
def _matmul(node: Node, context: Context) -> Iterator[Track]:
    pair = (0, 3) if node.op == "QLinearMatMul" else (0, 1)
    left, right = (node.inputs[position].fact.rank for position in pair)
    if any(v.fact.rank > 1 for at, v in enumerate(node.inputs) if at not in pair and not v.absent):
        raise Unknown  # scales or zero points with axes of their own
    stacks = max(left, right, 2) - 2
    for axis in range(stacks):
        back = stacks + 2 - axis
        ranks = zip(pair, (left, right), strict=True)
        yield Track({at: rank - back for at, rank in ranks if rank >= back}, axis, pair)
    if left > 1:
        yield Track({0: left - 2}, stacks)
    if right > 1 and node.op == "MatMul":
        yield Track({1: right - 1}, node.output.fact.rank - 1)


@tracks_of(*_CONTRIB)
def _contrib(node: Node, context: Context) -> Tracks:
    batched, known = _CONTRIB[node.op]
    if node.inputs[0].fact.rank < 2 or not all(value.absent for value in node.inputs[known:]):
        raise Unknown
    return [Track(dict.fromkeys(range(batched), 0), 0)]


@tracks_of("com.microsoft::SkipLayerNormalization")
@tracks_of("com.microsoft::SkipSimplifiedLayerNormalization")
def _skip_normalization(node: Node, context: Context) -> Tracks:
    if {value.fact.rank for value in node.inputs[:2]} != {3}:
        raise Unknown
    return [Track({0: 0, 1: 0}, 0)]


@tracks_of("com.microsoft::QLinearAdd", "com.microsoft::QLinearMul")
def _quantized_arithmetic(node: Node, context: Context) -> Tracks:
    axes = range(node.output.fact.rank)
    return [Track(from_the_back(node, axis, (0, 3)), axis, (0, 3)) for axis in axes]


@tracks_of("com.microsoft::QGemm")
def _quantized_gemm(node: Node, context: Context) -> Tracks:
    return [Track({0: int(bool(node.attribute("transA")))} | from_the_back(node, 0, [6]), 0, (6,))]


@tracks_of("ai.onnx.ml::LinearClassifier", "ai.onnx.ml::LinearRegressor", "ai.onnx.ml::Imputer")
@tracks_of("ai.onnx.ml::SVMClassifier", "ai.onnx.ml::SVMRegressor", "ai.onnx.ml::Normalizer")
@tracks_of("ai.onnx.ml::TreeEnsembleClassifier", "ai.onnx.ml::TreeEnsembleRegressor")
@tracks_of("ai.onnx.ml::TreeEnsemble", "ai.onnx.ml::Scaler", "ai.onnx.ml::Binarizer")
def _by_sample(node: Node, context: Context) -> Tracks:
    return [Track({0: 0}, 0)] if node.inputs[0].fact.rank == 2 else []


@tracks_of("Gemm", "com.microsoft::FusedGemm")
def _gemm(node: Node, context: Context) -> Tracks:
    rows = {0: int(bool(node.attribute("transA")))} | from_the_back(node, 0, [2])
    columns = {1: int(not node.attribute("transB"))} | from_the_back(node, 1, [2])
    return [Track(rows, 0, (2,)), Track(columns, 1, (2,))]


@tracks_of("Einsum")
def _einsum(node: Node, context: Context) -> Iterator[Track]:
    terms, output = einsum_labels(node)
    for axis, label in enumerate(output):
        if all(term.count(label) < 2 for term in terms):  # else it is a diagonal
            yield Track({at: t.index(label) for at, t in enumerate(terms) if label in t}, axis)


@tracks_of("RNN", "GRU", "LSTM")
def _recurrent(node: Node, context: Context) -> Tracks:
    if node.attribute("layout"):
        return [Track(dict.fromkeys((0, 4, 5, 6), 0), 0)]
    return [Track({0: 1, 4: 0, 5: 1, 6: 1}, (2, 1, 1))]


@tracks_of("Attention")
def _attention(node: Node, context: Context) -> Tracks:
    mask = node.input(3)
    masked = [3] if mask and mask.fact.rank == 4 else []
    return [Track(dict.fromkeys((0, 1, 2, *masked, 4, 5, 6), 0), 0, masked)]


@tracks_of("RotaryEmbedding")
def _rotary(node: Node, context: Context) -> Tracks:
    return [Track(dict.fromkeys((0, 3) if node.input(3) else (0, 1, 2), 0), 0)]
