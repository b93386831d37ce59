import numpy as np
from cases import hit, miss
from helpers import graph, ints
from transforms.lower.models import at_input, is_computed_integer, of_shape

from onnxfold._base.limits import MAX_LOWERED_ELEMENTS

DATA = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def gather_nd(batch):
    return f"""(float[n,m,4] x, int64[n,k,2] i) => (float[{"?,?" if batch else "?,?,?"}] y) {{
        y = GatherND<batch_dims = {batch}>(x, i) }}"""


def lookup(table, axis, indices):
    shape = ",".join("?" * len(table if isinstance(table, tuple) else table.shape))
    return f"""(int64[512] i, int64[512] j) => (float[{shape}] y) {{
        p = {indices}  y = Gather<axis = {axis}>(t, p) }}"""


LOOKUP_FEEDS = [{"i": np.arange(512) % 8 - 4, "j": np.full(512, -4)}]


def lookup_illegal(node):
    return node.op == "Gather" or is_computed_integer(node)


INF = np.float32(np.inf)


def gathered(indices, result):
    return f"""(int64[{indices}] i) => (float[{result or "n,3,2"}] y) {{
        y = Gather<axis = 0>(t, i) }}"""


def is_odd_lookup(node):
    return node.op == "Gather" and [each.fact.rank for each in node.inputs] != [2, 2]


OTHER_GATHER = "(int64[3] i, float[4,2] x) => (float[?,?] y) {{ y = Gather<axis = {}>({}, i) }}"

SCATTERED_ROWS = """(float[2,3] x, int64[N,%d] i, float[N%s] u) => (float[2,3] y) {
    y = ScatterND<reduction = "add">(x, i, u) }"""

GATHER = of_shape("y = Gather<axis = 1>(x, i)")


def many_indices(data, length):
    return f"""(int64[1,{length}] ids, float[1,{length},3] x) => (float[1,?,3] y) {{
        d = {data}  y = Gather<axis = 1>(d, i) }}"""


# fmt: off
CASES = [
    hit("gather-nd-as-gather", "no batch_dims",
        gather_nd(0), feeds=[{"x": DATA, "i": np.array([[[1, -1], [0, 2]], [[-2, 0], [1, 1]]])}]),
    hit("gather-nd-as-gather", "one batch axis",
        gather_nd(1), feeds=[{"x": DATA, "i": np.array([[[1, -1], [0, 2]], [[-2, 0], [1, 1]]])}]),

    hit("gather-elements-as-gather", "negative indices and a negative axis",
        """(float[n,m,4] x, int32[a,b,c] i) => (float[?,?,?] y) {
            y = GatherElements<axis = -2>(x, i) }""",
        feeds=[{"x": DATA, "i": np.int32([[[1, -1], [0, 2]], [[-3, 0], [1, 1]]])}]),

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
    miss("look-up-by-matmul", "the table is of strings",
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

    hit("scatter-rows-as-elements", "whole rows", SCATTERED_ROWS % (1, ",3")),
    miss("scatter-rows-as-elements", "two coordinates", SCATTERED_ROWS % (2, "")),

    hit("strided-gather-by-reshape", "from the start", GATHER, weights=ints(i=[0, 2, 4])),
    hit("strided-gather-by-reshape", "up to a negative index", GATHER, weights=ints(i=[2, 4, -1])),
    hit("strided-gather-by-reshape", "two indices", GATHER, weights=ints(i=[3, 6])),
    miss("strided-gather-by-reshape", "the last step does not fit",
        GATHER, weights=ints(i=[0, 2, 4, 6])),
    miss("strided-gather-by-reshape", "uneven steps", GATHER, weights=ints(i=[0, 2, 5])),
    miss("strided-gather-by-reshape", "a step of 1", GATHER, weights=ints(i=[2, 3])),
    miss("strided-gather-by-reshape", "a negative step", GATHER, weights=ints(i=[4, 2])),
    miss("strided-gather-by-reshape", "the last step does not fit a vector",
        graph("float[5] x", "y = Gather(x, [0,2,4])")),

    hit("gather-by-matmul", "many runs of finite data",
        many_indices("Gather(table, ids)", 7), weights=ints(i=[4, -1] * 40) | {"table": (2, 3)}),
    miss("gather-by-matmul", "few runs",
        many_indices("Gather(table, ids)", 7), weights=ints(i=[4, -1]) | {"table": (2, 3)}),
    miss("gather-by-matmul", "the matrix would be too large",
        many_indices("Gather(table, ids)", 4097), weights=ints(i=[1] * 1024) | {"table": (2, 3)}),
    miss("gather-by-matmul", "the data may be infinite",
        many_indices("Neg(x)", 7), weights=ints(i=[4, -1] * 40) | {"table": (2, 3)}),

    hit("gather-as-slices", "three runs", GATHER, weights=ints(i=[4, 5, -1, 0, 0])),
    miss("gather-as-slices", "too many runs", GATHER, weights=ints(i=[1] * 1025)),

    hit("fixed-places-as-gather", "GatherElements",
        of_shape("y = GatherElements<axis = 1>(x, i)", rank=3),
        weights=ints(i=[[[6, -1], [0, 2]]])),
    hit("fixed-places-as-gather", "GatherND",
        of_shape("y = GatherND(x, i)", rank=2), weights=ints(i=[[1, -2], [0, 3]])),
    miss("fixed-places-as-gather", "batch_dims",
        of_shape("y = GatherND<batch_dims = 1>(x, i)", rank=2), weights=ints(i=[[1], [3]])),
    miss("look-up-by-matmul", "the indices are an input",
        graph("int64[2] i", "y = Gather(t, i)"), weights={"t": (5, 4)}),
    miss("look-up-by-matmul", "the table is of integers",
        graph("int64[2] i", "p = Max(i, 0) y = Gather(t, p)"), weights=ints(t=[[1, 2], [3, 4]])),
    miss("strided-gather-by-reshape", "the rows of the step are longer than the data",
        graph("float[2,5] x", "y = Gather<axis = 1>(x, [0,4])"), **at_input("Gather")),
    miss("gather-by-matmul", "integers",
        graph("int32[7] x", "y = Gather(x, i)"), weights=ints(i=[4, -1] * 40)),
]
# fmt: on
