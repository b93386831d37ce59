import numpy as np
import pytest
from cases import hit, miss
from helpers import checked, graph, parse, run
from onnx import TensorProto
from transforms.lower.models import fed, is_computed_integer, is_not_float

import onnxfold
from onnxfold._base.limits import MAX_LOWERED_ELEMENTS
from onnxfold._graph import dtypes

INF = np.float32(np.inf)
NUMBERS = {"zero": np.float32(0), "one": np.float32(1), "low": -INF, "high": INF}
EXTREMES = np.float32([np.nan, INF, -INF, 0, 1e-30, -1e-30, 0.3, -0.5, 1, 3e38, -3e38])

FEEDS = [
    {"x": np.resize(x, (2, 3)), "z": np.resize(z, (2, 3))}
    for x in EXTREMES
    for z in (EXTREMES[:6], EXTREMES[6:])
]


def has_bool(node):
    return any(each.fact.dtype == dtypes.BOOL for each in (*node.inputs, *node.outputs))


def two_inputs(body, result="float[2,3]"):
    return f"(float[2,3] x, float[2,3] z) => ({result} y) {{ {body} }}"


SIDES = "a = Greater(x, zero)  b = Less(z, one)"


def is_illegal_source(node):
    maker = node.inputs[0].producer if node.op == "Cast" else None
    return is_computed_integer(maker or node)


# Both sides of the choice are finite.
BOUNDED = "m = Less(x, z)  n = Greater(x, one)  a = Cast<to = 1>(n)  b = Sub(a, one)"


INTEGERS = np.int64([[0, 1, 2, 3, -1, -2, 65536, 2**63 - 1, -(2**63)]])


def counted_body(how):
    return f"""m = Less(x, z)  i = Cast<to = 7>(m)  s = CumSum{how}(i, axis)  p = Mul(s, i)
        w = Where(m, p, s)  y = Cast<to = 1>(w)"""


def of_integers(integers):
    return f"(int64[3] i, int64[3] j) => (float[3] y) {{ {integers}  y = Cast<to = 1>(n) }}"


OF_INTEGERS_WEIGHTS = {"last": np.int64(-1), "nine": np.int64(9), "large": np.int64(2**24 + 1)}
OF_INTEGERS_FEEDS = [
    {"i": np.int64([2**24 + 1, -(2**24), -1]), "j": np.int64([2**24, 2**24 + 1, -1])}
]
X = "float[2,4] x"


def reads_or_makes_booleans(node):
    return any(value.fact.dtype == dtypes.BOOL for value in (*node.inputs, *node.outputs))


LARGE = [{"x": np.uint8([[200, 3, 100, 255]] * 2)}]


def computes_bytes(node):
    return any(v.fact.dtype == dtypes.UINT8 and v.producer for v in (*node.inputs, *node.outputs))


def casts_bytes(node):
    return node.op == "Cast" and TensorProto.INT8 in (
        node.attribute("to"),
        node.inputs[0].fact.dtype,
    )


def as_float(inputs, body, **keywords):
    """Return the arguments of a case that casts the integers n to floats, and refuses all else."""
    text = graph(inputs, f"{body}  y = Cast<to = 1>(n)")
    return {"text": text, "illegal": is_illegal_source, **keywords}


def offset(body, inputs="int64[1] i"):
    """Like `as_float`, where only a lookup in `table` can show that the integers are small."""
    return as_float(inputs, body, weights={"table": (9,), "none": (0,)})


COUNTS = "m = Less(x, 0.0)  c = Cast<to = 7>(m)"
FORTY_TANHS = " ".join(f"t{i + 1} = Tanh(t{i})" for i in range(40))


# fmt: off
CASES = [
    hit("logic-in-floats", "an And of comparisons",
        two_inputs(f"{SIDES}  y = And(a, b)", "bool[2,3]"), weights=NUMBERS, illegal=["And"],
        left={"And": 0}),
    miss("logic-in-floats", "the result is no bool",
        two_inputs("y = Concat<axis = 0>(x, z)", "float[4,3]")),

    hit("cast-at-source", "Equal",
        two_inputs("m = Equal(x, z)  y = Cast<to = 1>(m)"), weights=NUMBERS, illegal=has_bool,
        feeds=FEEDS),
    hit("cast-at-source", "Less",
        two_inputs("m = Less(x, z)  y = Cast<to = 1>(m)"), weights=NUMBERS, illegal=has_bool,
        feeds=FEEDS),
    hit("cast-at-source", "LessOrEqual",
        two_inputs("m = LessOrEqual(x, z)  y = Cast<to = 1>(m)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("cast-at-source", "Greater",
        two_inputs("m = Greater(x, z)  y = Cast<to = 1>(m)"), weights=NUMBERS, illegal=has_bool,
        feeds=FEEDS),
    hit("cast-at-source", "GreaterOrEqual",
        two_inputs("m = GreaterOrEqual(x, z)  y = Cast<to = 1>(m)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("cast-at-source", "And",
        two_inputs(f"{SIDES}  m = And(a, b)  y = Cast<to = 1>(m)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("cast-at-source", "Or",
        two_inputs(f"{SIDES}  m = Or(a, b)  y = Cast<to = 1>(m)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("cast-at-source", "Xor",
        two_inputs(f"{SIDES}  m = Xor(a, b)  y = Cast<to = 1>(m)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("cast-at-source", "Equal of booleans",
        two_inputs(f"{SIDES}  m = Equal(a, b)  y = Cast<to = 1>(m)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("cast-at-source", "Not",
        two_inputs(f"{SIDES}  m = Not(a)  y = Cast<to = 1>(m)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("cast-at-source", "a Cast to bool",
        two_inputs("m = Cast<to = 9>(x)  y = Cast<to = 1>(m)"), weights=NUMBERS, illegal=has_bool,
        feeds=FEEDS),
    hit("cast-at-source", "IsNaN",
        two_inputs("m = IsNaN(x)  y = Cast<to = 1>(m)"), weights=NUMBERS, illegal=has_bool,
        feeds=FEEDS),
    hit("cast-at-source", "a value equals itself",
        two_inputs("m = Equal(x, x)  y = Cast<to = 1>(m)"), weights=NUMBERS, illegal=has_bool,
        feeds=FEEDS),
    hit("cast-at-source", "equal to minus infinity",
        two_inputs("m = Equal(x, low)  y = Cast<to = 1>(m)"), weights=NUMBERS, illegal=has_bool,
        feeds=FEEDS),
    hit("cast-at-source", "equal to infinity",
        two_inputs("m = Equal(high, x)  y = Cast<to = 1>(m)"), weights=NUMBERS, illegal=has_bool,
        feeds=FEEDS),
    hit("cast-at-source", "through Transposes",
        two_inputs("t = Transpose(x)  c = Cast<to = 9>(t)  m = Transpose(c)  y = Cast<to = 1>(m)"),
        weights=NUMBERS, illegal=has_bool, feeds=FEEDS),
    hit("cast-at-source", "a CumSum along the last axis",
        two_inputs(counted_body("")), weights={"axis": np.int64(1)}, illegal=is_not_float),
    hit("cast-at-source", "an exclusive CumSum",
        two_inputs(counted_body("<exclusive = 1>")), weights={"axis": np.int64(1)},
        illegal=is_not_float),
    hit("cast-at-source", "a reversed CumSum",
        two_inputs(counted_body("<reverse = 1>")), weights={"axis": np.int64(1)},
        illegal=is_not_float),
    hit("cast-at-source", "an Equal with a small constant",
        of_integers("n = Equal(i, last)"), weights=OF_INTEGERS_WEIGHTS, illegal=is_illegal_source,
        feeds=OF_INTEGERS_FEEDS),
    hit("cast-at-source", "a Max rounds the same",
        of_integers("n = Max(i, j)"), weights=OF_INTEGERS_WEIGHTS, illegal=is_illegal_source,
        feeds=OF_INTEGERS_FEEDS),
    hit("cast-at-source", "a Clip rounds the same",
        of_integers("n = Clip(i, last, large)"), weights=OF_INTEGERS_WEIGHTS,
        illegal=is_illegal_source, feeds=OF_INTEGERS_FEEDS),
    hit("cast-at-source", "a difference of a narrowly clipped integer",
        of_integers("c = Clip(i, last, nine)  n = Sub(c, last)"), weights=OF_INTEGERS_WEIGHTS,
        illegal=is_illegal_source, feeds=OF_INTEGERS_FEEDS),
    miss("cast-at-source", "IsNaN after a Softmax",
        two_inputs("p = Softmax(x)  m = IsNaN(p)  y = Cast<to = 1>(m)", "float[2,3]"),
        weights=NUMBERS, illegal=is_not_float),
    miss("cast-at-source", "IsInf",
        two_inputs("m = IsInf(x)  y = Cast<to = 1>(m)", "float[2,3]"), weights=NUMBERS,
        illegal=is_not_float),
    miss("cast-at-source", "the result is no float",
        two_inputs("m = Less(x, z)  y = Cast<to = 7>(m)", "int64[2,3]"), weights=NUMBERS,
        illegal=is_not_float),
    miss("cast-at-source", "a float is truncated",
        two_inputs("m = Cast<to = 7>(x)  y = Cast<to = 1>(m)", "float[2,3]"), weights=NUMBERS,
        illegal=is_not_float),
    miss("cast-at-source", "a comparison of float64",
        two_inputs("d = Cast<to = 11>(x)  e = Sin(d)  m = Less(d, e)  y = Cast<to = 1>(m)",
            "float[2,3]"), weights=NUMBERS, illegal=is_not_float),
    miss("cast-at-source", "a CumSum along another axis",
        two_inputs(counted_body("")), weights={"axis": np.int64(0)}, illegal=is_not_float),
    miss("cast-at-source", "an exclusive CumSum along another axis",
        two_inputs(counted_body("<exclusive = 1>")), weights={"axis": np.int64(0)},
        illegal=is_not_float),
    miss("cast-at-source", "a reversed CumSum along another axis",
        two_inputs(counted_body("<reverse = 1>")), weights={"axis": np.int64(0)},
        illegal=is_not_float),
    miss("cast-at-source", "a sum of unbounded integers",
        of_integers("n = Add(i, j)"), weights=OF_INTEGERS_WEIGHTS, illegal=is_illegal_source,
        feeds=OF_INTEGERS_FEEDS),
    miss("cast-at-source", "a CumSum of unbounded integers",
        of_integers("n = CumSum(i, last)"), weights=OF_INTEGERS_WEIGHTS,
        illegal=is_illegal_source, feeds=OF_INTEGERS_FEEDS),
    miss("cast-at-source", "an Equal of unbounded integers",
        of_integers("n = Equal(i, j)"), weights=OF_INTEGERS_WEIGHTS, illegal=is_illegal_source,
        feeds=OF_INTEGERS_FEEDS),
    miss("cast-at-source", "an Equal with a large constant",
        of_integers("n = Equal(i, large)"), weights=OF_INTEGERS_WEIGHTS,
        illegal=is_illegal_source, feeds=OF_INTEGERS_FEEDS),
    miss("cast-at-source", "a Clip has no upper limit",
        of_integers("n = Clip(i, last)"), weights=OF_INTEGERS_WEIGHTS, illegal=is_illegal_source,
        feeds=OF_INTEGERS_FEEDS),
    miss("cast-at-source", "a difference of a widely clipped integer",
        of_integers("c = Clip(i, last, large)  n = Sub(c, last)"), weights=OF_INTEGERS_WEIGHTS,
        illegal=is_illegal_source, feeds=OF_INTEGERS_FEEDS),
    miss("cast-at-source", "float64 would round",
        graph("double[2] x, double[2] k", "g = Greater(x, k) y = Cast<to = 1>(g)"),
        feeds=fed("double[2] x, double[2] k", x=[1 + 1e-12, 0], k=[1.0, 1.0]),
        illegal=reads_or_makes_booleans),
    miss("cast-at-source", "too many nodes lead to the mask",
        graph(X,
            "m0 = Less(x, 0.0) " + " ".join(f"""b{i} = Less(x, {i}.5) m{i + 1} = Xor(m{i},
                b{i})""" for i in range(33))
            + " y = Cast<to = 1>(m33)"),
        illegal=lambda node: node.op == "Xor" or bool(node.inputs[0].made_by("Xor"))),
    miss("cast-at-source", "a sum of bytes wraps around",
        graph("uint8[2,4] x", "s = Add(x, x) y = Cast<to = 1>(s)"), illegal=computes_bytes,
        feeds=LARGE),
    miss("cast-at-source", "a product of bytes wraps around",
        graph("uint8[2,4] x", "s = Mul(x, x) y = Cast<to = 1>(s)"), illegal=computes_bytes,
        feeds=LARGE),

    *(
        hit("select-by-maximum", f"between {sides}",
            two_inputs(f"{BOUNDED}  y = Where(m, {sides})", "float[?,?]"),
            weights=NUMBERS | {"wide": (2, 1)}, illegal=has_bool, feeds=FEEDS)
        for sides in ["a, b", "zero, low", "low, a", "a, low", "wide, low", "low, one"]
    ),
    hit("select-by-maximum", "minus infinity broadcasts the second side",
        two_inputs(f"{BOUNDED}  y = Where(m, a, deep)", "float[2,2,3]"),
        weights={"deep": np.full((2, 1, 1), -INF)} | NUMBERS, illegal=has_bool),
    hit("select-by-maximum", "minus infinity broadcasts the first side",
        two_inputs(f"{BOUNDED}  y = Where(m, deep, a)", "float[2,2,3]"),
        weights={"deep": np.full((2, 1, 1), -INF)} | NUMBERS, illegal=has_bool),
    miss("select-by-maximum", "an input may be NaN",
        two_inputs(f"{BOUNDED}  s = Identity(x)  y = Where(m, s, a)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "an input may be NaN, beside minus infinity",
        two_inputs(f"{BOUNDED}  s = Identity(x)  y = Where(m, low, s)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "a side is infinite",
        two_inputs(f"{BOUNDED}  s = Identity(high)  y = Where(m, s, a)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "a side is infinite, beside minus infinity",
        two_inputs(f"{BOUNDED}  s = Identity(high)  y = Where(m, low, s)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "a quotient may be infinite",
        two_inputs(f"{BOUNDED}  s = Div(one, a)  y = Where(m, s, a)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "a quotient may be infinite, beside minus infinity",
        two_inputs(f"{BOUNDED}  s = Div(one, a)  y = Where(m, low, s)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "0 over its root is NaN",
        two_inputs(f"{BOUNDED}  r = Sqrt(a)  s = Div(a, r)  y = Where(m, s, a)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "0 over its root is NaN, beside minus infinity",
        two_inputs(f"{BOUNDED}  r = Sqrt(a)  s = Div(a, r)  y = Where(m, low, s)"),
        weights=NUMBERS, illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "a Log many nodes away",
        two_inputs(f"{BOUNDED}  t0 = Log(b) {FORTY_TANHS} s = Neg(t40)  y = Where(m, s, a)"),
        weights=NUMBERS, illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "a Log many nodes away, beside minus infinity",
        two_inputs(f"{BOUNDED}  t0 = Log(b) {FORTY_TANHS} s = Neg(t40)  y = Where(m, low, s)"),
        weights=NUMBERS, illegal=has_bool, feeds=FEEDS),
    miss("select-by-maximum", "integers",
        "(bool[2] m, int64[2] a, int64[2] b) => (int64[2] y) { y = Where(m, a, b) }"),

    hit("select-by-shrink", "an input",
        two_inputs(f"{BOUNDED}  s = Identity(x)  y = Where(m, s, a)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("select-by-shrink", "an input beside minus infinity",
        two_inputs(f"{BOUNDED}  s = Identity(x)  y = Where(m, low, s)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("select-by-shrink", "infinity",
        two_inputs(f"{BOUNDED}  s = Identity(high)  y = Where(m, s, a)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("select-by-shrink", "infinity beside minus infinity",
        two_inputs(f"{BOUNDED}  s = Identity(high)  y = Where(m, low, s)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("select-by-shrink", "a quotient",
        two_inputs(f"{BOUNDED}  s = Div(one, a)  y = Where(m, s, a)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("select-by-shrink", "a quotient beside minus infinity",
        two_inputs(f"{BOUNDED}  s = Div(one, a)  y = Where(m, low, s)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("select-by-shrink", "0 over its root",
        two_inputs(f"{BOUNDED}  r = Sqrt(a)  s = Div(a, r)  y = Where(m, s, a)"), weights=NUMBERS,
        illegal=has_bool, feeds=FEEDS),
    hit("select-by-shrink", "0 over its root beside minus infinity",
        two_inputs(f"{BOUNDED}  r = Sqrt(a)  s = Div(a, r)  y = Where(m, low, s)"),
        weights=NUMBERS, illegal=has_bool, feeds=FEEDS),
    hit("select-by-shrink", "a Log many nodes away",
        two_inputs(f"{BOUNDED}  t0 = Log(b) {FORTY_TANHS} s = Neg(t40)  y = Where(m, s, a)"),
        weights=NUMBERS, illegal=has_bool, feeds=FEEDS),
    hit("select-by-shrink", "a Log many nodes away, beside minus infinity",
        two_inputs(f"{BOUNDED}  t0 = Log(b) {FORTY_TANHS} s = Neg(t40)  y = Where(m, low, s)"),
        weights=NUMBERS, illegal=has_bool, feeds=FEEDS),
    miss("select-by-shrink", "integers",
        "(bool[2] m, int64[2] a, int64[2] b) => (int64[2] y) { y = Where(m, a, b) }"),
    hit("cast-at-source", "above minus infinity",
        two_inputs("m = Greater(x, low)  y = Cast<to = 1>(m)"), weights=NUMBERS, illegal=has_bool,
        feeds=FEEDS),
    hit("cast-at-source", "a count is true if it is not 0",
        graph(X, f"{COUNTS}  s = Mul(c, 3)  n = Cast<to = 9>(s)  y = Cast<to = 1>(n)"),
        illegal=is_not_float, left={"Abs": 1}),
    hit("cast-at-source", "integers of 0 and 1 are their own truth",
        graph(X, f"{COUNTS}  s = Sub(1, c)  n = Cast<to = 9>(s)  y = Cast<to = 1>(n)"),
        illegal=is_not_float, left={"Abs": 0}),
    hit("cast-at-source", "an offset to positions from 0 in a table",
        **offset("n = Add(i, [0,1])  r = Unsqueeze(n, [0])  z = Gather(table, r)")),
    miss("cast-at-source", "the positions do not start at 0",
        **offset("n = Add(i, [1,2])  z = Gather(table, n)")),
    miss("cast-at-source", "the offset has several elements",
        **offset("n = Add(i, [0,1])  z = Gather(table, n)", "int64[2] i")),
    miss("cast-at-source", "the offset is a factor",
        **offset("n = Add(i, 1)  p = Mul(i, [0,1])"
            "  a = Gather(table, p)  b = Gather(table, n)  z = Add(a, b)")),
    miss("cast-at-source", "the table is an input",
        **offset("n = Add(i, [0,1])  z = Gather(t, n)", "int64[1] i, float[N] t")),
    miss("cast-at-source", "the table is empty",
        **offset("n = Add(i, [0,1])  z = Gather(none, n)"), runs=False),
    hit("cast-at-source", "a comparison with an empty constant",
        **as_float("int64[1] i", "n = Equal(i, [])"), skip=["fold-shapes"]),
    miss("cast-at-source", "the integers are the shape of the indices",
        **offset("n = Add(i, [0,1])  r = Reshape(j, n)  z = Gather(table, r)",
            "int64[1] i, int64[2] j"), runs=False),
    miss("cast-at-source", "the integers are the table",
        **as_float("int64[4] i, int64[1] j", "n = Equal(i, large)  z = Gather(large, j)"),
        weights={"large": np.full(4, 2**24 + 1)}),
    miss("cast-at-source", "a product may wrap around into the table",
        **as_float("int32[2] i", "c = Clip(i, low, high)  n = Mul(c, c)  z = Gather(table, n)"),
        weights={"low": np.int32(0), "high": np.int32(2**16), "table": (9,)}),
    hit("cast-at-source", "a count of the true ones",
        **as_float(X, f"{COUNTS}  n = ReduceSum(c, [1])")),
    miss("cast-at-source", "a sum may be too large to round right",
        **as_float(X, f"{COUNTS}  p = Mul(c, 500000)  n = ReduceSum(p, [1])")),
    hit("cast-at-source", "whether any is true",
        **as_float(X, f"{COUNTS}  n = ReduceMax<axes = [1]>(c)")),
    miss("cast-at-source", "an extreme may be of no elements",
        **as_float("float[2,N] x", f"{COUNTS}  n = ReduceMin<axes = [1]>(c)")),
    hit("cast-at-source", "an index of a table fits a narrower type",
        graph("int64[3] i", "z = Gather(table, i)  n = Cast<to = 3>(i)  y = Cast<to = 1>(n)"),
        weights={"table": (9,)}, illegal=casts_bytes,
        feeds=[{"i": np.int64([-9, 0, 8])}]),
    miss("cast-at-source", "an index of a table may not fit a narrower type",
        graph("int64[3] i", "z = Gather(table, i)  n = Cast<to = 3>(i)  y = Cast<to = 1>(n)"),
        weights={"table": (129,)}, illegal=casts_bytes,
        feeds=[{"i": np.int64([-9, 0, 128])}]),
    miss("cast-at-source", "a Div of integers rounds",
        **as_float(X, f"{COUNTS}  n = Div(c, 2)")),
    miss("cast-at-source", "a Clip has no lower limit",
        **as_float("int64[2] i", "n = Clip(i, , 9)")),
    miss("cast-at-source", "a Cast to a narrower type wraps around",
        graph(X, f"{COUNTS}  s = Mul(c, 300)  n = Cast<to = 3>(s)  y = Cast<to = 1>(n)"),
        illegal=is_not_float),
    miss("cast-at-source", "a small float is truncated",
        graph("bool[4] m", "f = Where(m, 0.5, 2.5)  n = Cast<to = 7>(f)  y = Cast<to = 1>(n)"),
        illegal=is_not_float),
    miss("cast-at-source", "a sum of float64",
        **as_float(X, "m = Less(x, 0.0)  c = Cast<to = 11>(m)  n = Add(c, third)"),
        weights={"third": 1 / 3}),
    miss("cast-at-source", "an input of bytes cannot be an index",
        graph("int8[1,2] i", "m = Cast<to = 9>(i)  y = Cast<to = 1>(m)"),
        illegal=lambda node: node.op == "Cast"),
    hit("select-by-shrink", "a side is infinite or NaN",
        two_inputs("m = Less(x, z)  y = Where(m, k, x)"), illegal=has_bool, feeds=FEEDS,
        weights={"k": np.float32([np.inf, np.nan, np.inf])}),
]
# fmt: on


@pytest.mark.parametrize(("length", "blocked"), [(64, False), (2049, True)])
def test_the_matrix_of_a_running_sum_is_bounded(length, blocked):
    text = f"""(int64[1,{length}] i) => (float[1,{length}] y) {{ m = Cast<to = 9>(i)
        n = Cast<to = 7>(m)  s = CumSum(n, axis)  y = Cast<to = 1>(s) }}"""
    assert checked(parse(text, axis=np.int64(1)), target="ncnn").report.blocked == blocked
    assert blocked == (length**2 > MAX_LOWERED_ELEMENTS)


def test_a_count_is_whole_where_a_sum_is_lowered_to_a_mean():
    text = """(float[42,41] x) => (float[42,1] y) { m = Less(x, zero)  c = Cast<to = 7>(m)
        n = ReduceSum(c, axes)  e = Equal(n, counts)  y = Cast<to = 1>(e) }"""
    model = parse(text, zero=np.float32(0), axes=np.int64([1]), counts=np.arange(42)[:, None])
    feed = {"x": -np.tri(42, 41, -1, np.float32)}
    assert not checked(model, [feed], target="ncnn").report.blocked


def test_a_choice_by_shrink_keeps_every_digit():
    model = parse(two_inputs("m = Less(x, z)  y = Where(m, x, z)"))
    result = onnxfold.simplify(model, target="ncnn", verify=False)
    assert "select-by-shrink" in result.report.rewrites
    assert not result.report.blocked
    for feed in FEEDS:
        np.testing.assert_array_equal(run(result.model, **feed), run(model, **feed))


@pytest.mark.parametrize(
    ("test", "blocked"),
    [
        ("Cast<to = 9>(i)", False),
        *(
            (f"{op}(i, {n})", False)
            for op in ("Equal", "Greater", "LessOrEqual")
            for n in ("k0", "k2")
        ),
        *((f"{op}(i, k2)", False) for op in ("Less", "GreaterOrEqual")),
        ("Less(k0, i)", False),
        ("Clip(i, k0, k2)", False),
        ("Identity(i)", True),
        ("Less(i, k0)", True),
        ("Equal(i, minus)", True),
        ("Equal(i, both)", True),
        ("Equal(i, huge)", True),
        ("Clip(i, minus, k2)", True),
    ],
)
def test_an_integer_input_is_looked_up_only_if_that_is_exact(test, blocked):
    text = f"(int64[1,9] i) => (float[1,9] y) {{ m = {test}  y = Cast<to = 1>(m) }}"
    numbers = {"k0": 0, "k2": 2, "minus": -1, "both": range(9), "huge": MAX_LOWERED_ELEMENTS}
    model = parse(text, **{name: np.array(each, np.int64) for name, each in numbers.items()})
    report = checked(model, [{"i": INTEGERS}], target="ncnn").report
    assert report.blocked == blocked
    assert not report.assumptions
    assert all("--inputs" in each.cure for each in report.blockers if each.op == "Cast")


def test_an_old_opset_is_raised_to_clip_a_mask():
    text = "(int64[1,9] i) => (float[1,9] y) { m = Cast<to = 9>(i)  y = Cast<to = 1>(m) }"
    assert not checked(parse(text, 11), [{"i": INTEGERS}], target="ncnn").report.blocked
