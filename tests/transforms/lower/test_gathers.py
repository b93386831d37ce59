import numpy as np
from cases import hit, miss
from helpers import graph, ints
from transforms.lower.models import (
    at_input,
    fed,
    is_computed_integer,
    of_shape,
    refusing,
    with_extremes,
)

from onnxfold._graph.dtypes import INT64

DATA = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def gather_nd(batch):
    return f"""(float[n,m,4] x, int64[n,k,2] i) => (float[{"?,?" if batch else "?,?,?"}] y) {{
        y = GatherND<batch_dims = {batch}>(x, i) }}"""


def gathered(indices, result):
    return f"""(int64[{indices}] i) => (float[{result or "n,3,2"}] y) {{
        y = Gather<axis = 0>(t, i) }}"""


def is_odd_lookup(node):
    return node.op == "Gather" and [each.fact.rank for each in node.inputs] != [2, 2]


OTHER_GATHER = "(int64[3] i, float[4,2] x) => (float[?,?] y) {{ y = Gather<axis = {}>({}, i) }}"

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
    hit("look-up-rows", "the table is an input",
        OTHER_GATHER.format(0, "x"), illegal=is_odd_lookup),
    miss("look-up-rows", "along another axis",
        OTHER_GATHER.format(1, "t"), weights={"t": (4, 2)}, illegal=is_odd_lookup),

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
    miss("strided-gather-by-reshape", "the rows of the step are longer than the data",
        graph("float[2,5] x", "y = Gather<axis = 1>(x, [0,4])"), **at_input("Gather")),
    miss("gather-by-matmul", "integers",
        graph("int32[7] x", "y = Gather(x, i)"), weights=ints(i=[4, -1] * 40)),

    hit("look-up-by-matmul", "computed positions in a table, with no integers",
        graph("int64[4] i", "p = Max(i, -4) y = Gather(t, p)"), weights={"t": (5, 4)},
        illegal=lambda node: node.op == "Gather" or is_computed_integer(node),
        feeds=[{"i": np.array([-9, -1, 0, 4])}]),
    hit("look-up-by-matmul", "an inner axis of data that is not finite",
        graph("float[2,3,4] x, int64[2,2] i", "y = Gather<axis = 1>(x, i)"),
        feeds=with_extremes({"x": DATA, "i": np.array([[2, -3], [0, 2]])})),
    hit("look-up-by-matmul", "dynamic sizes",
        graph("float[N,M] x, int32[K] i", "y = Gather(x, i)"),
        **refusing("Gather"),
        feeds=fed("float[N,M] x", i=np.int32([-1, 0, 1]))),
    hit("look-up-by-matmul", "an input is looked up where it cannot be cast",
        graph("float[3,2] x, int64[1,2] i", "y = Gather(x, i)"), left={"Gather": 1},
        illegal=lambda node: (node.op == "Gather" and not node.inputs[0].tensor)
        or (node.op == "Cast" and not node.inputs[0].producer)),
    miss("look-up-by-matmul", "constant indices", GATHER, weights=ints(i=[4, 1])),
    miss("look-up-by-matmul", "the one-hot vectors would be too large",
        graph("float[9000,1] x, int64[9000] i", "y = Gather(x, i)"), runs=False),
    miss("look-up-by-matmul", "doubles that may be infinite",
        graph("double[3,2] x, int64[2] i", "y = Gather(x, i)")),
    miss("look-up-by-matmul", "strings",
        graph("int64[2] i", "y = Gather(words, i)"),
        weights={"words": np.array([["a"], ["b"]], object)}),

    hit("reverse-by-lengths", "the time axis first",
        graph("float[T,N,2] x, int64[N] n", "y = ReverseSequence(x, n)"),
        feeds=fed("float[T,N,2] x", n=[3, 2])),
    hit("reverse-by-lengths", "the batch first",
        graph("float[N,4] x, int64[N] n",
            "y = ReverseSequence<time_axis = 1, batch_axis = 0>(x, n)"),
        feeds=fed("float[N,4] x", n=[1, 4, 3])),

    *(
        hit("look-up-by-matmul", f"the indices of {name} stay floats",
            graph("float[2,4] x", f"{found} y = Gather(t, i)"), weights={"t": (4, 2)},
            illegal=lambda node: node.op == "Gather" or node.output.fact.dtype == INT64
            or node.op == "TopK", left={name: 0})
        for name, found in [("ArgMax", "i = ArgMax<axis = 1>(x)"), ("TopK", "v, i = TopK(x, [2])")]
    ),

    hit("gather-as-slices", "both ends of a dynamic axis",
        graph("float[2,N] x", "y = Gather<axis = 1>(x, [-2,-1,0,1])"), **refusing("Gather")),

    hit("compress-by-nonzero", "along an axis",
        graph("float[N,4] x, bool[3] c", "y = Compress<axis = -1>(x, c)")),
    hit("compress-by-nonzero", "the condition is longer than the data",
        graph("float[2] x, bool[4] c", "y = Compress(x, c)"),
        feeds=[{"x": np.float32([1, 2]), "c": np.array([False, True, True, True])}]),
    hit("compress-by-nonzero", "flattened", graph("float[N,4] x, bool[4] c", "y = Compress(x, c)")),

    hit("gather-elements-as-gather", "indices that are tiled to whole rows",
        graph("float[2,5,3] x, int64[2,4,1] c",
            "i = Tile(c, [1,1,3]) y = GatherElements<axis = 1>(x, i)"), left={"Tile": 0}),
    hit("gather-elements-as-gather", "indices that are tiled to a part of each row",
        graph("float[2,5,3] x, int64[2,4,1] c",
            "i = Tile(c, [1,1,2]) y = GatherElements<axis = 1>(x, i)"), left={"Tile": 1}),
    miss("look-up-rows", "constant indices",
        graph("float[4,2] x", "y = Gather(x, [3,0])"), illegal=is_odd_lookup),

    hit("gather-elements-as-gather", "rows of one sample",
        graph("float[1,5,3] x, int64[1,4,1] c",
            "i = Tile(c, [1,1,3]) y = GatherElements<axis = 1>(x, i)"), left="Reshape Gather"),

    miss("look-up-by-matmul", "booleans", graph("bool[3,2] x, int64[2] i", "y = Gather(x, i)")),
    hit("look-up-by-matmul", "columns of a table",
        graph("int64[2] i", "y = Gather<axis = 1>(t, i)"), weights={"t": (3, 4)}),
]
# fmt: on
