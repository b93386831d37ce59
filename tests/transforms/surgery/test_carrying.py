"""Carrying a new type inwards."""

import numpy as np
import pytest
from helpers import model_of, ops, run, unverified

TO_FLOAT = "Cast<to = 1>"


def converted(text, old, new, numbers, **options):
    """List the ops with the input `x` in a new type, once the outputs are seen to be equal."""
    model = model_of(
        f"{old}[N] x", text, w=(5, 2), k=np.uint8(0), keep=np.array([True, False, True])
    )
    result = unverified(model, input_types={"x": new}, **options).model
    given = np.array(numbers, {"float": "float32"}.get(old, old))
    for expected, actual in zip(run(model, x=given), run(result, x=given.astype(new)), strict=True):
        np.testing.assert_array_equal(actual, expected)
    return ops(result)


@pytest.mark.parametrize(
    ("text", "new", "left"),
    [
        ("y = Gather(w, x)", "int32", "Gather"),
        ("u = Unsqueeze(x, [0]) y = Gather(w, u)", "int32", "Unsqueeze Gather"),
        ("c = Concat<axis = 0>([1], x) y = Gather(w, c)", "int32", "Concat Gather"),
        ("m = Min(x, 3) y = Gather(w, m)", "int32", "Min Gather"),
        ("i = Where(keep, x, 2) y = Gather(w, i)", "int32", "Where Gather"),
        ("u = Tile(x, [2]) y = Cast<to = 2>(u)", "int32", "Tile Cast"),
        ("y = Less(x, 3)", "float32", "Less"),
        ("y = Equal(x, 4) z = Shape(x)", "int32", "Equal Shape"),
        (f"u = Unsqueeze(x, [0]) y = {TO_FLOAT}(u)", "float32", "Unsqueeze"),
        (f"u = Tile(x, [2]) y = {TO_FLOAT}(u)", "uint8", "Tile Cast"),
    ],
)
def test_no_cast_to_the_old_type_stays(text, new, left):
    assert converted(text, "int64", new, [0, 4, 2]) == left.split()


@pytest.mark.parametrize(
    ("text", "new", "numbers"),
    [
        ("a = Mul(x, 65536) y = Greater(a, 0)", "int32", [65536, 1]),  # it would overflow
        ("y = Less(x, 4294967296)", "int32", [1]),
        ("y = Equal(x, 16777217)", "float32", [2**24]),
        ("y = Gather(w, x)", "uint8", [1]),
        ("y = Equal(x, 1)", "int8", [1]),  # few runtimes compare it
        ("y = Cast<to = 2>(x)", "float32", [1000, -1]),  # only integers wrap around
        ("u = Unsqueeze(x, [0]) y = Gather(w, u) z = Neg(u)", "int32", [1]),  # it would be doubled
        ("u = Tile(x, [2]) y = Gather(w, u) z = Gather(u, [0])", "int32", [1]),
        ("u = Tile(x, [2]) y = Shape(u) z = Gather(w, u)", "uint8", [1]),
        ("m = Max(x, 1) y = Cast<to = 1>(m)", "int8", [1]),
        ("n = Neg(x) c = Concat<axis = 0>(x, n) y = Gather(w, c)", "int32", [1]),
    ],
)
def test_the_cast_stays(text, new, numbers):
    original = ops(model_of("int64[N] x", text))
    assert converted(text, "int64", new, numbers) == ["Cast", *original]


def test_floats_are_rounded_to_the_old_type_before_they_are_compared():
    assert converted("y = Greater(x, 1.)", "float", "float64", [1]) == ["Cast", "Greater"]
    model = model_of("float[N] x", "u = Tile(x, [2]) y = Cast<to = 11>(u)")
    result = unverified(model, input_types="x:float64").model
    assert run(result, x=np.array([1 + 1e-12]))[0].tolist() == [1, 1]


def test_a_cast_of_the_model_is_not_taken_for_the_inputs():
    text = "i = Cast<to = 7>(x) u = Tile(i, [2]) y = Cast<to = 1>(u)"
    result = unverified(model_of("float[N] x", text), input_types="x:float16").model
    assert run(result, x=np.float16([1.5]))[0].tolist() == [1, 1]


def test_a_later_cast_is_not_taken_for_the_inputs():
    text = "u = Tile(x, [2]) n = Cast<to = 2>(u) y = Greater(n, k)"
    assert converted(text, "int64", "int32", [256]) == ["Tile", "Cast", "Greater"]


def test_inputs_of_two_new_types_meet_in_the_old():
    model = model_of("int64[1] a, int64[1] b", "y = Equal(a, b)")
    result = unverified(model, input_types="a:int32,b:float32").model
    assert ops(result) == ["Cast", "Cast", "Equal"]


def test_a_kept_node_keeps_its_type():
    text = "u = Tile(x, [2]) y = Gather(w, u) k2 = Tile(u, [2]) z = Shape(k2)"
    assert converted(text, "int64", "int32", [1], keep="k2") == [
        "Cast",
        "Tile",
        "Gather",
        "Tile",
        "Shape",
    ]


def test_a_large_constant_is_not_stored_twice():
    text = "c = Concat<axis = 0>(x, k) y = Cast<to = 1>(c) z = Add(x, k)"
    model = model_of("int64[1] x", text, k=np.arange(4000))
    assert len(unverified(model, input_types="x:int32").model.graph.initializer) == 1


def test_a_cast_that_rounds_stays_before_an_output():
    text = "h = Cast<to = 10>(x) t = Tile(h, [2]) y = Identity(t)"
    result = unverified(model_of("float[N] x", text), output_types="y:float32").model
    assert ops(result) == ["Cast", "Tile", "Cast"]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("t = Tile(f, [2]) c = Cast<to = 10>(t) y = Neg(c)", "Cast Tile Cast Neg"),  # no output
        ("t = Concat<axis = 0>(f, w) y = Cast<to = 10>(t) z = Add(f, w)", "Cast Concat Cast Add"),
    ],
)
def test_the_cast_of_an_output_stays(text, left):
    model = model_of("float16[1] x", f"f = Cast<to = 1>(x) {text}", w=(8000,))
    assert ops(unverified(model, output_types="y:float16").model) == left.split()


def test_it_can_be_skipped():
    assert "Cast" in converted("y = Gather(w, x)", "int64", "int32", [1], skip="carry-input-type")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("y = Concat<axis = 0>(x, [0.5])", "Concat"),
        ("t = Tile(x, [2]) y = Unsqueeze(t, [0])", "Tile Unsqueeze"),
        ("t = Tile(x, [2]) y = Unsqueeze(t, [0]) z = Neg(t)", "Cast Tile Unsqueeze Neg Cast"),
        ("d = Cast<to = 11>(x) y = Tile(d, [2])", "Tile"),
        ("i = Cast<to = 6>(x) f = Cast<to = 1>(i) y = Tile(f, [2])", "Cast Cast Tile Cast"),
        ("e = Exp(x) y = Concat<axis = 0>(x, e)", "Cast Exp Concat Cast"),
    ],
)
def test_an_output_is_copied_in_its_new_type_if_the_casts_then_go(text, left):
    model, x = model_of("float[N] x", text), np.float16([0.1, 3])
    result = unverified(model, input_types="x:float16", output_types="y:float16").model
    assert ops(result) == left.split()
    expected = run(model, x=x.astype(np.float32))[0].astype(np.float16)
    np.testing.assert_array_equal(run(result, x=x)[0], expected)
