import pytest
from cases import hit, miss
from helpers import (
    checked,
    ops,
    parse,
    simplified,
    unverified,
)

import onnxfold
from onnxfold._driver import phases
from onnxfold._transforms.repair import functions

FUNCTION = """(float[N] x) => (float[N] y) {
        a = local.Scale<gain = 2.0>(x)   b = local.Scale<gain = -3.0>(x)   y = Sub(a, b) }
    <domain: "local", opset_import: ["": 17]>
    Scale <gain> (v) => (r) { k = Constant<value_float: float = @gain>()   r = Mul(v, k) }"""


# fmt: off
CASES = [
    hit("inline-functions", "functions are inlined with their attributes",
        FUNCTION, left="Mul Mul Sub"),
    miss("inline-functions", "a kept call keeps its function", FUNCTION, keep="Scale"),
]
# fmt: on


def test_an_inlined_function_is_dropped():
    assert not simplified(FUNCTION).functions


def test_a_kept_call_keeps_its_function():
    assert len(simplified(FUNCTION, keep="a").functions) == 1


def calling(call, function="(a) => (b) { b = Neg(a) }", opset=17):
    return parse(f"""(float[2,3,4] x) => (float[2,3,4] y) {{ {call} }}
        <domain: "local", opset_import: ["": {opset}, "local": 1]> F {function}""")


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


def test_only_named_nodes_are_named_after_their_call():
    model = parse("""(float[2] x) => (float[2] y) { [call] y = local.F(x) }
        <domain: "local", opset_import: ["": 17]> F (a) => (c) { [n] b = Sin(a) c = Cos(b) }""")
    assert [node.name for node in checked(model).model.graph.node] == ["call/n", ""]


def test_a_conversion_does_not_inline_against_the_user_s_word():
    result = unverified(calling("y = local.F(x)"), opset=17, skip="inline-functions")
    assert ops(result.model) == ["F"]


def test_a_call_that_the_target_wants_stays(monkeypatch):
    monkeypatch.setattr(phases, "calls_to_keep", lambda options: lambda call: True)
    assert ops(unverified(calling("y = local.F(x)")).model) == ["F"]


def test_a_call_gets_the_overload_that_it_names():
    model = calling("y = local.F(x)")
    model.functions.extend(calling("y = local.F(x)", "(a) => (b) { b = Abs(a) }").functions)
    model.functions[1].overload = model.graph.node[0].overload = "other"
    assert ops(unverified(model).model) == ["Abs"]


def test_an_attribute_that_the_call_leaves_out_has_its_default():
    model = calling("y = local.F(x)", "<k> (a) => (b) { b = Elu<alpha: float = @k>(a) }")
    assert not checked(model, sizes=[()]).model.graph.node[0].attribute
