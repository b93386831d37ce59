import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import is_computed_integer

from onnxfold._base.limits import MAX_LOWERED_ELEMENTS

INF = np.float32(np.inf)


def is_odd_lookup(node):
    return node.op == "Gather" and [each.fact.rank for each in node.inputs] != [2, 2]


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


# fmt: off
CASES = [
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
]
# fmt: on
