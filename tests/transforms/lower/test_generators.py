import numpy as np
from cases import hit, miss

INTEGER_RANGE = "(int64 a, int64 b) => (int64[?] y) { y = Range(a, b, d) }"
INTEGER_RANGE_FEEDS = [
    {"a": np.array(a), "b": np.array(b)} for a, b in ((0, 7), (6, -1), (2, 2), (1, 7))
]
EXPANDED = "(float[n,1] x, float[k,n,m] z) => (float[?,?,?] y) { s = Shape(z) y = Expand(x, s) }"


# fmt: off
CASES = [
    hit("range-as-nonzero", "upwards", INTEGER_RANGE, weights={"d": 3}, feeds=INTEGER_RANGE_FEEDS),
    hit("range-as-nonzero", "downwards",
        INTEGER_RANGE, weights={"d": -2}, feeds=INTEGER_RANGE_FEEDS),
    miss("range-as-nonzero", "floats",
        INTEGER_RANGE.replace("int64", "float"), weights={"d": np.float32(3)}),

    hit("fill-as-expand", "an int32 fill",
        """(float[n,m] x) => (int32[?,?] y) { s = Shape(x)
            y = ConstantOfShape<value = int32[1] {7}>(s) }""", left="Shape Expand"),

    hit("expand-as-tile", "a size of 1 and a new axis", EXPANDED.replace("n,", "3,")),
    miss("expand-as-tile", "a dynamic size may be 1",
        EXPANDED.replace("[n,1]", "[n,j]").replace("n,", "3,")),
]
# fmt: on
