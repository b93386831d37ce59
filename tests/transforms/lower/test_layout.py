import numpy as np
from cases import hit, miss
from helpers import graph, ints
from transforms.lower.models import AS_GIVEN, fed, of_shape, unary

X = "float[2,4] x"


def having(attribute):
    return lambda node: node.attribute(attribute)


ALLOWING_ZERO = "(float[n,m] x, int64[2] s) => (float[?,?] y) { y = Reshape<allowzero = 1>(x, s) }"


def blocks(mode):
    return unary(f'DepthToSpace<blocksize = 2, mode = "{mode}">(x)', "n,8,h,w")


EXPANDED = "(float[n,1] x, float[k,n,m] z) => (float[?,?,?] y) { s = Shape(z) y = Expand(x, s) }"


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

    hit("expand-depth-to-space", "DCR", blocks("DCR")),
    hit("expand-depth-to-space", "CRD", blocks("CRD")),

    hit("expand-space-to-depth", "blocks of 2", unary("SpaceToDepth<blocksize = 2>(x)", "n,3,4,6")),

    hit("fill-as-expand", "an int32 fill",
        """(float[n,m] x) => (int32[?,?] y) { s = Shape(x)
            y = ConstantOfShape<value = int32[1] {7}>(s) }""", left="Shape Expand"),

    hit("expand-as-tile", "a size of 1 and a new axis", EXPANDED.replace("n,", "3,")),
    miss("expand-as-tile", "a dynamic size may be 1",
        EXPANDED.replace("[n,1]", "[n,j]").replace("n,", "3,")),

    hit("repeat-by-concat", "a Tile", of_shape("y = Tile(x, n)"), weights=ints(n=[2, 1, 3])),
    hit("repeat-by-concat", "an Expand",
        of_shape("y = Expand(x, n)", "7,1"), weights=ints(n=[2, 1, 3])),
    miss("repeat-by-concat", "too many copies",
        of_shape("y = Tile(x, n)"), weights=ints(n=[65, 1, 1])),

    hit("expand-by-ones", "known sizes",
        graph("float[3,1] x", "y = Expand(x, [2,1,4])"), left="Mul"),
    hit("expand-by-ones", "booleans of dynamic sizes", EXPANDED.replace("float", "bool")),
    miss("expand-by-ones", "strings", graph("string[1] x", "y = Expand(x, [2])"), runs=False),
    miss("expand-by-ones", "too many ones", graph("float[1] x", "y = Expand(x, [9999,999])"),
        runs=False),

    hit("tile-as-expand", "two of three axes", graph("float[N,2,3] x", "y = Tile(x, [2,1,3])")),
    hit("tile-as-expand", "computed repeats, of which some are 0",
        graph("float[N,2] x, int64[2] n", "y = Tile(x, n)")),

    hit("transpose-as-gather", "three axes", graph("float[2,3,4] x", "y = Transpose(x)")),
    miss("transpose-as-gather", "too many elements",
        graph("float[9999,999] x", "y = Transpose(x)"), runs=False),

    miss("expand-by-ones", "the rank is not known",
        graph("float[1] x, int64[N] s", "y = Expand(x, s)"), runs=False),
]
# fmt: on
