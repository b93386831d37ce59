from cases import hit, miss
from helpers import graph, ints
from transforms.lower.models import AS_GIVEN, of_shape

from onnxfold._graph.op_kinds import VIEW_OPS


def has_many_axes(node):
    return node.op not in VIEW_OPS and node.outputs and node.inputs[0].fact.rank > 4


def batched(other, rank):
    return of_shape("y = MatMul(x, z)", "2,3,2,3,4", rank, f", float[{other}] z")


X = "float[2,4] x"


def is_wide_or_idle(node):
    sizes = node.inputs[0].fact.dims
    return node.op == "Transpose" and (len(sizes) > 4 or 1 in sizes[1:3])


# fmt: off
CASES = [
    *(
        hit("transpose-in-steps", f"sizes {shape} in the order {order}",
            of_shape(f"y = Transpose<perm = {list(order)}>(x)", shape, 6), illegal=has_many_axes)
        for order in [(0, 1, 3, 2, 4, 5), (5, 4, 3, 2, 1, 0), (3, 4, 0, 5, 1, 2)]
        for shape in ["2,3,4,2,3,2", "1,2,3,1,2,4"]
    ),
    hit("transpose-in-steps", "one block of axes moves in one step",
        graph("float[2,3,2,3,2,3] x", "y = Transpose<perm = [0,2,3,1,4,5]>(x)"),
        illegal=is_wide_or_idle, left={"Transpose": 1}),
    hit("transpose-in-steps", "a dynamic size",
        of_shape("y = Transpose(x)", "n,2,3,2,2", 5), illegal=has_many_axes),

    hit("broadcast-at-low-rank", "a Sin",
        of_shape("y = Sin(x)", "2,3,1,2,2", 5, ", float[4,1,1] z"),
        weights={"k": (2, 3, 4, 1, 2), **ints(shape=[4, 2, 2])}, illegal=has_many_axes),
    hit("broadcast-at-low-rank", "a Sub of a constant",
        of_shape("y = Sub(x, k)", "2,3,1,2,2", 5, ", float[4,1,1] z"),
        weights={"k": (2, 3, 4, 1, 2), **ints(shape=[4, 2, 2])}, illegal=has_many_axes),
    hit("broadcast-at-low-rank", "a Mul by an input of lower rank",
        of_shape("y = Mul(x, z)", "2,3,1,2,2", 5, ", float[4,1,1] z"),
        weights={"k": (2, 3, 4, 1, 2), **ints(shape=[4, 2, 2])}, illegal=has_many_axes),
    hit("broadcast-at-low-rank", "an Expand",
        of_shape("y = Expand(x, shape)", "2,3,1,2,2", 5, ", float[4,1,1] z"),
        weights={"k": (2, 3, 4, 1, 2), **ints(shape=[4, 2, 2])}, illegal=has_many_axes),

    hit("broadcast-at-low-rank", "a constant that broadcasts along every other axis",
        of_shape("y = Sub(x, k)", "2,3,2,3,2", 5), weights={"k": (2, 1, 2, 1, 2)},
        illegal=has_many_axes),
    miss("broadcast-at-low-rank", "such a constant would grow too large",
        of_shape("y = Sub(x, k)", "2,1024,2,1024,2", 5), weights={"k": (2, 1, 2, 1, 2)},
        illegal=has_many_axes, runs=False),

    hit("join-batch-axes", "a matrix shared by the batch",
        batched("1,1,4,5", 5), illegal=has_many_axes),
    miss("join-batch-axes", "a vector", batched("4", 4), illegal=has_many_axes),

    hit("join-other-axes", "a Concat",
        of_shape("y = Concat<axis = -2>(x, x)", "2,3,2,4,2", 5), weights=ints(one=[1], nine=[9]),
        illegal=has_many_axes),
    hit("join-other-axes", "a Gather",
        of_shape("y = Gather<axis = 1>(x, one)", "2,3,2,4,2", 5), weights=ints(one=[1], nine=[9]),
        illegal=has_many_axes),
    hit("join-other-axes", "a Slice",
        of_shape("y = Slice(x, one, nine, one)", "2,3,2,4,2", 5), weights=ints(one=[1], nine=[9]),
        illegal=has_many_axes),
    hit("join-other-axes", "a Split",
        of_shape("a, b = Split<axis = 3>(x)  y = Concat<axis = 0>(b, a)", "2,3,2,4,2", 5),
        weights=ints(one=[1], nine=[9]), illegal=has_many_axes),
    hit("join-other-axes", "a Softmax",
        of_shape("y = Softmax(x)", "2,3,2,4,2", 5), weights=ints(one=[1], nine=[9]),
        illegal=has_many_axes),
    hit("join-other-axes", "a Softmax of the last axis before opset 13",
        of_shape("y = Softmax<axis = 4>(x)", "2,3,2,4,2", 5), 11, ints(one=[1], nine=[9]),
        illegal=has_many_axes),
    hit("join-other-axes", "a reduction",
        of_shape("y = ReduceMax<axes = [2]>(x)", "2,3,2,4,2", 5), weights=ints(one=[1], nine=[9]),
        illegal=has_many_axes),
    miss("join-other-axes", "a Softmax of several axes before opset 13",
        of_shape("y = Softmax(x)", "2,3,2,4,2", 5), 11, ints(one=[1], nine=[9]),
        illegal=has_many_axes),
    miss("join-other-axes", "a reduction of two axes",
        of_shape("y = ReduceMax<axes = [1, 2]>(x)", "2,3,2,4,2", 5),
        weights=ints(one=[1], nine=[9]), illegal=has_many_axes),
    miss("join-other-axes", "few axes are not joined",
        of_shape("y = Softmax(x)"), illegal=lambda n: "axis" not in n.attributes),
    miss("join-other-axes", "the rank is low already", graph(X, "y = Softmax(x)"), **AS_GIVEN),
    miss("join-other-axes", "the data is empty",
        graph("float[2,1,1,1,3] x", "e = Slice(x, [0], [0]) y = Concat<axis = 0>(e, x)"),
        skip=["fold-shapes", "drop-empty-parts"],
        illegal=lambda node: node.op == "Concat" and has_many_axes(node)),
]
# fmt: on
