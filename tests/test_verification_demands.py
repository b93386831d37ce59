"""Generated inputs meet what a model demands of its sizes and elements."""

import numpy as np
import onnx
import pytest
from helpers import parse

import onnxfold
from onnxfold._base.options import Options
from onnxfold._driver.simplification import Simplification
from onnxfold._verify.judging import reference


def feeds(model, **checks):
    """Those that were planned, all of which must run."""
    verifier = Simplification(model, Options(**checks), lambda _: None).verifier()
    assert not verifier.reference.refusals
    return [trial.feed for trial in verifier.examples]


def ints(*numbers):
    return np.int64(numbers)


NUMBERS = {"frame": ints(-1, 441), "hop": ints(-1, 160), "second": ints(-1, 44100)}
NUMBERS |= {"pads": ints(0, 0, 0, 5), "one": ints(1), "grid": ints(7, 11), "seven": ints(7)}
WINDOWS = """h = Shape<start = 1, end = 2>(x)  w = Shape<start = 2>(x)
    i = Div(h, seven)  j = Div(w, seven)  s = Concat<axis = 0>(i, seven, j, seven)
    y = Reshape(x, s)"""


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        ("T", "y = Reshape(x, frame)"),
        ("B,T", "y = Reshape(x, second)"),
        ("1,T,80", "y = Reshape(x, frame)"),
        ("1,T", "p = Pad(x, pads)  y = Reshape(p, frame)"),
        ("T", "a = Reshape(x, frame)  b = Reshape(x, hop)  m = ReduceMax(b)  y = Add(a, m)"),
        ("B,T", "a, b, c, d, e, f, y = Split<axis = 1>(x)"),
        ("B,C,2,2", "y = DepthToSpace<blocksize = 7>(x)"),
        ("B,3,H,W", "y = SpaceToDepth<blocksize = 7>(x)"),
        ("1,H,W", WINDOWS),
        ("B,T,4", "y = Squeeze(x, one)"),
        ("H,W", "y = Reshape(x, grid)"),
    ],
)
def test_sizes_divide_as_the_model_demands(shape, body):
    model = parse(f"(float[{shape}] x) => (float[] y) {{ {body} }}", **NUMBERS)
    assert len(feeds(model)) >= 3


def test_a_length_that_is_tied_to_whole_frames_grows_with_them():
    text = "(float[1,T] x, float[1,U] z) => (float[] y) { s = Add(x, z)  y = Reshape(s, frame) }"
    lengths = {feed["z"].size for feed in feeds(parse(text, **NUMBERS))}
    assert min(lengths) == 441 < max(lengths)


def test_a_threshold_is_crossed_in_whole_frames():
    text = "(float[T] x) => (float[] y) { f = Reshape(x, frame)  y = Slice(f, one, far) }"
    assert max(f["x"].size for f in feeds(parse(text, far=ints(50), **NUMBERS))) == 51 * 441


def encoder(value, keys, name="y"):
    return f"{name} = ai.onnx.ml.OneHotEncoder<{keys}, zeros = 0>({value})"


def with_ml(text, **weights):
    model = parse(text, **weights)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 2))
    return model


@pytest.mark.parametrize(
    "columns",
    [
        "a = Gather<axis = 1>(x, zero)  b = Gather<axis = -1>(x, one)",
        "a = Slice(x, zero, one, one)  b = Slice(x, one, two, one)",
        "a, b = Split<axis = 1>(x)",
        "a = ai.onnx.ml.ArrayFeatureExtractor(x, zero)  b = Gather<axis = 1>(x, one)",
        "c = Concat<axis = 1>(z, x)  a = Gather<axis = 1>(c, one)  b = Gather<axis = 1>(c, two)",
    ],
)
def test_each_column_gets_the_categories_of_its_encoder(columns):
    text = f"""(float[N,2] x, float[N,1] z) => (float[] y, float[] w) {{ {columns}
        i = Cast<to = 7>(a)  {encoder("i", "cats_int64s = [10, 20]")}
        {encoder("b", "cats_int64s = [1999, 2024]", "w")} }}"""
    model = with_ml(text, zero=ints(0), one=ints(1), two=ints(2))
    rows = np.concatenate([feed["x"] for feed in feeds(model)])
    assert (set(rows[:, 0]), set(rows[:, 1])) == ({10, 20}, {1999, 2024})


def test_words_are_those_of_their_own_encoder():
    text = f"""(string[N] a, string[N,1] b) => (float[] y, float[] w) {{
        {encoder("a", 'cats_strings = ["Oslo", "Lima"]')}
        {encoder("b", 'cats_strings = ["red"]', "w")} }}"""
    assert {word for feed in feeds(with_ml(text)) for word in feed["a"]} == {"Oslo", "Lima"}


def test_an_encoder_with_a_default_gets_unknown_keys_too():
    text = """(int64[N,8] x) => (string[] y) {
        y = ai.onnx.ml.CategoryMapper<cats_int64s = [700, 900], cats_strings = ["a", "b"]>(x) }"""
    assert {700, 900} < {key for feed in feeds(with_ml(text)) for key in feed["x"].flat}


THIRD_ROW = """(float[B,S] x) => (float[] y) <int64 zero = {0}, int64 two = {2}, bool yes = {1}> {
    s = Shape(x)  rows = Gather(s, zero)  n = Div(rows, two)
    y = Loop(n, yes) <body = b (int64 t, bool g) => (bool h, float[S] r) {
        h = Identity(g)  row = Gather(x, t)  c = %s(t, two)  f = Cast<to = 1>(c)
        r = Mul(row, f) }> }"""


def test_sizes_give_a_loop_three_iterations():
    assert feeds(parse(THIRD_ROW % "Less"))[0]["x"].shape == (6, 5)


def test_a_loop_of_two_iterations_is_forced_to_make_three():
    text = """(float[4] x) => (float[4] y) <int64 two = {2}, int64 k = {%d}, bool yes = {1}> {
        m = ReduceMax<keepdims = 0>(x)  c = IsNaN(m)  i = Cast<to = 7>(c)  n = Add(i, two)
        f = Cast<to = 1>(n)  most = Cast<to = 7>(f)
        y = Loop(most, yes, x) <body = b (int64 t, bool g, float[4] s) => (bool h, float[4] r) {
            h = Identity(g)  u = Min(t, k)  v = Cast<to = 1>(u)  r = Add(s, v) }> }"""
    assert onnxfold.compare(parse(text % 1), parse(text % 9)).differs


@pytest.mark.parametrize(
    "body",
    [
        "y = Range(zero, x, tiny)",
        "n = Mul(x, huge)  y = Range(zero, n, one)",
        "n = Div(x, tiny)  y = Range(zero, n, one)",
        "y = Range(zero, huge, x)",
    ],
)
def test_a_range_of_floats_stays_short(body):
    numbers = "float zero = {0}, float one = {1}, float tiny = {1e-7}, float huge = {1e7}"
    text = f"(float x) => (float[N] y) <{numbers}> {{ {body} }}"
    verifier = Simplification(parse(text), Options(), lambda _: None).verifier()
    assert {8 <= trial.outputs[0].size <= 50 for trial in verifier.examples} == {True}


def test_a_huge_constant_range_of_floats_is_not_run():
    text = """(float x) => (float[N] y) <float a = {0}, float b = {1e12}, float c = {1}> {
        r = Range(a, b, c)  y = Add(r, x) }"""
    assert "more memory" in onnxfold.simplify(parse(text)).report.verification.reason


def test_no_more_outputs_are_kept_than_memory_allows(monkeypatch):
    monkeypatch.setattr(reference, "MAX_VERIFIED_BYTES", 1000)
    assert len(feeds(parse("(float[200] x) => (float[200] y) { y = Neg(x) }"))) == 1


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
