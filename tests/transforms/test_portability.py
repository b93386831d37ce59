import numpy as np
import pytest
from cases import hit, miss
from helpers import branches, checked, graph, model_of, ops, parse, simplified, unverified
from onnx import TensorProto, helper

import onnxfold
from onnxfold._transforms.catalogue import RULES
from onnxfold._transforms.passes import PASSES


def folded(text, **weights):
    return onnxfold.simplify(parse(text, **weights), verify=False).model


# fmt: off
CASES = [
    hit("empty-constants", "an empty output",
        "(float[2] x) => (float[2] y, float[0,2] z) { y = Neg(x) z = Abs(e) }",
        weights={"e": (0, 2)}, left="ConstantOfShape Neg"),
    miss("empty-constants", "an empty constant means an absent input",
        "(float[1,1,2] x) => (float[1,1,4] y) { y = Resize(x, e, e, s) }", 11,
        {"e": (0,), "s": np.array([1, 1, 4])}),
    hit("empty-constants", "empty data of a Reshape",
        graph("int64[2] s", "y = Reshape(e, s)"), weights={"e": (0, 2)},
        feeds=[{"s": np.array([0, 3])}], left="ConstantOfShape Reshape"),
    miss("empty-constants", "the opset has no ConstantOfShape",
        graph("float[2] x", "y = Neg(x) z = Abs(e)"), 8, {"e": (0, 2)}),
    miss("empty-constants", "the reader is kept",
        graph("float[2] x", "y = Concat<axis = 0>(x, e)"), weights={"e": (0,)}, keep="Concat"),
]
# fmt: on


def test_an_empty_constant_is_written_first():
    text = "(float[2] x) => (float[2] y, float[0,2] z) { y = Neg(x) z = Abs(e) }"
    assert simplified(text, weights={"e": (0, 2)}).graph.node[0].op_type == "ConstantOfShape"


def test_empty_constants_keep_their_place_in_a_second_run():
    text = "(float[2] x) => (float[0] z, float[2] y) { y = Identity(x) z = Abs(e) }"
    once = folded(text, e=(0,))
    assert onnxfold.simplify(once, verify=False).model == once


def test_an_empty_constant_of_a_custom_op_stays():
    assert ops(unverified(model_of("float[2] x", "y = vendor.Op(x, e)", e=(0,))).model) == ["Op"]


def test_an_empty_constant_of_a_narrow_type_stays():
    empty = np.zeros(0, helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16))
    model = model_of("float[2] x", "y = Neg(x) z = Identity(e)", e=empty)
    assert "ConstantOfShape" not in ops(unverified(model).model)


@pytest.mark.parametrize(("kind", "divisor"), [("float", "0.0"), ("int64", "3")])
def test_a_divisor_that_onnxruntime_takes_is_not_hidden(kind, divisor):
    body = "y = If(c) " + branches(f"t = Div(x, {divisor})", "t = Neg(x)")
    assert ops(checked(model_of(f"{kind}[2] x, bool c", body)).model) == ["If", "Div", "Neg"]


def test_uneven_branches_are_not_hidden_from_opset_11_on():
    body = "y = If(c) " + branches("t = Tile(x, [2])", "t = Neg(x)")
    assert "Loop" not in ops(checked(model_of("float[2] x, bool c", body, 11)).model)


def test_a_model_that_did_not_load_and_did_not_change_is_left_alone():
    assert ops(unverified(model_of("float[2] x, float[3] w", "y = Add(x, w)")).model) == ["Add"]


def test_the_empty_shape_of_a_constant_of_shape_stays():
    model = model_of("float[2] x", "c = ConstantOfShape(e) y = Add(x, c)", e=np.zeros(0, np.int64))
    result = unverified(model, skip=[*PASSES.keys() - {"empty-constants"}, *RULES])
    assert ops(result.model) == ["ConstantOfShape", "Add"]
