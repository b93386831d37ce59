import numpy as np
import onnx
import pytest
from helpers import checked, constants, ops, parse, simplified
from rule_checks import fires, spares

import onnxfold


def unverified(text, **weights):
    return onnxfold.simplify(parse(text, **weights), verify=False).model


def test_a_known_size_of_a_dynamic_shape():
    text = """(float[N,4] x) => (float[N,4] y) <int64 axis = {%d}> {
        s = Shape(x)   c = Gather(s, axis)   f = Cast<to = 1>(c)   r = Sqrt(f)   y = Div(x, r) }"""
    assert fires("fold-shapes", text % 1) == ["Div"]
    spares("fold-shapes", text % 0)


def test_constants_keep_their_type():
    text = "(float16[N] x) => (float16[N] y) { r = Sqrt(w) y = Mul(x, r) }"
    weights = {"w": np.array([400], np.float16)}
    assert fires("fold-constants", text, weights=weights) == ["Mul"]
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


BLOAT = """(float[512] x) => (float[%s] y) <int64[2] s = {512, 512}> {
    big = Expand(w, s)   %s }"""


def test_nothing_balloons():
    spares("fold-constants", BLOAT % ("512", "y = MatMul(x, big)"), weights={"w": (512,)})


def test_the_limit_can_be_raised():
    text = BLOAT % ("512", "y = MatMul(x, big)")
    assert fires("fold-constants", text, weights={"w": (512,)}, fold_limit="2MB") == ["MatMul"]


def test_a_large_intermediate_with_a_small_result_folds():
    text = BLOAT % ("1,512", "r = ReduceMax<axes = [0]>(big) y = Add(x, r)")
    assert fires("fold-constants", text, weights={"w": (512,)}) == ["Add"]


def test_the_small_part_of_a_growing_subgraph_folds():
    text = (BLOAT % ("512", "y = MatMul(x, big)")).replace(
        "big = Expand(w", "e = Exp(w) big = Expand(e"
    )
    assert fires("fold-constants", text, weights={"w": (512,)}) == ["Expand", "MatMul"]


def test_half_precision_weights_stay_half():
    text = "(float[N,64] x) => (float[N,64] y) { f = Cast<to = 1>(w) y = MatMul(x, f) }"
    spares("fold-constants", text, weights={"w": np.ones((64, 64), np.float16)})


def test_a_node_that_cannot_run_stays_and_the_rest_folds():
    model = unverified(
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
    model = unverified(f"""(float[1] x) => (float z)
        <int64[1] huge = {{{2**40}}}, int64 many = {{{2**40}}},
        int64 zero = {{0}}, int64 one = {{1}}, bool yes = {{1}}, float[1] w = {{1}}> {{
        {body}   z = ReduceSum<keepdims = 0>(y) }}""")
    assert ops(model)[0] in ("ConstantOfShape", "Range", "Loop")


def test_a_short_constant_loop_folds():
    text = """(float[1] x) => (float[1] y) <int64 n = {100}, bool yes = {1}, float[1] w = {1}> {
        l = Loop(n, yes, w) <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) {
            d = Identity(c)   t = Sin(s) }>
        y = Add(x, l) }"""
    assert fires("fold-constants", text) == ["Add"]


def test_random_and_unknown_ops_are_neither_folded_nor_merged():
    model = unverified("""(float[2] x) => (float[2] y) <float[2] w = {1, 4}> {
        a = RandomUniformLike(w)   b = RandomUniformLike(w)
        c = vendor.Table(w)   d = vendor.Table(w)   y = Sum(x, a, b, c, d) }""")
    assert ops(model) == ["RandomUniformLike", "RandomUniformLike", "Table", "Table", "Sum"]


def test_duplicate_nodes():
    text = """(float[N] x) => (float[N] y) {
        a = LeakyRelu(x)   b = LeakyRelu<alpha = %s>(x)   y = Mul(a, b) }"""
    assert fires("duplicate-nodes", text % 0.01) == ["LeakyRelu", "Mul"]
    spares("duplicate-nodes", text % 0.02)


def test_a_twin_with_more_outputs_is_no_duplicate():
    spares(
        "duplicate-nodes",
        """(float[1,1,4] x) => (float[1,1,3] y, int64[1,1,3] i) {
        a = MaxPool<kernel_shape = [2]>(x)   b, i = MaxPool<kernel_shape = [2]>(x)
        y = Add(a, b) }""",
    )


def test_duplicate_weights():
    text = "(float[N,40] x) => (float[N,40] y) { t = MatMul(x, a) s = Sin(t) y = MatMul(s, b) }"
    same, nearly = np.eye(40, dtype=np.float32), np.eye(40, dtype=np.float32)
    nearly[9, 30] = 1
    assert fires("duplicate-weights", text, weights={"a": same, "b": same}).count("MatMul") == 2
    spares("duplicate-weights", text, weights={"a": same, "b": nearly})


def test_dead_code():
    text = "(float[N,4] x) => (float[N,4] y%s) { y = Neg(x) d = MatMul(x, w) }"
    assert fires("dead-code", text % "", weights={"w": (4, 4)}) == ["Neg"]
    assert not constants(simplified(text % "", weights={"w": (4, 4)}))
    spares("dead-code", text % ", float[N,4] d", weights={"w": (4, 4)})


def test_outputs_may_be_inputs_constants_and_copies():
    model = simplified("""(float[2] x, float[1] unread)
        => (float[2] x, float[2] w, float[2] e, float[2] a, float[2] b)
        <float[2] w = {1, 2}> { e = Exp(w)   a = Relu(x)   b = Relu(x) }""")
    assert [value.name for value in model.graph.output] == ["x", "w", "e", "a", "b"]
    assert [value.name for value in model.graph.input] == ["x", "unread"]


def ir3_model():
    model = parse(
        "(float[2] x, float[2] w) => (float[2] y) { e = Exp(w) y = Add(x, e) }", 8, w=(2,)
    )
    model.ir_version = 3
    return model


def test_initializers_listed_as_inputs_are_constants():
    result = checked(ir3_model())
    onnx.checker.check_model(result.model, full_check=True)
    assert ops(result.model) == ["Add"]
    assert "constant-initializers" in result.report.assumptions


def test_they_can_stay_overridable():
    model = checked(ir3_model(), keep_initializer_inputs=True).model
    assert (ops(model), [value.name for value in model.graph.input]) == (["Exp", "Add"], ["x", "w"])


def test_empty_constants_are_spelled_out_unless_they_mean_absent():
    text = "(float[2] x) => (float[2] y, float[0,2] z) { y = Neg(x) z = Abs(e) }"
    assert simplified(text, weights={"e": (0, 2)}).graph.node[0].op_type == "ConstantOfShape"
    assert fires("empty-constants", text, weights={"e": (0, 2)}) == ["ConstantOfShape", "Neg"]
    resize = "(float[1,1,2] x) => (float[1,1,4] y) { y = Resize(x, e, e, s) }"
    spares("empty-constants", resize, 11, {"e": (0,), "s": np.array([1, 1, 4])})


def test_empty_constants_keep_their_place_in_a_second_run():
    text = "(float[2] x) => (float[0] z, float[2] y) { y = Identity(x) z = Abs(e) }"
    once = unverified(text, e=(0,))
    assert onnxfold.simplify(once, verify=False).model == once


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
