"""Verifying users' rules and their custom nodes, alone and with the other options."""

import numpy as np
import onnx
import pytest
from helpers import branches, dims, model_of, ops, parse, run, unverified

import onnxfold
from onnxfold._base.options import Options
from onnxfold._driver.api import simplify_model
from onnxfold._driver.plan import Plan
from onnxfold._rewrite.rules import RuleSet, rule
from onnxfold.rewrite import lowering, op, rewrite

SILU = "s = Sigmoid(x) m = Mul(s, x)"


def silu(rest="y = Tanh(m)", opset=17, **weights):
    return model_of("float[N,4] x", f"{SILU} {rest}", opset, **weights)


def rule_that(replace):
    @rewrite(lambda x: x * op.Sigmoid(x))
    def mine(b, x):
        return replace(b, x)

    return mine


PLUGIN = rule_that(lambda b, x: b.custom("npu", "SiLU", x, like=x, sizes=[1, 0.5], name="a"))


def test_a_custom_node_is_written_and_the_rest_is_verified():
    result = onnxfold.simplify(silu("s2 = Shape(m) y = Reshape(m, s2)"), rules=PLUGIN, strict=True)
    (node,) = result.model.graph.node
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    assert (node.domain, node.op_type, attributes) == (
        "npu",
        "SiLU",
        {"sizes": [1, 0.5], "name": b"a"},
    )
    assert dims(result.model.graph.output[0]) == ["N", 4]
    assert "The kernel of 'SiLU' was not run" in result.report.verification.reason
    assert not result.report.unknown_ops
    onnx.checker.check_model(result.model, full_check=True)


def test_a_fault_behind_a_custom_node_is_still_found():
    @rule("Tanh")
    def faulty(b, node):
        return b.Abs(node.inputs[0])

    plan = Plan(17, RuleSet.of(PLUGIN, faulty))
    result = simplify_model(silu(), Options(rules=PLUGIN), lambda _: None, plan)
    assert ops(result.model) == ["SiLU", "Tanh"]
    assert result.report.undone


def test_nodes_around_a_custom_node_are_simplified_and_converted():
    def transposed(b, x):
        given = b.Cast(b.Unsqueeze(b.Transpose(x), axes=[0]), to="float16")
        return b.Transpose(
            b.Squeeze(b.Cast(b.custom("npu", "S", given, like=given), to="float32"), axes=[0])
        )

    model = silu("t = Relu(m) y = Tanh(t)", 11)
    result = onnxfold.simplify(model, rules=rule_that(transposed), opset=18, strict=True)
    assert "S" in ops(result.model)
    onnx.checker.check_model(result.model, full_check=True)


def test_a_custom_node_in_a_branch_is_verified():
    choice = branches(f"{SILU} t = Abs(m)", "t = Neg(x)")
    model = model_of("float[N,4] x, bool c", f"y = If{choice}(c)")
    result = onnxfold.simplify(model, rules=PLUGIN, strict=True)
    assert "SiLU" in ops(result.model)
    onnx.checker.check_model(result.model)


def test_a_custom_node_stays_float32_among_float16():
    result = onnxfold.simplify(silu("y = MatMul(m, w)", w=(4, 300)), rules=PLUGIN, float16=True)
    assert ops(result.model) == ["SiLU", "Cast", "MatMul", "Cast"]
    assert [op for group in result.report.float16.stayed for op in group.ops] == ["SiLU"]


def test_a_kernel_that_comes_only_with_float16_is_said_not_to_have_run():
    half = rule_that(lambda b, x: b.custom("npu", "Half", x) if x.dtype == "float16" else None)
    text = f"x = MatMul(given, v) {SILU} y = MatMul(m, w)"
    weights = {"v": np.full((4, 300), 0.01, "f"), "w": np.full((300, 4), 0.01, "f")}
    model = model_of("float[N,4] given", text, **weights)
    report = onnxfold.simplify(model, rules=half, float16=True).report
    assert report.verification.unchecked == ("the kernel of 'Half'",)


def test_a_custom_node_is_only_a_warning_for_a_target():
    report = unverified(silu(), {"x": [1, 4]}, rules=PLUGIN, target="ncnn").report
    assert [(each.op, each.sure) for each in report.blockers] == [("SiLU", False)]


def test_a_lowering_gives_a_form_to_what_the_opset_lacks():
    @lowering(lambda x: op.Det(x))
    def det_plugin(b, x):
        return b.custom("npu", "Det", x)

    model = model_of("float[5,5] x", "y = Det(x)", 11)
    result = onnxfold.simplify(model, rules=det_plugin, opset=10)
    assert (ops(result.model), result.report.after.opset) == (["Det"], 10)
    assert result.report.verification.verdict == "not verified"


def test_a_kernel_that_onnxruntime_has_is_run():
    def quick(alpha):
        return rule_that(lambda b, x: b.custom("com.microsoft", "QuickGelu", x, alpha=alpha))

    assert not onnxfold.simplify(
        silu(), rules=quick(1.0), strict=True
    ).report.verification.unchecked
    for wrong in (1.7, 1):  # it takes no integer
        with pytest.raises(onnxfold.VerificationError, match="The rule 'mine'"):
            onnxfold.simplify(silu(), rules=quick(wrong))


@pytest.mark.parametrize("rest", ["y = Tanh(m)", "t = Mul(m, 0.000001) y = Add(t, x)"])
def test_a_wrong_rule_is_named_even_if_the_outputs_hide_it(rest):
    with pytest.raises(
        onnxfold.VerificationError, match=r"'mine' \(.*\.py:\d+\) changes .* Mul 'm'"
    ):
        onnxfold.simplify(silu(rest), rules=rule_that(lambda b, x: b.Relu(x)))


def test_an_approximation_passes_with_a_tolerance():
    rule = rule_that(lambda b, x: b.Relu(x))
    assert "Relu" in ops(onnxfold.simplify(silu(), rules=rule, atol=0.5, strict=True).model)


def lacks_det(path, feed):
    """Be a runtime that has no Det and no HardSigmoid, but has a plugin for Det."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type in ("Det", "HardSigmoid"):
            raise ValueError("no")
        if node.domain == "npu":
            node.op_type, node.domain = "Det", ""
    return dict(zip([each.name for each in model.graph.output], run(model, **feed), strict=True))


def fitted(replace):
    model = parse("(float[5,5] x) => (float y) { t = Tanh(x) y = Det(t) }")
    rule = lowering(lambda x: op.Det(x))(replace)
    return onnxfold.simplify(model, rules=rule, target_command=lacks_det)


def test_fitting_a_runtime_takes_a_users_lowering():
    result = fitted(lambda b, x: b.custom("npu", "Determinant", x))
    assert ops(result.model) == ["Tanh", "Determinant"]
    assert result.report.trial.verdict == "agrees"


def test_fitting_locates_a_fault_behind_a_custom_node():
    rule = rewrite(lambda x: op.Det(x))(lambda b, x: b.custom("npu", "Determinant", x))
    model = model_of("float[3,2,2] x", "d = Det(x) y = HardSigmoid(d)")
    result = onnxfold.simplify(model, rules=rule, target_command=lacks_det)
    assert result.report.trial.verdict == "agrees"


@pytest.mark.parametrize(
    ("replace", "error"),
    [
        (lambda b, x: b.Swsh(x), "No opset has"),
        (lambda b, x: b.constant(np.float32(7)), "changes the answers"),
    ],
)
def test_fitting_does_not_pass_over_a_bad_lowering(replace, error):
    with pytest.raises(onnxfold.OnnxfoldError, match=error):
        fitted(replace)
