import numpy as np
import pytest
from rule_checks import keeps, lowers

from onnxfold._graph import operand_ints
from onnxfold._graph.op_kinds import VIEW_OPS


def graph(body, shape="2,7,3", rank=3, more="", kind="float"):
    return f"({kind}[{shape}] x{more}) => ({kind}[{','.join('?' * rank)}] y) {{ {body} }}"


def ints(**lists):
    return {name: np.int64(each) for name, each in lists.items()}


def has_many_axes(node):
    return node.op not in VIEW_OPS and node.outputs and node.inputs[0].fact.rank > 4


@pytest.mark.parametrize("order", [(0, 1, 3, 2, 4, 5), (5, 4, 3, 2, 1, 0), (3, 4, 0, 5, 1, 2)])
@pytest.mark.parametrize("shape", ["2,3,4,2,3,2", "1,2,3,1,2,4"])
def test_a_transpose_moves_blocks(order, shape):
    text = graph(f"y = Transpose<perm = {list(order)}>(x)", shape, 6)
    lowers("transpose-in-steps", text, illegal=has_many_axes)


@pytest.mark.parametrize("first", ["n", "0"])
def test_views_need_known_sizes(first):
    text = graph("y = Transpose(x)", f"{first},2,3,2,2", 5)
    shapes = {"x": [0, 2, 3, 2, 2]} if first == "0" else None
    keeps("transpose-in-steps", text, illegal=has_many_axes, input_shapes=shapes)


@pytest.mark.parametrize(
    "body", ["y = Sin(x)", "y = Sub(x, k)", "y = Mul(x, z)", "y = Expand(x, shape)"]
)
def test_broadcast_axes_are_joined(body):
    text = graph(body, "2,3,1,2,2", 5, ", float[4,1,1] z")
    weights = {"k": (2, 3, 4, 1, 2), **ints(shape=[4, 2, 2])}
    lowers("broadcast-at-low-rank", text, 17, weights, illegal=has_many_axes)


@pytest.mark.parametrize(("other", "rank", "check"), [("1,1,4,5", 5, lowers), ("4", 4, keeps)])
def test_batch_axes_are_joined(other, rank, check):
    text = graph("y = MatMul(x, z)", "2,3,2,3,4", rank, f", float[{other}] z")
    check("join-batch-axes", text, illegal=has_many_axes)


@pytest.mark.parametrize(
    ("body", "opset", "check"),
    [
        ("y = Concat<axis = -2>(x, x)", 17, lowers),
        ("y = Gather<axis = 1>(x, one)", 17, lowers),
        ("y = Slice(x, one, nine, one)", 17, lowers),
        ("a, b = Split<axis = 3>(x)  y = Concat<axis = 0>(b, a)", 17, lowers),
        ("y = Softmax(x)", 17, lowers),
        ("y = Softmax<axis = 4>(x)", 11, lowers),
        ("y = ReduceMax<axes = [2]>(x)", 17, lowers),
        ("y = Softmax(x)", 11, keeps),
        ("y = ReduceMax<axes = [1, 2]>(x)", 17, keeps),
    ],
)
def test_other_axes_are_joined(body, opset, check):
    weights = ints(one=[1], nine=[9])
    check("join-other-axes", graph(body, "2,3,2,4,2", 5), opset, weights, illegal=has_many_axes)


def test_few_axes_are_not_joined():
    keeps("join-other-axes", graph("y = Softmax(x)"), illegal=lambda n: "axis" not in n.attributes)


GATHER = graph("y = Gather<axis = 1>(x, i)")


@pytest.mark.parametrize(
    ("indices", "check"),
    [
        ([0, 2, 4], lowers),
        ([2, 4, -1], lowers),
        ([3, 6], lowers),
        ([0, 2, 4, 6], keeps),
        ([0, 2, 5], keeps),
        ([2, 3], keeps),
        ([4, 2], keeps),
    ],
)
def test_even_steps_are_a_column(indices, check):
    check("strided-gather-by-reshape", GATHER, 17, ints(i=indices))


def test_runs_of_indices_are_slices():
    lowers("gather-as-slices", GATHER, 17, ints(i=[4, 5, -1, 0, 0]))
    keeps("gather-as-slices", GATHER, 17, ints(i=[1] * 1025))


@pytest.mark.parametrize(
    ("data", "length", "indices", "check"),
    [
        ("Gather(table, ids)", 7, [4, -1] * 40, lowers),
        ("Gather(table, ids)", 7, [4, -1], keeps),
        ("Gather(table, ids)", 4097, [1] * 1024, keeps),
        ("Neg(x)", 7, [4, -1] * 40, keeps),
    ],
)
def test_many_indices_of_finite_data_are_a_product(data, length, indices, check):
    text = f"""(int64[1,{length}] ids, float[1,{length},3] x) => (float[1,?,3] y) {{
        d = {data}  y = Gather<axis = 1>(d, i) }}"""
    check("gather-by-matmul", text, 17, ints(i=indices) | {"table": (2, 3)})


@pytest.mark.parametrize(
    ("node", "indices", "rank", "check"),
    [
        ("GatherElements<axis = 1>", [[[6, -1], [0, 2]]], 3, lowers),
        ("GatherND", [[1, -2], [0, 3]], 2, lowers),
        ("GatherND<batch_dims = 1>", [[1], [3]], 2, keeps),
    ],
)
def test_fixed_places_are_offsets(node, indices, rank, check):
    check("fixed-places-as-gather", graph(f"y = {node}(x, i)", rank=rank), 17, ints(i=indices))


def has_several_axes(node):
    return node.op.startswith(("Slice", "Reduce")) and len(operand_ints(node, "axes")) > 1


def test_axes_are_taken_in_turn():
    rule, weights = "one-axis-at-a-time", ints(a=[1, -1], b=[9, 0], c=[2, 1], d=[1, -2])
    mean = "y = ReduceMean<axes = [0, -1], keepdims = 0>(x)"
    lowers(rule, graph("y = Slice(x, a, b, c, d)"), 17, weights, illegal=has_several_axes)
    lowers(rule, graph(mean, rank=1), illegal=has_several_axes)
    keeps(rule, graph(mean, rank=1, kind="int32"), illegal=has_several_axes)
    keeps(rule, graph("y = ReduceMax(x)"))


def test_constants_are_added_to_padding():
    text = graph("y = Concat<axis = 1>(a, x, b, a)")
    lowers("concat-as-pad", text, 17, {"a": (2, 1, 3), "b": (2, 2, 3)})
    keeps("concat-as-pad", graph("y = Concat<axis = 1>(x, x)"))
    text = graph("y = Concat<axis = 1>(a, x)", kind="int64")
    keeps("concat-as-pad", text, 17, ints(a=np.ones((2, 1, 3))))


def test_copies_are_joined():
    lowers("repeat-by-concat", graph("y = Tile(x, n)"), 17, ints(n=[2, 1, 3]))
    lowers("repeat-by-concat", graph("y = Expand(x, n)", "7,1"), 17, ints(n=[2, 1, 3]))
    keeps("repeat-by-concat", graph("y = Tile(x, n)"), 17, ints(n=[65, 1, 1]))


def is_not_on_a_row(node):
    return node.op in ("Concat", "Slice", "Split") and node.inputs[0].fact.rank == 3


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("y = Concat<axis = 0>(x, x)", lowers),
        ("a, b = Split(x)  y = Sub(a, b)", lowers),
        ("y = Slice(x, back, nine, first)", lowers),
        ("y = Slice(x, first, nine, first, two)", keeps),
        ("y = Concat<axis = 1>(x, x)", keeps),
    ],
)
def test_the_first_axis_is_cut_in_a_row(body, check):
    weights = ints(back=[-3], nine=[9], first=[0], two=[2])
    check("first-axis-in-a-row", graph(body, "4,2,3"), 17, weights, illegal=is_not_on_a_row)


@pytest.mark.parametrize(
    ("mode", "operands", "pads", "check"),
    [
        ("reflect", "p", [0, 2, 1, 0, 3, 0], lowers),
        ("edge", "p", [1, 0, 0, 0, 0, 2], lowers),
        ("constant", "p", [1, 0, 0, 0, 0, 2], keeps),
        ("edge", "p", [0, -1, 0, 0, 0, 2], keeps),
        ("edge", "p, , axes", [1, 0, 0, 0, 0, 2], keeps),
    ],
)
def test_a_mirror_is_gathered(mode, operands, pads, check):
    text = graph(f'y = Pad<mode = "{mode}">(x, {operands})')
    check("pad-as-gather", text, 18, ints(p=pads, axes=[2, 1, 0]))
