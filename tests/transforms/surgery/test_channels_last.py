"""`--channels-last`."""

import numpy as np
import onnx
import pytest
from helpers import dims, model_of, ops, run, unverified

import onnxfold

TO_LAST, TO_FIRST = "Transpose<perm = [0, 2, 3, 1]>", "Transpose<perm = [0, 3, 1, 2]>"


def conv(shape="N,3,H,W"):
    return model_of(f"float[{shape}] x", "y = Conv(x, w)", w=(4, 3, 1, 1))


@pytest.mark.parametrize(
    ("shape", "order"),
    [((3, 4, 5), (1, 2, 0)), ((2, 3, 4, 5), (0, 2, 3, 1)), ((1, 2, 3, 4, 5), (0, 2, 3, 4, 1))],
)
def test_an_input_and_an_output_get_their_channels_last(shape, order):
    model = model_of(f"float{list(shape)} x", "y = CumSum(x, 1)")
    result, x = unverified(model, channels_last="*").model, np.random.rand(*shape).astype("f")
    (y,) = run(result, x=x.transpose(order))
    np.testing.assert_allclose(y, run(model, x=x)[0].transpose(order), rtol=1e-6)
    onnx.checker.check_model(result, full_check=True)


def test_the_transposes_of_a_model_that_is_nhwc_inside_go():
    text = f"h = Mul(x, 0.5) t = {TO_LAST}(h) m = MatMul(t, w) y = {TO_FIRST}(m)"
    result = unverified(model_of("float[N,3,H,W] x", text, w=(3, 4)), channels_last=["x", "y"])
    assert "Transpose" not in ops(result.model)
    assert dims(result.model.graph.output[0]) == ["N", "H", "W", 4]


@pytest.mark.parametrize("shape", [[1, 6, 8, 3], [1, 3, 6, 8]])
def test_a_pin_may_be_in_either_layout_and_a_second_run_changes_nothing(shape):
    first = unverified(conv(), {"x": shape}, channels_last="*").model
    assert dims(first.graph.input[0]) == [1, 6, 8, 3]
    assert unverified(first, {"x": shape}, channels_last="*").model == first


def test_dimensions_that_are_tied_stay_so():
    model = model_of("float[N,3,H,W] x", "y = Shape(x)")
    result = unverified(model, rename=["H=S", "W=S"], channels_last="x").model
    assert run(result, x=np.zeros((2, 5, 5, 3), "f"))[0].tolist() == [2, 3, 5, 5]


def test_an_image_that_has_its_channels_last_stays():
    text = f"t = {TO_FIRST}(x) c = Conv(t, w) y = {TO_LAST}(c)"
    model = model_of("float[N,H,W,3] x", text, w=(4, 3, 1, 1))
    result = unverified(model, {"x": [1, 6, 8, 3]}, channels_last="*")
    assert dims(result.model.graph.input[0]) == [1, 6, 8, 3]
    assert dims(result.model.graph.output[0]) == [1, 6, 8, 4]
    assert len(result.report.warnings) == 2


@pytest.mark.parametrize(
    ("shape", "text", "stays"),
    [
        ("1,H,224,3", "y = Abs(x)", True),
        ("1,16,16,3", "y = Conv(x, w)", False),
        ("1,8,5,3", "y = Abs(x)", False),
    ],
)
def test_the_shape_of_an_input_may_show_that_its_channels_are_last(shape, text, stays):
    result = unverified(model_of(f"float[{shape}] x", text, w=(1, 16, 1, 1)), channels_last="x")
    assert (dims(result.model.graph.input[0])[-1] == 3) == stays


@pytest.mark.parametrize("shape", ["2,3", "1,80,100", "N,3,100"])
def test_what_is_no_image_is_refused(shape):
    with pytest.raises(onnxfold.OptionError, match="which is no image"):
        unverified(model_of(f"float[{shape}] x", "y = Abs(x)"), channels_last="x")
