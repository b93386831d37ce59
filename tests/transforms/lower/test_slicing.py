import numpy as np
from cases import hit, miss
from helpers import graph, ints
from transforms.lower.models import of_shape

from onnxfold._graph import operand_ints

GATHER = of_shape("y = Gather<axis = 1>(x, i)")


def has_several_axes(node):
    return node.op.startswith(("Slice", "Reduce")) and len(operand_ints(node, "axes")) > 1


def is_not_on_a_row(node):
    return node.op in ("Concat", "Slice", "Split") and node.inputs[0].fact.rank == 3


def many_indices(data, length):
    return f"""(int64[1,{length}] ids, float[1,{length},3] x) => (float[1,?,3] y) {{
        d = {data}  y = Gather<axis = 1>(d, i) }}"""


MEAN = "y = ReduceMean<axes = [0, -1], keepdims = 0>(x)"
X = "float[2,4] x"


# fmt: off
CASES = [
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

    hit("one-axis-at-a-time", "a Slice with steps",
        of_shape("y = Slice(x, a, b, c, d)"),
        weights=ints(a=[1, -1], b=[9, 0], c=[2, 1], d=[1, -2]), illegal=has_several_axes),
    hit("one-axis-at-a-time", "a ReduceMean", of_shape(MEAN, rank=1), illegal=has_several_axes),
    hit("one-axis-at-a-time", "a Slice of two axes",
        graph(X, "y = Slice(x, [1,1], [2,3], [0,1])"),
        illegal=lambda node: node.op == "Slice" and node.inputs[1].fact.size == 2),
    miss("one-axis-at-a-time", "a mean of integers would round twice",
        of_shape(MEAN, rank=1, kind="int32"), illegal=has_several_axes),
    miss("one-axis-at-a-time", "no axes are given", of_shape("y = ReduceMax(x)")),

    hit("concat-as-pad", "constants on both sides",
        of_shape("y = Concat<axis = 1>(a, x, b, a)"), weights={"a": (2, 1, 3), "b": (2, 2, 3)}),
    miss("concat-as-pad", "two computed parts", of_shape("y = Concat<axis = 1>(x, x)")),
    miss("concat-as-pad", "integers",
        of_shape("y = Concat<axis = 1>(a, x)", kind="int64"), weights=ints(a=np.ones((2, 1, 3)))),

    hit("repeat-by-concat", "a Tile", of_shape("y = Tile(x, n)"), weights=ints(n=[2, 1, 3])),
    hit("repeat-by-concat", "an Expand",
        of_shape("y = Expand(x, n)", "7,1"), weights=ints(n=[2, 1, 3])),
    miss("repeat-by-concat", "too many copies",
        of_shape("y = Tile(x, n)"), weights=ints(n=[65, 1, 1])),

    hit("first-axis-in-a-row", "a Concat",
        of_shape("y = Concat<axis = 0>(x, x)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    hit("first-axis-in-a-row", "a Split",
        of_shape("a, b = Split(x)  y = Sub(a, b)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    hit("first-axis-in-a-row", "a Slice",
        of_shape("y = Slice(x, back, nine, first)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    miss("first-axis-in-a-row", "a step of 2",
        of_shape("y = Slice(x, first, nine, first, two)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    miss("first-axis-in-a-row", "another axis",
        of_shape("y = Concat<axis = 1>(x, x)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    miss("first-axis-in-a-row", "a part is empty", graph(X, "y, z = Split(x, [0,2])")),

    hit("pad-as-gather", "reflect",
        of_shape('y = Pad<mode = "reflect">(x, p)'), 18,
        ints(p=[0, 2, 1, 0, 3, 0], axes=[2, 1, 0])),
    hit("pad-as-gather", "edge",
        of_shape('y = Pad<mode = "edge">(x, p)'), 18, ints(p=[1, 0, 0, 0, 0, 2], axes=[2, 1, 0])),
    miss("pad-as-gather", "the mode is constant",
        of_shape('y = Pad<mode = "constant">(x, p)'), 18,
        ints(p=[1, 0, 0, 0, 0, 2], axes=[2, 1, 0])),
    miss("pad-as-gather", "a negative pad",
        of_shape('y = Pad<mode = "edge">(x, p)'), 18, ints(p=[0, -1, 0, 0, 0, 2], axes=[2, 1, 0])),
    miss("pad-as-gather", "axes",
        of_shape('y = Pad<mode = "edge">(x, p, , axes)'), 18,
        ints(p=[1, 0, 0, 0, 0, 2], axes=[2, 1, 0])),
]
# fmt: on
