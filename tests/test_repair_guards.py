"""What only just may be inlined, raised from an old opset or replaced, and what only just not."""

import onnx
import pytest
from helpers import assert_equivalent, checked, model_of, ops, parse, random_feed

import onnxfold
from onnxfold._transforms.repair import functions

X, CUBE = "float[2,4] x", "float[2,2,2] x"


def calling(call, function="(a) => (b) { b = Neg(a) }", opset=17):
    return parse(f"""(float[2,3,4] x) => (float[2,3,4] y) {{ {call} }}
        <domain: "local", opset_import: ["": {opset}, "local": 1]> F {function}""")


def unverified(model, **options):
    return onnxfold.simplify(model, verify=False, **options)


@pytest.mark.parametrize(
    "model",
    [
        calling("y = local.F(x, x)"),
        calling("y, more = local.F(x)"),
        calling("y = local.F<g = b () => (t) { t = Abs(x) }>(x)"),
        calling("y = local.F(x)", "(a) => (b) { b = Softmax(a) }", opset=12),
    ],
)
def test_a_call_that_would_mean_something_else_stays(model):
    assert ops(unverified(model).model)[0] == "F"


def test_a_function_is_not_inlined_into_a_model_without_an_opset():
    model = calling("y = local.F(x)")
    del model.opset_import[0]
    assert ops(unverified(model).model) == ["F"]


def test_an_input_that_a_function_returns_keeps_its_name():
    result = unverified(calling("t = local.F(x) y = Neg(t)", "(a) => (a) { b = Abs(a) }")).model
    assert (result.graph.input[0].name, result.graph.node[0].input) == ("x", ["x"])


def test_a_function_may_read_an_output_that_its_caller_leaves_out():
    model = calling('[call] "", y = local.F(x)', "(a) => (b, c) { b = Abs(a) c = Neg(b) }")
    assert checked(model, sizes=[()]).model.graph.node[0].output == ["call/b"]


@pytest.mark.parametrize(
    ("function", "message"),
    [("(a) => (b) { b = local.F(a) }", "calls itself"), ("(a) => (b) { c = Neg(a) }", "undefined")],
)
def test_a_malformed_function_is_refused(function, message):
    with pytest.raises(onnxfold.ModelError, match=message):
        unverified(calling("y = local.F(x)", function))


def test_functions_expand_only_so_far(monkeypatch):
    monkeypatch.setattr(functions, "MAX_INLINED_NODES", 3)
    assert ops(unverified(calling("y = local.F(x)")).model) == ["Neg"]
    with pytest.raises(onnxfold.ModelError, match="expand to more than 3 nodes"):
        unverified(calling("t = local.F(x) y = local.F(t)"))


@pytest.mark.parametrize("declared", ["x", "float[2] x"])
def test_an_input_needs_an_element_type(declared):
    model = model_of(declared, "y = Neg(x)")
    if model.graph.input[0].HasField("type"):
        model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UNDEFINED
    with pytest.raises(onnxfold.ModelError, match="'x' has no element type"):
        unverified(model)


# An opset, the inputs, a node of that opset, and the same in opset 13.
# fmt: off
OLD_AND_NEW = [
    (6, f"{CUBE}, float[2] w", "y = Add<broadcast = 1>(x, w)", "y = Add(x, w)"),
    (6, f"{CUBE}, float[2] w", "y = Add<broadcast = 1, axis = 2>(x, w)", "y = Add(x, w)"),
    (6, f"{CUBE}, float w", "y = Add<broadcast = 1, axis = 0>(x, w)", "y = Add(x, w)"),
    (6, CUBE, "y = Add<axis = 5>(x, x)", "y = Add(x, x)"),
    (6, f"{CUBE}, float[2] w", "y = PRelu(x, w)", "u = Unsqueeze(w, [1]) y = PRelu(x, u)"),
    (6, f"{CUBE}, float[2,2] w", "y = PRelu(x, w)", "y = PRelu(x, w)"),
    (6, X, "y = Reshape(x, [4,2])", "y = Reshape(x, [4,2])"),
    (6, X, "y = Cast<to = 11>(x)", "y = Cast<to = 11>(x)"),
    (5, X, 'y = Cast<to = "DOUBLE">(x)', "y = Cast<to = 11>(x)"),
    (6, X, "y = Pad<pads = [0,1,0,2]>(x)", "y = Pad(x, [0,1,0,2])"),
    (6, X, "y = Tile(x, [1,2])", "y = Tile(x, [1,2])"),
]
# fmt: on


@pytest.mark.parametrize(("opset", "inputs", "old", "new"), OLD_AND_NEW)
def test_an_old_node_means_what_it_did(opset, inputs, old, new):
    result, reference = unverified(model_of(inputs, old, opset)).model, model_of(inputs, new, 13)
    assert_equivalent(reference, result, [random_feed(reference, ())])
    assert len(result.graph.node) == len(reference.graph.node)


@pytest.mark.parametrize(
    "body", ["y = Dropout(x)", "y = Tile(x, 2.0, 1.0)", "y, z = Split(x, [1.0,1.0])"]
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


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        (X, "y = vendor.Scale<scale = 2.0>(x)"),
        (X, "y, z = Scale<scale = 2.0>(x)"),
        ("int32[2] x", "y = Scale<scale = 0.5>(x)"),
    ],
)
def test_a_namesake_of_a_removed_op_stays(inputs, body):
    assert ops(unverified(model_of(inputs, body)).model) == ["Scale"]


def test_a_dynamic_slice_needs_no_axes():
    result = unverified(model_of(X, "y = DynamicSlice(x, [1], [2])", 9)).model
    reference = model_of(X, "y = Slice(x, [1], [2])")
    assert_equivalent(reference, result, [random_feed(reference, ())])
