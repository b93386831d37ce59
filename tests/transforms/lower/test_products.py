import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import image

PADS = "pads = [1, 0, 0, 2]"


def fourier(attributes, parts, length=""):
    return image(f"y = DFT<{attributes}>(x{length})", f"float[N,6,4,{parts}]")


def has_both(node):
    return node.attribute("strides") and node.attribute("dilations")


DECONVOLVED = image(
    "y = ConvTranspose<strides = [2, 3], dilations = [2, 1], group = 2, %s>(x, w, b)"
)
DECONVOLVED_OPTIONS = {"weights": {"w": (2, 2, 3, 3), "b": (4,)}, "illegal": has_both}
INTEGER_PRODUCT = "({0}[N,2,3] x, {0}[{1}] w) => ({0}[{2}] y) {{ y = MatMul(x, w) }}".format

SCATTERED_ROWS = """(float[2,3] x, int64[N,%d] i, float[N%s] u) => (float[2,3] y) {
    y = ScatterND<reduction = "add">(x, i, u) }"""


# fmt: off
CASES = [
    hit("integer-product-as-sum", "int32 matrices",
        INTEGER_PRODUCT("int32", "3,4", "N,2,4"), left={"MatMul": 0}),
    miss("integer-product-as-sum", "a vector", INTEGER_PRODUCT("int32", "3", "N,2")),
    miss("integer-product-as-sum", "floats", INTEGER_PRODUCT("float", "3,4", "N,2,4")),

    hit("stride-before-dilation", "with pads and an output_padding",
        DECONVOLVED % f"{PADS}, output_padding = [1, 2]", **DECONVOLVED_OPTIONS),
    miss("stride-before-dilation", "auto_pad",
        DECONVOLVED % 'auto_pad = "SAME_UPPER"', **DECONVOLVED_OPTIONS),
    miss("stride-before-dilation", "an output_shape",
        DECONVOLVED % "output_shape = [15, 17]", **DECONVOLVED_OPTIONS),

    hit("fourier-as-matmul", "a one-sided real signal",
        fourier("onesided = 1", 1), weights={"k": np.array(8)}),
    hit("fourier-as-matmul", "an inverse",
        fourier("axis = 2, inverse = 1", 2), weights={"k": np.array(8)}),
    hit("fourier-as-matmul", "a longer length",
        fourier("axis = 1", 2, ", k"), weights={"k": np.array(8)}),
    miss("fourier-as-matmul", "a fourier transform of part of the signal",
        fourier("axis = 1", 2, ", k"), weights={"k": np.array(4)}),
    miss("fourier-as-matmul", "a one-sided inverse",
        graph("float[1,3,2] x", "y = DFT<inverse = 1, onesided = 1>(x)"), runs=False),

    hit("scatter-rows-as-elements", "whole rows", SCATTERED_ROWS % (1, ",3")),
    miss("scatter-rows-as-elements", "two coordinates", SCATTERED_ROWS % (2, "")),
]
# fmt: on
