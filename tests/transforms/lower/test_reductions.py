import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import fed, unary, with_extremes


def has_rank(rank, *ops):
    return lambda node: node.op in ops and len(node.inputs[0].fact.dims) == rank


def reduced(op, axes="0,2", x="float[3,N,5]", keepdims=0):
    return graph(f"{x} x", f"y = {op}<keepdims = {keepdims}>(x, [{axes}])"), 18


def running(op, x, attributes="exclusive = 0", axis=1):
    return graph(f"{x} x", f"y = {op}<{attributes}>(x, {axis})"), 26 if op == "CumProd" else 17


EXTREMES = with_extremes(fed("float[3,4,5] x")[0])
NO_AXES = graph("float[3] x", "y = %s<noop_with_empty_axes = 1>(x)")
BACKWARDS = "exclusive = 1, reverse = 1"
VECTOR = "(float[N] x) => (float[N] y) { y = Softmax(x) }"


# fmt: off
CASES = [
    hit("expand-reduction", "doubles are squared as doubles",
        graph("double[2] x", "y = ReduceL2(x)"), feeds=[{"x": np.array([3e30, 4e30])}]),
    hit("expand-reduction", "ReduceL1", unary("ReduceL1<axes = [-1]>(x)")),
    hit("expand-reduction", "ReduceL2", unary("ReduceL2<axes = [-1]>(x)")),
    hit("expand-reduction", "ReduceSumSquare", unary("ReduceSumSquare<axes = [-1]>(x)")),
    hit("expand-reduction", "ReduceLogSum", unary("ReduceLogSum<axes = [-1]>(x)")),

    hit("reduce-booleans-as-floats", "ReduceMax",
        unary("ReduceMax(x, k)", "n,2", "bool"), 20, {"k": [1]}),
    hit("reduce-booleans-as-floats", "ReduceMin",
        unary("ReduceMin(x, k)", "n,2", "bool"), 20, {"k": [1]}),
    miss("reduce-booleans-as-floats", "floats", unary("ReduceMax(x)")),

    hit("vector-as-row", "a Softmax of a vector",
        VECTOR, illegal=has_rank(1, "Softmax"), left={"Softmax": 1}),
    miss("vector-as-row", "a matrix", VECTOR.replace("N", "N,2"), illegal=has_rank(2, "Softmax")),

    hit("reduce-scalar-as-vector", "a scalar",
        "(float x) => (float y) { y = ReduceL2(x) }", illegal=has_rank(0, "ReduceL2")),
    miss("reduce-scalar-as-vector", "a vector",
        "(float[3] x) => (float[1] y) { y = ReduceL2(x) }", illegal=has_rank(1, "ReduceL2")),

    hit("expand-log-sum-exp", "large numbers and infinities", *reduced("ReduceLogSumExp", "2"),
        feeds=[{"x": np.float32([[[500] * 5, [-np.inf] * 5, [0, 1, -np.inf, 3, 4]]] * 3)}]),
    miss("expand-log-sum-exp", "integers", *reduced("ReduceLogSumExp", x="int32[3,2,2]")),

    hit("sum-by-mean", "two axes", *reduced("ReduceSum")),
    miss("sum-by-mean", "integers", *reduced("ReduceSum", x="int32[3,2,2]")),
    miss("sum-by-mean", "the axis may be empty", *reduced("ReduceSum", "1")),

    hit("mean-by-sum", "a dynamic axis, which may be empty",
        *reduced("ReduceMean", "1", keepdims=1), sizes=[(3,), (0,)]),
    miss("mean-by-sum", "no axes", NO_AXES % "ReduceMean", 18),

    hit("extreme-by-negating", "ReduceMin", *reduced("ReduceMin"), illegal=["ReduceMin"]),
    hit("extreme-by-negating", "ReduceMax", *reduced("ReduceMax"), illegal=["ReduceMax"]),
    miss("extreme-by-negating", "the least integer has no negative",
        *reduced("ReduceMin", x="int32[3,2,2]"), illegal=["ReduceMin"]),

    hit("reduce-by-global-pool", "a mean", *reduced("ReduceMean", x="float[3,4,5]")),
    hit("reduce-by-global-pool", "a maximum of finite numbers",
        graph("int32[3,4] i", "x = Cast<to = 1>(i) y = ReduceMax<axes = [1]>(x)")),
    miss("reduce-by-global-pool", "a maximum may be infinite",
        *reduced("ReduceMax", x="float[3,4,5]")),
    miss("reduce-by-global-pool", "doubles", *reduced("ReduceMean", x="double[3,4,5]")),
    miss("reduce-by-global-pool", "the data may be empty", *reduced("ReduceMean")),

    hit("sum-as-matmul", "two axes", *reduced("ReduceSum"), feeds=EXTREMES),
    hit("sum-as-matmul", "a dynamic axis",
        *reduced("ReduceSum", "1", keepdims=1), sizes=[(3,), (0,)]),
    miss("sum-as-matmul", "integers", *reduced("ReduceSum", x="int32[3,2,2]")),

    hit("reduce-by-halves", "a maximum", *reduced("ReduceMax", "1", "float[N,4]")),
    hit("reduce-by-halves", "a product along odd lengths",
        *reduced("ReduceProd", x="float[3,N,7]")),
    miss("reduce-by-halves", "a dynamic axis", *reduced("ReduceMin", "1")),

    hit("running-sum-as-matmul", "finite numbers",
        graph("int32[3,4] i", "x = Cast<to = 1>(i) y = CumSum(x, 0)"), left={"MatMul": 1}),
    hit("running-sum-as-matmul", "a dynamic axis with infinities",
        *running("CumSum", "float[3,N,5]", BACKWARDS), feeds=EXTREMES),
    hit("running-sum-as-matmul", "integers along a dynamic axis", *running("CumSum", "int64[N,M]")),
    miss("running-sum-as-matmul", "a known axis that may hold infinities",
        *running("CumSum", "float[N,5]")),

    hit("running-by-doubling", "a sum", *running("CumSum", "float[N,4]")),
    hit("running-by-doubling", "backwards, with infinities",
        *running("CumSum", "float[3,N,5]", BACKWARDS, 2), feeds=EXTREMES),
    hit("running-by-doubling", "a product along an axis with a bound",
        *running("CumProd", "float[2,N]", "exclusive = 1"), max_dim=12),
    miss("running-by-doubling", "the axis has no bound", *running("CumSum", "float[2,N]")),

    miss("sum-by-mean", "no axes", NO_AXES % "ReduceSum", 18),
    miss("expand-log-sum-exp", "no axes", NO_AXES % "ReduceLogSumExp", 18),
    hit("mean-by-sum", "the sum would overflow float16",
        *reduced("ReduceMean", "0", "float16[4]"), feeds=[{"x": np.float16([4e4] * 4)}],
        left="Cast ReduceSum Div Cast"),
    miss("running-sum-as-matmul", "integers along a known axis", *running("CumSum", "int32[N,5]")),
    miss("running-sum-as-matmul", "the triangle would be too large",
        graph("int32[2049] i", "x = Cast<to = 1>(i) y = CumSum(x, 0)")),

    hit("run-in-float32", "it is then doubled",
        graph("float16[5] x", "y = CumSum(x, 0)"), then=["running-by-doubling"], left={"Cast": 2}),
    miss("run-in-float32", "it is float32",
        graph("float[5] x", "y = CumSum(x, 0)"), then=["running-by-doubling"]),
]
# fmt: on
