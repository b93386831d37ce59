import numpy as np
from helpers import op_counts, ops, parse, simplified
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
