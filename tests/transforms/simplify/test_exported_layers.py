import numpy as np
from cases import hit, miss
from helpers import checked, graph, ints, ops, parse

TRAINING = """(float[%s,4,5] x) => (float[N,4,5] y%s) {
    y, mean, var = BatchNormalization<training_mode = 1, epsilon = 0.1>(x, g, b, m, v) }"""

NORM = {"g": (4,), "b": (4,), "m": (4,), "v": (4,)}


def instances(scale, joined=(1, 4, 6), result=(2, 2, 6)):
    text = """(float[2,2,6] x) => (float[A,B,C] y) {
        r = Reshape(x, joined)   n = InstanceNormalization(r, g, g)   y = Reshape(n, result) }"""
    return text, 17, ints(joined=joined, result=result) | {"g": np.array(scale, np.float32)}


QUANTIZED = """(float[N,4] x) => (float[N,2] y) {
    q = QuantizeLinear<%s>(w, s)   d = DequantizeLinear<%s>(q, s)   t = Transpose(d)
    y = MatMul(x, t) }"""

QUANTIZED_WEIGHTS = {"w": (2, 4), "s": np.array([0.01, 0.02], np.float32)}

SHARED_WEIGHT = """(float[N,4] x, int8[4] u) => (float[N,2] y, int8[2,4] z) <float s = {0.1}> {
    d = DequantizeLinear(w, s)   t = Transpose(d)   y = MatMul(x, t)   z = Mul(w, u) }"""

SUM_INTO_MEAN = """(T[N,4] x) => (T[N] y) <int64[1] axes = {1}, T count = {%d}> {
    s = ReduceSum<keepdims = 0>(x, axes)   y = Div(s, count) }"""


def einsum(equation, shape, weight, result="A,B,C", kind="float"):
    given = f"{kind}[{shape}] x" + (f", {kind}[{weight}] w" if isinstance(weight, str) else "")
    text = f'({given}) => ({kind}[{result}] y) {{ y = Einsum<equation = "{equation}">(x, w) }}'
    return text, 17, {} if isinstance(weight, str) else {"w": weight}


# fmt: off

def group_norm(groups, shape="0,4,2,3"):
    body = f"""g = Reshape(x, [0,{groups},-1]) n = InstanceNormalization(g, s, s)
        y = Reshape(n, [{shape}])"""
    return graph("float[N,4,2,3] x", body), 17, {"s": (groups,)}


def unshuffled(blocks="1,2,3,2,2,2", shape="1,8,3,2", group=1):
    body = f"""b = Reshape(x, [{blocks}]) t = Transpose<perm = [0,1,3,5,2,4]>(b)
        u = Reshape(t, [{shape}]) y = Conv<group = {group}>(u, w)"""
    return graph("float[1,2,6,4] x", body), 17, {"w": (4, int(shape.split(",")[1]) // group, 1, 1)}


CASES = [
    hit("batch-of-one-into-instance-norm", "training on a batch of one",
        TRAINING % (1, ""), weights=NORM, left="InstanceNormalization"),
    miss("batch-of-one-into-instance-norm", "a batch of two", TRAINING % (2, ""), weights=NORM),
    miss("batch-of-one-into-instance-norm", "no spatial axis",
        TRAINING.replace(",5", "") % (1, ""), weights=NORM),
    miss("batch-of-one-into-instance-norm", "inference mode",
        "(float[1,4,5] x) => (float[1,4,5] y) { y = BatchNormalization(x, g, b, m, v) }",
        weights=NORM),
    miss("batch-of-one-into-instance-norm", "float64 keeps its batch norm",
        TRAINING.replace("float", "double") % (1, ""),
        weights={name: np.ones(4) for name in NORM}),

    hit("unfold-instance-norm-batch", "the batch was folded into the channels",
        *instances([1, 2, 1, 2]), left="InstanceNormalization"),
    hit("unfold-instance-norm-batch", "instance norm of a dynamic batch",
        """(float[N,2,6] x) => (float[N,2,6] y) <int64[3] joined = {1, -1, 6}> {
            s = Shape(x) n = Shape<end = 1>(x) t = Tile(g, n) r = Reshape(x, joined)
            i = InstanceNormalization(r, t, t) y = Reshape(i, s) }""", weights={"g": (2,)},
        left="InstanceNormalization"),
    miss("unfold-instance-norm-batch", "the scales differ between items", *instances([1, 2, 3, 4])),
    miss("unfold-instance-norm-batch", "the Reshape joins more than the batch",
        *instances([1, 2], joined=(1, 2, 12))),
    miss("unfold-instance-norm-batch", "the result has another shape",
        *instances([1, 2, 1, 2], result=(4, 1, 6))),
    miss("unfold-instance-norm-batch", "a scale that is tiled by another period",
        """(float[N,2,6] x) => (float[N,2,6] y)
            <int64[3] joined = {1, -1, 6}, int64[1] two = {2}> { s = Shape(x)
            n = Shape<end = 1>(x) h = Div(n, two) t = Tile(g, h) r = Reshape(x, joined)
            i = InstanceNormalization(r, t, t) y = Reshape(i, s) }""", weights={"g": (4,)}),

    hit("transpose-quantized-weight", "a scale for each row",
        QUANTIZED % (("axis = 0",) * 2), weights=QUANTIZED_WEIGHTS,
        left="QuantizeLinear DequantizeLinear MatMul"),
    hit("transpose-quantized-weight", "one scale for all",
        QUANTIZED % (("axis = 5",) * 2), weights=QUANTIZED_WEIGHTS | {"s": np.float32(0.01)}),
    hit("transpose-quantized-weight", "a small shared weight is copied",
        SHARED_WEIGHT, weights={"w": np.arange(8, dtype=np.int8).reshape(2, 4)}),
    miss("transpose-quantized-weight", "scales in blocks",
        QUANTIZED % (("block_size = 2",) * 2), 21,
        QUANTIZED_WEIGHTS | {"s": np.array([[0.01, 0.02], [0.03, 0.04]], np.float32)}),
    miss("transpose-quantized-weight", "the copy would pass the fold limit",
        SHARED_WEIGHT, weights={"w": np.arange(8, dtype=np.int8).reshape(2, 4)}, fold_limit=0),

    hit("sum-into-mean", "a sum divided by its count",
        SUM_INTO_MEAN.replace("T", "float") % 4, left="ReduceMean"),
    miss("sum-into-mean", "another divisor", SUM_INTO_MEAN.replace("T", "float") % 3),
    miss("sum-into-mean", "integers", SUM_INTO_MEAN.replace("T", "int64") % 4),
    miss("sum-into-mean", "an empty axis",
        SUM_INTO_MEAN.replace("T", "float").replace("N,4", "N,0") % 0,
        feeds=[{"x": np.zeros((2, 0), np.float32)}]),
    miss("sum-into-mean", "a count of 1",
        graph("float[2,1] x", "t = ReduceSum(x, [1]) y = Div(t, 1.0)"),
        skip=["drop-unit-reduction", "drop-neutral-operand"]),

    hit("einsum-into-matmul", "a weight is transposed",
        *einsum("tbh,oh->tbo", "T,B,4", (3, 4)), left="MatMul"),
    hit("einsum-into-matmul", "an ellipsis and no output",
        *einsum("...ij,...jk", "N,2,3", "N,3,4"), left="MatMul"),
    hit("einsum-into-matmul", "the operands are swapped",
        *einsum("bjk,bij->bik", "N,3,4", "N,2,3"), left="MatMul"),
    hit("einsum-into-matmul", "an implicit output",
        graph("float[2,3] x, float[3,4] w", 'y = Einsum<equation = "ij,jk">(x, w)'),
        left="MatMul"),
    miss("einsum-into-matmul", "an input would need a Transpose",
        *einsum("bij,bkj->bik", "N,3,3", "N,3,3")),
    miss("einsum-into-matmul", "the output is transposed", *einsum("bij,jk->bki", "N,3,3", (3, 3))),
    miss("einsum-into-matmul", "the batch comes last", *einsum("bij,bjk->ikb", "3,3,3", (3, 3, 3))),
    miss("einsum-into-matmul", "the summed axis broadcasts",
        *einsum("bij,jk->bik", "N,3,3", (1, 3))),
    miss("einsum-into-matmul", "the batch is summed",
        *einsum("bij,jk->ik", "N,3,3", (3, 3), "A,B")),
    miss("einsum-into-matmul", "the rows are summed",
        *einsum("bij,bjk->bk", "3,3,3", (3, 3, 3), "A,B")),
    miss("einsum-into-matmul", "the rows are in both operands",
        *einsum("bij,ijk->bik", "3,3,3", (3, 3, 3))),
    miss("einsum-into-matmul", "two axes of columns",
        *einsum("bij,jkl->bikl", "N,3,3", (3, 3, 3), "A,B,C,D")),
    miss("einsum-into-matmul", "a diagonal", *einsum("iij,jk->ik", "3,3,3", (3, 3), "A,B")),
    miss("einsum-into-matmul", "a label is summed in one operand alone",
        *einsum("ij,k->ik", "3,3", (3,), "A,B")),
    miss("einsum-into-matmul", "integers", *einsum("ij,jk->ik", "3,3", "3,3", "A,B", "int64")),
    miss("einsum-into-matmul", "three operands",
        '(float[3,3] x) => (float[3,3] y) { y = Einsum<equation = "ij,jk,kl->il">(x, x, x) }'),
    miss("einsum-into-matmul", "a vector", *einsum("j,jk->k", "3", (3, 3), "A")),
    miss("einsum-into-matmul", "the second input would need a Transpose",
        *einsum("ij,kj->ik", "3,3", "3,3", "A,B")),
    miss("einsum-into-matmul", "a copy of the weight would pass the fold limit",
        """(float[3,3] x) => (float[3,3] y) { e = Einsum<equation = "ij,kj->ik">(x, w)
            y = Mul(e, w) }""", weights={"w": (3, 3)}, fold_limit=0),
    miss("einsum-into-matmul", "the equation has a term too many",
        graph("float[2,2] x", 'y = Einsum<equation = "ij,jk,kl->il">(x, x)'), runs=False),
    miss("einsum-into-matmul", "the labels outnumber the axes",
        graph("float[2,2] x", 'y = Einsum<equation = "hi...j,jk->hi...k">(x, x)'), runs=False),
    miss("einsum-into-matmul", "the output has an ellipsis of its own",
        graph("float[2,2,2] x, float[2,2] w", 'y = Einsum<equation = "ij,jk->...ik">(x, w)'),
        runs=False),
    hit("unflatten-instance-norm", "as many groups as channels", *group_norm(4),
        left="InstanceNormalization"),
    miss("unflatten-instance-norm", "a group has two channels", *group_norm(2)),
    miss("unflatten-instance-norm", "another shape follows", *group_norm(4, "0,4,3,2")),
    hit("unshuffle-into-space-to-depth", "blocks of 2", *unshuffled(), left="SpaceToDepth Conv"),
    miss("unshuffle-into-space-to-depth", "the blocks are not square",
         *unshuffled("1,2,2,3,2,2", "1,12,2,2")),
    miss("unshuffle-into-space-to-depth", "the rows are regrouped first",
         *unshuffled("1,2,2,2,3,2", "1,8,2,3")),
    miss("unshuffle-into-space-to-depth", "the result is regrouped", *unshuffled(shape="1,8,2,3")),
    miss("unshuffle-into-space-to-depth", "the Conv has groups", *unshuffled(group=2)),
]
# fmt: on


def test_a_batch_norm_whose_mean_is_read_stays():
    means = parse(TRAINING % (1, ", float[4] mean"), **NORM)
    assert ops(checked(means).model) == ["BatchNormalization"]
