import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import unary


def has_rank(rank, *ops):
    return lambda node: node.op in ops and len(node.inputs[0].fact.dims) == rank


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
]
# fmt: on
