import numpy as np
from cases import hit, miss
from helpers import branches, graph, ints

ROIS = np.float32([[1, 1, 5, 4], [-6, -3, 3, 2], [4.2, 3.1, 4.5, 3.3], [2, 3, 15, 12]])

FEEDS = [
    {"x": np.random.default_rng(0).random((2, 3, 5, 7), np.float32), "r": rois, "b": images}
    for rois, images in ((ROIS, np.int64([0, 1, 1, 0])), (ROIS[:0], np.int64([])))
]


def aligned(attributes):
    return f"""(float[2,3,5,7] x, float[R,4] r, int64[R] b) => (float[R,3,?,?] y) {{
        y = RoiAlign<output_height = 2, output_width = 3, {attributes}>(x, r, b) }}"""


def guarded(
    test="Equal(n, zero)",
    counted="b",
    spared="none",
    scores="Neg(s)",
    kept="Gather<axis = 1>(p, two)",
):
    text = f"""(float[1,N,4] b, float[1,1,K] s, float[M] other) => (int64[?] y) {{
        n = Size({counted})   c = {test}
        y = If(c) <then_branch = t() => (int64[?] a) {{ a = Identity({spared}) }},
                   else_branch = e() => (int64[?] k) {{
                       g = Gather<axis = 2>(s, one)   h = {scores}
                       p = NonMaxSuppression(b, h, most)   r = Neg(p)
                       k = {kept} }}> }}"""
    weights = {"zero": 0, "four": 4, "two": 2, "one": [1], "most": [3], "none": []}
    return text, 17, {name: np.int64(each) for name, each in weights.items()}


ONE_SCORE_A_BOX = {"sizes": [(0, 2), (1, 0), (5, 0)], "rename": {"K": "N"}}


def suppressing(kept):
    selecting = f"p = NonMaxSuppression(x, s, [3]) {kept}"
    body = "n = Size(x) c = Equal(n, 0) y = If(c) " + branches("t = Identity(none)", selecting)
    return {"text": graph("float[1,N,4] x, float[1,1,N] s", body), "weights": ints(none=[])}


SIZES = ((2, 3, 5), (0, 3, 1), (4, 0, 2), (1, 1, 1))

IN_BRANCHES = """(float[1,5,4] x, float[1,1,5] s, bool c) => (int64[?,?] y) <int64[1] k = {3}> {
    y = If(c) <then_branch = a () => (p) { p = NonZero(x) },
               else_branch = b () => (q) { q = NonMaxSuppression(x, s, k) }> }"""


def boxes_and_scores(batch, classes, count):
    """On a coarse grid, so that there are ties, empty boxes and flipped corners."""
    random = np.random.default_rng(count)
    boxes = random.integers(0, 5, (batch, count, 4)).astype(np.float32)
    scores = random.integers(-2, 4, (batch, classes, count)).astype(np.float32)
    return {"boxes": boxes, "scores": np.where(scores == -2, -np.inf, scores).astype(np.float32)}


SCORED_BOXES = [
    boxes_and_scores(*sizes) for sizes in ((1, 1, 30), (2, 3, 12), (1, 2, 0), (1, 1, 1))
]


def suppression(operands, attributes=""):
    return f"""(float[B,N,4] boxes, float[B,C,N] scores) => (int64[?,3] y)
        <int64[1] few = {{3}}, int64[1] all = {{9223372036854775807}},
         float[1] overlap = {{0.25}}, float[1] floor = {{1}}> {{
        y = NonMaxSuppression{attributes}(boxes, scores{operands}) }}"""


# fmt: off
CASES = [
    hit("drop-no-boxes-branch", "a guard against no boxes goes",
        *guarded(), **ONE_SCORE_A_BOX, left={"If": 0}),
    miss("drop-no-boxes-branch", "another value is counted",
        *guarded(counted="other"), **ONE_SCORE_A_BOX),
    miss("drop-no-boxes-branch", "the count is compared with 4",
        *guarded(test="Equal(n, four)"), **ONE_SCORE_A_BOX),
    miss("drop-no-boxes-branch", "the test is no Equal",
        *guarded(test="Greater(n, zero)"), **ONE_SCORE_A_BOX),
    miss("drop-no-boxes-branch", "the idle branch is not empty",
        *guarded(spared="one"), **ONE_SCORE_A_BOX),
    miss("drop-no-boxes-branch", "the scores fail without boxes",
        *guarded(scores="Add(s, g)"), **ONE_SCORE_A_BOX),
    miss("drop-no-boxes-branch", "a Gather of the first box",
        *guarded(kept="Gather<axis = 0>(p, zero)"), **ONE_SCORE_A_BOX),
    miss("drop-no-boxes-branch", "the result is a shape",
        *guarded(kept="Shape(p)"), **ONE_SCORE_A_BOX),
    miss("drop-no-boxes-branch", "the result is not the selection",
        *guarded(kept="Gather<axis = 1>(r, two)"), **ONE_SCORE_A_BOX),
    miss("drop-no-boxes-branch", "the result is a matrix",
        *guarded(kept="Gather<axis = 1>(p, [2,0])"), **ONE_SCORE_A_BOX, runs=False),
    miss("drop-no-boxes-branch", "the selection is reduced",
        **suppressing("t = ReduceMax<axes = [1], keepdims = 0>(p)"), sizes=[(3, 2)]),
    miss("drop-no-boxes-branch", "the selection is doubled",
        **suppressing("g = Concat<axis = 0>(p, p) t = Gather<axis = 1>(g, 2)"), sizes=[(3, 2)]),
    miss("drop-no-boxes-branch", "the selection is transposed",
        **suppressing("g = Transpose(p) t = Gather(g, 2)"), sizes=[(3, 2)]),

    *(
        hit("roi-align-as-gathers", f"{attributes} at opset {opset}",
            aligned(attributes), opset, feeds=FEEDS)
        for opset in [11, 16]
        for attributes in ["sampling_ratio = 2", "sampling_ratio = 1, spatial_scale = 0.5"]
    ),
    miss("roi-align-as-gathers", "an adaptive sampling ratio",
        aligned("sampling_ratio = 0"), feeds=FEEDS),
    hit("roi-align-as-gathers", "the mode is max",
        aligned('sampling_ratio = 2, mode = "max"'), feeds=FEEDS),

    hit("nonzero-by-scatter", "a bool vector",
        "(bool[N] x) => (int64[?,?] y) { y = NonZero(x) }", sizes=SIZES),
    hit("nonzero-by-scatter", "integers of three axes",
        "(int64[N,M,K] x) => (int64[?,?] y) { y = NonZero(x) }", sizes=SIZES),
    hit("nonzero-by-scatter", "a float matrix",
        "(float[2,3] x) => (int64[?,?] y) { y = NonZero(x) }", sizes=SIZES),
    miss("nonzero-by-scatter", "runtimes disagree on nonzero of a scalar",
        "(bool x) => (int64[?,?] y) { y = NonZero(x) }"),
    miss("nonzero-by-scatter", "it is in a branch", IN_BRANCHES),

    hit("suppress-in-a-loop", "every limit", suppression(", few, overlap, floor"),
        feeds=SCORED_BOXES),
    hit("suppress-in-a-loop", "an overlap and no floor",
        suppression(", all, overlap"), feeds=SCORED_BOXES),
    hit("suppress-in-a-loop", "no overlap", suppression(", all"), feeds=SCORED_BOXES),
    miss("suppress-in-a-loop", "no limit", suppression(""), feeds=SCORED_BOXES),
    miss("suppress-in-a-loop", "boxes by their centres",
        suppression(", few", "<center_point_box = 1>"), feeds=SCORED_BOXES),
    miss("suppress-in-a-loop", "it is in a branch", IN_BRANCHES),
    miss("drop-no-boxes-branch", "the count is always 0",
        *guarded(counted="none"), **ONE_SCORE_A_BOX,
        skip=["fold-shapes", "fold-constants", "shape-chains", "inline-if"]),

    hit("boxes-by-corners", "centres, and some negative sizes",
        graph("float[1,40,4] b, float[1,2,40] s",
            "y = NonMaxSuppression<center_point_box = 1>(b, s, [40], [0.02])"),
        illegal=lambda node: "center_point_box" in node.attributes),
    miss("boxes-by-corners", "corners already", suppression(""), feeds=SCORED_BOXES),
]
# fmt: on
