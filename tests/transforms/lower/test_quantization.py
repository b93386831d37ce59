import numpy as np
from cases import hit, miss
from helpers import checked, graph, model_of
from onnx.reference import ReferenceEvaluator
from transforms.lower.contrib.models import (
    QUANTIZED,
    RANDOM,
    TOKENS_OF_8,
    WEIGHTS,
    contrib_graph,
    quantized,
)


def cast_levels_body(rounding):
    return f"""r = {rounding}(x)   c = Clip(r, low, high)   a = Add(c, zero)   q = Cast<to = 2>(a)
        y = DequantizeLinear(q, s)"""


def cast_levels_weights(high, zero):
    numbers = {"low": -zero, "high": high, "zero": zero, "s": 0.1}
    return {name: np.float32(each) for name, each in numbers.items()}


def full(*shape):
    return np.full(shape, 255, np.uint8)


X = "float[2,4] x"
ZEROS = {"o": np.uint8(9), "p": np.uint8(3)}
PRODUCT_WEIGHTS = WEIGHTS | {"hundred": np.float32(13.7), "z6": np.full(6, 60, np.uint8)}
BYTES = {"w": np.full((4, 2), 3, np.uint8), "o": np.uint8(1)}


# fmt: off
CASES = [
    hit("dequantize-in-floats", "a pair with different scales",
        contrib_graph(TOKENS_OF_8, f"{QUANTIZED}   y = DequantizeLinear(a, t, z)"), 21,
        WEIGHTS | {"blocks": (2, 6)}, left={"QuantizeLinear": 0, "DequantizeLinear": 0}),
    hit("dequantize-in-floats", "a scale for each channel",
        contrib_graph(TOKENS_OF_8,
            "a = QuantizeLinear(x, s3)   y = DequantizeLinear<axis = -2>(a, s3, z3)"), 21,
        WEIGHTS | {"blocks": (2, 6)}, left={"QuantizeLinear": 0, "DequantizeLinear": 0}),
    hit("dequantize-in-floats", "after a DynamicQuantizeLinear",
        contrib_graph(TOKENS_OF_8,
            "a, r, o = DynamicQuantizeLinear(x)   y = DequantizeLinear(a, r, o)"), 21,
        WEIGHTS | {"blocks": (2, 6)}, left={"QuantizeLinear": 0, "DequantizeLinear": 0}),
    hit("dequantize-in-floats", "a weight with zero points",
        contrib_graph(TOKENS_OF_8, "d = DequantizeLinear(q, s6, z6)   y = MatMul(x, d)"), 21,
        WEIGHTS | {"blocks": (2, 6)}, left={"QuantizeLinear": 0, "DequantizeLinear": 0}),
    hit("dequantize-in-floats", "a weight with a scale for each row",
        contrib_graph(TOKENS_OF_8, "d = DequantizeLinear<axis = 0>(q, v)   y = MatMul(x, d)"), 21,
        WEIGHTS | {"blocks": (2, 6)}, left={"QuantizeLinear": 0, "DequantizeLinear": 0}),
    hit("dequantize-in-floats", "a weight with scales in blocks",
        contrib_graph(TOKENS_OF_8,
            "d = DequantizeLinear<axis = 0, block_size = 5>(q, blocks)   y = MatMul(x, d)"), 21,
        WEIGHTS | {"blocks": (2, 6)}, left={"QuantizeLinear": 0, "DequantizeLinear": 0}),
    hit("dequantize-in-floats", "whole levels need no Cast",
        contrib_graph(TOKENS_OF_8, cast_levels_body("Round")),
        weights=cast_levels_weights(252, 3), left={"Cast": 0}),
    hit("dequantize-in-floats", "levels of a wider range keep their Casts",
        contrib_graph(TOKENS_OF_8, cast_levels_body("Round")),
        weights=cast_levels_weights(300, 3), left={"Cast": 2}),
    hit("dequantize-in-floats", "levels that are not rounded keep their Casts",
        contrib_graph(TOKENS_OF_8, cast_levels_body("Abs")), weights=cast_levels_weights(252, 3),
        left={"Cast": 2}),
    hit("dequantize-in-floats", "a fractional zero point keeps its Casts",
        contrib_graph(TOKENS_OF_8, cast_levels_body("Round")),
        weights=cast_levels_weights(252.5, 2.5), left={"Cast": 2}),
    hit("dequantize-in-floats", "a pair with no zero point",
        contrib_graph(TOKENS_OF_8, "a = QuantizeLinear(x, s)   y = DequantizeLinear(a, s)"),
        weights=WEIGHTS),
    hit("dequantize-in-floats", "a pair with a zero point for each channel",
        contrib_graph(TOKENS_OF_8,
            "a = QuantizeLinear(x, s3, z3)   y = DequantizeLinear(a, s3, z3)"), weights=WEIGHTS),
    hit("dequantize-in-floats", "levels cast from floats",
        contrib_graph(TOKENS_OF_8,
            "c = Sigmoid(x)   m = Mul(c, wide)   a = Cast<to = 2>(m)   y = DequantizeLinear(a, s)"),
        weights=WEIGHTS),
    hit("dequantize-in-floats", "levels cast from booleans",
        contrib_graph(TOKENS_OF_8,
            "c = Greater(x, s)   a = Cast<to = 2>(c)   y = DequantizeLinear(a, s)"),
        weights=WEIGHTS),
    hit("dequantize-in-floats", "a pair with different zero points",
        graph(X, "q = QuantizeLinear(x, 0.1, o) y = DequantizeLinear(q, 0.1, p)"), weights=ZEROS),
    hit("dequantize-in-floats", "a scale of one element adds no axis to a scalar",
        graph("uint8 x", "y = DequantizeLinear(x, [0.5])"), feeds=[{"x": np.array(7, np.uint8)}]),
    hit("dequantize-in-floats", "only the first has a zero point",
        graph(X, "q = QuantizeLinear(x, 0.1, o) y = DequantizeLinear(q, 0.1)"),
        weights={"o": np.uint8(9)}),
    hit("dequantize-in-floats", "a pair of matrices with no zero point",
        graph(X, "q = QuantizeLinear(x, 0.1) y = DequantizeLinear(q, 0.1)")),
    hit("dequantize-in-floats", "levels cast from an Abs",
        graph(X, "a = Abs(x) q = Cast<to = 2>(a) y = DequantizeLinear(q, 0.1)")),
    hit("dequantize-in-floats", "levels cast from float64",
        graph("double[4] x",
            "r = Round(x) c = Clip(r, low, high) q = Cast<to = 2>(c) y = DequantizeLinear(q, 0.1)"),
        weights={"low": 0.0, "high": 255.0}),
    hit("dequantize-in-floats", "blocks of activations",
        contrib_graph("uint8[2,3,8] x",
            "y = DequantizeLinear<axis = 2, block_size = 4>(x, blocks)"), 21,
        {"blocks": (2, 3, 2)}),
    hit("dequantize-in-floats", "the last block is short",
        graph("int8[2,3] x", "y = DequantizeLinear<block_size = 2>(x, s)"), 21, {"s": (2, 2)}),
    miss("dequantize-in-floats", "int4 levels",
        graph(X, "q = QuantizeLinear<output_dtype = 22>(x, 0.1) y = DequantizeLinear(q, 0.1)"),
        21, runs=False),
    miss("dequantize-in-floats", "another output_dtype",
        graph("int8[4] x", "y = DequantizeLinear<output_dtype = 10>(x, 0.5)"), 23, runs=False),

    hit("quantize-in-floats", "the bytes are an output",
        contrib_graph(TOKENS_OF_8, "y = QuantizeLinear(x, s, z)", "uint8[2,3,8] y"),
        weights=WEIGHTS),
    hit("quantize-in-floats", "a DequantizeLinear that stays reads it",
        contrib_graph(TOKENS_OF_8, f"{QUANTIZED}   y = DequantizeLinear(a, t)"), weights=WEIGHTS),
    miss("quantize-in-floats", "only a DequantizeLinear that is to be lowered reads it",
        contrib_graph(TOKENS_OF_8, f"{QUANTIZED}   y = DequantizeLinear(a, t)"), weights=WEIGHTS,
        illegal=["QuantizeLinear", "DequantizeLinear"]),

    hit("expand-dynamic-quantize", "zeros and random numbers",
        contrib_graph(TOKENS_OF_8, "y, r, o = DynamicQuantizeLinear(x)",
            "uint8[2,3,8] y, float r, uint8 o"),
        feeds=[{"x": np.zeros((2, 3, 8), "f")}, {"x": RANDOM.normal(1, 2, (2, 3, 8)).astype("f")}]),

    hit("quantized-product-in-floats", "QLinearMatMul",
        quantized("QLinearMatMul(a, s, z, q, t, z, wide, z)"), weights=PRODUCT_WEIGHTS),
    hit("quantized-product-in-floats", "QLinearConv",
        quantized("QLinearConv<pads = [1, 0]>(a, s, z, qk, s6, z6, hundred, z, c6)"),
        weights=PRODUCT_WEIGHTS),
    hit("quantized-product-in-floats", "a computed zero point",
        graph("uint8[2,4] x, uint8 p", "y = QLinearMatMul(x, 0.5, o, w, 0.5, p, 0.25, o)"),
        weights=BYTES),
    miss("quantized-product-in-floats", "a scale for each row",
        graph("uint8[2,4] x", "y = QLinearMatMul(x, [0.5,0.25], o, w, 0.5, o, 0.5, o)"),
        weights=BYTES, runs=False),
    hit("quantized-product-in-floats", "float16 scales",
        graph("uint8[2,4] x", "y = QLinearMatMul(x, h, o, w, h, o, h, o)"), 21,
        BYTES | {"h": np.float16(0.3)}, runner=ReferenceEvaluator),

    hit("integer-conv-in-floats", "zero points and pads",
        contrib_graph(TOKENS_OF_8, f"{QUANTIZED}   y = ConvInteger<pads = [1, 1]>(a, qk, z, z)",
            "int32[?,?,?] y"), weights=WEIGHTS),
    hit("integer-conv-in-floats", "opset 10 has no Round",
        graph("uint8[1,1,4] x", "y = ConvInteger(x, w)"), 10, {"w": np.uint8([[[1, 2]]])}),
    hit("integer-conv-in-floats", "no zero points",
        graph("uint8[1,1,4] x", "y = ConvInteger(x, w)"), weights={"w": np.uint8([[[1, 2]]])}),
    hit("integer-conv-in-floats", "sums too large for float32 are taken in parts",
        graph("uint8[1,301,1] x", "y = ConvInteger(x, w)"), weights={"w": full(1, 301, 1)},
        feeds=[{"x": full(1, 301, 1)}], left={"Conv": 2}),
    miss("integer-conv-in-floats", "large sums in groups",
        graph("uint8[1,600,1] x", "y = ConvInteger<group = 2>(x, w)"),
        weights={"w": full(2, 300, 1)}),
    miss("integer-conv-in-floats", "one channel's sum is too large",
        graph("uint8[1,1,300] x", "y = ConvInteger(x, w)"), weights={"w": full(1, 1, 300)}),

    hit("matmul-integer-in-floats", "a zero point for each column",
        graph("uint8[N,3,8] x", "y = MatMulInteger(x, q, z, z6)"), weights=WEIGHTS),
    hit("matmul-integer-in-floats", "a zero point for each row",
        graph("uint8[3,8] x", "y = MatMulInteger(x, q, z3)"), weights=WEIGHTS, runs=False),
    hit("matmul-integer-in-floats", "sums too large for float32 are taken in parts",
        graph("uint8[N,301] x, uint8[301] w", "y = MatMulInteger(x, w)"),
        feeds=[{"x": full(2, 301), "w": full(301)}], left={"MatMul": 2}),
    hit("matmul-integer-in-floats", "dynamic quantisation needs no integers",
        graph(TOKENS_OF_8, """a, r, o = DynamicQuantizeLinear(x) m = MatMulInteger(a, q, o, z)
            f = Cast<to = 1>(m) y = Mul(f, r)"""), weights=WEIGHTS,
        illegal=["DynamicQuantizeLinear", "MatMulInteger"], then=["expand-dynamic-quantize"],
        left={"Cast": 0}),
    miss("matmul-integer-in-floats", "the sums have a dynamic length",
        graph("uint8[2,K] x, uint8[K,2] w", "y = MatMulInteger(x, w)")),
]
# fmt: on


def test_tidying_up_moves_no_scale_of_a_quantiser():
    """A scale that goes into the weights changes the last bit, which can tip a level."""
    body = """a = QuantizeLinear(x, 0.07) b = DequantizeLinear(a, 0.07) c = Conv(b, w)
        d = QuantizeLinear(c, 0.3) e = DequantizeLinear(d, 0.3)
        f = QuantizeLinear(e, 0.2) y = DequantizeLinear(f, 0.2)"""
    model = model_of("float[1,2,64] x", body, w=(2, 2, 1))
    counts = checked(model, lower=["QuantizeLinear", "DequantizeLinear"]).report.after.ops
    assert (counts["Div"], counts["Round"], counts["Mul"]) == (3, 3, 3)
