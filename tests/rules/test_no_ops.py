import numpy as np
import pytest
from helpers import ops, parse, simplified
from rule_checks import fires, spares

import onnxfold


def through(body, shape="N,4", result=None, constants=""):
    """A graph in which `body` makes t from x, and a Tanh follows."""
    return (
        f"(float[{shape}] x) => (float[{result or shape}] y) <{constants}> {{ {body} y = Tanh(t) }}"
    )


def test_identity():
    assert fires("drop-identity", through("t = Identity(x)")) == ["Tanh"]


def test_idle_dropout():
    assert fires("drop-idle-dropout", through("t, mask = Dropout(x)")) == ["Tanh"]
    spares("drop-idle-dropout", "(float[4] x) => (float[4] y, bool[4] m) { y, m = Dropout(x) }")


def test_training_dropout_stays():
    text = through("t = Dropout(x, r, on)", constants="float r = {0.5}, bool on = {1}")
    assert ops(onnxfold.simplify(parse(text)).model) == ["Dropout", "Tanh"]


def test_same_shape():
    assert fires(
        "drop-same-shape", through("t = Reshape(x, s)", constants="int64[2] s = {0, 4}")
    ) == ["Tanh"]
    assert fires("drop-same-shape", through("t = Expand(x, s)", constants="int64[1] s = {4}")) == [
        "Tanh"
    ]
    spares(
        "drop-same-shape",
        through("t = Expand(x, s)", result="3,4", constants="int64[2] s = {3, 4}"),
    )


def test_single_part():
    assert fires("drop-single-part", through("t = Concat<axis = 0>(x)")) == ["Tanh"]
    spares("drop-single-part", through("t = Sum(x, x)"))


def test_empty_parts():
    text = through("t = Concat<axis = 0>(e, x)", result="M,4")
    assert fires("drop-empty-parts", text, weights={"e": (0, 4)}) == ["Tanh"]
    spares("drop-empty-parts", text, weights={"e": (1, 4)})


def test_idle_transpose():
    assert fires("drop-idle-transpose", through("t = Transpose<perm = [0, 1]>(x)")) == ["Tanh"]
    spares("drop-idle-transpose", through("t = Transpose(x)", "4,4"))


def test_empty_pad():
    text = through("t = Pad(x, p)")
    assert fires("drop-empty-pad", text, weights={"p": np.array([0, 0, 0, 0])}) == ["Tanh"]
    spares("drop-empty-pad", text, weights={"p": np.array([0, 1, 0, -1])})


def test_unit_pool():
    pool = "t = AveragePool<kernel_shape = [1]>(x)"
    assert fires("drop-unit-pool", through(pool, "N,2,4")) == ["Tanh"]
    spares("drop-unit-pool", through(pool.replace(">", ", strides = [2]>"), "N,2,4", "N,2,2"))


def test_a_unit_max_pool_changes_what_is_not_finite():
    text = through("f = Cast<to = 1>(x)  t = MaxPool<kernel_shape = [1]>(f)", "N,2,4")
    fires("drop-unit-pool", text.replace("float", "int8", 1))
    spares("drop-unit-pool", text)


def test_unit_reduction():
    assert fires("drop-unit-reduction", through("t = ReduceMean<axes = [1]>(x)", "N,1")) == ["Tanh"]
    spares("drop-unit-reduction", through("t = ReduceMean<axes = [0]>(x)", "N,1", "1,1"))
    spares("drop-unit-reduction", through("t = ReduceL2<axes = [1]>(x)", "N,1"))


def test_keepdims():
    body = "r = ReduceMax<axes = [1], keepdims = 0>(x) t = Unsqueeze(r, a)"
    assert fires("toggle-keepdims", through(body, "N,4", "N,1", "int64[1] a = {1}")) == [
        "ReduceMax",
        "Tanh",
    ]
    spares("toggle-keepdims", through(body, "N,4", "1,N", "int64[1] a = {0}"))


@pytest.mark.parametrize(
    ("op", "number"), [("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Pow", 1)]
)
def test_neutral_operand(op, number):
    weights = {"c": np.full(4, number, np.float32)}
    assert fires("drop-neutral-operand", through(f"t = {op}(x, c)"), weights=weights) == ["Tanh"]


def test_nearly_neutral_operands_stay():
    spares("drop-neutral-operand", through("t = Add(x, c)", constants="float c = {1e-9}"))
    spares("drop-neutral-operand", through("t = Sub(c, x)", constants="float c = {0}"))
    ones = {"c": np.ones((3, 4), np.float32)}
    spares("drop-neutral-operand", through("t = Mul(x, c)", result="3,4"), weights=ones)


def test_repeated_operand():
    assert fires("drop-repeated-operand", through("t = Max(x, x)")) == ["Tanh"]
    spares("drop-repeated-operand", through("n = Neg(x) t = Max(x, n)"))


def test_double_negation():
    assert fires("drop-double-negation", through("n = Neg(x) t = Neg(n)")) == ["Tanh"]
    spares("drop-double-negation", through("n = Abs(x) t = Neg(n)"))


def test_settled_where():
    text = through("n = Neg(x) t = Where(c, n, x)")
    assert fires("drop-settled-where", text, weights={"c": np.zeros(4, bool)}) == ["Tanh"]
    spares("drop-settled-where", text, weights={"c": np.array([False, False, False, True])})


def test_zero_state():
    text = """(float[T,N,3] x) => (float[T,1,N,2] y) <int64[1] one = {1}, int64[1] two = {2}> {
        n = Shape<start = 1, end = 2>(x)   s = Concat<axis = 0>(one, n, two)
        h = ConstantOfShape<value = float[1] {%s}>(s)
        y = GRU<hidden_size = 2>(x, w, r, "", "", h) }"""
    weights = {"w": (1, 6, 3), "r": (1, 6, 2)}
    assert fires("drop-zero-state", text % 0, weights=weights) == ["GRU"]
    spares("drop-zero-state", text % 0.25, weights=weights)


def test_full_gather():
    text = through("t = Gather<axis = 1>(x, i)")
    assert fires("drop-full-gather", text, weights={"i": np.arange(4)}) == ["Tanh"]
    spares("drop-full-gather", text, weights={"i": np.array([0, 1, 3, 2])})


def test_idle_cast():
    assert fires("drop-idle-cast", through("t = Cast<to = 1>(x)")) == ["Tanh"]
    spares("drop-idle-cast", "(float[4] x) => (double[4] y) { y = Cast<to = 11>(x) }")


def test_cast_like():
    text = "(float[4] x, int64[2] n) => (float[2] y) { y = CastLike(n, x) }"
    assert fires("cast-like-to-cast", text) == ["Cast"]
    spares("cast-like-to-cast", text, keep="y")


def test_casts_that_lose_nothing():
    assert fires("merge-casts", through("d = Cast<to = 11>(x) t = Cast<to = 1>(d)")) == ["Tanh"]


@pytest.mark.parametrize("middle", [6, 9, 10])
def test_casts_that_lose_something_stay(middle):
    spares("merge-casts", through(f"m = Cast<to = {middle}>(x) n = Cast<to = 1>(m) t = Sub(x, n)"))


def test_a_large_integer_does_not_survive_a_float():
    text = "(int64[1] x) => (int64[1] y) { f = Cast<to = 1>(x) y = Cast<to = 7>(f) }"
    spares("merge-casts", text, feeds=[{"x": np.array([2**24 + 1])}])


def test_idle_resize():
    text = through('t = Resize<mode = "linear">(x, "", s)', "2,4")
    assert fires("drop-idle-resize", text, weights={"s": np.float32([1, 1])}) == ["Tanh"]
    spares("drop-idle-resize", text, weights={"s": np.float32([1, 1.1])})


def test_an_identity_that_an_output_needs_keeps_its_name():
    text = "(float[2] x) => (float[2] y) { [relay] y = Identity(x) }"
    spares("drop-identity", text)
    assert [node.name for node in simplified(text).graph.node] == ["relay"]
