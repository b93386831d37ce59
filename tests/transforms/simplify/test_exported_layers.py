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


# fmt: off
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
]
# fmt: on


def test_a_batch_norm_whose_mean_is_read_stays():
    means = parse(TRAINING % (1, ", float[4] mean"), **NORM)
    assert ops(checked(means).model) == ["BatchNormalization"]
