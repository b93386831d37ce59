# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import (
    assert_close,
    assert_equivalent,
    model_of,
    ops,
    parse,
    random_feed,
    run,
    unverified,
)
from transforms.repair.models import repaired

import onnxfold


def test_old_broadcasting_lines_up_at_the_axis():
    text = """(float[N,3,3,3] x, float[3] b) => (float[N,3,3,3] y) {
        y = Add<broadcast = 1, axis = 1>(x, b) }"""
    model = repaired(parse(text, 4)).model
    feed = random_feed(model, (2,))
    assert_close([feed["x"] + feed["b"][:, None, None]], run(model, **feed))


def test_a_reshape_of_opset_one():
    model = repaired(
        parse("(float[2,3] x) => (float[3,2] y) { y = Reshape<shape = [3, 2]>(x) }", 1)
    ).model
    assert run(model, x=np.zeros((2, 3), np.float32))[0].shape == (3, 2)


X, CUBE = "float[2,4] x", "float[2,2,2] x"

# fmt: off
# An opset, the inputs, a node of that opset, and the same in opset 13.
OLD_AND_NEW = {
    "broadcast with no axis": (6, f"{CUBE}, float[2] w", "y = Add<broadcast = 1>(x, w)", "y = Add(x, w)"),
    "broadcast from the last axis": (6, f"{CUBE}, float[2] w", "y = Add<broadcast = 1, axis = 2>(x, w)", "y = Add(x, w)"),
    "a scalar has no axis": (6, f"{CUBE}, float w", "y = Add<broadcast = 1, axis = 0>(x, w)", "y = Add(x, w)"),
    "an axis with no broadcast": (6, CUBE, "y = Add<axis = 5>(x, x)", "y = Add(x, x)"),
    "a slope for each channel": (6, f"{CUBE}, float[2] w", "y = PRelu(x, w)", "u = Unsqueeze(w, [1]) y = PRelu(x, u)"),
    "a slope of two axes": (6, f"{CUBE}, float[2,2] w", "y = PRelu(x, w)", "y = PRelu(x, w)"),
    "a shape as an input": (6, X, "y = Reshape(x, [4,2])", "y = Reshape(x, [4,2])"),
    "a type by number": (6, X, "y = Cast<to = 11>(x)", "y = Cast<to = 11>(x)"),
    "a type by name": (5, X, 'y = Cast<to = "DOUBLE">(x)', "y = Cast<to = 11>(x)"),
    "pads": (6, X, "y = Pad<pads = [0,1,0,2]>(x)", "y = Pad(x, [0,1,0,2])"),
    "paddings": (1, X, "y = Pad<paddings = [0,1,0,2]>(x)", "y = Pad(x, [0,1,0,2])"),
    "repeats for each axis": (6, X, "y = Tile(x, [1,2])", "y = Tile(x, [1,2])"),
}
# fmt: on


@pytest.mark.parametrize(("opset", "inputs", "old", "new"), OLD_AND_NEW.values(), ids=OLD_AND_NEW)
def test_an_old_node_means_what_it_did(opset, inputs, old, new):
    result, reference = unverified(model_of(inputs, old, opset)).model, model_of(inputs, new, 13)
    assert_equivalent(reference, result, [random_feed(reference, ())])
    assert len(result.graph.node) == len(reference.graph.node)


@pytest.mark.parametrize(
    "body",
    [
        "y = Dropout(x)",
        'y = Cast<to = "REAL">(x)',
        "y = Tile(x, 2.0, 1.0)",
        "y, z = Split(x, [1.0,1.0])",
    ],
)
def test_an_old_node_without_an_equal_is_refused(body):
    with pytest.raises(onnxfold.ModelError, match="cannot be brought from opset 1"):
        unverified(model_of(X, body, 1))


def test_an_old_dropout_keeps_a_mask_that_is_read():
    model = model_of(X, "y, m = Dropout<is_test = 1>(x) z = Neg(m)", 6)
    assert len(unverified(model).model.graph.node[0].output) == 2


@pytest.mark.parametrize("op", ["vendor.Add", "Plugin"])
def test_an_unknown_op_is_not_taken_for_an_old_one(op):
    model = model_of(X, f"y = {op}<consumed_inputs = [0]>(x, x)", 6)
    assert unverified(model).model.graph.node[0].attribute == model.graph.node[0].attribute


def test_an_old_dropout_that_nothing_reads_keeps_its_output():
    model = model_of("float[2] x", "d = Dropout<is_test = 1>(x) y = Neg(x)", 6)
    nodes = unverified(model, keep=["Dropout"]).model.graph.node
    assert [node.output for node in nodes] == [["d"], ["y"]]


def test_the_shape_of_an_old_random_op_stays_an_attribute():
    body = "r = RandomUniform<shape = [2], low = 1.0, high = 1.0>() y = Add(x, r)"
    result = unverified(model_of("float[2] x", body, 6)).model
    assert run(result, x=np.float32([1, 2]))[0].tolist() == [2, 3]


def test_an_old_operand_on_the_last_axis_is_lined_up_already():
    model = model_of("float[2,3] x, float[3] w", "y = Add<broadcast = 1, axis = 1>(x, w)", 6)
    assert ops(unverified(model, keep=["Unsqueeze"]).model) == ["Add"]
