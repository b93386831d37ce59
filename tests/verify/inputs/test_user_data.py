"""Test shapes and test data are checked, and run as they are given."""

import numpy as np
import pytest
from helpers import FIXTURES, parse
from verify.helpers import feeds, verification

import onnxfold

PICKY = """(float[N] x) => (float[7,11] y) <int64[2] s = {7, 11}, bool[2] both = {1, 1}> {
    hidden = Compress(s, both)  y = Reshape(x, hidden) }"""


def test_the_user_can_give_shapes_or_data(tmp_path):
    assert "test shapes or test data" in verification(PICKY).reason
    assert verification(PICKY, test_input_shapes={"x": [77]}).verdict == "verified"
    np.savez(tmp_path / "feed.npz", x=np.arange(77))
    found = verification(PICKY, test_data=tmp_path / "feed.npz")
    assert (found.verdict, found.runs) == ("verified", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_data": {"z": np.ones(3)}}, "The inputs are: 'x'"),
        ({"test_data": {"x": np.ones((3, 3))}}, "has 1 dimensions"),
        ({"test_data": {"x": np.array(["a"])}}, "Save it with the input's type"),
        ({"test_data": FIXTURES / "README.md"}, "no .npz file"),
        ({"test_data": "absent.npz"}, "Cannot read the test data"),
        ({"custom_ops": "absent.so"}, "Cannot load the custom op library"),
        ({"rtol": -1}, "0 or more"),
    ],
)
def test_bad_test_options(options, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        verification(PICKY, **options)


POINTS = (
    "(float[1,3,side,side] x, float[side] z) => (float[] y, float[] w) { y = Neg(x) w = Neg(z) }"
)


def test_a_test_shape_is_run_as_given():
    found = feeds(parse(POINTS), test_input_shapes={"x": [1, 3, 48, 64], "z": [5]})
    assert {(feed["x"].shape, feed["z"].shape) for feed in found} == {((1, 3, 48, 64), (5,))}


def test_test_data_is_run_as_given():
    data = {"x": np.ones((1, 3, 4, 6), np.float32)}
    found = onnxfold.simplify(parse(POINTS), test_data=[data]).report.verification
    assert (found.runs, found.sizes) == (1, ("side=4/6",))
