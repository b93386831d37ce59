import numpy as np
import pytest
from helpers import (
    dims,
    model_of,
    ops,
    parse,
    run,
    unverified,
)
from onnx import helper, numpy_helper
from transforms.surgery.models import CACHES, edited, passing, shapes_of

import onnxfold


def test_wildcards_and_a_name_that_overrides_them():
    model = edited(CACHES, {"past1": [1, 5], "past*": [1, 9]}, unused_outputs="*1")
    assert shapes_of(model.graph.input) == {"ids": [1, "S"], "past0": [1, 9], "past1": [1, 5]}
    assert list(shapes_of(model.graph.output)) == ["new0"]
    model = edited(CACHES, {"past?": [1, 2]}, input_values={"past*": 0})
    assert shapes_of(model.graph.input) == {"ids": [1, "S"]}


@pytest.mark.parametrize(
    "options",
    [{"input_shapes": {"old*": [1, 2]}}, {"unused_outputs": "old*"}, {"unused_outputs": "new*"}],
)
def test_a_wildcard_must_match_and_leave_an_output(options):
    with pytest.raises(onnxfold.OptionError, match=r"'(old|new)\*'"):
        onnxfold.simplify(parse(CACHES), **options)


def test_a_pin_carries_over_unless_the_shapes_say_otherwise():
    result = onnxfold.simplify(parse(CACHES), {"past0": [2, 9], "ids": [None, 1]})
    assert shapes_of(result.model.graph.input) == {
        "ids": ["B", 1],
        "past0": [2, 9],
        "past1": [2, 9],
    }
    assert "named-dimensions" in result.report.assumptions
    text = "(float[N] a, float[N] b, float[N] c) => (float[?] y) { y = Concat<axis = 0>(a, b, c) }"
    assert shapes_of(edited(text, {"a": [1], "b": [2]}).graph.input)["c"] == ["N"]


def test_a_question_mark_on_a_static_size_tells_of_the_name():
    (warning,) = onnxfold.simplify(passing("float[1,2]"), {"v": ["?", 2]}).report.warnings
    assert "'v'" in warning
    assert "give it a name" in warning
    assert not onnxfold.simplify(passing("float[N,2]"), {"v": ["?", 2]}).report.warnings


PAIR = model_of("float[N,4] x, float[N,4] w", "y = Add(x, w)")


@pytest.mark.parametrize(
    ("model", "shapes", "sizes", "message"),
    [
        (PAIR, {"": [2, 4]}, {}, "lacks its input's name"),
        (PAIR, {"x": ["M", 4]}, {}, "'M' in the shape of 'x' is no size"),
        (PAIR, {}, {"M": 2}, "No input has a dimension named 'M'"),
        (model_of("float[?,4] x", "y = Neg(x)"), {"x": [2]}, {}, r"has 2 dimensions \(\?,4\)"),
        (PAIR, {"x": [2, 4]}, {"N": 3}, "pinned to 3 by name, but to 2"),
        (model_of("seq(float[2]) x", "y = SequenceLength(x)"), {"x": [2]}, {}, "is no tensor"),
    ],
)
def test_a_pin_that_makes_no_sense(model, shapes, sizes, message):
    with pytest.raises(onnxfold.ShapeError, match=message):
        unverified(model, shapes, dims=sizes)


@pytest.mark.parametrize(("sizes", "is_assumed"), [({}, True), ({"N": 2}, False)])
def test_a_pin_is_assumed_of_another_input_unless_it_is_by_name(sizes, is_assumed):
    model = model_of("float[N,4] x, float[N,4] w", "y = Neg(x) z = Abs(w)")
    report = unverified(model, {"x": [2, 4]}, dims=sizes).report
    assert ("named-dimensions" in report.assumptions) == is_assumed


def test_a_body_s_input_keeps_its_place_though_it_has_an_initializer():
    body = """y, z = Loop(n, "", x, x) <body = b (int64 i, bool go, float[2] s = {1, 2}, float[2] t)
        => (bool on, float[2] u, float[2] v) { on = Identity(go) u = Add(s, t) v = Neg(t) }>"""
    graph = unverified(model_of("float[2] x, int64 n", body)).model.graph
    assert [each.name for each in graph.node[0].attribute[0].g.input] == ["i", "go", "s", "t"]


@pytest.mark.parametrize(("keeps", "names"), [(False, ["x"]), (True, ["x", "w"])])
def test_an_initializer_stays_an_input_only_on_request(keeps, names):
    model = model_of("float[2] x, float[2] w", "y = Add(x, w)", w=(2,))
    inputs = unverified(model, keep_initializer_inputs=keeps).model.graph.input
    assert [value.name for value in inputs] == names


def test_a_size_that_is_not_pinned_stays_open():
    model = model_of("float[?,N,4] x", "y = Neg(x)")
    shape = unverified(model, {"x": [None, 2, None]}).model.graph.input[0].type.tensor_type.shape
    assert [dim.WhichOneof("value") for dim in shape.dim] == [None, "dim_value", "dim_value"]


UNRELATED = model_of("float[N,4] x, float[M,4] w", "y = Neg(x) z = Abs(w)")


def test_only_a_size_of_zero_is_marked_as_meant():
    shape = unverified(UNRELATED, {"x": [0, 4]}).model.graph.input[0].type.tensor_type.shape
    assert [bool(dim.denotation) for dim in shape.dim] == [True, False]


def test_a_named_size_is_pinned_by_its_name():
    assert dims(unverified(UNRELATED, dims={"N": 2}).model.graph.input[0]) == [2, 4]


def test_only_a_static_size_left_open_is_worth_a_warning():
    assert not unverified(UNRELATED, {"x": [None, 4]}).report.warnings


def test_a_value_with_a_quantisation_annotation_stays_unasked():
    model = model_of("float x", "t = Identity(x) y = Neg(t)")
    model.graph.quantization_annotation.add(tensor_name="t")
    assert ops(unverified(model).model) == ["Identity", "Neg"]


def input_names(model, **options):
    return [value.name for value in unverified(model, **options).model.graph.input]


@pytest.mark.parametrize(
    ("body", "ir_version", "options", "names"),
    [
        pytest.param("y = MatMul(x, w)", 10, {}, ["x"], id="every weight is listed"),
        pytest.param(
            "y = MatMul(x, w)", 10, {"keep_initializer_inputs": True}, ["x", "w"], id="kept"
        ),
        pytest.param(
            "t = MatMul(x, w) y = MatMul(t, v)", 10, {}, ["x", "w"], id="one is not listed"
        ),
        pytest.param("y = Add(x, w)", 10, {}, ["x", "w"], id="it is no weight"),
        pytest.param("y = Add(x, w)", 3, {}, ["x"], id="the IR version demands it"),
    ],
)
def test_an_input_with_a_default_goes_only_if_it_is_not_meant_to_be_fed(
    body, ir_version, options, names
):
    model = model_of("float[2,2] x, float[2,2] w", body, 8, w=(2, 2), v=(2, 2))
    model.ir_version = ir_version
    assert input_names(model, **options) == names


def test_a_sparse_default_is_frozen_as_it_is():
    values = numpy_helper.from_array(np.float32([3]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([1])), [2])
    model = model_of("float[2] x, float[2] w", "y = Add(x, w)", w=sparse)
    result = unverified(model, keep_initializer_inputs=False).model
    assert run(result, x=np.float32([1, 1]))[0].tolist() == [1, 4]


def test_an_input_of_unknown_rank_takes_a_shape():
    model = unverified(model_of("float[] x", "y = Neg(x)"), {"x": [2, 3]}).model
    assert dims(model.graph.input[0]) == [2, 3]


def test_a_pin_does_not_carry_over_to_other_sizes_without_a_name():
    model = model_of("float[?] x, float[?] w, float[N] v", "y = Concat<axis = 0>(x, w, v)")
    assert shapes_of(unverified(model, {"x": [2]}).model.graph.input) == {
        "x": [2],
        "w": [0],
        "v": ["N"],
    }


def test_a_pin_leaves_the_denotation_of_its_axis():
    model = passing("float[N]")
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    (dim,) = unverified(model, {"v": [2]}).model.graph.input[0].type.tensor_type.shape.dim
    assert (dim.dim_value, dim.denotation) == (2, "DATA_BATCH")


@pytest.mark.parametrize(("kind", "rewrites"), [("float[N]", {"pin-input": 1}), ("float[2]", {})])
def test_a_pin_is_reported_if_it_changes_the_input(kind, rewrites):
    assert unverified(model_of(f"{kind} x", "y = Neg(x)"), {"x": [2]}).report.rewrites == rewrites


def test_a_pin_of_the_only_input_assumes_nothing():
    assert not unverified(model_of("float[N] x", "y = Neg(x)"), {"x": [2]}).report.assumptions
