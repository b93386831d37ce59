import numpy as np
import onnx
import pytest
from helpers import FIXTURES, ops, parse

import onnxfold
from onnxfold._driver.plan import Plan
from onnxfold._rewrite.rules import Rule, RuleSet

CHAIN = """(float[N,4] x) => (float[N,4] y) {
    a = Identity(x)   ["culprit"] b = Relu(a)   c = Identity(b)   y = Tanh(c) }"""


@pytest.fixture
def break_rule(monkeypatch):
    """Install a wrong rule, by default one that drops the op."""

    def install(op, propose=lambda b, node: node.inputs[0]):
        rules = RuleSet([Rule("faulty", "", (op,), propose)]) + Plan.rules
        monkeypatch.setattr("onnxfold._driver.phases.plan_for", lambda m, _: Plan(m.opset, rules))

    return install


def verification(text, opset=17, weights=None, **options):
    report = onnxfold.simplify(parse(text, opset, **(weights or {})), **options).report
    assert not report.undone
    return report.verification


def test_dynamic_dimensions_are_run_at_several_sizes():
    found = verification(CHAIN)
    assert (found.verdict, found.runs) == ("verified", 3)
    assert found.outputs == (onnxfold.OutputGap("y", 0, True),)


def test_a_wrong_rewrite_is_named_and_left_out(break_rule):
    break_rule("Relu")
    result = onnxfold.simplify(parse(CHAIN))
    assert ops(result.model) == ["Relu", "Tanh"]
    assert result.report.undone == ("'faulty' at Relu 'culprit'",)
    assert "'faulty' at Relu 'culprit' changed the outputs" in result.report.warnings[0]
    assert result.report.verification.verdict == "verified"


def test_a_rule_that_is_wrong_everywhere_is_left_out_everywhere(break_rule):
    break_rule("Sin")
    body = " ".join(f"v{n + 1} = Sin(v{n})" for n in range(20))
    result = onnxfold.simplify(parse(f"(float[4] v0) => (float[4] v20) {{ {body} }}"))
    assert (ops(result.model), len(result.report.undone)) == (["Sin"] * 20, 2)


def test_a_rewrite_that_breaks_loading_is_left_out(break_rule):
    break_rule("Relu", lambda b, node: b.Mod(node.inputs[0], node.inputs[0]))
    assert ops(onnxfold.simplify(parse(CHAIN)).model) == ["Relu", "Tanh"]


def test_a_fault_before_an_unknown_op_is_found(break_rule):
    break_rule("Relu")
    model = parse("(float[N,4] x) => (float[N,4] y) { r = Relu(x) y = vendor.Mystery(r) }")
    assert ops(onnxfold.simplify(model).model) == ["Relu", "Mystery"]


def test_the_part_after_an_unknown_op_is_compared_too():
    text = "(float[N,4] x) => (float[N,4] y) { m = vendor.Mystery(x) y = %s(m) }"
    assert "parts around the unknown ops (Mystery)" in verification(text % "Relu").reason
    assert onnxfold.compare(parse(text % "Relu"), parse(text % "Tanh")).differs


def test_a_difference_that_no_rewrite_made_is_an_error(monkeypatch):
    def corrupt(gate):
        model = gate.model
        model.graph.set_outputs(model.graph.inputs, model.graph.declared_outputs)

    monkeypatch.setattr("onnxfold._transforms.rounds.remove_dead_code", corrupt)
    with pytest.raises(onnxfold.VerificationError, match="no rewrite could be singled out"):
        onnxfold.simplify(parse(CHAIN))


@pytest.mark.parametrize(
    "body",
    ["y = Slice(x, zero, zero)", "a = Abs(x) b = Sub(minus, a) y = Sqrt(b)"],
    ids=["empty", "nan"],
)
def test_outputs_with_nothing_to_compare_prove_nothing(body):
    text = (
        f"(float[N] x) => (float[M] y) <int64[1] zero = {{0}}, float minus = {{-1}}> {{ {body} }}"
    )
    found = verification(text)
    assert (found.verdict, "proves nothing" in found.reason) == ("not verified", True)
    with pytest.raises(onnxfold.VerificationError, match="Strict mode"):
        verification(text, strict=True)


def test_no_verify_says_so():
    assert verification(CHAIN, verify=False) == onnxfold.Verification(
        "not verified", "Verification was turned off."
    )


def test_random_ops_get_equal_seeds_that_are_not_written():
    model = parse("""(float[N] x) => (float[N] y) {
        i = Identity(x)   a = RandomNormalLike(i)   b = RandomNormalLike(i)   y = Sub(a, b) }""")
    result = onnxfold.simplify(model)
    assert result.report.verification.verdict == "verified"
    assert not any(node.attribute for node in result.model.graph.node)


def test_generated_inputs_fit_tables_lengths_and_each_other():
    found = verification(
        """(int64[T,N] ids, int32[N] steps, float[A,B] extra) => (float[T,1,N,2] y, float[T,N] z) {
        e = Gather(table, ids)   y = GRU<hidden_size = 2>(e, w, r, "", steps)
        f = Cast<to = 1>(ids)   z = Add(f, extra) }""",
        weights={"table": (3, 4), "w": (1, 6, 4), "r": (1, 6, 2)},
    )
    assert (found.verdict, found.runs) == ("verified", 3)


PICKY = """(float[N] x) => (float[7,11] y) <int64[2] s = {7, 11}, bool[2] both = {1, 1}> {
    hidden = Compress(s, both)  y = Reshape(x, hidden) }"""


def test_the_user_can_give_shapes_or_data(tmp_path):
    assert "test shapes or test data" in verification(PICKY).reason
    assert verification(PICKY, test_input_shapes={"x": [77]}).verdict == "verified"
    np.savez(tmp_path / "feed.npz", x=np.arange(77))
    found = verification(PICKY, test_data=tmp_path / "feed.npz")
    assert (found.verdict, found.runs) == ("verified", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_data": {"z": np.ones(3)}}, "The inputs are: 'x'"),
        ({"test_data": {"x": np.ones((3, 3))}}, "has 1 dimensions"),
        ({"test_data": {"x": np.array(["a"])}}, "Save it with the input's type"),
        ({"test_data": FIXTURES / "README.md"}, "no .npz file"),
        ({"test_data": "absent.npz"}, "Cannot read the test data"),
        ({"custom_ops": "absent.so"}, "Cannot load the custom op library"),
        ({"rtol": -1}, "0 or more"),
    ],
)
def test_bad_test_options(options, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        verification(PICKY, **options)


AMPLIFIER = """(float[N,2,8] x) => (float[N,32,6] y) <float gain = {3000}> {
    c = Conv(x, w)   n = BatchNormalization(c, g, g, g, g)   a = Abs(n)   m = Mul(a, gain)
    y = Sin(m) }"""


def test_a_model_that_amplifies_rounding_is_judged_by_its_own_sensitivity():
    weights = {"w": (32, 2, 3), "g": (32,)}
    found = verification(AMPLIFIER, weights=weights)
    assert (found.verdict, "moved no more than rounding" in found.reason) == ("verified", True)
    strict = onnxfold.simplify(parse(AMPLIFIER, **weights), rtol=1e-6, atol=1e-6)
    assert "fuse-batch-norm" in strict.report.undone[0]


def test_sensitivity_does_not_excuse_a_real_fault(break_rule):
    break_rule("Abs")
    result = onnxfold.simplify(parse(AMPLIFIER, w=(32, 2, 3), g=(32,)))
    assert "Abs" in ops(result.model)


def test_huge_elements_do_not_hide_errors_in_the_rest():
    text = "(float[8] x) => (float[8] y) <float k = {%s}> { m = Mul(x, k) y = Add(m, w) }"
    mask = np.array([-1e30, *[0] * 7], np.float32)
    assert onnxfold.compare(parse(text % 2, w=mask), parse(text % 3, w=mask)).differs


def test_an_endless_loop_ends_verification(monkeypatch):
    monkeypatch.setattr("onnxfold._verify.running.runnable._LOOP_SECONDS", 1)
    found = verification("""(float[1] x) => (float[1] y) <bool yes = {1}> {
        y = Loop("", yes, x) <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) {
            d = Identity(c)   t = Sin(s) }> }""")
    assert (found.verdict, "ran for more than" in found.reason) == ("not verified", True)


def test_an_enormous_value_is_not_run():
    found = verification("""(float[1] x) => (float y) <int64[2] s = {1000000, 1000000}> {
        e = Expand(x, s)   y = ReduceSum<keepdims = 0>(e) }""")
    assert (found.verdict, "memory" in found.reason) == ("not verified", True)


def test_compare_finds_where_two_models_part():
    text = "(float[N,4] x) => (float[N,4] y) { a = Neg(x) b = %s(a) y = Tanh(b) }"
    found = onnxfold.compare(parse(text % "Relu"), parse(text % "Abs"))
    assert (found.differs, found.first_difference) == (True, "b")
    assert found.ops == {"Relu": (1, 0), "Abs": (0, 1)}
    assert found.verification.outputs[0].error > 0.1


def test_compare_runs_a_dynamic_model_at_the_other_s_pins():
    pinned = onnxfold.simplify(parse(CHAIN), dims={"N": 9}).model
    found = onnxfold.compare(parse(CHAIN), pinned)
    assert found.verification.verdict == "verified"
    assert (
        "The input 'x' is float32[N, 4] in the first and float32[9, 4] in the second."
        in found.interface
    )


def test_compare_reports_another_interface():
    found = onnxfold.compare(
        parse(CHAIN), parse(CHAIN.replace("y", "z").replace("Identitz", "Identity"))
    )
    assert found.differs
    assert "Only the first has the output 'y'." in found.interface


@pytest.mark.parametrize("name", ["gru_constantfill", "tf_tensorlist"])
def test_compare_takes_models_that_onnxruntime_refuses(name):
    path = FIXTURES / f"{name}.onnx"
    result = onnxfold.simplify(path, verify=False).model
    assert onnxfold.compare(path, result).verification.verdict == "verified"
    assert onnxfold.compare(result, onnx.load(path)).verification.verdict == "verified"


def test_unknown_ops_with_other_attributes_are_not_taken_to_agree():
    text = "(float[4] x) => (float[4] y) { r = Relu(x) y = vendor.Mystery<k = %d>(r) }"
    assert onnxfold.compare(parse(text % 1), parse(text % 2)).verification.verdict == "not verified"


def test_a_subgraph_that_holds_an_unknown_op_is_not_called_verified():
    found = verification("""(float[4] x, bool c) => (float[4] y, float[4] z) {
        z = Relu(x)
        y = If(c) <then_branch = a () => (float[4] p) { p = vendor.Mystery(z) },
                   else_branch = b () => (float[4] q) { q = Neg(z) }> }""")
    assert (found.verdict, "Some parts" in found.reason) == ("not verified", True)


def test_a_kernel_that_crashes_on_empty_data_does_not_take_the_process_with_it():
    found = verification("""(float[N] x) => (float[A,B] y)
        <float big = {99}, int64[1] front = {0}> {
        m = Greater(x, big)   i = NonZero(m)   g = Gather(x, i)   t = Transpose(g)
        y = Einsum<equation = "ij,jk->ik">(g, t) }""")
    assert found.verdict != "differs"


def test_a_model_of_unknown_ops_alone_is_not_verified():
    text = "(float[4] x) => (float[4] y) { y = vendor.Mystery(x) }"
    assert verification(text).verdict == "not verified"


def test_the_stack_of_a_loop_that_never_ran_raises_no_alarm():
    text = """(float[N] x, int64 n) => (float[A,B] y) <bool t = {1}, int64[1] k = {2}> {
        y = Loop(n, t) <body = g(int64 i, bool c) => (bool d, float[?] q) {
            d = Identity(c)  f = Cast<to = 1>(i)
            s = Shape(x)  z = Sub(s, s)  size = Add(z, k)  q = Expand(f, size) }> }"""
    feeds = [{"x": np.ones(2), "n": np.array(trips)} for trips in (0, 2)]
    assert verification(text, test_data=feeds).verdict == "verified"
