"""Each column gets the categories that its encoder knows."""

import numpy as np
import onnx
import pytest
from helpers import parse
from verify.helpers import feeds


def ints(*numbers):
    return np.int64(numbers)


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
