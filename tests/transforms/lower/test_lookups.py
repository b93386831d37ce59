import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import is_computed_integer

from onnxfold._base.limits import MAX_LOWERED_ELEMENTS

INF = np.float32(np.inf)


def is_odd_lookup(node):
    return node.op == "Gather" and [each.fact.rank for each in node.inputs] != [2, 2]


def also_an_index(size, index):
    return f"""(int64[{size}] i) => (float[{size}] y, float[3] z) {{
        y = Cast<to = 1>(i)  j = {index}  z = Gather(words, j) }}"""


ALSO_AN_INDEX_WEIGHTS = {
    name: np.int64(each)
    for name, each in {"flat": [-1], "from_zero": [0, 1, 2], "from_one": [1, 2, 3]}.items()
} | {"words": (9,)}


def also_an_index_feeds(size):
    return [{"i": np.int64(each[:size])} for each in ([-9, -1, 0], [5, 1, 6], [8, 8, 8])]


def lookup(table, axis, indices):
    shape = ",".join("?" * len(table if isinstance(table, tuple) else table.shape))
    return f"""(int64[512] i, int64[512] j) => (float[{shape}] y) {{
        p = {indices}  y = Gather<axis = {axis}>(t, p) }}"""


LOOKUP_FEEDS = [{"i": np.arange(512) % 8 - 4, "j": np.full(512, -4)}]


def lookup_illegal(node):
    return node.op == "Gather" or is_computed_integer(node)


def gathered(indices, result):
    return f"""(int64[{indices}] i) => (float[{result or "n,3,2"}] y) {{
        y = Gather<axis = 0>(t, i) }}"""


OTHER_GATHER = "(int64[3] i, float[4,2] x) => (float[?,?] y) {{ y = Gather<axis = {}>({}, i) }}"


def is_unbounded(node):
    return node.op == "Gather" and node.inputs[1].producer is None


# fmt: off
CASES = [
    hit("cast-by-table", "the input is an index too",
        also_an_index(3, "Identity(i)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(3)),
    hit("cast-by-table", "a view of the input is an index",
        also_an_index(3, "Reshape(i, flat)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(3)),
    hit("cast-by-table", "one element plus a range from 0 is an index",
        also_an_index(1, "Add(i, from_zero)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(1)),
    miss("cast-by-table", "each element has its own offset",
        also_an_index(3, "Add(i, from_zero)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(3)),
    miss("cast-by-table", "the offsets start at 1",
        also_an_index(1, "Add(i, from_one)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(1)),
    miss("cast-by-table", "a Mod bounds nothing",
        also_an_index(3, "Mod(i, from_one)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(3)),
    miss("cast-by-table", "a lookup in a branch bounds nothing",
        """(int64[3] i, bool c) => (float[3] y, float[3] z) { y = Cast<to = 1>(i) z = If(c)
            <then_branch = t() => (float[3] a) { a = Gather(words, i) }, else_branch = e()
            => (float[3] b) { b = Neg(y) }> }""", weights={"words": (9,)},
        feeds=[{"i": np.int64([99, -99, 0]), "c": np.array(False)}]),
    miss("cast-by-table", "the input is a float", graph("float16[2,4] x", "y = Cast<to = 1>(x)")),

    hit("look-up-by-matmul", "positions from a Max",
        lookup((5, 4), 0, "Max(i, j)"),
        weights={"t": (5, 4), "first": np.int64(0), "last": np.int64(3)}, illegal=lookup_illegal,
        feeds=LOOKUP_FEEDS),
    hit("look-up-by-matmul", "positions from a Clip",
        lookup((6, 4), 0, "Clip(i, first, last)"),
        weights={"t": (6, 4), "first": np.int64(0), "last": np.int64(3)}, illegal=lookup_illegal,
        feeds=LOOKUP_FEEDS),
    miss("look-up-by-matmul", "along another axis",
        lookup((5, 4), 1, "Min(i, j)"),
        weights={"t": (5, 4), "first": np.int64(0), "last": np.int64(3)}, illegal=lookup_illegal,
        feeds=LOOKUP_FEEDS),
    miss("look-up-by-matmul", "the table is a vector",
        lookup((5,), 0, "Max(i, j)"),
        weights={"t": (5,), "first": np.int64(0), "last": np.int64(3)}, illegal=lookup_illegal,
        feeds=LOOKUP_FEEDS),
    miss("look-up-by-matmul", "the table is too large",
        lookup(np.zeros((MAX_LOWERED_ELEMENTS // 512 + 1, 1), np.float32), 0, "Max(i, j)"),
        weights={"t": np.zeros((MAX_LOWERED_ELEMENTS // 512 + 1, 1), np.float32),
            "first": np.int64(0), "last": np.int64(3)}, illegal=lookup_illegal,
        feeds=LOOKUP_FEEDS),
    miss("look-up-by-matmul", "the table is not finite",
        lookup(np.full((5, 4), INF), 0, "Max(i, j)"),
        weights={"t": np.full((5, 4), INF), "first": np.int64(0), "last": np.int64(3)},
        illegal=lookup_illegal, feeds=LOOKUP_FEEDS),
    miss("look-up-by-matmul", "positions from a Neg",
        lookup((5, 4), 0, "Neg(i)"),
        weights={"t": (5, 4), "first": np.int64(0), "last": np.int64(3)}, illegal=lookup_illegal,
        feeds=LOOKUP_FEEDS),
    miss("look-up-by-matmul", "the table is of integers",
        graph("int64[2] x", "i = Mul(x, x) y = Gather(words, i)"),
        weights={"words": np.array([["a"], ["b"]], object)}),

    hit("look-up-rows", "a vector of indices",
        gathered("3", "3,2"), weights={"t": (4, 2)},
        illegal=lambda node: "axis" in node.attributes),
    hit("look-up-rows", "a table of numbers",
        gathered("2,3", "2,3"), weights={"t": (4,)},
        illegal=lambda node: "axis" in node.attributes),
    hit("look-up-rows", "a dynamic batch",
        gathered("n,3", ""), weights={"t": (4, 2)},
        illegal=lambda node: "axis" in node.attributes),
    hit("look-up-rows", "three axes of each",
        gathered("1,2,3", "?,?,?,?,?"), weights={"t": (4, 2, 2)},
        illegal=lambda node: "axis" in node.attributes),
    miss("look-up-rows", "the table is an input",
        OTHER_GATHER.format(0, "x"), illegal=is_odd_lookup),
    miss("look-up-rows", "along another axis",
        OTHER_GATHER.format(1, "t"), weights={"t": (4, 2)}, illegal=is_odd_lookup),

    hit("bound-indices", "valid indices survive their bounds",
        "(int32[3] i) => (float[2,3] y) { y = Gather<axis = 1>(t, i) }", weights={"t": (2, 4)},
        illegal=is_unbounded, feeds=[{"i": np.int32([-4, 0, 3])}]),
]
# fmt: on
