import numpy as np
import pytest
from helpers import parse, random_feed
from rule_checks import keeps, lowers

CONSTANTS = """<int64 three = {3}, int64 zero = {0}, int64 one = {1}, int64 many = {100000},
    bool yes = {1}, bool no = {0}, int64[1] first = {0}, int64[1] second = {1}>"""


def loop(body, control="three, yes"):
    return f"""(float[2] x, int64 n, bool c) => (float[2] y, float[?,2] all) {CONSTANTS} {{
        y, k, all = Loop({control}, x, zero) <body = b (int64 i, bool go, float[2] s, int64 j)
            => (bool on, float[2] next, int64 more, float[2] item) {{
            more = Add(j, one)  item = Sin(s)  {body} }}> }}"""


STEP = "f = Cast<to = 1>(i)  next = Add(item, f) "
FOR = STEP + "on = Identity(go)"
WHILE = STEP + "on = Less(more, three)"
NESTED = """on = Less(more, three)  next = If(c) <then_branch = t () => (p) { p = Neg(s) },
    else_branch = e () => (q) { q = Abs(s) }>"""


@pytest.mark.parametrize(
    ("text", "trips"),
    [
        (loop(FOR), 3),
        (loop(FOR, 'three, ""'), 3),
        (loop(WHILE, '"", yes'), 3),
        (loop(WHILE, "many, yes"), 3),
        (loop(STEP + "on = Less(more, many)"), 3),
        (loop(NESTED.replace("Less(more, three)", "Identity(go)")), 3),
    ],
)
def test_a_loop_is_written_out(text, trips):
    left = lowers("write-out-loop", text)
    assert (left.count("Loop"), left.count("Sin")) == (0, trips)


@pytest.mark.parametrize(
    "text",
    [
        loop(FOR, "n, yes"),
        loop(WHILE, "three, c"),
        loop(WHILE, 'three, ""').replace("Less(more, three)", "Less(more, one)"),
        loop(STEP + "on = Identity(c)"),
        loop(NESTED, '"", yes'),
        loop("on = Identity(go)  r = RandomUniformLike<high = 0.0>(s)  next = Add(r, item)"),
    ],
)
def test_a_loop_that_cannot_be_written_out(text):
    keeps("write-out-loop", text)


def scan(attributes="", length=3, step="next = Add(s, row)"):
    return f"""(float[2] x, float[{length},2] rows, float[2,{length}] columns)
        => (float[2] y, float[?,?] all) {{
        y, all = Scan(x, rows, columns) <num_scan_inputs = 2, scan_input_axes = [0, -1]{attributes},
            body = b (float[2] s, float[2] row, float[2] column) => (float[2] next, float[2] item)
            {{ {step}  item = Mul(next, column) }}> }}"""


@pytest.mark.parametrize(
    "attributes",
    [
        "",
        ", scan_input_directions = [1, 0]",
        ", scan_output_directions = [1], scan_output_axes = [-1]",
    ],
)
def test_a_scan_is_written_out(attributes):
    assert "Scan" not in lowers("write-out-scan", scan(attributes))


def test_a_scan_that_cannot_be_written_out():
    keeps("write-out-scan", scan(length="N"))
    keeps("write-out-scan", scan(step="next = RandomUniformLike<high = 0.0>(s)"))


def test_unrolling_is_bounded(monkeypatch):
    monkeypatch.setattr("onnxfold._transforms.lower.unrolling.MAX_UNROLLED_NODES", 11)
    keeps("write-out-scan", scan())
    keeps("write-out-loop", loop(FOR))
    keeps("write-out-loop", loop(WHILE, '"", yes'))


def either(then, otherwise="q = Neg(x)", inputs="float[N,4] x", result="float[?,?]"):
    return f"""({inputs}, bool[1] c) => ({result} y) {CONSTANTS} {{
        y = If(c) <then_branch = t () => (p) {{ {then} }},
                   else_branch = e () => (q) {{ {otherwise} }}> }}"""


def both_ways(text, **weights):
    model = parse(text, **weights)
    feeds = [random_feed(model, sizes) for sizes in ((2, 3), (1, 1), (0, 0), (4, 4))]
    return [feed | {"c": np.array([c])} for feed in feeds for c in (True, False)]


def ints(*numbers):
    return np.array(numbers, np.int64)


def beside(work, inputs="float[N,4] x"):
    """The work, which gives w, is all that could fail."""
    then = f"{work}  f = Cast<to = 1>(w)  p = ReduceSum<keepdims = 0>(f)"
    return either(then, "g = Cast<to = 1>(c)  q = ReduceSum<keepdims = 0>(g)", inputs, "float")


IMAGE, BOXES = "float[N,2,5] x", "float[1,5,4] x, float[1,1,%s] z"
STATE = "float[3,2,4] x, float[1,%s,1] z"
RNN = {"k": (1, 1, 4), "r": (1, 1, 1)}
SAFE = [
    (beside("w = Div(x, x)"), {}),
    (either("p = Exp(x)"), {}),
    (either("p = Concat<axis = 0>(x, x)"), {}),
    (either("p = Transpose(x)"), {}),
    (either("p = IsNaN(x)", "n = Neg(x) q = Less(x, n)", result="bool[N,4]"), {}),
    (beside("w = Gemm<transB = 1>(x, k, b)"), {"k": (3, 4), "b": (3,)}),
    (beside("w = Conv(x, k, b)", IMAGE), {"k": (3, 2, 2), "b": (3,)}),
    (beside("w = InstanceNormalization(x, k, k)", "float[1,2,5] x"), {"k": (2,)}),
    (beside("w = Reshape(x, k)"), {"k": ints(-1, 2)}),
    (beside("w = Gather<axis = 1>(x, k)"), {"k": ints(-4, 3)}),
    (beside("w = Div(x, three)", "int64[N] x"), {}),
    (beside("w = Slice(x, z, second)", "float[N] x, int64[1] z"), {}),
    (beside('w = Pad<mode = "reflect">(x, k)', "float[2,4] x"), {"k": ints(0, 3, 1, 0)}),
    (beside("w = Expand(x, k)"), {"k": ints(2, 1, 4)}),
    (beside("w = Squeeze(x, first)", "float[1,N] x"), {}),
    (beside("w = ArgMax(x)", "float[2,4] x"), {}),
    (beside('w = RNN<hidden_size = 1>(x, k, r, "", "", z)', STATE % 2), RNN),
    (beside("w = NonMaxSuppression(x, z, three)", BOXES % 5), {}),
    (
        either("g = Gather(k, x) p = Exp(g)", "h = Gather(k, x) q = Sin(h)", "int64[N] x"),
        {"k": (2, 3)},
    ),
]
UNSAFE = [
    (beside("w = Div(x, k)", "int64[N] x"), {"k": ints(-1)}),
    (beside("w = Identity(x)", "string[N] x"), {}),
    (beside("w = MatMul(x, k)", "float[4] x"), {"k": (4, 3)}),
    (beside("w = MatMul(k, x)", "float[N,2,3] x"), {"k": (2, 1, 2)}),
    (beside("w = ReduceSum(x, z)", "float[2,4] x, int64[1] z"), {}),
    (beside("w = Expand(x, k)", "float[N] x"), {"k": ints(2)}),
    (beside('w = RNN<hidden_size = 1>(x, k, r, "", z)', "float[3,2,4] x, int32[2] z"), RNN),
    (beside("w = RNN<hidden_size = 1>(x, k, r)", "float[3,2,N] x"), RNN),
    (beside("w = RNN<hidden_size = 1>(x, k, r)", "float[N,2,4] x"), RNN),
    (beside("w = NonMaxSuppression(x, z, three, k)", BOXES % 5), {"k": np.float32(2)}),
    (either("p = RandomUniformLike<high = 0.0>(x)"), {}),
    (
        either("p = Unsqueeze(x, first)", result="float[?,?]").replace("y = If", "u = If")[:-1]
        + "y = Flatten(u) }",
        {},
    ),
    (beside("w = Add(x, z)", "float[N] x, float[M] z"), {}),
    (beside("w = MatMul(x, k)", "float[4,N] x"), {"k": (2, 3)}),
    (beside("w = MatMul(x, k)", "float[N,1,2] x"), {"k": (2, 2, 3)}),
    (beside("w = Gemm(x, k, b)"), {"k": (4, 3), "b": (2, 3)}),
    (beside("w = Conv(x, k)", "float[1,2,N] x"), {"k": (3, 2, 2)}),
    (beside("w = Conv(x, k, z)", IMAGE + ", float[M] z"), {"k": (3, 2, 2)}),
    (beside("w = InstanceNormalization(x, k, k)", "float[1,N,5] x"), {"k": (2,)}),
    (beside("w = Reshape(x, k)"), {"k": ints(-1, 8)}),
    (beside("w = Reshape(x, k)"), {"k": ints(0, -1, 2)}),
    (beside("w = Gather(x, k)"), {"k": ints(1)}),
    (beside("w = Gather(x, k)"), {"k": ints(-2)}),
    (beside("w = Div(three, x)", "int64[N] x"), {}),
    (beside("w = Slice(x, first, second, first, z)", "float[N] x, int64[1] z"), {}),
    (beside('w = Pad<mode = "reflect">(x, k)'), {"k": ints(1, 0, 0, 0)}),
    (beside("w = Pad(x, k)"), {"k": ints(-2, 0, 0, 0)}),
    (beside("w = Expand(x, k)"), {"k": ints(2, 4)}),
    (beside("w = Squeeze(x, first)"), {}),
    (beside("w = ArgMax(x)"), {}),
    (beside("w = Concat<axis = 1>(x, z)", "float[N,4] x, float[M,1] z"), {}),
    (beside("w, v = Split(x, k)"), {"k": ints(1, 1)}),
    (beside('w = RNN<hidden_size = 1>(x, k, r, "", "", z)', STATE % "N"), RNN),
    (beside("w = NonMaxSuppression(x, z, three)", BOXES % "M"), {}),
    (beside("w = NonMaxSuppression(x, z, three, t)", BOXES % 5 + ", float t"), {}),
    (either("p = Gather(k, x)", "q = Gather(m, x)", "int64[N] x"), {"k": (1, 3), "m": (2, 3)}),
]


@pytest.mark.parametrize(("text", "weights"), SAFE)
def test_both_branches_run(text, weights):
    feeds = both_ways(text, **weights)
    assert "If" not in lowers("run-both-branches", text, weights=weights, feeds=feeds)


@pytest.mark.parametrize(("text", "weights"), UNSAFE)
def test_a_branch_that_could_fail_stays(text, weights):
    keeps("run-both-branches", text, weights=weights, feeds=both_ways(text, **weights))


def growing(body, start="[0,N]", axis=0, outputs="", order="s, item"):
    return f"""(float{start} start, float[2,N] x, int64 n) => (float[?,?] y{outputs}) {CONSTANTS} {{
        y = Loop(n, yes, start) <body = b (int64 i, bool go, float[?,?] s)
            => (bool on, float[?,?] next) {{ on = Identity(go)  f = Cast<to = 1>(i)
            {body}  next = Concat<axis = {axis}>({order}) }}> }}""".replace("[0,", "[K,")


ROW = "r = Slice(x, first, second)  item = Add(r, f)"


def grows(loop):
    body = loop.op == "Loop" and loop.attribute("body")
    return body and any(value.made_by("Concat") for value in body.outputs)


def trips(text):
    feed = random_feed(parse(text), (3,))
    empty = feed["start"][:0] if "K," in text else feed["start"]
    return [
        feed | {"n": np.array(n), "start": s} for n in (0, 1, 3) for s in (empty, feed["start"])
    ]


@pytest.mark.parametrize(
    "text",
    [
        growing(ROW),
        growing(ROW).replace("N", "4"),
        growing("item = Add(x, f)").replace("N", "4"),
        growing("a = Add(x, f) item = Transpose(a)", "[N,1]", axis=-1),
    ],
)
def test_a_growing_state_is_a_scan_output(text):
    assert "Loop" in lowers("stack-growing-state", text, illegal=grows, feeds=trips(text))


@pytest.mark.parametrize(
    "text",
    [
        growing(ROW, order="item, s"),
        growing(ROW, order="s, item, item"),
        growing("item = ReduceSum(s, first)"),
        growing(ROW)
        .replace("next = Concat", "g = Concat")
        .replace("item) }", "item) next = Neg(g) }"),
        growing("item = Add(x, f)"),
        growing("e = Unsqueeze(i, first) item = Slice(x, first, e)"),
    ],
)
def test_a_state_that_does_more_than_grow(text):
    keeps("stack-growing-state", text, illegal=grows, feeds=trips(text))


def collected(
    reader, item="item = Add(x, f)", start="SequenceEmpty()", insert="s, item", y="[?,?]"
):
    return f"""(float[2,3] x, int64 n) => ({y if "int" in y else "float" + y} y) {CONSTANTS} {{
        start = {start}
        all = Loop(n, yes, start) <body = b (int64 i, bool go, seq(float) s)
            => (bool on, seq(float) next) {{ on = Identity(go)  f = Cast<to = 1>(i)
            {item}  next = SequenceInsert({insert}) }}>
        y = {reader} }}"""


FEEDS = [{"x": np.arange(6, dtype=np.float32).reshape(2, 3), "n": np.array(n)} for n in (0, 1, 2)]
JOIN = "ConcatFromSequence<axis = %d>(all)"


@pytest.mark.parametrize(
    "text",
    [
        collected(JOIN % 0),
        collected(JOIN % -1),
        collected(JOIN % 0, "r = Slice(x, first, second)  item = Add(r, f)"),
        collected("ConcatFromSequence<axis = -2, new_axis = 1>(all)", y="[?,?,?]"),
    ],
)
def test_a_list_that_a_loop_fills_is_a_scan_output(text):
    left = lowers("join-stacked-sequence", text, feeds=FEEDS)
    assert not [op for op in left if "Sequence" in op]


def test_other_readers_of_such_a_list():
    lowers("measure-sequence", collected("SequenceLength(all)", y="int64"), feeds=FEEDS)
    lowers("gather-from-sequence", collected("SequenceAt(all, one)"), feeds=FEEDS)


@pytest.mark.parametrize(
    "text",
    [
        collected(JOIN % 0, insert="s, item, zero"),
        collected(JOIN % 0, start="SequenceConstruct(x)"),
        collected(JOIN % 0, insert="start, item"),
        collected(JOIN % 0, "item = Add(x, f)  t = SequenceInsert(s, x)", insert="t, item"),
        collected(JOIN % 0, "e = Unsqueeze(i, first) item = Slice(x, first, e)"),
        collected(JOIN % 0).replace("[2,3]", "[2,N]"),
    ],
)
def test_a_list_that_is_no_stack(text):
    keeps("join-stacked-sequence", text, feeds=FEEDS)


def test_items_at_an_unknown_position():
    text = """(float[2,%s] x, float[2,3] z, int64 i) => (float[?,?] y) {
        s = SequenceConstruct(x, z)  y = SequenceAt(s, i) }"""
    assert "Gather" in lowers("gather-from-sequence", text % 3)
    keeps("gather-from-sequence", text % 4)


def test_a_split_into_an_unknown_number_of_parts():
    text = """(float[2,N] x) => (float[?,?,?] y) <int64 two = {2}> {
        s = SplitToSequence<axis = 1>(x%s)  y = ConcatFromSequence<axis = 0, new_axis = 1>(s) }"""
    assert "SplitToSequence" not in lowers("join-stacked-sequence", text % "")
    keeps("join-stacked-sequence", text % ", two")


def test_a_map_over_known_items():
    text = """(float[2] x, float[3] z, float k) => (float[?] y) { s = %s
        t = SequenceMap(s, k) <body = b (float[?] a, float c) => (float[?] r) { r = Mul(a, c) }>
        y = ConcatFromSequence<axis = 0>(t) }"""
    assert lowers("map-known-sequence", text % "SequenceConstruct(x, z)") == [
        "Mul",
        "Mul",
        "Concat",
    ]
    random = text.replace("Mul(a, c)", "RandomUniformLike<high = 0.0>(a)")
    keeps("map-known-sequence", random % "SequenceConstruct(x, z)")
    keeps("map-known-sequence", text % "SplitToSequence(x)")


def test_heavy_branches_may_be_left_alone():
    lowers("run-both-light-branches", either("p = Exp(x)"))
    keeps("run-both-light-branches", either("p = MatMul(x, k)"), weights={"k": (4, 4)})


def test_a_missing_condition_is_spelled_out():
    def lacks_it(node):
        return node.op == "Loop" and not node.input(1)

    lowers("spell-out-condition", loop(FOR, 'n, ""'), illegal=lacks_it)
    keeps("spell-out-condition", loop(WHILE, 'n, ""'), illegal=lacks_it)


def test_a_while_loop_counts_for_itself():
    def reads_counter(node):
        return node.op == "Loop" and node.attribute("body").inputs[0].users

    assert "Loop" in lowers("carry-own-counter", loop(WHILE, '"", c'), illegal=reads_counter)
    largest = {"most": np.array(2**63 - 1)}
    lowers("carry-own-counter", loop(WHILE, "most, c"), weights=largest, illegal=reads_counter)
    keeps("carry-own-counter", loop(WHILE, "many, c"), illegal=reads_counter)
    keeps("carry-own-counter", loop(WHILE, "n, c"), illegal=reads_counter)
