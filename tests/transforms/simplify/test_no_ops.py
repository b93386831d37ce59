import numpy as np
from cases import hit, miss
from helpers import graph, ops, parse, simplified
from transforms.simplify.models import loop, through

import onnxfold

X = "float[N,4] x"
EMPTY_PARTS = through("t = Concat<axis = 0>(e, x)", result="M,4")
UNIT_MAX_POOL = through("f = Cast<to = 1>(x)  t = MaxPool<kernel_shape = [1]>(f)", "N,2,4")

ZERO_STATE = """(float[T,N,3] x) => (float[T,1,N,2] y) <int64[1] one = {1}, int64[1] two = {2}> {
    n = Shape<start = 1, end = 2>(x)   s = Concat<axis = 0>(one, n, two)
    h = ConstantOfShape<value = float[1] {%s}>(s)
    y = GRU<hidden_size = 2>(x, w, r, "", "", h) }"""

IDLE_RESIZE = through('t = Resize<mode = "linear">(x, "", s)', "2,4")


# fmt: off
CASES = [
    hit("drop-identity", "between two nodes", through("t = Identity(x)"), left="Tanh"),
    hit("drop-identity", "a Loop stacks its state",
        graph("float[2] x, int64 n, bool yes",
            "y, z = " + loop("next = Sin(s) item = Identity(s)",
                outputs="float[2] next, float[2] item")), runs=False),
    miss("drop-identity", "two outputs need two nodes", graph(X, "y = Neg(x) z = Identity(y)")),
    miss("drop-identity", "an identity that an output needs keeps its name",
        "(float[2] x) => (float[2] y) { [relay] y = Identity(x) }"),

    hit("drop-idle-dropout", "in inference", through("t, mask = Dropout(x)"), left="Tanh"),
    miss("drop-idle-dropout", "it may be training",
        graph("float[4] x, bool train",
            "r = Constant<value = float {0}>() y = Dropout(x, r, train)")),
    miss("drop-idle-dropout", "the mask is read",
        "(float[4] x) => (float[4] y, bool[4] m) { y, m = Dropout(x) }"),

    hit("drop-same-shape", "a Reshape",
        through("t = Reshape(x, s)", constants="int64[2] s = {0, 4}"), left="Tanh"),
    hit("drop-same-shape", "an Expand",
        through("t = Expand(x, s)", constants="int64[1] s = {4}"), left="Tanh"),
    miss("drop-same-shape", "the Expand broadcasts",
        through("t = Expand(x, s)", result="3,4", constants="int64[2] s = {3, 4}")),

    hit("drop-single-part", "a Concat of one part",
        through("t = Concat<axis = 0>(x)"), left="Tanh"),
    miss("drop-single-part", "a Sum of two parts", through("t = Sum(x, x)")),

    hit("drop-empty-parts", "an empty constant", EMPTY_PARTS, weights={"e": (0, 4)}, left="Tanh"),
    miss("drop-empty-parts", "no part is empty", EMPTY_PARTS, weights={"e": (1, 4)}),

    hit("drop-idle-transpose", "the axes stay in order",
        through("t = Transpose<perm = [0, 1]>(x)"), left="Tanh"),
    miss("drop-idle-transpose", "a square is transposed", through("t = Transpose(x)", "4,4")),

    hit("drop-empty-pad", "all pads are 0",
        through("t = Pad(x, p)"), weights={"p": np.array([0, 0, 0, 0])}, left="Tanh"),
    miss("drop-empty-pad", "the pads shift the data",
        through("t = Pad(x, p)"), weights={"p": np.array([0, 1, 0, -1])}),

    hit("drop-unit-pool", "a window of 1",
        through("t = AveragePool<kernel_shape = [1]>(x)", "N,2,4"), left="Tanh"),
    hit("drop-unit-pool", "a MaxPool of finite data", UNIT_MAX_POOL.replace("float", "int8", 1)),
    miss("drop-unit-pool", "the indices are read",
        graph("int8[1,1,3] x", "y, z = MaxPool<kernel_shape = [1]>(x)")),
    miss("drop-unit-pool", "it pads",
        graph("float[1,1,3] x", "y = AveragePool<kernel_shape = [1], pads = [1,1]>(x)"),
        runs=False),
    miss("drop-unit-pool", "a stride of 2",
        through("t = AveragePool<kernel_shape = [1], strides = [2]>(x)", "N,2,4", "N,2,2")),
    miss("drop-unit-pool", "a MaxPool changes what is not finite", UNIT_MAX_POOL),

    hit("drop-idle-resize", "scales of 1",
        IDLE_RESIZE, weights={"s": np.float32([1, 1])}, left="Tanh"),
    miss("drop-idle-resize", "tf_half_pixel_for_nn shifts",
        graph("float[1,1,4,4] x",
            """y = Resize<mode = "linear",
                coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, e, e, [1,1,4,4])"""),
        11, {"e": np.zeros(0, np.float32)}),
    miss("drop-idle-resize", "a scale that leaves the size as it is",
        IDLE_RESIZE, weights={"s": np.float32([1, 1.1])}),
    miss("drop-idle-resize", "an Upsample by a fraction",
        graph("int64[1,1,2,2] x", "y = Upsample<scales = [1.0, 1.0, 1.0, 1.2]>(x)"), 8,
        runs=False),
    miss("drop-idle-resize", "another size", graph("float[2,4] x", "y = Resize(x, , , [2,8])")),

    *(
        hit("drop-neutral-operand", f"{op} with {number}",
            through(f"t = {op}(x, c)"), weights={"c": np.full(4, number, np.float32)},
            left="Tanh")
        for op, number in [("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Pow", 1)]
    ),
    miss("drop-neutral-operand", "a tiny number",
        through("t = Add(x, c)", constants="float c = {1e-9}")),
    miss("drop-neutral-operand", "0 minus the data",
        through("t = Sub(c, x)", constants="float c = {0}")),
    miss("drop-neutral-operand", "the ones broadcast the data",
        through("t = Mul(x, c)", result="3,4"), weights={"c": np.ones((3, 4), np.float32)}),

    hit("drop-repeated-operand", "a Max of one value", through("t = Max(x, x)"), left="Tanh"),
    miss("drop-repeated-operand", "two values", through("n = Neg(x) t = Max(x, n)")),

    hit("drop-double-negation", "two Negs", through("n = Neg(x) t = Neg(n)"), left="Tanh"),
    miss("drop-double-negation", "an Abs comes first", through("n = Abs(x) t = Neg(n)")),

    hit("drop-settled-where", "the condition is all false",
        through("n = Neg(x) t = Where(c, n, x)"), weights={"c": np.zeros(4, bool)}, left="Tanh"),
    miss("drop-settled-where", "the other side broadcasts",
        graph("float[1] x, float[3] w", "c = Constant<value = bool {1}>() y = Where(c, x, w)")),
    miss("drop-settled-where", "one element is true",
        through("n = Neg(x) t = Where(c, n, x)"),
        weights={"c": np.array([False, False, False, True])}),

    hit("drop-zero-state", "a state of zeros",
        ZERO_STATE % 0, weights={"w": (1, 6, 3), "r": (1, 6, 2)}, left="GRU"),
    miss("drop-zero-state", "another fill",
        ZERO_STATE % 0.25, weights={"w": (1, 6, 3), "r": (1, 6, 2)}),
    miss("drop-zero-state", "there is no initial state",
        graph("float[T,N,3] x", "y = GRU<hidden_size = 2>(x, w, r)"),
        weights={"w": (1, 6, 3), "r": (1, 6, 2)}),

    hit("drop-full-gather", "every index in order",
        through("t = Gather<axis = 1>(x, i)"), weights={"i": np.arange(4)}, left="Tanh"),
    miss("drop-full-gather", "the indices run backwards",
        graph("float[4] x", "r = Range(3, -1, -1) y = Gather(x, r)"),
        skip=["fold-shapes", "fold-constants"]),
    miss("drop-full-gather", "two indices are swapped",
        through("t = Gather<axis = 1>(x, i)"), weights={"i": np.array([0, 1, 3, 2])}),
    miss("drop-full-gather", "the last indices are missing",
        graph("float[4] x", "y = Gather(x, [0,1])")),

    hit("drop-unit-reduction", "a mean over an axis of 1",
        through("t = ReduceMean<axes = [1]>(x)", "N,1"), left="Tanh"),
    miss("drop-unit-reduction", "the axis is dynamic",
        through("t = ReduceMean<axes = [0]>(x)", "N,1", "1,1")),
    miss("drop-unit-reduction", "a norm changes the sign",
        through("t = ReduceL2<axes = [1]>(x)", "N,1")),
]
# fmt: on


def test_training_dropout_stays():
    text = through("t = Dropout(x, r, on)", constants="float r = {0.5}, bool on = {1}")
    assert ops(onnxfold.simplify(parse(text)).model) == ["Dropout", "Tanh"]


def test_an_identity_that_an_output_needs_keeps_its_name():
    text = "(float[2] x) => (float[2] y) { [relay] y = Identity(x) }"
    assert [node.name for node in simplified(text).graph.node] == ["relay"]
