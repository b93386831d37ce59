"""Users' rules: what they match, what they may build, and what is said of their mistakes."""

import inspect

import numpy as np
import onnx
import pytest
from helpers import checked, dims, model_of, ops, parse, unverified

import onnxfold
from onnxfold.rewrite import Constant, Shared, lowering, op, region, rewrite

SILU = "s = Sigmoid(x) m = Mul(s, x) y = Tanh(m)"


def silu():
    return model_of("float[N,4] x", SILU)


def rule_that(replace):
    @rewrite(lambda x: x * op.Sigmoid(x))
    def mine(b, x):
        return replace(b, x)

    return mine


@rewrite(lambda x: x * op.Sigmoid(x))
def silu_by_exp(b, x):
    return b.Div(x, b.Add(b.Exp(b.Neg(x)), 1))


def test_a_match_is_replaced_by_standard_ops():
    result = checked(silu(), rules=[silu_by_exp])
    assert ops(result.model) == ["Neg", "Exp", "Add", "Div", "Tanh"]
    assert result.report.rewrites["silu-by-exp"] == 1
    assert not result.report.warnings


def test_a_rule_comes_before_the_fusion_that_would_hide_its_pattern():
    assert "Swish" in ops(unverified(silu(), opset=24).model)
    assert "Exp" in ops(checked(silu(), rules=silu_by_exp, opset=24).model)


def test_a_rule_also_sees_what_tidying_and_fusing_leave():
    @rewrite(lambda x: op.Swish(x))
    def from_fused(b, x):
        return b.Div(x, b.Add(b.Exp(b.Neg(x)), 1))

    untidy = model_of("float[4] x", "s = Sigmoid(x) i = Identity(s) y = Mul(i, x)", 24)
    for rule in (silu_by_exp, from_fused):
        assert "Exp" in ops(checked(untidy, rules=rule, opset=24).model)


def test_an_earlier_rule_wins_over_one_that_matches_an_earlier_node():
    @rewrite(lambda x: op.Sigmoid(x))
    def by_tanh(b, x):
        return b.Add(b.Mul(b.Tanh(b.Mul(x, 0.5)), 0.5), 0.5)

    assert "Exp" in ops(checked(silu(), rules=[silu_by_exp, by_tanh]).model)
    assert "Exp" not in ops(checked(silu(), rules=[by_tanh, silu_by_exp]).model)


def test_a_rule_with_the_name_of_a_built_in_one_takes_its_place():
    @rewrite(lambda x: x * op.Sigmoid(x))
    def fuse_swish(b):
        return None

    assert "Swish" not in ops(unverified(silu(), rules=fuse_swish, opset=24).model)


def test_no_fusion_undoes_a_rule():
    @rewrite(lambda x: op.HardSwish(x))
    def spelled_out(b, x):
        return b.Mul(x, b.HardSigmoid(x, alpha=1 / 6))

    result = checked(model_of("float[4] x", "y = HardSwish(x)"), rules=spelled_out)
    assert ops(result.model) == ["HardSigmoid", "Mul"]
    assert result.report.rewrites["spelled-out"] == 1


def test_a_rule_leaves_its_own_result_alone():
    result = checked(silu(), rules=rule_that(lambda b, x: b.Mul(x, b.Sigmoid(x))))
    assert result.report.rewrites["mine"] == 1


def test_a_rule_reads_types_shapes_constants_and_attributes():
    seen = []

    @rewrite(lambda x, k: op.Transpose(x * Constant(k), perm=[1, 0]))
    def reader(b, x, k):
        batch, width = x.shape
        seen.append((x.dtype, str(batch), width, k.array.tolist(), b.node.attribute("perm")))

    text = "t = Mul(x, [2., 3.]) y = Transpose<perm = [1, 0]>(t)"
    unverified(model_of("float[N,2] x", text), rules=reader)
    assert seen[0] == ("float32", "N", 2, [2, 3], (1, 0))


def test_a_dynamic_size_may_be_an_operand():
    def flat(b, x):
        return b.Mul(x, b.Reshape(b.Sigmoid(b.Reshape(x, [-1])), x.shape))

    assert "Reshape" in ops(checked(silu(), rules=rule_that(flat), skip="merge-views").model)


def test_an_op_that_the_opset_lacks_waits_for_the_conversion():
    rule = rule_that(lambda b, x: b.Swish(x, alpha=1))
    (warning,) = unverified(silu(), rules=rule).report.warnings
    assert "'mine' never applied: opset 17 has no Swish" in warning
    assert unverified(silu(), rules=rule, opset=24).report.rewrites["mine"] == 1


def test_a_node_that_others_read_must_be_shared():
    @rewrite(lambda x: x * Shared(op.Sigmoid(x)))
    def shared(b, x):
        return b.Div(x, b.Add(b.Exp(b.Neg(x)), 1))

    model = model_of("float[4] x", f"{SILU} z = Abs(s)")
    assert "Exp" not in ops(unverified(model, rules=silu_by_exp).model)
    assert "Exp" in ops(checked(model, rules=shared).model)


@pytest.mark.parametrize("options", [{"skip": "silu-by-exp"}, {"keep": "s"}])
def test_skip_and_keep_hold_for_a_users_rule(options):
    assert "Exp" not in ops(unverified(silu(), rules=silu_by_exp, **options).model)


def test_what_a_rewrite_writes_is_lowered_if_the_target_lacks_it():
    result = checked(silu(), rules=silu_by_exp, lower="Neg")
    assert "Exp" in ops(result.model)
    assert "Neg" not in ops(result.model)


@lowering(lambda x: op.HardSigmoid(x))
def hard_plugin(b, x):
    return b.custom("npu", "Hard", x)


def test_a_lowering_waits_for_an_unsupported_node():
    model = model_of("float[4] x", "y = HardSigmoid(x)")
    assert ops(unverified(model, rules=hard_plugin).model) == ["HardSigmoid"]
    result = unverified(model, rules=hard_plugin, lower="HardSigmoid")
    assert ops(result.model) == ["Hard"]
    assert [each.rule for each in result.report.cures] == ["hard-plugin"]


def test_a_lowering_takes_what_a_built_in_one_writes():
    model, lower = model_of("float[4] x", "y = HardSwish(x)"), ["HardSwish", "HardSigmoid"]
    result = unverified(model, rules=hard_plugin, lower=lower)
    assert ops(result.model) == ["Hard", "Mul"]
    assert not result.report.warnings


def test_a_region_is_replaced_between_its_names():
    @region(inputs="x", outputs=["m", "s"])
    def both(b, x):
        gate = b.Reciprocal(b.Add(b.Exp(b.Neg(x)), 1))
        return [b.Mul(gate, x), gate]

    model = model_of("float[N,4] x", "s = Sigmoid(x) z = Abs(s) m = Mul(s, x) y = Tanh(m)")
    result = checked(model, rules=both)
    assert "Sigmoid" not in ops(result.model)
    assert result.report.rewrites["both"] == 1


def test_no_fusion_undoes_a_region():
    rule = region(inputs="x", outputs="y")(lambda b, x: b.Mul(x, b.HardSigmoid(x, alpha=1 / 6)))
    result = checked(model_of("float[4] x", "y = HardSwish(x)"), rules=rule)
    assert ops(result.model) == ["HardSigmoid", "Mul"]


def test_a_region_may_not_read_the_sibling_of_an_input():
    rule = region(inputs="a", outputs="y")(lambda b, a: b.custom("npu", "Half", a))
    with pytest.raises(onnxfold.OptionError, match="depend on 'x'"):
        unverified(model_of("float[4] x", "a, c = Split(x) y = Add(a, c)"), rules=rule)


def test_an_input_that_is_left_out_is_none():
    @rewrite(lambda x, low, high: op.Clip(x, low, high))
    def only_high(b, x, low, high):
        return b.Min(x, high) if low is None else None

    model = model_of("float[4] x", 'y = Clip(x, "", 1.)')
    assert ops(checked(model, rules=only_high).model) == ["Min"]


def test_a_region_may_read_the_sizes_of_other_values():
    @region(inputs="x", outputs="y")
    def whole(b, x):
        return b.custom("npu", "Whole", x)

    text = "(float[6] x, float[2,3] w) => (y) { s = Shape(w) r = Reshape(x, s) y = Tanh(r) }"
    result = unverified(parse(text), rules=whole).model
    assert (ops(result), dims(result.graph.output[0])) == (["Whole"], [2, 3])
    onnx.checker.check_model(result)


@pytest.mark.parametrize(
    ("inputs", "outputs", "cause"),
    [("s", "m", "depend on 'x'"), ("m", "s", "'s' does not come after")],
)
def test_a_region_that_is_none_is_refused(inputs, outputs, cause):
    rule = region(inputs=inputs, outputs=outputs)(lambda b, x: x)
    with pytest.raises(onnxfold.OptionError, match=cause):
        unverified(silu(), rules=rule)


def test_a_region_with_a_misspelt_name_gets_a_warning():
    rule = region(inputs="x", outputs="mm")(lambda b, x: x)
    (warning,) = unverified(silu(), rules=rule).report.warnings
    assert "no value 'mm' among 'm'" in warning


@pytest.mark.parametrize(
    ("replace", "cause"),
    [
        (lambda b, x: b.Swsh(x), "Did you mean Swish?"),
        (lambda b, x: b.LeakyRelu(x, alfa=1), "Its attributes are: 'alpha'"),
        (lambda b, x: b.Relu(x, x), "malformed"),
        (lambda b, x: b.Cast(x), "'to' is missing"),
        (lambda b, x: b.Cast(x, to="f32"), "no type 'f32'"),
        (lambda b, x: b.Add(x, b.constant([1])), "does not take float32[N, 4], int64[1]"),
        (lambda b, x: b.Concat([x, x], axis=0), "one by one"),
        (lambda b, x: op.Relu(x), "as in b.Relu(x)"),
        (lambda b, x: b.custom("SiLU", x), "Name the domain"),
        (lambda b, x: b.custom("", "Relu", x), "Write b.Relu"),
        (lambda b, x: b.custom("a", "B", x, like=3), "`like` must be"),
        (lambda b, x: b.custom("a", "B", x, table={}), "{} is no attribute"),
        (lambda b, x: b.custom("a", "B", x, limit=2**63), "too large"),
        (lambda b, x: x.shape[5], "IndexError"),
        (lambda b, x: int("a"), "ValueError"),
    ],
)
def test_a_mistake_is_shown_with_its_line(replace, cause):
    with pytest.raises(onnxfold.OptionError) as caught:
        unverified(silu(), rules=rule_that(replace))
    line = replace.__code__.co_firstlineno
    assert str(caught.value).startswith(f"{__file__}:{line}: In the rule 'mine', at Mul 'm': ")
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("replace", "cause"),
    [
        (lambda b, x: b.Cast(x, to="float16"), "float16[N, 4] in place of float32[N, 4]"),
        (lambda b, x: b.custom("a", "B", like=np.zeros(4, "f")), "float32[4] in place of"),
        (lambda b, x: 3, "returns int"),
        (lambda b, x: [x, x], "must return 1 value, not 2"),
        (lambda b, x: [], "must return 1 value, not 0"),
        (lambda b, x: b.Relu(b.outputs[0]), "reads 'm', which it replaces"),
    ],
)
def test_a_result_that_cannot_be_right_is_shown_with_the_rule(replace, cause):
    with pytest.raises(onnxfold.OptionError) as caught:
        unverified(silu(), rules=rule_that(replace))
    assert f":{inspect.getsourcelines(rule_that)[1] + 1}: " in str(caught.value)
    assert cause in str(caught.value)


def test_a_custom_node_that_lacks_an_operand_gets_a_warning():
    def warnings(*given):
        @rewrite(lambda x, w: op.Relu(x + w))
        def fused(b, x, w):
            return b.custom("npu", "Fused", *({"x": x, "w": w}[name] for name in given))

        model = model_of("float[4] x, float[4] w", "a = Add(x, w) y = Relu(a)")
        return unverified(model, rules=fused).report.warnings

    assert warnings("x") == ("The custom node for Relu 'y' does not get 'w', which it needs.",)
    assert not warnings("x", "w")


def test_a_forgotten_return_is_named():
    (warning,) = unverified(
        silu(), rules=rule_that(lambda b, x: b.Relu(x) and None)
    ).report.warnings
    assert "returned None" in warning


@pytest.mark.parametrize(
    ("pattern", "function", "cause"),
    [
        (lambda x: op.Sigmod(x), lambda b: None, "Did you mean Sigmoid"),
        (lambda x: op.Softmax(x, axes=1), lambda b: None, "'axis'"),
        (lambda x: x, lambda b: None, "must end in an op"),
        (lambda x: op.Reshape(x, [1, 2]), lambda b: None, "Write Constant"),
        ("Relu", lambda b: None, "needs a pattern"),
        (lambda x: op.Relu(x), lambda x: None, "builder first"),
        (lambda x: op.Relu(x), lambda b, y: None, "no variable 'y'"),
    ],
)
def test_a_malformed_rule_is_refused_where_it_is_defined(pattern, function, cause):
    with pytest.raises(TypeError, match=cause):
        rewrite(pattern)(function)
