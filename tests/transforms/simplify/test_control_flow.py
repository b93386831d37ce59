import numpy as np
from cases import hit, miss
from helpers import branches, checked, graph, op_counts, ops, parse, simplified
from transforms.simplify.models import loop

import onnxfold

SQUEEZE_IF_ONE = """(float[N,%s] x) => (float y) <int64[1] one = {1}> {
    size = Shape<start = 1>(x)   is_one = Equal(size, one)
    t = If(is_one) <
        then_branch = a () => (p) { p = Squeeze(x, one) },
        else_branch = b () => (q) { q = Identity(x) }>
    y = ReduceMax<keepdims = 0>(t) }"""


def loop_graph(
    body, limit="n", inputs="", outputs="float[2] y", results="y", body_outputs="float[2] next"
):
    return f"""(float[2] x, float[2] z, int64 n{inputs}) => ({outputs})
        <int64 none = {{0}}, int64 once = {{1}}, int64 often = {{5}}, bool yes = {{1}}> {{
        {results} = Loop({limit}, yes, x) <body = body (int64 i, bool go, float[2] state)
            => (bool on, {body_outputs}) {{ on = Identity(go) {body} }}> }}"""


TWO_OUTPUTS = """(float[N] x, bool c) => (float[N] y%s) {
    y, z = If(c) <
        then_branch = a () => (p, q) { p = Neg(x) q = Exp(x) },
        else_branch = b () => (r, s) { r = Abs(x) s = Sin(x) }> }"""

STACKING = {
    "outputs": "float[2] y, float[T,2] all",
    "results": "y, all",
    "body_outputs": "float[2] next, float[2] item",
}

SQUEEZE_IN_A_BRANCH = """(float[N,M] x, bool c) => (float y) <int64[1] axes = {0}> {
    y = If(c) <
        then_branch = t() => (float p) { z = Squeeze(x, axes)  p = ReduceMax<keepdims = 0>(z) },
        else_branch = e() => (float q) { q = ReduceSum<keepdims = 0>(x) }> }"""

TWO_STACKS = """(float[N,2] x, float[2] s) => (float[2,N] v%s) {
    y, u, v = Scan(s, x) <num_scan_inputs = 1, scan_output_axes = [0, 1],
        body = g(float[2] a, float[2] b) => (float[2] c, float[2] d, float[2] e) {
            c = Add(a, b)  d = Sin(c)  e = Cos(c) }> }"""


def unconditional_loop(body, limit="n", state="float[2] s", outputs="float[2] next"):
    return f"""Loop({limit}, "", x) <body = b (int64 i, bool go, {state})
        => (bool on, {outputs}) {{ on = Identity(go)   {body} }}>"""


X = "float[N,4] x"
LOOPED = "float[2] x, int64 n"
NO_ITERATIONS = {"x": np.float32([1, 2]), "n": np.array(0)}
YES = {"yes": np.array(True)}
LEAN = "Scan(x) <num_scan_inputs = 1, body = b (float[2] r) => (float[2] p) { p = Sin(r) }>"
STACKED = {"body": "next = Sin(s) item = Cos(s)", "outputs": "float[2] next, float[2] item"}


# fmt: off
CASES = [
    hit("inline-if", "the condition is true", SQUEEZE_IF_ONE % 1, left="Squeeze ReduceMax"),
    hit("inline-if", "a pin makes the condition false",
        SQUEEZE_IF_ONE % "M", dims={"M": 3}, left="ReduceMax"),
    miss("inline-if", "the condition depends on a dynamic size", SQUEEZE_IF_ONE % "M"),
    miss("inline-if", "the condition has two elements",
        graph(X, "y = If(c) " + branches("t = Neg(x)", "t = Exp(x)")),
        weights={"c": np.array([True, False])}, runs=False),
    miss("inline-if", "the branches lack an output",
        graph(X, "y, z = If(c) " + branches("t = Neg(x)", "t = Exp(x)")),
        weights={"c": np.array(True)}, runs=False),
    miss("inline-if", "a branch has an input",
        graph(X,
            "y = If(c) " + branches("t = Neg(x)", "t = Exp(x)").replace("a ()", "a (float p)")),
        weights={"c": np.array(True)}, runs=False),

    hit("drop-impossible-branch", "a pin rules out a branch",
        SQUEEZE_IN_A_BRANCH, feeds=[{"x": np.ones((2, 4), np.float32), "c": np.array(False)}],
        dims={"N": 2}, left="ReduceSum"),
    miss("drop-impossible-branch", "both branches can run", SQUEEZE_IN_A_BRANCH, dims={"N": 1}),

    hit("trim-if", "an output is unread", TWO_OUTPUTS % "", left={"Abs": 1, "If": 1, "Neg": 1}),
    hit("trim-if", "both branches give one outer value",
        graph(X + ", bool c",
            "e = Exp(x) w, z = If(c) " + branches("t = Identity(e) u = Neg(x)",
                "t = Identity(e) u = Abs(x)", "t, u") + " y = Sin(w)"), left="Exp If Neg Abs Sin"),
    miss("trim-if", "every output is read", TWO_OUTPUTS % ", float[N] z"),
    miss("trim-if", "the branches lack an output",
        graph(X + ", bool c", "y, unread = If(c) " + branches("t = Neg(x)", "t = Exp(x)")),
        runs=False),

    hit("drop-idle-loop", "no iterations",
        loop_graph("next = Exp(state) item = Neg(state)", "none", **STACKING), left={"Loop": 0}),
    miss("drop-idle-loop", "the number of iterations is an input",
        loop_graph("next = Exp(state) item = Neg(state)", "n", **STACKING)),
    miss("drop-idle-loop", "a scan output has an unknown type",
        graph(LOOPED,
            "y, z = " + unconditional_loop("next = Sin(s) item = vendor.Mystery(s)", "0",
                outputs="float[2] next, item")), runs=False),
    miss("drop-idle-loop", "the body has an input too many",
        graph(LOOPED, "y = " + loop("next = Sin(s)", "0", state="float[2] s, float extra")),
        weights=YES, runs=False),
    miss("drop-idle-loop", "the body has an output too many",
        graph(LOOPED, "y = " + loop(limit="0", **STACKED)), weights=YES, runs=False),
    miss("drop-idle-loop", "the body lacks a state",
        graph(LOOPED,
            "y = " + loop("next = Add(s, t)", "0", "float[2] s, float[2] t", starts="x, x")),
        weights=YES, runs=False),

    hit("unroll-loop", "one iteration",
        loop_graph("e = Exp(state) next = Add(e, z)", "once"), left="Exp Add"),
    hit("unroll-loop", "one iteration with a scan output",
        graph("float[2] x", "z, y = " + loop(limit="1", **STACKED)), weights=YES,
        left="Sin Cos Unsqueeze"),
    miss("unroll-loop", "unrolling would add nodes",
        loop_graph("e = Sin(state) next = Add(e, z)", "often")),
    miss("unroll-loop", "a loop that may stop early is not unrolled",
        loop_graph("next = Sin(state)", "twice").replace("Identity(go)", "Less(i, n)")
        .replace("often = {5}", "twice = {2}")),
    miss("unroll-loop", "a loop whose constant work is large is not unrolled",
        """(float[2] x) => (float[A,B] y)
            <int64 n = {32}, bool t = {1}, int64[2] size = {300, 300}, float[1,1] k = {0.5}> {
            z = Loop(n, t, k) <body = g(int64 i, bool c, float[P,Q] a)
            => (bool d, float[R,S] b) { d = Identity(c) e = Expand(a, size) f = Sin(e)
            b = Add(f, a) }> s = ReduceSum(x) y = Add(z, s) }""", sizes=[(1,)]),
    miss("unroll-loop", "the body has an input too many",
        graph(LOOPED,
            "y = " + unconditional_loop("next = Sin(s)", "1", state="float[2] s, float extra")),
        runs=False),
    miss("unroll-loop", "the body lacks an output",
        graph(LOOPED, "y, z = " + unconditional_loop("next = Sin(s)", "1")), runs=False),
    miss("unroll-loop", "the body has an unknown op",
        graph(LOOPED, "y = " + loop("next = vendor.Mystery(s)", "2")), weights=YES, runs=False),
    miss("unroll-loop", "a random draw",
        graph("float[2] x",
            "y = " + loop("""r = RandomUniform<shape = [2], low = 1.0, high = 1.0>()
                    next = Add(s, r)""", "2")), weights=YES),
    miss("unroll-loop", "stacking would add nodes",
        graph("float[2] x",
            "w, y = " + loop("next = Identity(s) item = Cos(s)", "2",
                outputs="float[2] next, float[2] item")), weights=YES,
        skip=["trim-loop", "hoist-invariants"]),
    miss("unroll-loop", "no iterations", loop_graph("next = Sin(state)", "none"),
        skip=["drop-idle-loop"]),

    hit("trim-loop", "a state is only passed on",
        loop_graph("next = Identity(state) f = Cast<to = 1>(i) item = Add(state, f)", "often",
            **STACKING), left={"Loop": 1}),
    miss("trim-loop", "the body needs its unread state",
        loop_graph("next = Sin(state) f = Cast<to = 1>(i) item = Add(state, f)", "often",
            **STACKING | {"outputs": "float[T,2] all"})),
    miss("trim-loop", "the unread output is kept",
        graph(LOOPED,
            "y, unread = " + unconditional_loop("next = Sin(s) item = Exp(s)",
                outputs="float[2] next, float[2] item")), keep=["item"]),
    miss("trim-loop", "before opset 11 a Loop needs a state",
        graph(LOOPED,
            "w, y = " + unconditional_loop("next = Identity(s) item = Exp(s)",
                outputs="float[2] next, float[2] item")), 10),
    miss("trim-loop", "a node that only the unread output needs is kept",
        graph(LOOPED,
            "y, unread = " + loop("next = Sin(s) e = Exp(s) item = Neg(e)",
                outputs="float[2] next, float[2] item")), weights=YES, keep=["e"]),

    hit("trim-scan", "a scan output is unread", TWO_STACKS % "", left="Scan Add Cos"),
    miss("trim-scan", "every scan output is read", TWO_STACKS % ", float[N,2] u"),
    miss("trim-scan", "the body lacks an output",
        graph("float[3,2] x", "y, unread = " + LEAN), runs=False),
    miss("trim-scan", "opset 8 has a batch axis",
        graph("float[1,3,2] x",
            """y, unread = Scan("", x) <num_scan_inputs = 1, body = b (float[2] r)
                => (float[2] p, float[2] q) { p = Sin(r) q = Cos(r) }>"""), 8, runs=False),

    hit("hoist-invariants", "a node reads only outer values",
        loop_graph("e = Exp(z) next = Add(state, e)"), left="Exp Loop Add Identity"),
    miss("hoist-invariants", "what could fail stays in a loop that may not run",
        loop_graph("g = Gather(z, k) next = Add(state, g)", inputs=", int64 k"),
        feeds=[{"x": np.zeros(2, np.float32), "z": np.zeros(2, np.float32), "n": np.array(0),
            "k": np.array(9)}]),
    miss("hoist-invariants", "the node is kept",
        graph(LOOPED, "y = " + unconditional_loop("e = Exp(x) next = Add(s, e)")), keep=["e"]),
    miss("hoist-invariants", "a random draw in a short loop",
        graph(LOOPED,
            "y = " + unconditional_loop("""r = RandomUniformLike<low = 1.0, high = 1.0>(x)
                    next = Add(s, r)""", "5"))),
    miss("hoist-invariants", "an operand has an unknown type",
        graph(LOOPED,
            "m = vendor.Mystery(x) y = " + unconditional_loop("e = Exp(m) next = Add(s, e)")),
        runs=False),
    miss("hoist-invariants", "a random draw in a long loop",
        graph("float[2] x",
            "y = " + loop("r = RandomUniformLike<low = 1.0, high = 1.0>(x) next = Add(s, r)",
                "50")), weights=YES),
    miss("hoist-invariants", "a Cast of strings may fail",
        graph(LOOPED + ", string[2] t", "y = " + loop("f = Cast<to = 1>(t) next = Add(s, f)")),
        weights=YES,
        feeds=[{"x": np.float32([1, 2]), "n": np.array(0), "t": np.array(["no", "number"],
            object)}]),
    miss("hoist-invariants", "computed axes may be out of range",
        graph(LOOPED + ", int64[1] k",
            "l = " + loop("u = Unsqueeze(x, k) r = ReduceSum<keepdims = 0>(u) next = Add(s, r)")
            + " y = Reshape(l, [-1])"),
        weights=YES, feeds=[NO_ITERATIONS | {"k": np.array([9])}]),
    miss("hoist-invariants", "a Transpose may meet another rank",
        graph(LOOPED + ", int64[R] k",
            "m = Reshape(x, k) l = " + loop("""u = Transpose<perm = [1,0]>(m)
                r = ReduceSum<keepdims = 0>(u) next = Add(s, r)""") + " y = Reshape(l, [-1])"),
        weights=YES, feeds=[NO_ITERATIONS | {"k": np.array([2])}]),
    miss("hoist-invariants", "before opset 14 no Identity could pass a sequence on",
        graph("float[2] x",
            """e = SequenceEmpty() q = Loop(50, yes, e) <body = b (int64 i, bool go,
                seq(float[2]) s) => (bool on, seq(float[2]) next) {
                on = Identity(go) next = SequenceConstruct(x, x) }>
                y = SequenceLength(q)"""), 13, YES),
]
# fmt: on


def test_inlined_branches_may_use_the_same_names():
    model = simplified("""(float[N] x) => (float[N] y) <bool yes = {1}, bool no = {0}> {
        u = If(yes) <then_branch = a () => (t) { t = Exp(x) }, else_branch = b ()
        => (t) { t = Sin(x) }>
        v = If(no) <then_branch = a () => (t) { t = Exp(u) }, else_branch = b ()
        => (t) { t = Sin(u) }>
        y = Sub(u, v) }""")
    assert ops(model) == ["Exp", "Sin", "Sub"]


def test_random_draws_stay_in_the_loop():
    text = loop_graph("r = RandomUniformLike(z) next = Add(state, r)", "often")
    result = onnxfold.simplify(parse(text))
    assert ops(result.model).index("Loop") < ops(result.model).index("RandomUniformLike")
    assert result.report.verification.verdict == "verified"


def test_a_growing_state_has_no_fixed_size():
    model = simplified("""(float[2] x) => (int64[1] y)
        <int64 limit = {3}, bool yes = {1}, float[1] s = {5}> {
        all = Loop(limit, yes, s) <body = body (int64 i, bool go, float[L] state)
        => (bool on, float[M] next) {
            on = Identity(go)   t = Tanh(state)   next = Concat<axis = 0>(t, x) }>
        y = Shape(all) }""")
    assert op_counts(model)["Shape"] == 1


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


def test_unrolled_counter_is_no_constant_zero_divisor():
    text = """(int64[2] x, bool[3] m) => (int64[2] y) <int64 n = {1}, bool t = {1}> {
        y = Loop(n, t, x) <body = g(int64 i, bool c, int64[2] a) => (bool d, int64[2] b) {
            d = Identity(c)  k = Gather(m, i)
            b = If(k) <then_branch = t() => (int64[2] p) { p = Div(a, i) },
                       else_branch = e() => (int64[2] q) { q = Neg(a) }> }> }"""
    checked(parse(text), [{"x": np.array([1, 2]), "m": np.zeros(3, bool)}])


def test_a_branch_that_a_pin_rules_out_goes_with_a_warning():
    text = """(float[N,M] x, bool c) => (float y) <int64[1] axes = {0}> {
        y = If(c) <
            then_branch = t() => (float p) { z = Squeeze(x, axes)  p = ReduceMax<keepdims = 0>(z) },
            else_branch = e() => (float q) { q = ReduceSum<keepdims = 0>(x) }> }"""
    feeds = [{"x": np.ones((2, 4), np.float32), "c": np.array(False)}]
    assert "cannot run" in checked(parse(text), feeds, dims={"N": 2}).report.warnings[0]
