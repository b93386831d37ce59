import numpy as np
from cases import hit, miss
from helpers import graph, parse, random_feed
from transforms.lower.models import CONSTANTS, fed, holding, is_the_only_loop, loop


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


X = "float[2,4] x"


def appends(node):
    joins = (inner for inner in node.walk() if inner.op == "Concat")
    return node.op == "Loop" and any(join.inputs[0] in join.graph.inputs for join in joins)


SQUARING = ("float[2,4] s", "x", "next = Mul(s, s)", "float[2,4] next")
TWO_TRIPS = {"n": 2}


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
        feeds=fed("float[N,1] x, int64 n", **TWO_TRIPS), illegal=appends),
    hit("stack-growing-state", "one of two states grows at its end",
        graph(f"{X}, int64 n",
            "y, z = " + loop("float[?,4] s, float[?,4] r", "x, x",
                "m = Neg(x) after = Concat<axis = 0>(s, m) before = Concat<axis = 0>(m, r)",
                "float[?,4] after, float[?,4] before")), feeds=fed(f"{X}, int64 n", **TWO_TRIPS),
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
        graph(f"{X}, int64 n", "y = " + loop(*SQUARING)), feeds=fed(f"{X}, int64 n", **TWO_TRIPS),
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
]
# fmt: on
