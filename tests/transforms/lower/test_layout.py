import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import AS_GIVEN, fed, unary

X = "float[2,4] x"


def having(attribute):
    return lambda node: node.attribute(attribute)


ALLOWING_ZERO = "(float[n,m] x, int64[2] s) => (float[?,?] y) { y = Reshape<allowzero = 1>(x, s) }"
TWO_PARTS = "(float[n] x) => (float[?] a, float[?] b) { a, b = Split<num_outputs = 2>(x) }"
GIVEN_PARTS = "(float[5] x) => (float[?] a, float[?] b) { a, b = Split(x, s) }"


def blocks(mode):
    return unary(f'DepthToSpace<blocksize = 2, mode = "{mode}">(x)', "n,8,h,w")


# fmt: off
CASES = [
    *(
        hit("trilu-as-mask", f"an upper triangle of {dtype}", unary("Trilu(x)", "2,n,m", dtype))
        for dtype in ["float", "bool"]
    ),
    *(
        hit("trilu-as-mask", f"a lower triangle of {dtype} with an offset",
            unary("Trilu<upper = 0>(x, k)", "3,4", dtype), weights={"k": -1})
        for dtype in ["float", "bool"]
    ),

    hit("slice-whole-shape", "a negative start",
        "(float[n,m,k] x) => (int64[2] y) { y = Shape<start = -2>(x) }", illegal=having("start")),

    hit("size-as-product", "dynamic sizes", "(float[n,m] x) => (int64 y) { y = Size(x) }"),

    hit("reshape-without-allowzero", "the 0 moves to the end",
        ALLOWING_ZERO, illegal=having("allowzero"),
        feeds=[{"x": np.ones((0, 3), np.float32), "s": np.array((3, 0))}]),
    hit("reshape-without-allowzero", "the 0 moves to the front",
        ALLOWING_ZERO, illegal=having("allowzero"),
        feeds=[{"x": np.ones((2, 0), np.float32), "s": np.array((0, 7))}]),
    hit("reshape-without-allowzero", "no 0",
        ALLOWING_ZERO, illegal=having("allowzero"),
        feeds=[{"x": np.ones((2, 3), np.float32), "s": np.array((3, 2))}]),
    miss("reshape-without-allowzero", "allowzero is off",
        graph(f"{X}, int64[3] s", "y = Reshape(x, s)"),
        feeds=fed(f"{X}, int64[3] s", s=[0, 2, 2]), **AS_GIVEN),
    miss("reshape-without-allowzero", "allowzero is off, with a 0 to copy",
        ALLOWING_ZERO.replace("= 1", "= 0"), sizes=[(1, 1)],
        feeds=[{"x": np.ones((2, 3), np.float32), "s": np.array([0, 3])}]),

    hit("spell-out-split", "num_outputs of a dynamic axis",
        TWO_PARTS, 18, illegal=having("num_outputs"), sizes=[(5,), (4,)]),
    miss("spell-out-split", "it has sizes already", GIVEN_PARTS, weights={"s": [1, 4]}),

    hit("split-as-slices", "given sizes", GIVEN_PARTS, weights={"s": [1, 4]}, left="Slice Slice"),
    miss("split-as-slices", "no sizes are given", TWO_PARTS, 18),

    hit("pad-every-axis", "two axes out of order",
        unary("Pad(x, p, v, a)", "n,3,4"), 18,
        {"p": [1, 2, 3, 0], "a": [-1, 0], "v": np.float32(7)},
        illegal=lambda node: node.op == "Pad" and node.input(3)),
    miss("pad-every-axis", "it has no axes", unary("Pad(x, [1,0,0,2])"), 18),

    hit("wrap-as-gather", "both axes wrap",
        unary('Pad<mode = "wrap">(x, p)'), 19, {"p": [1, 2, 0, 3]}),
    miss("wrap-as-gather", "axes", graph(X, 'y = Pad<mode = "wrap">(x, [1,0,1,0], , [1,0])'), 19),
    miss("wrap-as-gather", "a negative pad",
        unary('Pad<mode = "wrap">(x, p)'), 19, {"p": [1, -1, 0, 3]}),
    miss("wrap-as-gather", "the mode is constant", unary("Pad(x, p)"), 19, {"p": [1, 2, 0, 3]}),

    hit("expand-depth-to-space", "DCR", blocks("DCR")),
    hit("expand-depth-to-space", "CRD", blocks("CRD")),

    hit("expand-space-to-depth", "blocks of 2", unary("SpaceToDepth<blocksize = 2>(x)", "n,3,4,6")),
]
# fmt: on
