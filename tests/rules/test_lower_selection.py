"""NonZero and NonMaxSuppression, from ops that TensorRT-RTX has."""

import numpy as np
import pytest
from rule_checks import keeps, lowers

SIZES = ((2, 3, 5), (0, 3, 1), (4, 0, 2), (1, 1, 1))


@pytest.mark.parametrize("declared", ["bool[N]", "int64[N,M,K]", "float[2,3]"])
def test_nonzero(declared):
    lowers(
        "nonzero-by-scatter", f"({declared} x) => (int64[?,?] y) {{ y = NonZero(x) }}", sizes=SIZES
    )


def test_runtimes_disagree_on_nonzero_of_a_scalar():
    keeps("nonzero-by-scatter", "(bool x) => (int64[?,?] y) { y = NonZero(x) }")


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


@pytest.mark.parametrize("operands", [", few, overlap, floor", ", all, overlap", ", all"])
def test_suppression(operands):
    lowers("suppress-in-a-loop", suppression(operands), feeds=FEEDS)


def test_suppression_that_stays():
    keeps("suppress-in-a-loop", suppression(""), feeds=FEEDS)
    keeps("suppress-in-a-loop", suppression(", few", "<center_point_box = 1>"), feeds=FEEDS)


def test_a_selection_in_a_branch_waits_for_the_if_to_go():
    text = """(float[1,5,4] x, float[1,1,5] s, bool c) => (int64[?,?] y) <int64[1] k = {3}> {
        y = If(c) <then_branch = a () => (p) { p = NonZero(x) },
                   else_branch = b () => (q) { q = NonMaxSuppression(x, s, k) }> }"""
    keeps("nonzero-by-scatter", text)
    keeps("suppress-in-a-loop", text)
