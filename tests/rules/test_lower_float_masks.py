import numpy as np
import pytest
from helpers import checked, parse, run
from rule_checks import keeps, lowers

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
    "m = IsNaN(x)",
    "m = Equal(x, x)",
    "m = Equal(x, low)",
    "m = Equal(high, x)",
    "t = Transpose(x)  c = Cast<to = 9>(t)  m = Transpose(c)",
]


@pytest.mark.parametrize("mask", MASKS)
def test_a_mask_is_computed_in_floats(mask):
    text = graph(f"{mask}  y = Cast<to = 1>(m)")
    lowers("cast-at-source", text, 17, NUMBERS, illegal=has_bool, feeds=FEEDS)


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("p = Softmax(x)  m = IsNaN(p)  y = Cast<to = 1>(m)", "float[2,3]"),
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


def is_computed_integer(node):
    return node.op != "Cast" and is_not_float(node)


@pytest.mark.parametrize(
    ("integers", "check"),
    [
        ("n = Add(i, j)", keeps),
        ("n = CumSum(i, last)", keeps),
        ("n = Equal(i, j)", keeps),
        ("n = Equal(i, large)", keeps),
        ("n = Equal(i, last)", lowers),
        ("n = Max(i, j)", lowers),
        ("n = Clip(i, last, large)", lowers),
        ("n = Clip(i, last)", keeps),
        ("c = Clip(i, last, large)  n = Sub(c, last)", keeps),
        ("c = Clip(i, last, nine)  n = Sub(c, last)", lowers),
    ],
)
def test_integers_are_floats_only_where_no_rounding_shows(integers, check):
    text = f"(int64[3] i, int64[3] j) => (float[3] y) {{ {integers}  y = Cast<to = 1>(n) }}"
    weights = {"last": np.int64(-1), "nine": np.int64(9), "large": np.int64(2**24 + 1)}
    feeds = [{"i": np.int64([2**24 + 1, -(2**24), -1]), "j": np.int64([2**24, 2**24 + 1, -1])}]
    check("cast-at-source", text, 17, weights, illegal=is_illegal_source, feeds=feeds)


def is_illegal_source(node):
    maker = node.inputs[0].producer if node.op == "Cast" else None
    return is_computed_integer(maker or node)


@pytest.mark.parametrize(("length", "blocked"), [(64, False), (2049, True)])
def test_the_matrix_of_a_running_sum_is_bounded(length, blocked):
    text = f"""(int64[1,{length}] i) => (float[1,{length}] y) {{ m = Cast<to = 9>(i)
        n = Cast<to = 7>(m)  s = CumSum(n, axis)  y = Cast<to = 1>(s) }}"""
    assert checked(parse(text, axis=np.int64(1)), target="ncnn").report.blocked == blocked
    assert blocked == (length**2 > MAX_LOWERED_ELEMENTS)


# Both sides of the choice are finite.
BOUNDED = "m = Less(x, z)  n = Greater(x, one)  a = Cast<to = 1>(n)  b = Sub(a, one)"


@pytest.mark.parametrize(
    "sides", ["a, b", "zero, low", "low, a", "a, low", "wide, low", "low, one"]
)
def test_a_choice_is_a_maximum(sides):
    text = graph(f"{BOUNDED}  y = Where(m, {sides})", "float[?,?]")
    lowers("select-by-maximum", text, 17, NUMBERS | {"wide": (2, 1)}, illegal=has_bool, feeds=FEEDS)


@pytest.mark.parametrize("sides", ["a, deep", "deep, a"])
def test_minus_infinity_may_broadcast_the_choice(sides):
    text = graph(f"{BOUNDED}  y = Where(m, {sides})", "float[2,2,3]")
    lowers("select-by-maximum", text, 17, {"deep": np.full((2, 1, 1), -INF)} | NUMBERS, has_bool)


@pytest.mark.parametrize(
    "side",
    [
        "s = Identity(x)",
        "s = Identity(high)",
        "s = Div(one, a)",
        "r = Sqrt(a)  s = Div(a, r)",
        "t0 = Log(b) " + " ".join(f"t{i + 1} = Tanh(t{i})" for i in range(40)) + " s = Neg(t40)",
    ],
)
@pytest.mark.parametrize("sides", ["s, a", "low, s"])
def test_a_side_that_may_be_nan_or_infinite_needs_a_shrink(side, sides):
    text = graph(f"{BOUNDED}  {side}  y = Where(m, {sides})")
    keeps("select-by-maximum", text, 17, NUMBERS, illegal=has_bool, feeds=FEEDS)
    lowers("select-by-shrink", text, 17, NUMBERS, illegal=has_bool, feeds=FEEDS)


def test_a_choice_by_shrink_keeps_every_digit():
    model = parse(graph("m = Less(x, z)  y = Where(m, x, z)"))
    result = onnxfold.simplify(model, target="ncnn", verify=False)
    assert "select-by-shrink" in result.report.rewrites
    assert not result.report.blocked
    for feed in FEEDS:
        np.testing.assert_array_equal(run(result.model, **feed), run(model, **feed))


@pytest.mark.parametrize("rule", ["select-by-maximum", "select-by-shrink"])
def test_a_choice_of_integers_stays(rule):
    keeps(rule, "(bool[2] m, int64[2] a, int64[2] b) => (int64[2] y) { y = Where(m, a, b) }")


BY_NAN = "n = IsNaN(p)"
BY_BIAS = "r = ReduceMax<axes = [-1]>(bias)  n = Equal(r, low)"


RULE = "guard-rows-before-softmax"


def attention(check, rule=RULE, test=BY_NAN, fill="zero", axis=-1, scores="Gather(w, i)", bias=""):
    text = f"""(int64[1,3] i, float[1,3,3] q, float[3,3] m) => (float[?,?,?] y) {{
        o = Cast<to = 9>(m)  bias = {bias or "Where(o, one, low)"}  s = {scores}
        t = Add(s, bias)  p = Softmax<axis = {axis}>(t)  {test}  y = Where(n, {fill}, p) }}"""
    masks = np.float32(
        [[[1, 0, 1], [0, 0, 0], [1, 1, 1]], [[1, INF, 0], [np.nan, 1, 1], [-INF] * 3]]
    )
    queries = np.float32([[np.eye(3)], [[[0, -INF, 1], [np.nan, 0, 0], [0, INF, 0]]]])
    feeds = [{"i": np.int64([[2, 0, -1]]), "q": q, "m": m} for q in queries for m in masks]
    check(rule, text, 17, NUMBERS | {"w": (3, 3)}, illegal=has_bool, feeds=feeds)


@pytest.mark.parametrize("test", [BY_NAN, BY_BIAS])
def test_masked_rows_are_zero_without_a_test_for_nan(test):
    attention(lowers, test=test)


@pytest.mark.parametrize("change", [{"scores": "Neg(q)"}, {"bias": "Neg(m)"}])
def test_scores_that_may_be_nan_need_a_shrink(change):
    attention(keeps, **change)
    attention(lowers, "zero-nan-rows-by-shrink", **change)
    attention(keeps, "zero-nan-rows-by-shrink", BY_BIAS, **change)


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


INTEGERS = np.int64([[0, 1, 2, 3, -1, -2, 65536, 2**63 - 1, -(2**63)]])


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


@pytest.mark.parametrize(
    ("size", "index", "check"),
    [
        (3, "Identity(i)", lowers),
        (3, "Reshape(i, flat)", lowers),
        (1, "Add(i, from_zero)", lowers),
        (3, "Add(i, from_zero)", keeps),
        (1, "Add(i, from_one)", keeps),
        (3, "Mod(i, from_one)", keeps),
    ],
)
def test_an_index_is_cast_by_a_table(size, index, check):
    text = f"""(int64[{size}] i) => (float[{size}] y, float[3] z) {{
        y = Cast<to = 1>(i)  j = {index}  z = Gather(words, j) }}"""
    weights = {"flat": [-1], "from_zero": [0, 1, 2], "from_one": [1, 2, 3]}
    weights = {name: np.int64(each) for name, each in weights.items()} | {"words": (9,)}
    feeds = [{"i": np.int64(each[:size])} for each in ([-9, -1, 0], [5, 1, 6], [8, 8, 8])]
    check("cast-by-table", text, 17, weights, feeds=feeds)


def test_a_lookup_in_a_branch_bounds_nothing():
    text = """(int64[3] i, bool c) => (float[3] y, float[3] z) { y = Cast<to = 1>(i)
        z = If(c) <then_branch = t() => (float[3] a) { a = Gather(words, i) },
                   else_branch = e() => (float[3] b) { b = Neg(y) }> }"""
    feeds = [{"i": np.int64([99, -99, 0]), "c": np.array(False)}]
    keeps("cast-by-table", text, 17, {"words": (9,)}, feeds=feeds)


@pytest.mark.parametrize(
    ("table", "axis", "indices", "check"),
    [
        ((5, 4), 0, "Max(i, j)", lowers),
        ((6, 4), 0, "Clip(i, first, last)", lowers),
        ((5, 4), 1, "Min(i, j)", keeps),
        ((5,), 0, "Max(i, j)", keeps),
        (np.zeros((MAX_LOWERED_ELEMENTS // 512 + 1, 1), np.float32), 0, "Max(i, j)", keeps),
        (np.full((5, 4), INF), 0, "Max(i, j)", keeps),
        ((5, 4), 0, "Neg(i)", keeps),
    ],
)
def test_computed_positions_pick_rows_by_a_product(table, axis, indices, check):
    shape = ",".join("?" * (len(table if isinstance(table, tuple) else table.shape)))
    text = f"""(int64[512] i, int64[512] j) => (float[{shape}] y) {{
        p = {indices}  y = Gather<axis = {axis}>(t, p) }}"""
    weights = {"t": table, "first": np.int64(0), "last": np.int64(3)}
    feeds = [{"i": np.arange(512) % 8 - 4, "j": np.full(512, -4)}]

    def illegal(node):
        return node.op == "Gather" or is_computed_integer(node)

    check("look-up-by-matmul", text, 17, weights, illegal, feeds=feeds)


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
