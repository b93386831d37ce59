"""Near misses and hits at the edges of the lowerings, one for each guard."""

# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import random_feed
from onnx.helper import make_sparse_tensor
from onnx.numpy_helper import from_array
from rows import FIELDS, branches, model_of, row
from rule_checks import Example, keeps, lowers

from onnxfold._graph import dtypes

X, IMAGE, TOKENS = "float[2,4] x", "float[1,1,4,4] x", "float[1,2,4] x"
NONE = {"e": np.zeros(0, np.float32)}
LINEAR, COORDINATES = 'mode = "linear"', "coordinate_transformation_mode"
CROP = f'{COORDINATES} = "tf_crop_and_resize", extrapolation_value = 7.5'
WITHIN = 'keep_aspect_ratio_policy = "not_larger"'
UNTYPED = "v = vendor.Op(x) u = Reshape(v, [1,2,4])"
BYTES = {"w": np.full((4, 2), 3, np.uint8), "o": np.uint8(1)}
GRU, SIDES = {"w": (2, 6, 4), "r": (2, 6, 2)}, 'hidden_size = 2, direction = "bidirectional"'
UNLIKE = 'activations = ["HardSigmoid", "Tanh", "Sigmoid", "Tanh"]'
SPARSE = make_sparse_tensor(from_array(np.float32([2]), "w"), from_array(np.int64([1])), [2, 4])
LARGE = [{"x": np.uint8([[200, 3, 100, 255]] * 2)}]


def computes_bytes(node):
    return any(v.fact.dtype == dtypes.UINT8 and v.producer for v in (*node.inputs, *node.outputs))


def reading(op, dtype):
    return {"illegal": lambda node: node.op == op and node.inputs[0].fact.dtype == dtype}


def at_input(op):
    return {"illegal": lambda node: node.op == op and not node.inputs[0].producer}


def holding(op):
    return {"illegal": lambda node: node.op == "Loop" and any(n.op == op for n in node.walk())}


def having(name):
    return {"illegal": lambda node: bool(node.attribute(name))}


def loop(state, start, body, outputs):
    return f"""Loop(n, "", {start}) <body = b (int64 i, bool go, {state})
        => (bool on, {outputs}) {{ on = Identity(go)   {body} }}>"""


def guarded_rows(kind, zero):
    body = "p = Softmax(x) n = IsNaN(p) y = Where(n, zero, p)"
    return row("guard-rows-before-softmax", f"{kind}[2,4] x", body, 17, {"zero": zero})


def beside(inputs, work, opset=17, **weights):
    """The work, which gives w, is all that could fail. It is in the branch that is not taken."""
    then = f"{work} f = Cast<to = 1>(w) t = ReduceSum<keepdims = 0>(f)"
    body = "y = If(c) " + branches(then, "t = Cast<to = 1>(c)")
    untaken = random_feed(model_of(inputs, "y = Identity(x)"), (3, 2)) | {"c": np.array(False)}
    return row("run-both-branches", f"{inputs}, bool c", body, opset, weights, feeds=[untaken])


def pasting(resize, kind="float"):
    body = f"""sizes = Concat<axis = 0>([2], width) by = Cast<to = 1>(width)
        scales = Concat<axis = 0>([1.0], by) big = {resize}
        wide = Concat<axis = 1>(big, x) next = Slice(wide, [0], [4], [1])"""
    feeds = [{"x": np.eye(2, 4, dtype="f" if kind == "float" else kind), "width": np.array([7]), "n": np.array(1)}]  # fmt: skip
    return row(
        "trace-back-varying-sizes",
        f"{kind}[2,4] x, int64[1] width, int64 n",
        "y = " + loop(f"{kind}[?,?] s", "x", body, f"{kind}[?,?] next"),
        18,
        feeds=feeds,
        **holding("Resize"),
    )


def suppressing(kept):
    selecting = f"p = NonMaxSuppression(x, s, [3]) {kept}"
    body = "n = Size(x) c = Equal(n, #0) y = If(c) " + branches("t = Identity(none)", selecting)
    return row("drop-no-boxes-branch", "float[1,N,4] x, float[1,1,N] s", body, 17, {"none": np.zeros(0, np.int64)})  # fmt: skip


# fmt: off
NEAR_MISSES = [
    row("linear-resize-as-gathers", IMAGE, f"y = Resize<{LINEAR}>(x, , [1,1,1.2,1.2])"),
    row("steps-as-gather", "float[5] x", "y = Slice(x, [3], [END], [0], [-1])"),
    row("share-constant-across-batch", "float[2,1] x", "y = Div(x, w)", 17, {"w": np.float32([[0], [-0.0]])}, illegal=lambda node: node.op == "Div" and node.inputs[1].fact.size == 2),
    row("pad-before-average", TOKENS, 'y = AveragePool<kernel_shape = [3], auto_pad = "SAME_UPPER", pads = [0,0]>(x)', **having("pads")),
    row("multiply-vector-as-row", "float[1,4] x", "y = MatMul(x, w)", 17, {"w": (4, 2)}, **at_input("MatMul")),
    row("centre-quantized-weight", X, "d = DequantizeLinear(w, #0.5) y = Add(x, d)", 17, {"w": np.uint8([1, 2, 3, 200])}, **reading("DequantizeLinear", dtypes.UINT8)),
    pasting(f"Resize<{LINEAR}, {WITHIN}>(x, , , sizes)"),
    pasting(f"Resize<{LINEAR}>(x, , scales)"),
    beside("float[1,2,1] x", "w = MaxPool<kernel_shape = [2]>(x)"),
    beside("float[4] x", "w = Dropout(x, #0.0, c)"),
    beside("float[4] x", "s = Cast<to = 8>(x) d = Concat<axis = 0>(s, word) w = Cast<to = 1>(d)", word=np.array(["no number"], object)),
    beside("int64[4] x", "w = Div(x, #-1)"),
    beside("float[4] x", "w = MatMul(x, x)"),
    beside("float[2,1,2] x, float[N,2,3] k", "w = MatMul(x, k)"),
    beside("float[1,2,5] x, float[3,N,2] k", "w = Conv(x, k)"),
    beside(f"{TOKENS}, int32[2] lengths", "w = RNN<hidden_size = 1>(x, k, r, , lengths)", k=(1, 1, 4), r=(1, 1, 1)),
    beside("float[1,2,4] x, float[1,1,N] k", "w = RNN<hidden_size = 1>(x, k, r)", r=(1, 1, 1)),
    beside("float[N,2,4] x", "w = RNN<hidden_size = 1>(x, k, r)", k=(1, 1, 4), r=(1, 1, 1)),
    beside("float[4,2] x", 'w = Pad<mode = "reflect">(x, [3,0], , [1])', 18),
    beside("float[1,N,4] x, float[1,1,N] s", "w = NonMaxSuppression(x, s, [3], #2.0)"),
    beside("float[1,1,4] x, int64[3] times", "w = Tile(x, times)"),
    beside(f"{IMAGE}, float[4] roi", f"w = Resize<{CROP}>(x, roi, , [1,1,2,2])"),
    pasting(f"Resize<{LINEAR}>(x, , , sizes)", "uint8"),
    pasting(f"Resize<{LINEAR}, axes = [0,1]>(x, , , sizes)"),
    row("cast-at-source", X, "m0 = Less(x, #0.0) " + " ".join(f"b{i} = Less(x, #{i}.5) m{i + 1} = Xor(m{i}, b{i})" for i in range(33)) + " y = Cast<to = 1>(m33)", illegal=lambda node: node.op == "Xor" or bool(node.inputs[0].made_by("Xor"))),
    row("run-both-branches", "bool[2,3] x, bool c", "y = If(c) " + branches("t = Not(x)", "t = Transpose(x)")),
    row("pad-then-trim", "float[2,N] x", "n = Shape<start = 1>(x) m = Sub([5], n) p = Concat<axis = 0>([0,0], m, [0]) y = Pad(x, p, , [1,0])", 18, illegal=lambda node: node.op == "Pad" and not node.inputs[1].fact.as_tensor()),
    row("wrap-as-gather", X, 'y = Pad<mode = "wrap">(x, [1,0,1,0], , [1,0])', 19),
    row("expand-projecting-attention", f"{TOKENS}, float[2,1,2,3,2] past", "y, now = com.microsoft.Attention<num_heads = 2>(x, w, b, , past)", 17, {"w": (4, 12), "b": (12,)}),
    row("expand-multi-head-attention", "float[1,2,4] x, float[1,1,4,4] k", "a = com.microsoft.MultiHeadAttention<num_heads = 1>(x, k, k, b) c = Cast<to = 1>(a) y = Reshape(c, [8])", 17, {"b": (12,)}),
    row("unpack-matmul-weights", "float[1,32] x", "y = com.microsoft.MatMulNBits<K = 32, N = 1, bits = 4, block_size = 16>(x, q, [1.0,9.0], , groups)", 17, {"q": np.ones((1, 2, 8), np.uint8), "groups": np.int32([1, 0] * 16)}),
    row("dequantize-in-floats", "int8[2,4] x", "y = DequantizeLinear<block_size = 2>(x, s)", 21, {"s": (2, 2)}),
    suppressing("t = ReduceMax<axes = [1], keepdims = 0>(p)"),
    suppressing("g = Concat<axis = 0>(p, p) t = Gather<axis = 1>(g, #2)"),
    suppressing("g = Transpose(p) t = Gather(g, #2)"),
    guarded_rows("float", np.zeros((1, 1, 1), np.float32)),
    guarded_rows("double", np.float64(0)),
    *(row("cast-at-source", "uint8[2,4] x", f"s = {op} y = Cast<to = 1>(s)", illegal=computes_bytes, feeds=LARGE) for op in ("Add(x, x)", "Mul(x, x)")),
    row("look-up-by-matmul", "int64[2] x", "i = Mul(x, x) y = Gather(words, i)", 17, {"words": np.array([["a"], ["b"]], object)}),
    row("stack-growing-state", f"{X}, int64 n", "y, z = " + loop("float[?,4] s", "x", "next = Concat<axis = 0>(s, x)", "float[?,4] next, float[?,4] next"), **holding("Concat")),
    row("stack-growing-state", f"{X}, int64 n", "y = " + loop("float[?,4] s", "x", "next = Concat<axis = 0>(s, none)", "float[?,4] next"), 17, {"none": (0, 4)}, skip=["drop-empty-parts"], **holding("Concat")),
    row("measure-sequence", f"{X}, int64 n", "q = SequenceConstruct(x) r = SequenceErase(q, n) s = SequenceInsert(r, x) y = SequenceLength(s)", feeds=[{"x": np.ones((2, 4), np.float32), "n": np.array(0)}]),
    row("measure-sequence", f"{X}, int64 n", "e = SequenceEmpty() q = " + loop("seq(float[2,4]) s", "e", "first = SequenceInsert(s, x) next = SequenceInsert(first, x)", "seq(float[2,4]) next") + " y = SequenceLength(q)", feeds=[{"x": np.ones((2, 4), np.float32), "n": np.array(3)}]),
    row("map-known-sequence", X, "q = SequenceConstruct(x, x) m = SequenceMap(q) <body = b (float[2,4] item) => (float[2,4] r) { r = RandomUniformLike<high = 0.0>(item) }> a = SequenceAt(m, #0) b = Cast<to = 1>(a) y = Reshape(b, [8])"),
    row("transpose-in-steps", X, "e = Slice(x, [0], [0]) y = Transpose(e)", skip=["fold-shapes"]),
    row("widen-integers", "uint8[1,1,4,4] x", f"y = Resize<{CROP}>(x, [0,0,0,0,1,1,2,2.0], , [1,1,3,3])", **reading("Resize", dtypes.UINT8)),
    row("expand-batch-normalization", X, "y, a, b, c, d = BatchNormalization(x, s, s, s, s)", 9, {"s": (4,)}),
    row("expand-training-batch-normalization", X, "y = BatchNormalization(x, s, s, s, s)", 15, {"s": (4,)}),
    row("reshape-like-source", X, "y = Reshape(x, [4,2])"),
    row("reshape-like-source", TOKENS, "n = InstanceNormalization(x, s, s) y = Reshape(n, [4,2])", 17, {"s": (2,)}),
    row("pad-before-average", IMAGE, "y = AveragePool<kernel_shape = [2,2]>(x)"),
    row("unpool-as-scatter", "float[1,1,2] x", "y = MaxUnpool<kernel_shape = [2], strides = [2], pads = [1,0]>(x, i)", 17, {"i": [[[0, 2]]]}),
    row("split-directions", TOKENS, 'y = GRU<hidden_size = 2, activations = ["Sigmoid", "Relu"]>(x, w, r)', 17, {"w": (1, 6, 4), "r": (1, 6, 2)}, illegal=lambda node: len(node.attribute("activations", ())) == 2),
    row("split-directions", TOKENS, f"y = GRU<{SIDES}, {UNLIKE}, activation_beta = [0.1]>(x, w, r)", 17, GRU, illegal=lambda node: node.attribute("direction") == "bidirectional"),
    row("linear-resize-as-gathers", IMAGE, f"y = Resize<{LINEAR}>(x, [1,1,2,2.0])", 10),
    row("linear-resize-as-gathers", IMAGE, f"y = Resize<{LINEAR}, axes = [3,2]>(x, , [2,1.5])", 18),
    row("linear-resize-as-gathers", "float[4,6] x", f"y = Resize<{LINEAR}, {WITHIN}>(x, , , [5,9])", 18),
    row("resize-last-axes", IMAGE, "y = Resize(x, , , [1,2,4,4])", **at_input("Resize")),
    row("resize-last-axes", IMAGE, "y = Resize(x, e, e, [1,2,4,4])", 11, NONE, **at_input("Resize")),
    row("resize-last-axes", IMAGE, "y = Resize<axes = [2,3]>(x, , [2,1.0])", 18, **at_input("Resize")),
    row("resize-last-axes", IMAGE, f"y = Resize<{CROP}>(x, [0,0,0,0,1,1,0.5,1], [1,1,2,1.0])", **at_input("Resize")),
    row("resize-by-half-pixels", IMAGE, f'y = Resize<{LINEAR}, {COORDINATES} = "tf_half_pixel_for_nn", nearest_mode = "floor">(x, e, [1,1,2,2.0])', 11, NONE, illegal=lambda node: node.attribute("nearest_mode") == "floor"),
    row("resize-by-measured-weights", IMAGE, f"y = Resize<{CROP}>(x, [0,0,0,0,1,1,0.5,1], , [1,1,4,4])"),
    row("resize-by-measured-weights", X, "y = Resize<axes = [0,1]>(x, , , [3,6])", 18),
    row("resize-by-measured-weights", X, f"y = Resize<{WITHIN}>(x, , , [5,9])", 18),
    row("counter-as-scalar", "float s, float[3] x", "y = Scan<num_scan_inputs = 1, body = b (float sum, float item) => (float next) { next = Add(sum, item) }>(s, x)", **at_input("Add")),
    row("repeat-constant-matrices", "float[4,4,4,4] x", "y = MatMul(x, w)", 17, {"w": (4,)}),
    row("truncate-before-cast", X, "y = Cast<to = 8>(x)", **at_input("Cast")),
    row("centre-quantized-weight", X, "d = DequantizeLinear(w, #0.5) y = Add(x, d)", 17, {"w": np.int32([1, 2, 3, 4])}),
    row("centre-quantized-pair", "uint8[4] x", "y = DequantizeLinear(x, #0.5, o)", 17, {"o": np.uint8(128)}),
    row("centre-quantized-pair", X, "q = QuantizeLinear(x, #0.5) y = DequantizeLinear(q, #0.5)"),
    row("dequantize-before-gather", "int8[2,4] x", "g = Gather(x, #1) y = DequantizeLinear(g, #0.5)"),
    row("multiply-vector-as-row", "float[4] x", "y = MatMul(x, x)", **at_input("MatMul")),
    row("show-demanded-size", "float[1,M,3] x, float[N,1,2] w", "y = ConvTranspose(x, w)", sizes=[(2,)], **at_input("ConvTranspose")),
]

# onnxruntime cannot run these, or cannot show their values.
CANNOT_RUN = [
    beside("float[1,N,4] x, float[1,N] s", "w = NonMaxSuppression(x, s, [3])"),
    beside(X, "w = Gemm<transB = 1>(x, x, k)", k=(1, 1, 1)),
    row("sparse-as-dense", f"{X}, float[2,4] w", "y = Add(x, w)", 17, {"w": SPARSE}, illegal=lambda node: any(each.stored is not None for each in node.inputs)),
    row("truncate-before-cast", X, "h = Cast<to = 16>(x) y = Cast<to = 1>(h)", **at_input("Cast")),
    beside(TOKENS, "w = RNN<hidden_size = 1, layout = 1>(x, k, r)", k=(1, 1, 4), r=(1, 1, 1)),
    row("expand-fused-gemm", X, 'y = com.microsoft.FusedGemm<activation = "Unheard", transB = 1>(x, x)'),
    row("dequantize-in-floats", X, "q = QuantizeLinear<output_dtype = 22>(x, #0.1) y = DequantizeLinear(q, #0.1)", 21),
    row("shift-as-product", "int32[2] x", 'y = BitShift<direction = "RIGHT">(x, k)', 17, {"k": np.int32(1)}),
    row("expand-batch-normalization", X, f"{UNTYPED} y = BatchNormalization(u, s, s, s, s)", 15, {"s": (2,)}),
    row("spell-out-zero-state", X, f"{UNTYPED} y = GRU<{SIDES}>(u, w, r)", 17, GRU, illegal=lambda node: not node.input(5)),
    row("expand-quick-gelu", X, "y = com.microsoft.QuickGelu(x, x)"),
    row("dequantize-in-floats", "int8[4] x", "y = DequantizeLinear<output_dtype = 10>(x, #0.5)", 23),
    row("quantized-product-in-floats", "uint8[2,4] x", "y = QLinearMatMul(x, [0.5,0.25], o, w, #0.5, o, #0.5, o)", 17, BYTES),
    row("quantized-product-in-floats", "uint8[2,4] x", "y = QLinearMatMul(x, h, o, w, h, o, h, o)", 21, BYTES | {"h": np.float16(0.5)}),
    row("infinity-by-order", "bfloat16[2] x", "y = IsInf(x)", 20),
    row("expand-function-body", X, f"{UNTYPED} y = NegativeLogLikelihoodLoss(u, t)", 17, {"t": np.zeros((1, 4), np.int64)}),
    row("fourier-as-matmul", "float[1,3,2] x", "y = DFT<inverse = 1, onesided = 1>(x)"),
    row("split-directions", TOKENS, f"y = GRU<{SIDES}, {UNLIKE}, layout = 1>(x, w, r)", 17, GRU, illegal=lambda node: node.attribute("direction") == "bidirectional"),
    row("spell-out-zero-state", TOKENS, f"y = GRU<{SIDES}, layout = 1>(x, w, r)", 17, GRU, illegal=lambda node: not node.input(5)),
    row("write-out-scan", X, "y = Scan<num_scan_inputs = 1, scan_input_axes = [5], body = b (item) => (out) { out = Neg(item) }>(x)"),
]

HITS = [
    row("pool-as-slices", TOKENS, 'y = MaxPool<kernel_shape = [2], auto_pad = "VALID", pads = [1,1]>(x)'),
    row("linear-resize-as-gathers", IMAGE, f"y = Resize<{LINEAR}>(x, , [1,1,1.2,2])"),
    beside("float[4] x", "w = Div(x, x)"),
    pasting(f"Resize<{LINEAR}>(x, , , sizes)"),
    row("integer-conv-in-floats", "uint8[1,1,4] x", "y = ConvInteger(x, w)", 17, {"w": np.uint8([[[1, 2]]])}),
    row("dequantize-in-floats", X, "q = QuantizeLinear(x, #0.1, o) y = DequantizeLinear(q, #0.1)", 17, {"o": np.uint8(9)}),
    row("run-both-branches", f"{X}, bool c", "y = If(c) " + branches("t = Neg(x)", "t = Abs(x)"), 8),
    row("standardize-rotary-embedding", "float[1,2,N,4] x", "y = com.microsoft.RotaryEmbedding(x, [1], c, c)", 23, {"c": (5, 2)}),
    row("quantized-gemm-in-floats", "uint8[2,4] x", "y = com.microsoft.QGemm(x, #0.5, o, w, #0.5, o)", 17, BYTES),
    row("quantized-product-in-floats", "uint8[2,4] x, uint8 p", "y = QLinearMatMul(x, #0.5, o, w, #0.5, p, #0.25, o)", 17, BYTES),
    row("dequantize-in-floats", X, "q = QuantizeLinear(x, #0.1) y = DequantizeLinear(q, #0.1)"),
    row("dequantize-in-floats", X, "a = Abs(x) q = Cast<to = 2>(a) y = DequantizeLinear(q, #0.1)"),
    row("dequantize-in-floats", "double[4] x", "r = Round(x) c = Clip(r, low, high) q = Cast<to = 2>(c) y = DequantizeLinear(q, #0.1)", 17, {"low": 0.0, "high": 255.0}),
    row("expand-function-body", "float[N,4] x, int64[N] t", 'y = NegativeLogLikelihoodLoss(x, t, "")'),
    row("widen-integers", "int32[4] x", "n = Neg(x) b = Cast<to = 2>(n) y = Add(b, b)", **reading("Add", dtypes.UINT8)),
    row("linear-resize-as-gathers", IMAGE, f"y = Resize<{LINEAR}>(x, , , [1,1,3,7])"),
    row("linear-resize-as-gathers", IMAGE, f"y = Resize<{LINEAR}>(x, e, e, [1,1,3,7])", 11, NONE),
    row("one-axis-at-a-time", X, "y = Slice(x, [1,1], [2,3], [0,1])", illegal=lambda node: node.op == "Slice" and node.inputs[1].fact.size == 2),
]
# fmt: on


@pytest.mark.parametrize(FIELDS, NEAR_MISSES)
def test_a_near_miss(rule, text, opset, weights, options):
    keeps(rule, text, opset, weights, **{"sizes": [(3, 2)]} | options)


@pytest.mark.parametrize(FIELDS, CANNOT_RUN)
def test_what_cannot_run_here_is_left_alone(rule, text, opset, weights, options):
    options = {"keep_initializer_inputs": True} | options
    illegal = options.pop("illegal", None)
    example = Example(rule, False, text, opset, weights, options, illegal)
    assert rule not in example.simplify(run=False).report.rewrites


@pytest.mark.parametrize(FIELDS, HITS)
def test_a_hit(rule, text, opset, weights, options):
    lowers(rule, text, opset, weights, **{"sizes": [(3, 2)]} | options)
