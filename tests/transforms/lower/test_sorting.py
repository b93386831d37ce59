import numpy as np
from cases import hit, miss
from helpers import checked, graph, parse
from transforms.lower.models import with_extremes


def having(attribute):
    return lambda node: attribute in node.attributes


def top(attributes, k, x="float[N,12]"):
    return graph(f"{x} x", f"y, z = TopK<{attributes}>(x, [{k}])")


LAST_INDEX = "(int32[n,9] x) => (int64[n,1] y) { y = ArgMax<axis = 1, select_last_index = 1>(x) }"
TIES = np.random.default_rng(0).integers(-2, 3, (12, 12)).astype(np.float32)
EXTREMES = with_extremes({"x": TIES})
COMPUTED_K = graph("float[2,%s] x, int64[1] k", "y, z = TopK(x, k)")


def has_computed_k(node):
    return node.op == "TopK" and node.inputs[1].tensor is None


# fmt: off
CASES = [
    hit("last-index-by-reversing", "select_last_index",
        LAST_INDEX, illegal=having("select_last_index")),
    miss("last-index-by-reversing", "the first index",
        LAST_INDEX.replace("x = 1", "x = 0"), illegal=having("select_last_index")),

    hit("index-by-reduction", "integers", graph("int32[N,4] x", "y = ArgMax<axis = 1>(x)")),
    hit("index-by-reduction", "a dynamic axis",
        graph("float[N,12] x", "y = ArgMin<keepdims = 0>(x)"), feeds=EXTREMES),
    hit("index-by-reduction", "the first of equals",
        graph("float[N,12] x", "y = ArgMax<axis = -1>(x)"), feeds=EXTREMES),
    hit("index-by-reduction", "the last of equals",
        graph("float[N,12] x", "y = ArgMax<axis = 1, select_last_index = 1>(x)"), feeds=EXTREMES),

    hit("hardmax-by-argmax", "one axis", graph("float[N,M,3] x", "y = Hardmax<axis = 1>(x)"),
        sizes=[(2, 3), (2, 0)]),
    hit("hardmax-by-argmax", "NaN", graph("float[N,3] x", "y = Hardmax(x)"),
        feeds=[{"x": np.float32([[np.nan, 1, 2], [1, np.nan, 2]])}]),
    hit("hardmax-by-argmax", "several axes", graph("float[N,M,3] x", "y = Hardmax(x)"), 11),

    hit("smallest-by-negating", "numbers",
        graph("int32[N,5] i", "x = Cast<to = 1>(i) y, z = TopK<largest = 0>(x, [2])"),
        illegal=having("largest")),
    hit("smallest-by-negating", "NaN comes last",
        top("largest = 0", 2), illegal=having("largest"), feeds=EXTREMES),
    miss("smallest-by-negating", "the largest", top("largest = 1", 2), illegal=having("largest")),
    miss("smallest-by-negating", "integers",
        top("largest = 0", 2, "int32[N,5]"), illegal=having("largest")),

    hit("sort-then-slice", "a computed k", COMPUTED_K % 5, illegal=has_computed_k),
    miss("sort-then-slice", "a dynamic axis", COMPUTED_K % "N", illegal=has_computed_k),
    miss("sort-then-slice", "a constant k",
        top("axis = 1", 2), illegal=lambda node: node.op == "TopK" and node.output.name == "y"),

    hit("top-k-by-comparing", "the one largest of integers", top("axis = 1", 1, "int32[N,4]")),
    *(
        hit("top-k-by-comparing", f"{k} along axis {axis}, with largest = {largest}",
            top(f"axis = {axis}, largest = {largest}", k), feeds=EXTREMES)
        for k, axis, largest in [(3, 0, 1), (8, 1, 0), (9, 1, 1), (12, 0, 0)]
    ),
    hit("top-k-by-comparing", "a computed k", COMPUTED_K % "N"),
    miss("top-k-by-comparing", "too many pairs", top("axis = 1", 9, "float[1,9000]"), runs=False),
]
# fmt: on


def test_ranks_are_whole_where_a_sum_is_lowered_to_a_mean():
    model = parse("(float[1,41] x) => (float[1,30] y) { y, i = TopK(x, k) }", k=np.int64([30]))
    assert not checked(model, target="ncnn").report.blocked
