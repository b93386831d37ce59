import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import CONSTANTS, fed, loop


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

TWO_ITEMS = """(float[2,%s] x, float[2,3] z, int64 i) => (float[?,?] y) {
    s = SequenceConstruct(x, z)  y = SequenceAt(s, i) }"""

SPLIT_AND_STACKED = """(float[2,N] x) => (float[?,?,?] y) <int64 two = {2}> {
    s = SplitToSequence<axis = 1>(x%s)  y = ConcatFromSequence<axis = 0, new_axis = 1>(s) }"""

MAPPED = """(float[2] x, float[3] z, float k) => (float[?] y) { s = %s
    t = SequenceMap(s, k) <body = b (float[?] a, float c) => (float[?] r) { r = Mul(a, c) }>
    y = ConcatFromSequence<axis = 0>(t) }"""

X = "float[2,4] x"
TWICE = {"n": 2}
LONGER_ITEMS = "e = Unsqueeze(i, [0]) item = Slice(x, [0], e) next = SequenceInsert(s, item)"


# fmt: off
CASES = [
    hit("gather-from-sequence", "a list that a Loop fills",
        collected("SequenceAt(all, one)"), feeds=FEEDS),
    hit("gather-from-sequence", "items of one shape", TWO_ITEMS % 3, left={"Gather": 1}),
    miss("gather-from-sequence", "the items differ in shape", TWO_ITEMS % 4),

    hit("measure-sequence", "a list that a Loop fills",
        collected("SequenceLength(all)", y="int64"), feeds=FEEDS),
    miss("measure-sequence", "the items differ in length",
        graph(f"{X}, int64 n",
            "none = SequenceEmpty() all = "
            + loop("seq(float) s", "none", LONGER_ITEMS, "seq(float) next")
            + " y = SequenceLength(all)"), feeds=fed(f"{X}, int64 n", **TWICE)),
    miss("measure-sequence", "no Loop fills it",
        graph(f"{X}, int64 n",
            """q = SequenceConstruct(x) r = SequenceErase(q, n) s = SequenceInsert(r, x)
                y = SequenceLength(s)"""),
        feeds=[{"x": np.ones((2, 4), np.float32), "n": np.array(0)}]),
    miss("measure-sequence", "two insertions in one iteration",
        graph(f"{X}, int64 n",
            "e = SequenceEmpty() q = " + loop("seq(float[2,4]) s", "e",
                "first = SequenceInsert(s, x) next = SequenceInsert(first, x)",
                "seq(float[2,4]) next") + " y = SequenceLength(q)"),
        feeds=[{"x": np.ones((2, 4), np.float32), "n": np.array(3)}]),

    hit("join-stacked-sequence", "joined along the first axis",
        collected(JOIN % 0), feeds=FEEDS, left="Loop Cast Add Identity Reshape"),
    hit("join-stacked-sequence", "joined along the last axis",
        collected(JOIN % -1), feeds=FEEDS, left="Loop Cast Add Identity Transpose Reshape"),
    hit("join-stacked-sequence", "items of one row",
        collected(JOIN % 0, "r = Slice(x, first, second)  item = Add(r, f)"), feeds=FEEDS,
        left="Loop Cast Slice Add Identity Squeeze"),
    hit("join-stacked-sequence", "stacked on a new axis",
        collected("ConcatFromSequence<axis = -2, new_axis = 1>(all)", y="[?,?,?]"), feeds=FEEDS,
        left="Loop Cast Add Identity Transpose"),
    hit("join-stacked-sequence", "a split into single columns",
        SPLIT_AND_STACKED % "", left={"SplitToSequence": 0}),
    miss("join-stacked-sequence", "an insertion at a position",
        collected(JOIN % 0, insert="s, item, zero"), feeds=FEEDS),
    miss("join-stacked-sequence", "the list starts with an item",
        collected(JOIN % 0, start="SequenceConstruct(x)"), feeds=FEEDS),
    miss("join-stacked-sequence", "the body inserts into the outer list",
        collected(JOIN % 0, insert="start, item"), feeds=FEEDS),
    miss("join-stacked-sequence", "two insertions in one iteration",
        collected(JOIN % 0, "item = Add(x, f)  t = SequenceInsert(s, x)", insert="t, item"),
        feeds=FEEDS),
    miss("join-stacked-sequence", "the items differ in length",
        collected(JOIN % 0, "e = Unsqueeze(i, first) item = Slice(x, first, e)"), feeds=FEEDS),
    miss("join-stacked-sequence", "the items may be empty",
        collected(JOIN % 0).replace("[2,3]", "[2,N]"), feeds=FEEDS),
    miss("join-stacked-sequence", "a split into parts of a given size",
        SPLIT_AND_STACKED % ", two"),

    hit("map-known-sequence", "two known items",
        MAPPED % "SequenceConstruct(x, z)", left="Mul Mul Concat"),
    miss("map-known-sequence", "a random draw",
        MAPPED.replace("Mul(a, c)", "RandomUniformLike<high = 0.0>(a)")
        % "SequenceConstruct(x, z)"),
    miss("map-known-sequence", "the items are not listed", MAPPED % "SplitToSequence(x)"),
    miss("map-known-sequence", "a random draw in items of one shape",
        graph(X,
            """q = SequenceConstruct(x, x) m = SequenceMap(q) <body = b (float[2,4] item)
                => (float[2,4] r) { r = RandomUniformLike<high = 0.0>(item) }>
                a = SequenceAt(m, 0) b = Cast<to = 1>(a) y = Reshape(b, [8])""")),
]
# fmt: on
