import numpy as np
import pytest
from rule_checks import keeps, lowers

ROIS = np.float32([[1, 1, 5, 4], [-6, -3, 3, 2], [4.2, 3.1, 4.5, 3.3], [2, 3, 15, 12]])
FEEDS = [
    {"x": np.random.default_rng(0).random((2, 3, 5, 7), np.float32), "r": rois, "b": images}
    for rois, images in ((ROIS, np.int64([0, 1, 1, 0])), (ROIS[:0], np.int64([])))
]


def aligned(attributes):
    return f"""(float[2,3,5,7] x, float[R,4] r, int64[R] b) => (float[R,3,?,?] y) {{
        y = RoiAlign<output_height = 2, output_width = 3, {attributes}>(x, r, b) }}"""


@pytest.mark.parametrize("opset", [11, 16])
@pytest.mark.parametrize(
    "attributes", ["sampling_ratio = 2", "sampling_ratio = 1, spatial_scale = 0.5"]
)
def test_roi_align_is_gathered(attributes, opset):
    lowers("roi-align-as-gathers", aligned(attributes), opset, feeds=FEEDS)


@pytest.mark.parametrize("attributes", ["sampling_ratio = 0", 'sampling_ratio = 2, mode = "max"'])
def test_other_roi_aligns_stay(attributes):
    keeps("roi-align-as-gathers", aligned(attributes), feeds=FEEDS)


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


def test_a_guard_against_no_boxes_goes():
    assert "If" not in lowers("drop-no-boxes-branch", *guarded(), **ONE_SCORE_A_BOX)


@pytest.mark.parametrize(
    "change",
    [
        {"counted": "other"},
        {"test": "Equal(n, four)"},
        {"test": "Greater(n, zero)"},
        {"spared": "one"},
        {"scores": "Add(s, g)"},
        {"kept": "Gather<axis = 0>(p, zero)"},
        {"kept": "Shape(p)"},
        {"kept": "Gather<axis = 1>(r, two)"},
    ],
)
def test_other_guards_stay(change):
    keeps("drop-no-boxes-branch", *guarded(**change), **ONE_SCORE_A_BOX)
