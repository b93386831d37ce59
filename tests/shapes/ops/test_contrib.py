"""The shape rules of onnxruntime's own ops, against onnxruntime."""

import numpy as np
import onnx
import pytest
from facts import assert_true_facts, inferred
from helpers import ops, parse, random_feed, run, simplified

import onnxfold
from onnxfold._shapes import SHAPE_RULES

WEIGHTS = {
    "v": (16,),
    "w": (16, 48),
    "wide": (16, 64),
    "bias": (48,),
    "wide_bias": (64,),
    "kernel": (4, 2, 3),
    "table": (9, 16),
    "angles": (9, 4),
    "scales": (6,),
    "s": np.float32(0.5),
    "z": np.uint8(1),
    "q": np.ones((16, 6), np.uint8),
    "packed": np.ones((6, 1, 8), np.uint8),
    "nibbles": np.ones(48, np.uint8),
    "gates": np.ones((2, 16, 12), np.uint8),
    "loops": np.ones((2, 3, 12), np.uint8),
    "s2": (2,),
    "z2": np.uint8([1, 1]),
    "first": np.int64([0]),
    "last": np.int32([2, 2]),
    "total": np.int32(3),
}
X, BYTES = "float[N,S,16] x", "uint8[N,S,16] x"
GROUPED = "y, k, c = GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(x, %s, last, total)"
# Inputs, and a node in which the op's name lacks its domain.
CASES = [
    (X, "y = Gelu(x)"),
    (X, "y = QuickGelu(x)"),
    (X, "y = FastGelu(x, v)"),
    (X, "y = BiasGelu(x, v)"),
    (X, "y = RotaryEmbedding<num_heads = 2>(x, first, angles, angles)"),
    (X, "y = LayerNormalization(x, v)"),
    (X, "y = SimplifiedLayerNormalization(x, v)"),
    (X + ", float[S,16] r", 'y, "", "", t = SkipLayerNormalization(x, r, v)'),
    (X, 'y, "", "", t = SkipSimplifiedLayerNormalization(x, x, v)'),
    ("int32[N,S] x", 'y, m, t = EmbedLayerNormalization(x, "", table, table, "", v, v)'),
    (BYTES, "y = QLinearSigmoid(x, s, z, s, z)"),
    (BYTES, "y = QLinearLeakyRelu(x, s, z, s, z)"),
    (BYTES, "y = QLinearSoftmax<opset = 13>(x, s, z, s, z)"),
    (BYTES + ", uint8[4,1,1,1] r", "y = QLinearAdd(x, s, z, r, s, z, s, z)"),
    (BYTES + ", uint8[S,1] r", "y = QLinearMul(r, s, z, x, s, z, s, z)"),
    (BYTES, "y = QLinearAveragePool<kernel_shape = [3], strides = [2]>(x, s, z, s, z)"),
    (BYTES, "y = QLinearGlobalAveragePool(x, s, z, s, z)"),
    (BYTES, "y = QLinearGlobalAveragePool<channels_last = 1>(x, s, z, s, z)"),
    (BYTES + ", uint8[N,L,16] r", "y = QLinearConcat<axis = -2>(s, z, x, s, z, r, s, z)"),
    (BYTES + ", bool[4,1,1,1] r", "y = QLinearWhere(r, x, s, z, x, s, z, s, z)"),
    ("uint8[N,16] x", "y = QGemm(x, s, z, q, s, z)"),
    ("uint8[N,6] x", 'y = QGemm<transB = 1>(x, s, z, q, s, z, "", s, z)'),
    (X, "y = QuantizeLinear(x, s, z)"),
    (BYTES, "y = DequantizeLinear(x, s, z)"),
    (BYTES, "y = QAttention<num_heads = 2>(x, q, scales, s, s)"),
    (X, "y = MatMulBnb4<K = 16, N = 6, block_size = 16, quant_type = 1>(x, nibbles, scales)"),
    (X, "y = FusedMatMul(x, w)"),
    (X, "y = FusedMatMul<transB = 1>(x, table)"),
    (X, "y = FusedMatMul<transA = 1>(x, x)"),
    (X, "y = DynamicQuantizeMatMul(x, q, s)"),
    (BYTES, "y = MatMulIntegerToFloat(x, q, s, s)"),
    (X, "y = MatMulNBits<K = 16, N = 6, bits = 4, block_size = 16>(x, packed, scales)"),
    ("float[N,16] x", 'y = FusedGemm<transB = 1, activation = "Relu">(x, table)'),
    ("float[N,2,S] x", 'y = FusedConv<pads = [2, 1], activation = "Relu">(x, kernel)'),
    (
        X,
        'y, h, c = DynamicQuantizeLSTM<hidden_size = 3, direction = "bidirectional">'
        '(x, gates, loops, "", "", "", "", "", s2, z2, s2, z2)',
    ),
    (X, "y = Attention<num_heads = 2>(x, w, bias)"),
    (X, "y = Attention<num_heads = 2, qkv_hidden_sizes = [8, 8, 48]>(x, wide, wide_bias)"),
    (X + ", float[N,L,16] k, float[N,L,6] r", "y = MultiHeadAttention<num_heads = 2>(x, k, r)"),
    ("float[2,3,32] x, float[2,3,16] r", GROUPED % 'r, r, "", ""'),
    ("float[2,3,64] x", GROUPED % '"", "", "", ""'),
]


def build(inputs, node):
    model = parse(f"({inputs}) => (y) {{ {node} }}", 16, **WEIGHTS)
    (node,) = model.graph.node
    node.domain = "" if f"::{node.op_type}" in SHAPE_RULES else "com.microsoft"
    if node.op_type != "GroupQueryAttention":  # the size of its cache is not claimed
        model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in node.output[1:] if n)
    return model


@pytest.mark.parametrize(("inputs", "node"), CASES)
def test_every_size_is_derived_and_true(inputs, node):
    model = build(inputs, node)
    facts = inferred(model)
    for sizes in ((2, 3, 5), (1, 7, 1)):
        feed = random_feed(model, sizes)
        outputs = run(model, **feed)
        assert assert_true_facts(facts, feed, outputs) == sum(each.ndim for each in outputs)
    assert all(v.fact.dtype and "?" not in repr(v.fact) for v in facts.model.graph.outputs)


def test_every_rule_has_a_case():
    met = {f"{n.domain}::{n.op_type}" for case in CASES for n in build(*case).graph.node}
    assert met == {op for op in SHAPE_RULES if "::" in op and not op.startswith("ai.onnx.ml")}


@pytest.mark.parametrize(
    "node",
    [
        "y = FusedMatMul(x)",
        "y = FusedMatMul<transBatchA = 1>(x, x)",
        'y = MatMulNBits<N = "six">(x)',
        "y = Attention<qkv_hidden_sizes = [1.5, 1.5, 1.5]>(x, w)",
        'y = FusedConv<strides = "two">(x, kernel)',
        "y = FusedConv<pads = [0.5, 0.5]>(x, kernel)",
        "y = FusedConv<group = 0.5>(x, kernel)",
    ],
)
def test_nothing_is_claimed_of_an_odd_node(node):
    assert inferred(build("float[N,2,16] x", node)).model.graph.outputs[0].fact.shape is None


FLATTEN = """(float[N,16] x) => (float[N,?] y) <int64[1] rest = {-1}> {
    g = %s(x)  n = Shape<end = 1>(g)  target = Concat<axis = 0>(n, rest)
    r = Reshape(g, target)  y = %s(r) }"""


def test_shape_chains_behind_them_fold():
    assert ops(simplified(FLATTEN % ("com.microsoft.Gelu", "Tanh"))) == ["Gelu", "Tanh"]
    assert "Shape" in ops(onnxfold.simplify(parse(FLATTEN % ("vendor.Gelu", "Tanh"))).model)


def test_they_are_run_and_not_guessed_beside_an_unknown_op():
    report = onnxfold.simplify(parse(FLATTEN % ("com.microsoft.Gelu", "vendor.Odd"))).report
    assert (report.verification.verdict, report.undone) == ("verified", ())
    assert "(Odd)" in report.verification.reason


def test_they_are_neither_folded_nor_merged():
    text = """(float[16] x) => (float[16] y) {
        a = com.microsoft.Gelu(v)  b = com.microsoft.Gelu(v)  y = Sum(x, a, b) }"""
    assert ops(simplified(text, weights={"v": (16,)})) == ["Gelu", "Gelu", "Sum"]
