from cases import hit, miss
from helpers import graph
from transforms.lower.models import at_input


def has_rank(rank, *ops):
    return lambda node: node.op in ops and len(node.inputs[0].fact.dims) == rank


VECTOR = "(float[N] x) => (float[N] y) { y = Softmax(x) }"
VECTOR_TIMES_MATRICES = "(float[4] x, float[N,4,3] w) => (float[N,3] y) { y = MatMul(x, w) }"


# fmt: off
CASES = [
    hit("vector-as-row", "a Softmax of a vector",
        VECTOR, illegal=has_rank(1, "Softmax"), left={"Softmax": 1}),
    miss("vector-as-row", "a matrix", VECTOR.replace("N", "N,2"), illegal=has_rank(2, "Softmax")),

    hit("reduce-scalar-as-vector", "a scalar",
        "(float x) => (float y) { y = ReduceL2(x) }", illegal=has_rank(0, "ReduceL2")),
    miss("reduce-scalar-as-vector", "a vector",
        "(float[3] x) => (float[1] y) { y = ReduceL2(x) }", illegal=has_rank(1, "ReduceL2")),

    hit("multiply-vector-as-row", "a vector times matrices",
        VECTOR_TIMES_MATRICES, illegal=has_rank(1, "MatMul")),
    miss("multiply-vector-as-row", "two vectors",
        VECTOR_TIMES_MATRICES.replace("N,4,3", "4").replace("[N,3]", "")),
    miss("multiply-vector-as-row", "a row times matrices",
        VECTOR_TIMES_MATRICES.replace("[4]", "[1,4]").replace("N,3", "N,1,3")),
    miss("multiply-vector-as-row", "a row times a weight",
        graph("float[1,4] x", "y = MatMul(x, w)"), weights={"w": (4, 2)}, **at_input("MatMul")),
    miss("multiply-vector-as-row", "a vector times itself",
        graph("float[4] x", "y = MatMul(x, x)"), **at_input("MatMul")),
]
# fmt: on
