"""Generated sizes meet what a model demands."""

import numpy as np
import pytest
from helpers import parse
from verify.helpers import feeds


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


THIRD_ROW = """(float[B,S] x) => (float[] y) <int64 zero = {0}, int64 two = {2}, bool yes = {1}> {
    s = Shape(x)  rows = Gather(s, zero)  n = Div(rows, two)
    y = Loop(n, yes) <body = b (int64 t, bool g) => (bool h, float[S] r) {
        h = Identity(g)  row = Gather(x, t)  c = %s(t, two)  f = Cast<to = 1>(c)
        r = Mul(row, f) }> }"""


def test_sizes_give_a_loop_three_iterations():
    assert feeds(parse(THIRD_ROW % "Less"))[0]["x"].shape == (6, 5)


def test_a_cache_is_tried_empty_and_its_mask_spans_it():
    text = """(float[B,S] x, float[B,P,1] past, int64[B,T] m) => (float[B,A,1] y, int64[B,T] z)
        <int64[1] k = {2}> { u = Unsqueeze(x, k)  y = Concat<axis = 1>(past, u)  z = Neg(m) }"""
    sizes = [[feed[name].shape[1] for name in ("x", "past", "m")] for feed in feeds(parse(text))]
    assert {past > 0 for _, past, _ in sizes} == {False, True}
    assert all(new + past == total for new, past, total in sizes)


def test_images_are_as_small_as_the_strides_allow():
    text = """(float[B,1,H,W] x) => (float[B,1,h,w] y) { y = Conv<strides = [%d, %d]>(x, k) }"""
    heights = [
        feeds(parse(text % (step, step), k=(1, 1, 1, 1)))[0]["x"].shape[2] for step in (2, 16)
    ]
    assert heights == [8, 32]
