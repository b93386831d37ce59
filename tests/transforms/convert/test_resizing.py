import numpy as np
import pytest
from helpers import (
    checked,
    model_of,
    ops,
    unverified,
)
from transforms.convert.models import converted, refusal

import onnxfold


@pytest.mark.parametrize("opset", [11, 13])
def test_a_resize_with_computed_scales_keeps_its_pixels(opset):
    text = "(float[1,1,6,6] x, float[4] s) => (float[?,?,?,?] y) { y = Resize(x, s) }"
    x = np.arange(36, dtype=np.float32).reshape(1, 1, 6, 6)
    scales = ([1, 1, 0.7, 0.6], [1, 1, 1.7, 2.5], [1, 1, 0.7, 2.5])
    converted(text, 10, opset, feeds=[{"x": x, "s": np.float32(each)} for each in scales])


OF_AN_IMAGE = "(float[1,2,6,6] x) => (float[?,?,?,?] y) {{ y = {} }}"
ANY_IMAGE = OF_AN_IMAGE.replace("6,6", "h,w")


def test_only_the_sampling_of_opset_10_goes_back_to_it():
    doubled = {"s": np.float32([1, 1, 2, 2])}
    assert ops(converted(OF_AN_IMAGE.format("Resize(x, , s)"), 13, 9, doubled)) == ["Upsample"]
    assert ops(converted(OF_AN_IMAGE.format("Resize(x, , , s)"), 13, 10, {"s": [1, 2, 12, 6]})) == [
        "Resize"
    ]
    stretched = {"s": np.float32([1, 1, 1.5, 2])}
    assert "Resize" not in ops(converted(OF_AN_IMAGE.format("Resize(x, , s)"), 13, 10, stretched))
    older = 'Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "{}">(x, , s)'
    converted(OF_AN_IMAGE.format(older.format("floor")), 13, 10, stretched)
    assert "samples" in refusal(ANY_IMAGE.format(older.format("ceil")), 13, 10, stretched)
    shrunk = {"s": np.float32([1, 1, 0.7, 1])}
    assert "Resize" not in ops(converted(ANY_IMAGE.format(older.format("ceil")), 13, 9, shrunk))


def test_a_removed_way_of_sampling_gets_its_equal():
    call = """Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn",
        nearest_mode = "{}">(x, r, s)"""
    weights = {"r": np.float32([]), "s": np.float32([1, 1, 0.5, 2.5])}
    converted(OF_AN_IMAGE.format(call.format("floor")), 11, 13, weights)
    assert "highest opset that would do is 12" in refusal(
        ANY_IMAGE.format(call.format("ceil")), 11, 14, weights
    )


@pytest.mark.parametrize("width", ["3", "W"])
def test_a_resize_is_not_split_into_one_that_onnxruntime_would_skip(width):
    model = model_of(f"float[1,1,8,{width}] x", "y = Resize(x, [1,1,0.5,1.25])", 10)
    assert ops(checked(model, opset=11, sizes=[(2,), (3,), (9,)]).model) == ["Resize"] * 3


X, IMAGE = "float[2,4] x", "float[1,1,4,4] x"


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("antialias = 1>(x, , [1,1,0.5,0.5])", "antialias"),
        ('keep_aspect_ratio_policy = "not_larger">(x, , , [1,1,8,8])', "keep_aspect_ratio_policy"),
    ],
)
def test_a_resize_loses_no_attribute_on_its_way_to_opset_10(call, reason):
    body = f'y = Resize<mode = "linear", coordinate_transformation_mode = "asymmetric", {call}'
    with pytest.raises(onnxfold.OptionError, match=reason):
        onnxfold.simplify(model_of(IMAGE, body, 18), opset=10, keep=["y"])


POLICY = 'keep_aspect_ratio_policy = "not_larger"'


def test_empty_sizes_leave_no_aspect_ratio_to_keep():
    model = model_of(IMAGE, f"y = Resize<{POLICY}>(x, , [1.0,1.0,2.0,3.0], [])", 18)
    assert ops(unverified(model, opset=17).model) == ["Resize"]
