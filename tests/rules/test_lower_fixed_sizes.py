"""A Loop that pastes a patch of varying size into rows of a fixed size."""

import numpy as np
import pytest
from rule_checks import keeps, lowers

LINEAR = 'mode = "linear"'
CROP = "Slice(patch, start, end, second)"


def pasting(resize=LINEAR, crop=CROP, result="2,4"):
    return f"""(float[1,2,3] x, int64[N,3] boxes, int64 n) => (float[?,?,?] y) <bool yes = {{1}},
        int64[1] first = {{0}}, int64[1] second = {{1}}, int64[1] third = {{2}},
        int64[1] four = {{4}}, int64[2] lead = {{1, 2}}, int64[2] fixed = {{{result}}}> {{
        y = Loop(n, yes) <body = b (int64 i, bool go) => (bool on, float[?,?] row) {{
            on = Identity(go)  box = Gather(boxes, i)  width = Gather(box, first)
            start = Gather(box, second)  end = Gather(box, third)
            sizes = Concat<axis = 0>(lead, width)
            resized = Resize<{resize}>(x, "", "", sizes)  patch = Squeeze(resized, first)
            cropped = {crop}
            length = Shape<start = 1>(cropped)  blank = Concat<axis = 0>(third, length)
            left = ConstantOfShape<value = float[1] {{7}}>(blank)
            wide = Concat<axis = 1>(left, cropped, rim)  cut = Slice(wide, first, four, second)
            row = Reshape(cut, fixed) }}> }}"""


BOXES = np.array([[7, 1, 3], [2, -1, 9], [5, 4, 2], [1, -9, 1], [9, 6, -2]])
OPTIONS = {
    "weights": {"rim": (2, 4)},
    "feeds": [{"x": np.float32([[[1, 5, 2], [-3, 0, 8]]]), "boxes": BOXES, "n": np.array(5)}],
    "illegal": lambda node: node.op == "Loop" and any(n.op == "Resize" for n in node.walk()),
    "opset": 18,
}


@pytest.mark.parametrize("result", ["2,4", "4,2"])
def test_varying_sizes_are_traced_back(result):
    left = lowers("trace-back-varying-sizes", pasting(result=result), **OPTIONS)
    assert {"Resize", "Slice", "ConstantOfShape"}.isdisjoint(left)


@pytest.mark.parametrize(
    "text",
    [
        pasting('mode = "nearest"'),
        pasting(LINEAR + ', coordinate_transformation_mode = "align_corners"'),
        pasting(LINEAR + ", antialias = 1"),
        pasting(crop="Relu(patch)"),
        pasting(crop="Slice(patch, start, end, second, third)"),
    ],
)
def test_a_step_that_cannot_be_traced(text):
    keeps("trace-back-varying-sizes", text, **OPTIONS)


def test_bounds_of_int32():
    casts = "s = Cast<to = 6>(start)  e = Cast<to = 6>(end)  a = Cast<to = 6>(second)  cropped ="
    text = pasting(crop="Slice(patch, s, e, a)").replace("cropped =", casts)
    lowers("trace-back-varying-sizes", text, **OPTIONS)
