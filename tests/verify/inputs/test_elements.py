"""The elements of an input follow from its uses."""

import numpy as np
import onnx
import pytest
from helpers import parse
from verify.helpers import compared, feeds, verifier_of

import onnxfold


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
    verifier = verifier_of(parse(text))
    assert {8 <= example.outputs[0].size <= 50 for example in verifier.examples} == {True}


def test_a_name_does_not_make_a_mask():
    text = "(float[N,4] mask) => (float[N,4] y) <float k = {%d}> { y = Pow(mask, k) }"
    assert compared(text, 2, 3).verdict == "differs"


@pytest.mark.parametrize(
    ("dtype", "use"),
    [
        ("float", "i = Sub(one, m) y = Mul(i, low)"),
        ("int64", "b = Cast<to = 9>(m) y = Where(b, one, low)"),
    ],
)
def test_a_use_makes_a_mask(dtype, use):
    text = (
        f"({dtype}[B,S] m) => (float[B,S] y) <float one = {{1}}, float low = {{-1e9}}> {{ {use} }}"
    )
    masks = [feed["m"] for feed in feeds(parse(text))]
    assert set(np.concatenate(masks, None)) == {0, 1}
    assert all(mask.any(axis=-1).all() for mask in masks)


@pytest.mark.parametrize("dtype", ["int64", "float"])
def test_indices_range_over_their_table(dtype):
    text = f"({dtype}[B,S] x) => (float[B,S] y) {{ i = Cast<to = 7>(x) y = Gather(table, i) }}"
    indices = np.concatenate([feed["x"] for feed in feeds(parse(text, table=(500,)))], None)
    assert indices.min() >= 0
    assert 250 < indices.max() < 500


def test_lengths_count_up_to_the_padded_size():
    text = """(float[B,S] x, int64[B] n) => (bool[B,S] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
        s = Shape(x)  t = Gather(s, one)  r = Range(zero, t, one)
        u = Unsqueeze(n, last)  y = Less(r, u) }"""
    assert all(feed["n"].max() == feed["x"].shape[1] for feed in feeds(parse(text)))


def test_elements_meet_the_numbers_that_they_are_compared_with():
    text = "(float[B,S] x) => (bool[B,S] y) <float k = {77.3}> { y = %s(x, k) }"
    assert compared(text, "Greater", "GreaterOrEqual").verdict == "differs"


def test_strings_come_from_the_model_s_tables():
    def encoder(last):
        keys = 'keys_strings = ["Oslo", "Lima"]'
        body = f"y = ai.onnx.ml.LabelEncoder<{keys}, values_int64s = [1, {last}]>(x)"
        model = parse(f"(string[B,1] x) => (int64[B,1] y) {{ {body} }}")
        model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 2))
        return model

    assert onnxfold.compare(encoder(2), encoder(3)).differs
