import numpy as np
from cases import hit, miss
from helpers import constants, graph, simplified

EXPAND_TARGET = """(float[N,1] x, float[%s,5] like) => (float[A,5] y) {
    s = Shape(like) y = Expand(x, s) }"""

EXPAND_BEFORE_BROADCAST = """(float[1,4] x, float[N,4] like, float[%s,4] z) => (float[A,4] y) {
    s = Shape(like)   e = Expand(x, s)   y = Add(e, z) }"""

TWO_EXPANDS = """(float[1,1] x) => (float[3,4] y)
    <int64[2] s = {3, 1}> { e = Expand(x, s) y = Expand(e, t) }"""


# fmt: off
CASES = [
    hit("constant-expand-target", "the target is the data's own size",
        EXPAND_TARGET % "M", rename={"M": "N"}, left="Expand"),
    miss("constant-expand-target", "the target is another dynamic size",
        EXPAND_TARGET % "M", sizes=[(1, 3), (3, 1)]),

    hit("drop-expand-before-broadcast", "the other operand has the size",
        EXPAND_BEFORE_BROADCAST % "M", rename={"M": "N"}, left="Add"),
    miss("drop-expand-before-broadcast", "the other operand may be smaller",
        EXPAND_BEFORE_BROADCAST % "M", sizes=[(1, 3), (3, 1)]),

    hit("merge-expands", "the second covers the first",
        TWO_EXPANDS, weights={"t": np.array([3, 4])}, left="Expand"),
    miss("merge-expands", "the second needs the first",
        TWO_EXPANDS, weights={"t": np.array([1, 4])}),
]
# fmt: on


def test_an_expand_keeps_the_sizes_that_are_known():
    text = graph(
        "float[N,3,1] x", "n = Shape<end = 2>(x) t = Concat<axis = 0>(n, [4]) y = Expand(x, t)"
    )
    (target,) = constants(simplified(text)).values()
    assert target.tolist() == [1, 3, 4]
