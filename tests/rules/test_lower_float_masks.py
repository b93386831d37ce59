import numpy as np
import pytest
from helpers import parse
from rule_checks import keeps, lowers

import onnxfold
from onnxfold._graph import dtypes

INF = np.float32(np.inf)
NUMBERS = {"zero": np.float32(0), "one": np.float32(1), "low": -INF, "high": INF}
FEEDS = [{"x": np.float32([[0, 1, -2], [3, 0, 1]]), "z": np.float32([[0, 2, -3], [3, -1, 0]])}]


def has_bool(node):
    return any(each.fact.dtype == dtypes.BOOL for each in (*node.inputs, *node.outputs))


def is_not_float(node):
    return node.op == "Cast" or any(each.fact.dtype != dtypes.FLOAT for each in node.outputs)


def graph(body, result="float[2,3]"):
    return f"(float[2,3] x, float[2,3] z) => ({result} y) {{ {body} }}"


SIDES = "a = Greater(x, zero)  b = Less(z, one)"
MASKS = [
    *(f"m = {op}(x, z)" for op in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")),
    *(f"{SIDES}  m = {op}(a, b)" for op in ("And", "Or", "Xor", "Equal")),
    f"{SIDES}  m = Not(a)",
    "m = Cast<to = 9>(x)",
    "t = Transpose(x)  c = Cast<to = 9>(t)  m = Transpose(c)",
]


@pytest.mark.parametrize("mask", MASKS)
def test_a_mask_is_computed_in_floats(mask):
    text = graph(f"{mask}  y = Cast<to = 1>(m)")
    lowers("cast-at-source", text, 17, NUMBERS, illegal=has_bool, feeds=FEEDS)


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("m = Equal(x, x)  y = Cast<to = 1>(m)", "float[2,3]"),
        ("m = Equal(x, low)  y = Cast<to = 1>(m)", "float[2,3]"),
        ("m = IsInf(x)  y = Cast<to = 1>(m)", "float[2,3]"),
        ("m = Less(x, z)  y = Cast<to = 7>(m)", "int64[2,3]"),
        ("m = Cast<to = 7>(x)  y = Cast<to = 1>(m)", "float[2,3]"),
        ("d = Cast<to = 11>(x)  e = Sin(d)  m = Less(d, e)  y = Cast<to = 1>(m)", "float[2,3]"),
    ],
)
def test_what_floats_cannot_say_stays(body, result):
    keeps("cast-at-source", graph(body, result), 17, NUMBERS, illegal=is_not_float)


@pytest.mark.parametrize("how", ["", "<exclusive = 1>", "<reverse = 1>"])
@pytest.mark.parametrize(("axis", "check"), [(1, lowers), (0, keeps)])
def test_integers_are_counted_in_floats(how, axis, check):
    body = f"""m = Less(x, z)  i = Cast<to = 7>(m)  s = CumSum{how}(i, axis)  p = Mul(s, i)
        w = Where(m, p, s)  y = Cast<to = 1>(w)"""
    check("cast-at-source", graph(body), 17, {"axis": np.int64(axis)}, illegal=is_not_float)


def test_logic_ends_in_a_comparison_where_that_is_legal():
    text = graph(f"{SIDES}  y = And(a, b)", "bool[2,3]")
    assert "And" not in lowers("logic-in-floats", text, 17, NUMBERS, illegal=["And"])
    keeps("logic-in-floats", graph("y = Concat<axis = 0>(x, z)", "float[4,3]"))


@pytest.mark.parametrize(
    "sides", ["x, z", "zero, low", "low, x", "x, low", "wide, low", "low, one"]
)
def test_a_choice_is_a_maximum(sides):
    text = graph(f"m = Less(x, z)  y = Where(m, {sides})", "float[?,?]")
    lowers("select-by-maximum", text, 17, NUMBERS | {"wide": (2, 1)}, illegal=has_bool, feeds=FEEDS)


@pytest.mark.parametrize("sides", ["x, deep", "deep, x"])
def test_minus_infinity_may_broadcast_the_choice(sides):
    text = graph(f"m = Less(x, z)  y = Where(m, {sides})", "float[2,2,3]")
    lowers("select-by-maximum", text, 17, {"deep": np.full((2, 1, 1), -INF)}, illegal=has_bool)


@pytest.mark.parametrize(
    ("side", "check"),
    [
        ("s = Div(z, x)", keeps),
        ("l = Log(x)  s = Mul(l, z)", keeps),
        ("s = Div(x, two)", lowers),
        ("a = Abs(x)  e = Add(a, one)  r = Sqrt(e)  s = Div(x, r)", lowers),
        ("e = Exp(x)  s = MatMul(e, square)", lowers),
    ],
)
def test_a_choice_that_keeps_nan_out_stays(side, check):
    text = graph(f"{side}  m = Greater(x, zero)  y = Where(m, s, z)")
    weights = NUMBERS | {"two": np.float32(2), "square": (3, 3)}
    check("select-by-maximum", text, 17, weights, illegal=has_bool, feeds=FEEDS)


def test_some_choices_are_no_maximum():
    keeps("select-by-maximum", graph("m = Less(x, z)  y = Where(m, high, x)"), 17, NUMBERS)
    text = "(bool[2] m, int64[2] a, int64[2] b) => (int64[2] y) { y = Where(m, a, b) }"
    keeps("select-by-maximum", text)


@pytest.mark.parametrize(
    ("body", "assumed"),
    [
        ("m = Cast<to = 9>(i)  y = Where(m, one, low)", {"small-integers"}),
        ("m = Cast<to = 9>(i)  y = Where(m, x, low)", {"small-integers", "finite-values"}),
        ("m = Less(x, one)  y = Cast<to = 1>(m)", {"finite-values"}),
    ],
)
def test_the_report_names_what_was_assumed(body, assumed):
    model = parse(f"(float[2,3] x, int64[2,3] i) => (float[2,3] y) {{ {body} }}", **NUMBERS)
    assert set(onnxfold.simplify(model, target="ncnn").report.assumptions) == assumed


BY_NAN = "n = IsNaN(p)"
BY_BIAS = "r = ReduceMax<axes = [-1]>(bias)  n = Equal(r, low)"


def attention(check, test=BY_NAN, fill="zero", axis=-1, scores="MatMul(q, w)"):
    text = f"""(float[1,3,3] q, float[3,3] bias) => (float[?,?,?] y) {{
        s = {scores}  t = Add(s, bias)  p = Softmax<axis = {axis}>(t)  {test}
        y = Where(n, {fill}, p) }}"""
    bias = np.float32([[0, -INF, 1], [-INF, -INF, -INF], [0, 0, 2]])
    feeds = [{"q": np.eye(3, dtype=np.float32)[None], "bias": bias}]
    weights = NUMBERS | {"w": (3, 3)}
    check("guard-rows-before-softmax", text, 17, weights, illegal=has_bool, feeds=feeds)


def test_masked_rows_are_zero_without_a_test_for_nan():
    attention(lowers)
    attention(lowers, scores="Exp(q)")
    attention(lowers, BY_BIAS)


@pytest.mark.parametrize(
    "change",
    [
        {"fill": "one"},
        {"axis": 1},
        {"test": "n = IsNaN(q)"},
        {"test": "n = Less(p, q)"},
        {"test": BY_BIAS.replace("low", "zero")},
        {"test": BY_BIAS.replace("(bias)", "(q)")},
        {"test": BY_BIAS.replace("-1", "0")},
        {"test": BY_BIAS.replace("Max", "Min")},
    ],
)
def test_other_choices_after_a_softmax_stay(change):
    attention(keeps, **change)


def cast(kind="int64", to=1, then="y = Sin(f)", result="float"):
    return f"({kind}[2,3] i) => ({result}[2,3] y) {{ f = Cast<to = {to}>(i)  {then} }}"


def test_an_integer_input_is_looked_up():
    lowers("cast-by-table", cast(), feeds=[{"i": np.int64([[0, 1, 7], [999, 16000, 65535]])}])
    keeps("cast-by-table", cast(to=11, result="double"))
    keeps("cast-by-table", cast("double"))
    keeps("cast-by-table", "(int64[2] i) => (float[2] y) { n = Neg(i)  y = Cast<to = 1>(n) }")


def test_the_table_holds_every_word_of_the_vocabulary():
    text = cast(then="g = Gather(words, i)  y = Add(f, g)")
    lowers("cast-by-table", text, 17, {"words": (70000,)}, feeds=[{"i": np.full((2, 3), 69999)}])


@pytest.mark.parametrize(("number", "check"), [(-1, keeps), (1, lowers)])
def test_labels_that_may_be_negative_are_not_looked_up(number, check):
    then = "t = Slice(f, start, end)  c = Concat<axis = 0>(t, t)  y = Equal(c, label)"
    weights = {"label": np.float32(number), "start": np.int64([0]), "end": np.int64([1])}
    check("cast-by-table", cast(then=then, result="bool"), 17, weights)


@pytest.mark.parametrize(
    ("table", "axis", "indices", "check"),
    [
        ((5, 4), 0, "Add(i, i)", lowers),
        ((5, 4), 1, "Add(i, i)", keeps),
        ((5,), 0, "Add(i, i)", keeps),
        ((5000, 2), 0, "Add(i, i)", keeps),
        (np.full((5, 4), INF), 0, "Add(i, i)", keeps),
        ((5, 4), 0, "Neg(i)", keeps),
    ],
)
def test_computed_positions_pick_rows_by_a_product(table, axis, indices, check):
    shape = ",".join("?" * (len(table if isinstance(table, tuple) else table.shape)))
    text = (
        f"(int64[3] i) => (float[{shape}] y) {{ p = {indices}  y = Gather<axis = {axis}>(t, p) }}"
    )
    check("look-up-by-matmul", text, 17, {"t": table})


def is_odd_lookup(node):
    return node.op == "Gather" and [each.fact.rank for each in node.inputs] != [2, 2]


@pytest.mark.parametrize(
    ("indices", "table", "result"),
    [
        ("3", (4, 2), "3,2"),
        ("2,3", (4,), "2,3"),
        ("n,3", (4, 2), ""),
        ("1,2,3", (4, 2, 2), "?,?,?,?,?"),
    ],
)
def test_a_lookup_is_one_of_matrices(indices, table, result):
    text = (
        f"(int64[{indices}] i) => (float[{result or 'n,3,2'}] y) {{ y = Gather<axis = 0>(t, i) }}"
    )
    lowers("look-up-rows", text, 17, {"t": table}, illegal=lambda node: "axis" in node.attributes)


def test_other_gathers_are_no_lookups():
    text = "(int64[3] i, float[4,2] x) => (float[?,?] y) {{ y = Gather<axis = {}>({}, i) }}"
    keeps("look-up-rows", text.format(0, "x"), illegal=is_odd_lookup)
    keeps("look-up-rows", text.format(1, "t"), 17, {"t": (4, 2)}, illegal=is_odd_lookup)


def test_valid_indices_survive_their_bounds():
    def is_unbounded(node):
        return node.op == "Gather" and node.inputs[1].producer is None

    text = "(int32[3] i) => (float[2,3] y) { y = Gather<axis = 1>(t, i) }"
    feeds = [{"i": np.int32([-4, 0, 3])}]
    lowers("bound-indices", text, 17, {"t": (2, 4)}, illegal=is_unbounded, feeds=feeds)
