import numpy as np
from cases import hit, miss

SIZES = ((2, 3, 5), (0, 3, 1), (4, 0, 2), (1, 1, 1))


def boxes_and_scores(batch, classes, count):
    """On a coarse grid, so that there are ties, empty boxes and flipped corners."""
    random = np.random.default_rng(count)
    boxes = random.integers(0, 5, (batch, count, 4)).astype(np.float32)
    scores = random.integers(-2, 4, (batch, classes, count)).astype(np.float32)
    return {"boxes": boxes, "scores": np.where(scores == -2, -np.inf, scores).astype(np.float32)}


FEEDS = [boxes_and_scores(*sizes) for sizes in ((1, 1, 30), (2, 3, 12), (1, 2, 0), (1, 1, 1))]


def suppression(operands, attributes=""):
    return f"""(float[B,N,4] boxes, float[B,C,N] scores) => (int64[?,3] y)
        <int64[1] few = {{3}}, int64[1] all = {{9223372036854775807}},
         float[1] overlap = {{0.25}}, float[1] floor = {{1}}> {{
        y = NonMaxSuppression{attributes}(boxes, scores{operands}) }}"""


IN_BRANCHES = """(float[1,5,4] x, float[1,1,5] s, bool c) => (int64[?,?] y) <int64[1] k = {3}> {
    y = If(c) <then_branch = a () => (p) { p = NonZero(x) },
               else_branch = b () => (q) { q = NonMaxSuppression(x, s, k) }> }"""


# fmt: off
CASES = [
    hit("nonzero-by-scatter", "a bool vector",
        "(bool[N] x) => (int64[?,?] y) { y = NonZero(x) }", sizes=SIZES),
    hit("nonzero-by-scatter", "integers of three axes",
        "(int64[N,M,K] x) => (int64[?,?] y) { y = NonZero(x) }", sizes=SIZES),
    hit("nonzero-by-scatter", "a float matrix",
        "(float[2,3] x) => (int64[?,?] y) { y = NonZero(x) }", sizes=SIZES),
    miss("nonzero-by-scatter", "runtimes disagree on nonzero of a scalar",
        "(bool x) => (int64[?,?] y) { y = NonZero(x) }"),
    miss("nonzero-by-scatter", "it is in a branch", IN_BRANCHES),

    hit("suppress-in-a-loop", "every limit", suppression(", few, overlap, floor"), feeds=FEEDS),
    hit("suppress-in-a-loop", "an overlap and no floor",
        suppression(", all, overlap"), feeds=FEEDS),
    hit("suppress-in-a-loop", "no overlap", suppression(", all"), feeds=FEEDS),
    miss("suppress-in-a-loop", "no limit", suppression(""), feeds=FEEDS),
    miss("suppress-in-a-loop", "boxes by their centres",
        suppression(", few", "<center_point_box = 1>"), feeds=FEEDS),
    miss("suppress-in-a-loop", "it is in a branch", IN_BRANCHES),
]
# fmt: on
