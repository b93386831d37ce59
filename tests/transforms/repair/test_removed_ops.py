import numpy as np
import pytest
from helpers import (
    SIZES,
    assert_close,
    assert_equivalent,
    model_of,
    ops,
    parse,
    random_feed,
    run,
    unverified,
)
from transforms.repair.models import repaired

import onnxfold


@pytest.mark.parametrize("opset", [7, 8, 9, 13])
def test_constant_fill_in_any_opset(opset):
    text = (
        "(float[N,2] x) => (float[N,2,3] y) { y = ConstantFill<value = 1.5, extra_shape = [3]>(x) }"
    )
    (filled,) = run(repaired(parse(text, opset)).model, x=np.zeros((4, 2), np.float32))
    assert_close(np.full((4, 2, 3), 1.5, np.float32), filled)


@pytest.mark.parametrize("opset", [8, 9])
def test_thresholded_relu_before_it_was_standard(opset):
    model = parse("(float[N] x) => (float[N] y) { y = ThresholdedRelu<alpha = 0.5>(x) }", opset)
    feeds = [{"x": np.array([-np.inf, -1, 0.5, 0.6, 3], np.float32)}]
    assert_equivalent(model, repaired(model).model, feeds)


@pytest.mark.parametrize("opset", [10, 13])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample_after_its_time(opset, mode):
    text = f"""(float[1,1,H,W] x) => (float[1,1,A,B] y) <float[4] s = {{1, 1, 2, 1.5}}> {{
        y = Upsample<mode = "{mode}">(x, s) }}"""
    model = repaired(parse(text, opset)).model
    assert_equivalent(parse(text, 9), model, [random_feed(model, sizes) for sizes in SIZES])


def test_a_plugin_that_shares_a_removed_op_s_name_stays():
    model = parse("(float[2] x) => (float[2] y) { y = Scale<factor = 3.0>(x) }", 13)
    assert ops(onnxfold.simplify(model).model) == ["Scale"]


X, CUBE = "float[2,4] x", "float[2,2,2] x"


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        (X, "y = vendor.Scale<scale = 2.0>(x)"),
        (X, "y, z = Scale<scale = 2.0>(x)"),
        ("int32[2] x", "y = Scale<scale = 0.5>(x)"),
    ],
)
def test_a_namesake_of_a_removed_op_stays(inputs, body):
    assert ops(unverified(model_of(inputs, body)).model) == ["Scale"]


def test_a_dynamic_slice_needs_no_axes():
    result = unverified(model_of(X, "y = DynamicSlice(x, [1], [2])", 9)).model
    reference = model_of(X, "y = Slice(x, [1], [2])")
    assert_equivalent(reference, result, [random_feed(reference, ())])


def test_a_dynamic_slice_may_have_computed_bounds():
    model = model_of("float[4] x, int64[1] a", "y = DynamicSlice(x, a, [3])", 10)
    (cut,) = run(unverified(model).model, x=np.float32([5, 6, 7, 8]), a=np.array([1]))
    assert cut.tolist() == [6, 7]


def test_a_dynamic_slice_with_computed_bounds_has_no_form_before_opset_10():
    model = model_of("float[4] x, int64[1] a", "y = DynamicSlice(x, a, [3])", 9)
    assert ops(unverified(model).model) == ["DynamicSlice"]
