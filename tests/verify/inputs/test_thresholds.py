"""Sizes are tried on both sides of what a model compares them with."""

import numpy as np
from helpers import parse
from verify.helpers import compared, feeds, on_size


def ints(*numbers):
    return np.int64(numbers)


NUMBERS = {"frame": ints(-1, 441), "hop": ints(-1, 160), "second": ints(-1, 44100)}
NUMBERS |= {"pads": ints(0, 0, 0, 5), "one": ints(1), "grid": ints(7, 11), "seven": ints(7)}


def test_a_threshold_is_crossed_in_whole_frames():
    text = "(float[T] x) => (float[] y) { f = Reshape(x, frame)  y = Slice(f, one, far) }"
    assert max(f["x"].size for f in feeds(parse(text, far=ints(50), **NUMBERS))) == 51 * 441


def test_a_comparison_of_sizes_is_tried_at_and_beside_its_threshold():
    assert {99, 100, 101} <= {
        f["x"].shape[1] for f in feeds(parse(on_size("Greater", 100) % "Neg"))
    }


CLAMP = """(float[N] x) => (float[M] y) <int64[1] a = {0}, int64[1] b = {%d}> {
    y = Slice(x, a, b) }"""


def test_a_limit_that_only_the_second_model_has_is_crossed():
    assert "N=301" in compared(CLAMP, 2**62, 300).reason
