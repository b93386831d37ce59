import numpy as np
import pytest
from helpers import (
    assert_close,
    dims,
    model_of,
    ops,
    parse,
    random_feed,
    run,
    unverified,
)
from transforms.surgery.models import CHAIN, edited, shapes_of

import onnxfold


def test_a_model_starts_at_an_inner_value():
    original, result = parse(CHAIN), onnxfold.simplify(parse(CHAIN), inputs="a", strict=True)
    assert shapes_of(result.model.graph.input) == {"a": ["N", 4], "mask": ["N", 4]}
    assert "still has 'mask'" in result.report.warnings[0]
    feed = random_feed(original, (3,))
    inner = np.maximum(feed["x"], 0)
    assert_close(run(original, **feed), run(result.model, a=inner, mask=feed["mask"]))


def test_a_new_input_is_pinned_like_any_and_sizes_do_not_keep_the_old():
    assert shapes_of(edited(CHAIN, {"b": [2, 4]}, inputs="b", outputs="z").graph.input) == {
        "b": [2, 4]
    }
    text = (
        "(float[2,3] x) => (float[2,3] y) { s = Shape(x) a = Flatten<axis=0>(x) y = Reshape(a, s) }"
    )
    assert shapes_of(edited(text, inputs="a").graph.input) == {"a": [1, 6]}
    freed = edited(text.replace("2,3", "1,6"), {"a": ["n", 6]}, inputs="a")
    assert shapes_of(freed.graph.output) == {"y": ["n", 6]}


def test_a_new_input_may_share_the_batch_or_be_given_its_rank():
    static, shapes = CHAIN.replace("N,", "1,"), {"a": ["n", 4], "mask": ["n", 4]}
    assert shapes_of(edited(static, shapes, inputs=["a", "mask"]).graph.input) == shapes
    model = edited(CHAIN.replace("Relu", "Squeeze"), {"a": [2, 4]}, inputs="a", outputs="z")
    assert shapes_of(model.graph.input) == {"a": [2, 4]}


def test_a_cut_leaves_the_inputs_that_were_never_read_or_have_a_default():
    text = "(float[1] x, float[1] idle, float[1] k) => (float[1] y) { a = Neg(x) y = Mul(a, k) }"
    result = onnxfold.simplify(parse(text, k=(1,)), outputs="a", keep_initializer_inputs=True)
    assert list(shapes_of(result.model.graph.input)) == ["x", "idle", "k"]


def test_sizes_of_new_inputs_share_a_name_only_if_equal():
    text = """(float[N] x) => (float[?] y, float[?] z) { a = Concat<axis = 0>(x, x) b = Neg(a)
        c = Concat<axis = 0>(a, x) y = Add(a, b) z = Relu(c) }"""
    a, b, c = shapes_of(edited(text, inputs=["a", "b", "c"]).graph.input).values()
    assert a == b != c


def test_a_cut_leaves_a_shape_that_is_not_known():
    model = model_of("float[N,4] x", "a = Abs(x) s = Shape(a) y = Tile(a, s)")
    assert ops(unverified(model, inputs=["a"]).model) == ["Shape", "Tile"]


def test_a_cut_takes_no_second_batch():
    model = model_of("float[1,4] x, float[1,4] w", "a = Abs(w) y = Add(x, a)")
    with pytest.raises(onnxfold.ShapeError, match="only one batch"):
        unverified(model, {"x": [3, 4], "a": [5, 4]}, inputs=["a"])


def test_only_the_dynamic_sizes_of_a_cut_are_numbered():
    model = model_of("float[3,N] x", "c = Concat<axis = 1>(x, x) y = Neg(c)")
    assert dims(unverified(model, inputs=["c"]).model.graph.input[0]) == [3, "size_0"]


def test_a_cut_folds_nothing_but_the_reading_of_sizes():
    model = model_of("float[2] x", "e = Exp(x) k = Add([1], [1]) y = Tile(e, k)")
    result = unverified(model, inputs=["e"], skip=["fold-shapes", "fold-constants", "shape-chains"])
    assert ops(result.model) == ["Add", "Tile"]
