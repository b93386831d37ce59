import numpy as np
import onnx
import pytest
from cases import hit, miss
from helpers import checked, constants, ops, parse, simplified

import onnxfold
from onnxfold._graph import Node, Tensor, Value
from onnxfold._transforms.fold.folding import _longest_text


def folded(text, **weights):
    return onnxfold.simplify(parse(text, **weights), verify=False).model


BLOAT = """(float[512] x) => (float[%s] y) <int64[2] s = {512, 512}> {
    big = Expand(w, s)   %s }"""


def ir3_model():
    model = parse(
        "(float[2] x, float[2] w) => (float[2] y) { e = Exp(w) y = Add(x, e) }", 8, w=(2,)
    )
    model.ir_version = 3
    return model


# fmt: off
CASES = [
    hit("fold-constants", "constants keep their type",
        "(float16[N] x) => (float16[N] y) { r = Sqrt(w) y = Mul(x, r) }",
        weights={"w": np.array([400], np.float16)}, left="Mul"),
    hit("fold-constants", "the limit can be raised",
        BLOAT % ("512", "y = MatMul(x, big)"), weights={"w": (512,)}, fold_limit="2MB",
        left="MatMul"),
    hit("fold-constants", "a large intermediate with a small result folds",
        BLOAT % ("1,512", "r = ReduceMax<axes = [0]>(big) y = Add(x, r)"), weights={"w": (512,)},
        left="Add"),
    hit("fold-constants", "the small part of a growing subgraph folds",
        (BLOAT % ("512", "y = MatMul(x, big)"))
        .replace("big = Expand(w", "e = Exp(w) big = Expand(e"), weights={"w": (512,)},
        left="Expand MatMul"),
    hit("fold-constants", "a short constant loop folds",
        """(float[1] x) => (float[1] y)
            <int64 n = {100}, bool yes = {1}, float[1] w = {1}> { l = Loop(n, yes, w)
            <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) {
            d = Identity(c) t = Sin(s) }> y = Add(x, l) }""", left="Add"),
    miss("fold-constants", "the result would grow the file",
        BLOAT % ("512", "y = MatMul(x, big)"), weights={"w": (512,)}),
    miss("fold-constants", "half precision weights stay half",
        "(float[N,64] x) => (float[N,64] y) { f = Cast<to = 1>(w) y = MatMul(x, f) }",
        weights={"w": np.ones((64, 64), np.float16)}),
]
# fmt: on


def test_constants_fold_inside_a_body_that_hides_an_outer_name():
    model = simplified("""(float[2] x, int64 n) => (float[2] y)
        <bool yes = {1}, float[2] w = {10, 20}, float[2] v = {1, 4}> {
        t = Loop(n, yes, x) <body = body (int64 i, bool go, float[2] w)
        => (bool on, float[2] next) {
            on = Identity(go)   r = Sqrt(v)   next = Mul(w, r) }>
        y = Mul(t, w) }""")
    assert "Sqrt" not in ops(model)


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


def test_untaken_branch_that_cannot_run_still_loads():
    text = """(float[4] x, float[3] w, bool c) => (float[?] y) {
        s = Shape(w)  k = Abs(s)  o = ConstantOfShape<value = float[1] {2}>(k)
        y = If(c) <then_branch = t() => (float[?] p) { p = Add(x, o) },
                   else_branch = e() => (float[?] q) { q = Neg(x) }> }"""
    checked(
        parse(text),
        [{"x": np.float32([1, 2, 3, 4]), "w": np.float32([1, 2, 3]), "c": np.array(False)}],
    )


def test_constants_keep_their_type():
    text = "(float16[N] x) => (float16[N] y) { r = Sqrt(w) y = Mul(x, r) }"
    weights = {"w": np.array([400], np.float16)}
    (stored,) = constants(simplified(text, weights=weights)).values()
    assert (stored.dtype, stored.tolist()) == (np.float16, [20])


def test_constant_nodes_become_initializers():
    model = simplified("""(float[2] x) => (float[2] y) {
        a = Constant<value_floats = [3.0, 4.0]>()   y = Mul(x, a) }""")
    assert (ops(model), constants(model)["a"].tolist()) == (["Mul"], [3, 4])


def test_integer_division_rounds_towards_zero():
    model = simplified("""(float[1] x) => (int64[2] q, int64[2] m, int64[2] r)
        <int64[2] a = {-7, 7}, int64[2] b = {2, -2}> {
        q = Div(a, b) m = Mod(a, b) r = Mod<fmod = 1>(a, b) }""")
    assert {k: v.tolist() for k, v in constants(model).items()} == {
        "q": [-3, -3],
        "m": [1, -1],
        "r": [-1, 1],
    }


def test_strings_fold():
    model = simplified("""(int64[N] i) => (string[N] y)
        <string[1] a = {"grün"}, string[1] b = {""}> {
        words = Concat<axis = 0>(a, b)   y = Gather(words, i) }""")
    assert constants(model)["words"].tolist() == ["grün", ""]


def test_a_node_that_cannot_run_stays_and_the_rest_folds():
    model = folded(
        """(float[2] x) => (float[2] y) <float[2] w = {1, 4}> {
        r = Sqrt(w)   bad = Gather(r, i)   m = ReduceMax(bad)   e = Exp(w)   y = Sum(x, m, e) }""",
        i=np.full(100, 7),
    )
    assert ops(model) == ["Gather", "ReduceMax", "Sum"]


def test_a_division_by_zero_in_a_branch_is_left_alone():
    text = """(bool c) => (int32[1] y) <int32[1] a = {1}> {
        z = Sub(a, a)
        y = If(c) <then_branch = t () => (q) { q = Div(a, z) }, else_branch = e ()
        => (r) { r = Neg(a) }> }"""
    assert "Div" in ops(simplified(text, feeds=[{"c": np.array(False)}]))


def test_sizes_behind_a_constant_nonzero_are_known():
    model = simplified(
        """(float[4] x) => (int64[3] s, float[1,3] y) <float[4] w = {1, 0, 2.5, 3}> {
        i = NonZero(w)   y = Gather(x, i)   u = Unsqueeze(y, k)   s = Shape(u) }""",
        weights={"k": np.array([0])},
    )
    assert ops(model) == ["Gather"]


@pytest.mark.parametrize(
    "body",
    [
        "y = ConstantOfShape(huge)",
        "r = Range(zero, many, one) y = Cast<to = 1>(r)",
        """y = Loop(many, yes, w) <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) {
            d = Identity(c)   t = Sin(s) }>""",
    ],
)
def test_endless_or_enormous_constants_are_not_evaluated(body):
    model = folded(f"""(float[1] x) => (float z)
        <int64[1] huge = {{{2**40}}}, int64 many = {{{2**40}}},
        int64 zero = {{0}}, int64 one = {{1}}, bool yes = {{1}}, float[1] w = {{1}}> {{
        {body}   z = ReduceSum<keepdims = 0>(y) }}""")
    assert ops(model)[0] in ("ConstantOfShape", "Range", "Loop")


def test_random_and_unknown_ops_are_neither_folded_nor_merged():
    model = folded("""(float[2] x) => (float[2] y) <float[2] w = {1, 4}> {
        a = RandomUniformLike(w)   b = RandomUniformLike(w)
        c = vendor.Table(w)   d = vendor.Table(w)   y = Sum(x, a, b, c, d) }""")
    assert ops(model) == ["RandomUniformLike", "RandomUniformLike", "Table", "Table", "Sum"]


def test_outputs_may_be_inputs_constants_and_copies():
    model = simplified("""(float[2] x, float[1] unread)
        => (float[2] x, float[2] w, float[2] e, float[2] a, float[2] b)
        <float[2] w = {1, 2}> { e = Exp(w)   a = Relu(x)   b = Relu(x) }""")
    assert [value.name for value in model.graph.output] == ["x", "w", "e", "a", "b"]
    assert [value.name for value in model.graph.input] == ["x", "unread"]


def test_initializers_listed_as_inputs_are_constants():
    result = checked(ir3_model())
    onnx.checker.check_model(result.model, full_check=True)
    assert ops(result.model) == ["Add"]
    assert "constant-initializers" in result.report.assumptions


def test_they_can_stay_overridable():
    model = checked(ir3_model(), keep_initializer_inputs=True).model
    assert (ops(model), [value.name for value in model.graph.input]) == (["Exp", "Add"], ["x", "w"])


@pytest.mark.parametrize(
    ("divisor", "left"), [(-1, ["If", "Mod", "Cast", "Neg"]), (-3, ["If", "Identity", "Neg"])]
)
def test_a_division_that_overflows_is_not_evaluated(divisor, left):
    text = """(float[80] x, bool c) => (float[80] y) { y = If(c) <
        then_branch = t() => (float[80] p) { b = Neg(k)  m = Mod(a, b)  p = Cast<to = 1>(m) },
        else_branch = e() => (float[80] q) { q = Neg(x) }> }"""
    weights = {"a": np.full(80, -(2**63)), "k": np.full(80, -divisor)}
    feeds = [{"x": np.ones(80, np.float32), "c": np.array(False)}]
    assert ops(simplified(text, weights=weights, feeds=feeds)) == left


@pytest.mark.parametrize(("op", "length"), [("Concat", 100), ("StringConcat", 200)])
def test_only_joining_strings_makes_them_longer(op, length):
    text = Value(tensor=Tensor.of(np.array(["a" * 100], object)))
    assert _longest_text(Node(op, [text, text]), {}) == length
