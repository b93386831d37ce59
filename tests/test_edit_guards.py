"""Pins, cuts, kept nodes and batches, at the edges of what they take."""

# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import assert_close, branches, checked, dims, model_of, ops, random_feed, run

import onnxfold

PAIR = model_of("float[N,4] x, float[N,4] w", "y = Add(x, w)")


def unverified(model, shapes=None, **options):
    return onnxfold.simplify(model, shapes, verify=False, **options)


@pytest.mark.parametrize(
    ("model", "shapes", "sizes", "message"),
    [
        (PAIR, {"": [2, 4]}, {}, "lacks its input's name"),
        (PAIR, {"x": ["M", 4]}, {}, "'M' in the shape of 'x' is no size"),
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


@pytest.mark.parametrize(("kept", "left"), [("Abs", ["If", "Neg", "Abs"]), ("x", ["Neg"])])
def test_only_a_kept_node_holds_the_if_around_it(kept, left):
    body = "y = If(yes) " + branches("t = Neg(x)", "t = Abs(x)")
    model = model_of("float[2] x", body, yes=True)
    assert sorted(ops(checked(model, sizes=[()], keep=[kept]).model)) == sorted(left)


def test_a_cut_leaves_a_shape_that_is_not_known():
    model = model_of("float[N,4] x", "a = Abs(x) s = Shape(a) y = Tile(a, s)")
    assert ops(unverified(model, inputs=["a"]).model) == ["Shape", "Tile"]


def test_a_cut_takes_no_second_batch():
    model = model_of("float[1,4] x, float[1,4] w", "a = Abs(w) y = Add(x, a)")
    with pytest.raises(onnxfold.ShapeError, match="only one batch"):
        unverified(model, {"x": [3, 4], "a": [5, 4]}, inputs=["a"])


def test_indices_that_pick_any_row_are_left_to_do_so():
    model = model_of("float[2,4] x, int64[2,3,2] i", "y = GatherND(x, i)")
    x, i = np.arange(12, dtype="f").reshape(3, 4), np.full((3, 3, 2), 2)
    assert (run(with_free_batch(model).model, x=x, i=i)[0] == x[2, 2]).all()


def test_no_rows_are_said_to_share_an_input_where_no_batch_was_followed():
    model = model_of("float[2,4] x, float[2,4] w", "y = Concat<axis = 0>(x, w)")
    assert not unverified(model, {"x": [3, 4]}).report.warnings


# fmt: off
FOLLOWED = [
    model_of("float[1,T,U] x", "y = Flatten<axis = 0>(x)"),
    model_of("float[1,3,4] x", "y = MatMul(x, w)", w=(4,)),
    model_of("float[1,2,3,4] x", "y = Attention(x, x, x)", 23),
    model_of("float[1,4] x", "y = Slice(x, [1], [3], [1])"),
    model_of("float[1,4] x", "y = Slice(x, [0], [END], [0])"),
    model_of("float[1,3,4] x", "q = Cast<to = 2>(x) y = MatMulInteger(q, w)", w=np.ones((4, 2), np.uint8)),
    model_of("float[1,T,U] x", "f = Flatten<axis = 1>(x) y = Unsqueeze(f, [1])"),
]
NOT_FOLLOWED = [
    model_of("uint8[1,4] x", "t = Transpose(x) y = MatMulInteger(w, t)", w=np.ones((2, 4), np.uint8)),
    model_of("float[1,2,3] x", "t = Transpose<perm = [1,0,2]>(x) y = Reshape(t, [3,1,2])"),
    model_of("float[1,4] x", "y = MatMul(w, x)", w=(3, 1)),
    model_of("float[1] x", "y = MatMul(w, x)", w=(1, 1)),
]
# fmt: on


def with_free_batch(model):
    return unverified(model, {each.name: ["B", *dims(each)[1:]] for each in model.graph.input})


@pytest.mark.parametrize("model", FOLLOWED)
def test_a_batch_is_followed(model):
    rows = [random_feed(model, (3, 2), seed)["x"] for seed in range(3)]
    expected = np.concatenate([run(model, x=each)[0] for each in rows])
    assert_close([expected], run(with_free_batch(model).model, x=np.concatenate(rows)))


@pytest.mark.parametrize("model", NOT_FOLLOWED)
def test_rows_that_may_meet_are_refused(model):
    with pytest.raises(onnxfold.ShapeError, match="Cannot change axis 0"):
        with_free_batch(model)
