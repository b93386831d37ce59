import numpy as np
import pytest
from helpers import checked, op_counts, ops, parse, simplified
from rule_checks import fires, spares

import onnxfold

SQUEEZE_IF_ONE = """(float[N,%s] x) => (float y) <int64[1] one = {1}> {
    size = Shape<start = 1>(x)   is_one = Equal(size, one)
    t = If(is_one) <
        then_branch = a () => (p) { p = Squeeze(x, one) },
        else_branch = b () => (q) { q = Identity(x) }>
    y = ReduceMax<keepdims = 0>(t) }"""


def loop(
    body, trips="n", inputs="", outputs="float[2] y", results="y", body_outputs="float[2] next"
):
    return f"""(float[2] x, float[2] z, int64 n{inputs}) => ({outputs})
        <int64 none = {{0}}, int64 once = {{1}}, int64 often = {{5}}, bool yes = {{1}}> {{
        {results} = Loop({trips}, yes, x) <body = body (int64 i, bool go, float[2] state)
            => (bool on, {body_outputs}) {{ on = Identity(go) {body} }}> }}"""


def test_a_known_condition():
    assert fires("inline-if", SQUEEZE_IF_ONE % 1) == ["Squeeze", "ReduceMax"]
    assert fires("inline-if", SQUEEZE_IF_ONE % "M", dims={"M": 3}) == ["ReduceMax"]
    spares("inline-if", SQUEEZE_IF_ONE % "M")


def test_inlined_branches_may_use_the_same_names():
    model = simplified("""(float[N] x) => (float[N] y) <bool yes = {1}, bool no = {0}> {
        u = If(yes) <then_branch = a () => (t) { t = Exp(x) }, else_branch = b ()
        => (t) { t = Sin(x) }>
        v = If(no) <then_branch = a () => (t) { t = Exp(u) }, else_branch = b ()
        => (t) { t = Sin(u) }>
        y = Sub(u, v) }""")
    assert ops(model) == ["Exp", "Sin", "Sub"]


def test_an_if_loses_its_unread_outputs():
    text = """(float[N] x, bool c) => (float[N] y%s) {
        y, z = If(c) <
            then_branch = a () => (p, q) { p = Neg(x) q = Exp(x) },
            else_branch = b () => (r, s) { r = Abs(x) s = Sin(x) }> }"""
    assert sorted(fires("trim-if", text % "")) == ["Abs", "If", "Neg"]
    spares("trim-if", text % ", float[N] z")


def test_a_loop_of_no_trips():
    text = {"outputs": "float[2] y, float[T,2] all", "results": "y, all"}
    text["body_outputs"] = "float[2] next, float[2] item"
    body = "next = Exp(state) item = Neg(state)"
    assert "Loop" not in fires("drop-idle-loop", loop(body, "none", **text))
    spares("drop-idle-loop", loop(body, "n", **text))


def test_a_loop_of_one_trip():
    assert fires("unroll-loop", loop("e = Exp(state) next = Add(e, z)", "once")) == ["Exp", "Add"]
    spares("unroll-loop", loop("e = Sin(state) next = Add(e, z)", "often"))


def test_a_loop_that_may_stop_early_is_not_unrolled():
    text = loop("next = Sin(state)", "twice").replace("Identity(go)", "Less(i, n)")
    spares("unroll-loop", text.replace("often = {5}", "twice = {2}"))


def test_a_loop_loses_what_it_only_passes_on():
    outputs = {"outputs": "float[2] y, float[T,2] all", "results": "y, all"}
    outputs["body_outputs"] = "float[2] next, float[2] item"
    item = "f = Cast<to = 1>(i) item = Add(state, f)"
    assert "Loop" in fires("trim-loop", loop(f"next = Identity(state) {item}", "often", **outputs))
    outputs["outputs"] = "float[T,2] all"
    spares("trim-loop", loop(f"next = Sin(state) {item}", "often", **outputs))


def test_invariants_are_hoisted():
    left = fires("hoist-invariants", loop("e = Exp(z) next = Add(state, e)"))
    assert left[:2] == ["Exp", "Loop"]


def test_what_could_fail_stays_in_a_loop_that_may_not_run():
    text = loop("g = Gather(z, k) next = Add(state, g)", inputs=", int64 k")
    zeros = np.zeros(2, np.float32)
    spares(
        "hoist-invariants",
        text,
        feeds=[{"x": zeros, "z": zeros, "n": np.array(0), "k": np.array(9)}],
    )


def test_random_draws_stay_in_the_loop():
    text = loop("r = RandomUniformLike(z) next = Add(state, r)", "often")
    result = onnxfold.simplify(parse(text))
    assert ops(result.model).index("Loop") < ops(result.model).index("RandomUniformLike")
    assert result.report.verification.verdict == "verified"


def test_a_growing_state_has_no_fixed_size():
    model = simplified("""(float[2] x) => (int64[1] y)
        <int64 trips = {3}, bool yes = {1}, float[1] s = {5}> {
        all = Loop(trips, yes, s) <body = body (int64 i, bool go, float[L] state)
        => (bool on, float[M] next) {
            on = Identity(go)   t = Tanh(state)   next = Concat<axis = 0>(t, x) }>
        y = Shape(all) }""")
    assert op_counts(model)["Shape"] == 1


def test_constants_fold_inside_a_body_that_hides_an_outer_name():
    model = simplified("""(float[2] x, int64 n) => (float[2] y)
        <bool yes = {1}, float[2] w = {10, 20}, float[2] v = {1, 4}> {
        t = Loop(n, yes, x) <body = body (int64 i, bool go, float[2] w)
        => (bool on, float[2] next) {
            on = Identity(go)   r = Sqrt(v)   next = Mul(w, r) }>
        y = Mul(t, w) }""")
    assert "Sqrt" not in ops(model)


FUNCTION = """(float[N] x) => (float[N] y) {
        a = local.Scale<gain = 2.0>(x)   b = local.Scale<gain = -3.0>(x)   y = Sub(a, b) }
    <domain: "local", opset_import: ["": 17]>
    Scale <gain> (v) => (r) { k = Constant<value_float: float = @gain>()   r = Mul(v, k) }"""


def test_functions_are_inlined_with_their_attributes():
    assert fires("inline-functions", FUNCTION) == ["Mul", "Mul", "Sub"]
    assert not simplified(FUNCTION).functions


def test_a_kept_call_keeps_its_function():
    spares("inline-functions", FUNCTION, keep="Scale")
    assert len(simplified(FUNCTION, keep="a").functions) == 1


def test_trimmed_loop_keeps_a_carried_value_before_opset_11():
    text = """(float[2] x, int64 n) => (float[?,2] y) <bool t = {1}> {
        u, y = Loop(n, t, x) <body = g(int64 i, bool c, float[2] s)
        => (bool d, float[2] p, float[2] q) {
            d = Identity(c)  p = Identity(s)  f = Cast<to = 1>(i)  q = Add(s, f) }> }"""
    checked(parse(text, 10), [{"x": np.float32([1, 2]), "n": np.array(3)}])


def test_no_identity_on_a_sequence_before_opset_14():
    text = """(float[2] x, bool c) => (seq(float[2]) a, seq(float[2]) b) {
        a = SequenceConstruct(x, x)
        b = If(c) <then_branch = t() => (seq(float[2]) p) { p = SequenceConstruct(x, x) },
                   else_branch = e() => (seq(float[2]) q) { q = SequenceConstruct(x) }> }"""
    simplified(text, 13)


def test_no_identity_on_a_hoisted_sequence_before_opset_14():
    text = """(float[2] x) => (seq(float[2]) b) <int64 n = {50}, bool t = {1}> {
        e = SequenceEmpty()
        b = Loop(n, t, e) <body = g(int64 i, bool c, seq(float[2]) s) => (bool d, seq(float[2]) p) {
            d = Identity(c)  p = SequenceConstruct(x, x) }> }"""
    simplified(text, 13)


def test_no_identity_on_an_optional_before_opset_16():
    text = """(float[2] x) => (optional(float[2]) a, optional(float[2]) b) {
        a = Optional(x)  b = Optional(x) }"""
    simplified(text, 15)


@pytest.mark.parametrize(
    "divisor",
    [
        "s = Size(w)  m = Sub(s, one)  z = Unsqueeze(m, axes)",
        "z = Identity(zero)",
        "f = Floor(half)  z = Cast<to = 7>(f)",
        "s = Shape(x)  z = ConstantOfShape<value = int64[1] {0}>(s)",
    ],
    ids=["unsqueeze", "identity", "evaluated", "filled"],
)
def test_zero_divisor_in_an_untaken_branch_never_becomes_a_constant(divisor):
    text = """(int64[N] x, float[1] w, bool c) => (int64[N] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] axes = {0}, float half = {0.5}> {
        y = If(c) <then_branch = t() => (int64[N] p) { %s  p = Div(x, z) },
                   else_branch = e() => (int64[N] q) { q = Neg(x) }> }"""
    checked(
        parse(text % divisor), [{"x": np.array([1, 2]), "w": np.float32([1]), "c": np.array(False)}]
    )


def test_unrolled_counter_is_no_constant_zero_divisor():
    text = """(int64[2] x, bool[3] m) => (int64[2] y) <int64 n = {1}, bool t = {1}> {
        y = Loop(n, t, x) <body = g(int64 i, bool c, int64[2] a) => (bool d, int64[2] b) {
            d = Identity(c)  k = Gather(m, i)
            b = If(k) <then_branch = t() => (int64[2] p) { p = Div(a, i) },
                       else_branch = e() => (int64[2] q) { q = Neg(a) }> }> }"""
    checked(parse(text), [{"x": np.array([1, 2]), "m": np.zeros(3, bool)}])


def test_untaken_branch_that_cannot_run_still_loads():
    text = """(float[4] x, float[3] w, bool c) => (float[?] y) {
        s = Shape(w)  k = Abs(s)  o = ConstantOfShape<value = float[1] {2}>(k)
        y = If(c) <then_branch = t() => (float[?] p) { p = Add(x, o) },
                   else_branch = e() => (float[?] q) { q = Neg(x) }> }"""
    checked(
        parse(text),
        [{"x": np.float32([1, 2, 3, 4]), "w": np.float32([1, 2, 3]), "c": np.array(False)}],
    )


def test_a_branch_that_a_pin_rules_out_goes_with_a_warning():
    text = """(float[N,M] x, bool c) => (float y) <int64[1] axes = {0}> {
        y = If(c) <
            then_branch = t() => (float p) { z = Squeeze(x, axes)  p = ReduceMax<keepdims = 0>(z) },
            else_branch = e() => (float q) { q = ReduceSum<keepdims = 0>(x) }> }"""
    feeds = [{"x": np.ones((2, 4), np.float32), "c": np.array(False)}]
    assert fires("drop-impossible-branch", text, feeds=feeds, dims={"N": 2}) == ["ReduceSum"]
    assert "cannot run" in checked(parse(text), feeds, dims={"N": 2}).report.warnings[0]
    spares("drop-impossible-branch", text, dims={"N": 1})


def test_a_loop_whose_constant_work_is_large_is_not_unrolled():
    text = """(float[2] x) => (float[A,B] y)
        <int64 n = {32}, bool t = {1}, int64[2] size = {300, 300}, float[1,1] k = {0.5}> {
        z = Loop(n, t, k) <body = g(int64 i, bool c, float[P,Q] a) => (bool d, float[R,S] b) {
            d = Identity(c)  e = Expand(a, size)  f = Sin(e)  b = Add(f, a) }>
        s = ReduceSum(x)  y = Add(z, s) }"""
    spares("unroll-loop", text, sizes=[(1,)])


def test_a_scan_loses_its_unread_stacks():
    text = """(float[N,2] x, float[2] s) => (float[2,N] v%s) {
        y, u, v = Scan(s, x) <num_scan_inputs = 1, scan_output_axes = [0, 1],
            body = g(float[2] a, float[2] b) => (float[2] c, float[2] d, float[2] e) {
                c = Add(a, b)  d = Sin(c)  e = Cos(c) }> }"""
    assert fires("trim-scan", text % "") == ["Scan", "Add", "Cos"]
    spares("trim-scan", text % ", float[N,2] u")
