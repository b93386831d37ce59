import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.contrib.models import (
    QUANTIZED,
    TOKENS_OF_8,
    WEIGHTS,
    contrib_graph,
    levels,
    quantized,
)


def packed(rest="", attributes=""):
    node = f"ms.MatMulNBits<K = 24, N = 6, bits = 4, block_size = 16{attributes}>"
    return contrib_graph("float[2,3,24] x", f"y = {node}(x, packed, s12{rest})")


def quantized_gemm(body):
    return contrib_graph("float[2,8] x", f"{QUANTIZED}   {body}", "float[2,6] y")


def lstm(direction, sides=1, scales=(), lengths='""'):
    weights = {"w": levels(sides, 8, 12), "r": levels(sides, 3, 12), "b": (sides, 24)}
    weights |= {"s": np.full((sides, *scales), 0.01, "f"), "o": np.full((sides, *scales), 60, "B")}
    body = f"""y, z = com.microsoft.DynamicQuantizeLSTM<hidden_size = 3, direction = "{direction}">(
        x, w, r, b, {lengths}, "", "", "", s, o, s, o)"""
    return graph("float[3,2,8] x", body), 17, weights | {"short": np.int32([3, 2])}


BYTES = {"w": np.full((4, 2), 3, np.uint8), "o": np.uint8(1)}


# fmt: off
CASES = [
    *(
        hit("quantized-unary-in-floats", node,
            quantized(f"ms.{node}(a, s, z, t, z)"), weights=WEIGHTS)
        for node in ["QLinearSigmoid", "QLinearLeakyRelu<alpha = 0.3>",
            "QLinearGlobalAveragePool<channels_last = 0>",
            "QLinearAveragePool<kernel_shape = [3]>"]
    ),
    miss("quantized-unary-in-floats", "channels come last",
        quantized("ms.QLinearGlobalAveragePool<channels_last = 1>(a, s, z, t, z)"),
        weights=WEIGHTS),

    *(
        hit("quantized-arithmetic-in-floats", op,
            quantized(f"ms.{op}(a, s, z, a, t, z, t, z)"), weights=WEIGHTS)
        for op in ["QLinearAdd", "QLinearMul"]
    ),

    hit("quantized-concat-in-floats", "parts with different scales",
        quantized("ms.QLinearConcat<axis = 1>(t, z, a, s, z, a, t, z)"), weights=WEIGHTS),

    hit("quantized-gemm-in-floats", "a result in floats",
        quantized_gemm("y = ms.QGemm<alpha = 0.5>(a, s, z, q, s6, z6, c6)"), weights=WEIGHTS),
    hit("quantized-gemm-in-floats", "a quantised result",
        quantized_gemm("""c = ms.QGemm<transB = 1>(a, s, z, qt, t, z, "", wide, z)
                y = DequantizeLinear(c, t, z)"""), weights=WEIGHTS),
    hit("quantized-gemm-in-floats", "no bias",
        graph("uint8[2,4] x", "y = com.microsoft.QGemm(x, 0.5, o, w, 0.5, o)"), weights=BYTES),

    hit("integer-matmul-in-floats", "a scale for each column",
        contrib_graph(TOKENS_OF_8,
            f"{QUANTIZED}   y = ms.MatMulIntegerToFloat(a, q, s, s6, z, z6, s6)"),
        weights=WEIGHTS),
    hit("integer-matmul-in-floats", "a computed zero point is taken off the weights",
        contrib_graph("uint8[2,3,8] x, uint8 o", "y = ms.MatMulIntegerToFloat(x, q, s, s, z, o)"),
        weights=WEIGHTS),

    hit("dynamic-matmul-in-floats", "the data is quantised on the way",
        contrib_graph(TOKENS_OF_8, "y = ms.DynamicQuantizeMatMul(x, q, s6, z6, s6)"),
        weights=WEIGHTS),

    hit("unroll-quantized-lstm", "one scale", *lstm("forward")),
    hit("unroll-quantized-lstm", "both ways, with a scale for each column",
        *lstm("bidirectional", 2, (12,))),
    miss("unroll-quantized-lstm", "a short sequence", *lstm("forward", lengths="short")),

    hit("unpack-matmul-weights", "the default zero points",
        packed(""), weights=WEIGHTS, left="MatMul"),
    hit("unpack-matmul-weights", "packed zero points and a bias",
        packed(', z6, "", s6'), weights=WEIGHTS, left="MatMul Add"),
    hit("unpack-matmul-weights", "zero points in floats",
        packed(", s12"), weights=WEIGHTS, left="MatMul"),
    miss("unpack-matmul-weights", "accuracy_level asks for int8",
        packed(attributes=", accuracy_level = 4"), weights=WEIGHTS),
    miss("unpack-matmul-weights", "the blocks are reordered",
        packed(', "", blocks'), weights=WEIGHTS | {"blocks": np.arange(32, dtype=np.int32) % 2}),
    miss("unpack-matmul-weights", "the blocks of one column are reordered",
        graph("float[1,32] x",
            """y = com.microsoft.MatMulNBits<K = 32, N = 1, bits = 4, block_size = 16>(x, q,
                [1.0,9.0], , groups)"""),
        weights={"q": np.ones((1, 2, 8), np.uint8), "groups": np.int32([1, 0] * 16)}),
]
# fmt: on
