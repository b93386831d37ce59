import numpy as np
from cases import hit, miss
from helpers import graph, parse, random_feed
from transforms.lower.models import CONSTANTS, counting_loop, fed, holding, is_the_only_loop, loop


def growing(body, start="[0,N]", axis=0, outputs="", order="s, item"):
    return f"""(float{start} start, float[2,N] x, int64 n) => (float[?,?] y{outputs}) {CONSTANTS} {{
        y = Loop(n, yes, start) <body = b (int64 i, bool go, float[?,?] s)
            => (bool on, float[?,?] next) {{ on = Identity(go)  f = Cast<to = 1>(i)
            {body}  next = Concat<axis = {axis}>({order}) }}> }}""".replace("[0,", "[K,")


ROW = "r = Slice(x, first, second)  item = Add(r, f)"


def grows(loop):
    body = loop.op == "Loop" and loop.attribute("body")
    return body and any(value.made_by("Concat") for value in body.outputs)


def iterated(text):
    """Return the arguments of a case that runs 0, 1 and 3 iterations."""
    feed = random_feed(parse(text), (3,))
    empty = feed["start"][:0] if "K," in text else feed["start"]
    starts = (empty, feed["start"])
    feeds = [feed | {"n": np.array(n), "start": start} for n in (0, 1, 3) for start in starts]
    return {"text": text, "feeds": feeds, "illegal": grows}


def appends(node):
    joins = (inner for inner in node.walk() if inner.op == "Concat")
    return node.op == "Loop" and any(join.inputs[0] in join.graph.inputs for join in joins)


TWICE = {"n": 2}
X = "float[2,4] x"
SQUARING = ("float[2,4] s", "x", "next = Mul(s, s)", "float[2,4] next")
STEP = "f = Cast<to = 1>(i)  next = Add(item, f) "
FOR = STEP + "on = Identity(go)"
WHILE = STEP + "square = Mul(more, more)  on = Less(square, 9)"

NESTED = """square = Mul(more, more)  on = Less(square, 9)
    next = If(c) <then_branch = t () => (p) { p = Neg(s) },
    else_branch = e () => (q) { q = Abs(s) }>"""


def until_large(control="5, yes", step="next = Add(s, s)", state="[2]"):
    """Return the arguments of a case that ends after 1, 3 and 5 iterations, or does not start."""
    text = f"""(float[2] x, bool c, int64 n) => (float[?] y, float[?,2] all) {CONSTANTS} {{
        y, all = Loop({control}, x) <body = b (int64 i, bool go, float{state} s)
            => (bool on, float{state} next, float[2] item) {{ {step}  f = Cast<to = 1>(i)
            item = Add(x, f)  top = ReduceMax<keepdims = 0>(next)  on = Less(top, 7.0) }}> }}"""
    starts = [(9, True), (1, True), (0.1, True), (1, False)]
    feeds = [{"x": np.float32([x, 0]), "c": np.array(c), "n": np.array(4)} for x, c in starts]
    return {"text": text, "feeds": feeds}


LOOKS_UP = "k = Cast<to = 7>(s)  g = Gather([0.0,1.0,2.0,3.0,4.0,5.0,6.0], k)  next = Add(g, s)"


def scan(attributes="", length=3, step="next = Add(s, row)"):
    return f"""(float[2] x, float[{length},2] rows, float[2,{length}] columns)
        => (float[2] y, float[?,?] all) {{
        y, all = Scan(x, rows, columns) <num_scan_inputs = 2, scan_input_axes = [0, -1]{attributes},
            body = b (float[2] s, float[2] row, float[2] column) => (float[2] next, float[2] item)
            {{ {step}  item = Mul(next, column) }}> }}"""


# fmt: off
CASES = [
    hit("stack-growing-state", "rows of a dynamic width",
        **iterated(growing(ROW)), left={"Loop": 1}),
    hit("stack-growing-state", "rows of a known width",
        **iterated(growing(ROW).replace("N", "4")), left={"Loop": 1}),
    hit("stack-growing-state", "two rows at a time",
        **iterated(growing("item = Add(x, f)").replace("N", "4")), left={"Loop": 1}),
    hit("stack-growing-state", "along the last axis",
        **iterated(growing("a = Add(x, f) item = Transpose(a)", "[N,1]", axis=-1)),
        left={"Loop": 1}),
    hit("stack-growing-state", "a dynamic batch along the second axis",
        graph("float[N,1] x, int64 n",
            "y = " + loop("float[N,?] s", "x", "next = Concat<axis = 1>(s, x)", "float[N,?] next")),
        feeds=fed("float[N,1] x, int64 n", **TWICE), illegal=appends),
    hit("stack-growing-state", "one of two states grows at its end",
        graph(f"{X}, int64 n",
            "y, z = " + loop("float[?,4] s, float[?,4] r", "x, x",
                "m = Neg(x) after = Concat<axis = 0>(s, m) before = Concat<axis = 0>(m, r)",
                "float[?,4] after, float[?,4] before")), feeds=fed(f"{X}, int64 n", **TWICE),
        illegal=appends),
    hit("stack-growing-state", "a loop that may not start stacks an unknown number of rows",
        graph(f"{X}, int64 n, bool c",
            "y = " + loop("float[?,4] s", "x", "next = Concat<axis = 0>(s, x)", "float[?,4] next",
                "c")), illegal=appends, feeds=fed(f"{X}, int64 n, bool c", n=2, c=True)),
    miss("stack-growing-state", "the item comes first", **iterated(growing(ROW, order="item, s"))),
    miss("stack-growing-state", "three parts", **iterated(growing(ROW, order="s, item, item"))),
    miss("stack-growing-state", "the item is made of the state",
        **iterated(growing("item = ReduceSum(s, first)"))),
    miss("stack-growing-state", "the state changes after it grows",
        **iterated(growing(ROW).replace("next = Concat", "g = Concat")
            .replace("item) }", "item) next = Neg(g) }"))),
    miss("stack-growing-state", "two rows of a dynamic width",
        **iterated(growing("item = Add(x, f)"))),
    miss("stack-growing-state", "the items differ in length",
        **iterated(growing("e = Unsqueeze(i, first) item = Slice(x, first, e)"))),
    miss("stack-growing-state", "no state grows",
        graph(f"{X}, int64 n", "y = " + loop(*SQUARING)), feeds=fed(f"{X}, int64 n", **TWICE),
        illegal=is_the_only_loop),
    miss("stack-growing-state", "the state is a scan output too",
        graph(f"{X}, int64 n",
            "y, z = " + loop("float[?,4] s", "x", "next = Concat<axis = 0>(s, x)",
                "float[?,4] next, float[?,4] next")), **holding("Concat")),
    miss("stack-growing-state", "the item is empty",
        graph(f"{X}, int64 n",
            "y = " + loop("float[?,4] s", "x", "next = Concat<axis = 0>(s, none)",
                "float[?,4] next")), weights={"none": (0, 4)}, skip=["drop-empty-parts"],
        **holding("Concat")),

    hit("write-out-loop", "a count", counting_loop(FOR), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "a count and no condition",
        counting_loop(FOR, 'three, ""'), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "a condition and no count",
        counting_loop(WHILE, '"", yes'), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "the condition ends it before the count",
        counting_loop(WHILE, "many, yes"), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "the count ends it before the condition",
        counting_loop(STEP + "on = Less(more, many)"), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "an If in the body",
        counting_loop(NESTED.replace("Less(square, 9)", "Identity(go)")),
        left={"Loop": 0, "Sin": 3}),
    miss("write-out-loop", "the count is an input", counting_loop(FOR, "n, yes")),
    miss("write-out-loop", "the first condition is an input", counting_loop(WHILE, "three, c")),
    miss("write-out-loop", "the body stops a loop that has no condition",
        counting_loop(WHILE, 'three, ""').replace("Less(square, 9)", "Less(more, one)")),
    miss("write-out-loop", "the body's condition is an input",
        counting_loop(STEP + "on = Identity(c)")),
    miss("write-out-loop", "an If in a while loop", counting_loop(NESTED, '"", yes')),
    miss("write-out-loop", "a random draw",
        counting_loop("""on = Identity(go) r = RandomUniformLike<high = 0.0>(s)
                next = Add(r, item)""")),
    miss("write-out-loop", "the loop never starts",
        graph("float[N] x",
            "z, y = " + loop("float[N] s", "x", "next = Mul(s, s) item = Neg(s)",
                "float[N] next, float[N] item", "never")),
        weights={"n": np.int64(3), "never": np.array(False)}, sizes=[(3, 2)]),

    hit("write-out-scan", "two scan inputs", scan(""), left={"Scan": 0}),
    hit("write-out-scan", "an input runs backwards",
        scan(", scan_input_directions = [1, 0]"), left={"Scan": 0}),
    hit("write-out-scan", "an output runs backwards along its last axis",
        scan(", scan_output_directions = [1], scan_output_axes = [-1]"), left={"Scan": 0}),
    miss("write-out-scan", "the length is dynamic", scan(length="N")),
    miss("write-out-scan", "a random draw", scan(step="next = RandomUniformLike<high = 0.0>(s)")),
    miss("write-out-scan", "opset 8 has a batch axis",
        graph("float[1,4] s, float[1,2,4] x",
            """y = Scan<num_scan_inputs = 1, body = b (float[4] a, float[4] e)
                => (float[4] t) { t = Add(a, e) }>("", s, x)"""), 8, runs=False),
    miss("write-out-scan", "a scan axis is out of range",
        graph(X,
            """y = Scan<num_scan_inputs = 1, scan_input_axes = [5], body = b (item)
                => (out) { out = Neg(item) }>(x)"""), runs=False),

    hit("write-out-loop", "it counts to a constant, below its limit",
        counting_loop(STEP + "on = Less(more, three)", "many, yes"), left={"Sin": 3}),

    hit("write-out-bounded-loop", "data ends it", **until_large(), left={"Loop": 0}),
    hit("write-out-bounded-loop", "one more iteration would fail", **until_large(step=LOOKS_UP)),
    hit("write-out-bounded-loop", "it may not start", **until_large("5, c")),
    miss("write-out-bounded-loop", "it may not start, and may fail",
        **until_large("5, c", LOOKS_UP)),
    miss("write-out-bounded-loop", "the limit is computed", **until_large("n, yes")),
    miss("write-out-bounded-loop", "the limit is too high", **until_large("99999, yes"),
        runs=False),
    miss("write-out-bounded-loop", "there is no condition", **until_large('5, ""')),
    miss("write-out-bounded-loop", "a state grows",
        **until_large(step="next = Concat<axis = 0>(s, s)", state="[?]")),
]
# fmt: on


def test_unrolling_is_bounded(monkeypatch):
    monkeypatch.setattr("onnxfold._transforms.lower.loops.MAX_UNROLLED_NODES", 11)
    miss("write-out-scan", "too many nodes", scan()).check()
    miss("write-out-loop", "too many nodes by its count", counting_loop(FOR)).check()
    miss(
        "write-out-loop", "too many nodes by its condition", counting_loop(WHILE, '"", yes')
    ).check()
