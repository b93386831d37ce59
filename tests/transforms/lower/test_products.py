import numpy as np
from cases import hit, miss
from helpers import graph
from onnx.reference import ReferenceEvaluator
from transforms.lower.models import at_input

INTEGER_PRODUCT = "({0}[N,2,3] x, {0}[{1}] w) => ({0}[{2}] y) {{ y = MatMul(x, w) }}".format


def einsum(equation, shapes, rank):
    names = [f"x{index}" for index in range(len(shapes))]
    inputs = ", ".join(
        (f"float[{shape}] {name}" for name, shape in zip(names, shapes, strict=True))
    )
    call = f"""Einsum<equation = "{equation}">({", ".join(names)})"""
    return f"({inputs}) => (float[{','.join('?' * rank)}] y) {{ y = {call} }}"


def summed_over(own, right):
    return f"""(float[2,{own},4] x, float[2,{right}] w) => (float[2,4] y) {{
        y = Einsum<equation = "bnd,bn->bd">(x, w) }}"""


def has_rank(rank, *ops):
    return lambda node: node.op in ops and len(node.inputs[0].fact.dims) == rank


VECTOR_TIMES_MATRICES = "(float[4] x, float[N,4,3] w) => (float[N,3] y) { y = MatMul(x, w) }"


# fmt: off
CASES = [
    hit("integer-product-as-sum", "int32 matrices",
        INTEGER_PRODUCT("int32", "3,4", "N,2,4"), left={"MatMul": 0}),
    miss("integer-product-as-sum", "a vector", INTEGER_PRODUCT("int32", "3", "N,2")),
    miss("integer-product-as-sum", "floats", INTEGER_PRODUCT("float", "3,4", "N,2,4")),

    hit("expand-einsum", "attention scores",
        einsum("bhqd,bhkd->bhqk", ["n,2,q,4", "n,2,k,4"], 4), left={"Einsum": 0}),
    hit("expand-einsum", "two summed axes and a transposed output",
        einsum("bqhd,hdo->obq", ["n,q,2,3", "2,3,5"], 3), left={"Einsum": 0}),
    hit("expand-einsum", "an ellipsis that broadcasts",
        einsum("...ij,...jk->...ki", ["n,1,2,3", "1,4,3,2"], 4), left={"Einsum": 0}),
    hit("expand-einsum", "an outer product", einsum("i,j->ji", ["n", "m"], 2), left={"Einsum": 0}),
    hit("expand-einsum", "three operands",
        einsum("ij,jk,kl->i", ["n,2", "2,3", "3,4"], 1), left={"Einsum": 0}),
    hit("expand-einsum", "the summed axis broadcasts",
        einsum("ij,ij->i", ["n,1", "n,3"], 1), left={"Einsum": 0}),
    hit("expand-einsum", "one operand and no output", einsum("ba", ["n,3"], 2), left={"Einsum": 0}),
    hit("expand-einsum", "both summed sizes may be 1",
        summed_over("N", "M"), sizes=[(3, 3), (3, 1), (1, 3)], left={"Expand": 2}),
    hit("expand-einsum", "one summed size may be 1",
        summed_over("3", "M"), sizes=[(3, 3), (3, 1), (1, 3)], left={"Expand": 1}),
    hit("expand-einsum", "known summed sizes",
        summed_over("3", "3"), sizes=[(3, 3), (3, 1), (1, 3)], left={"Expand": 0}),

    hit("gemm-as-matmul", "transA, alpha and beta",
        """(float[3,3] x) => (float[3,3] y) {
            y = Gemm<transA = 1, alpha = 2.0, beta = 0.5>(x, w, c) }""",
        weights={"w": (3, 3), "c": (3,), "n": np.float32([np.nan])}),
    hit("gemm-as-matmul", "transB and no bias",
        "(float[3,3] x) => (float[3,3] y) { y = Gemm<transB = 1>(x, w) }",
        weights={"w": (3, 3), "c": (3,), "n": np.float32([np.nan])}),
    hit("gemm-as-matmul", "a beta of 0 drops a NaN",
        "(float[3,3] x) => (float[3,3] y) { y = Gemm<beta = 0.0>(x, w, n) }",
        weights={"w": (3, 3), "c": (3,), "n": np.float32([np.nan])}),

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
    hit("gemm-as-matmul", "integers with a whole alpha",
        graph("int32[2,2] x", "y = Gemm<alpha = 2.0>(x, x)"), runner=ReferenceEvaluator),
    *(
        miss("gemm-as-matmul", f"integers with a fractional {name}",
            graph("int32[2,2] x", f"y = Gemm<{name} = 0.5>(x, x, x)"), runs=False)
        for name in ["alpha", "beta"]
    ),
    hit("expand-einsum", "one dynamic summed size needs no Expand",
        graph("float[2,N] x", 'y = Einsum<equation = "in,jn->ij">(x, x)'), left={"Expand": 0}),
    hit("expand-einsum", "a summed size that is never 1 needs no Expand",
        summed_over("M", "3"), sizes=[(3,), (1,)], left={"Expand": 1},
        illegal=lambda node: node.op == "Einsum"
        or (node.op == "Expand" and node.inputs[0].fact.rank == 2)),

    hit("expand-einsum", "a diagonal", einsum("ijii,j->ji", ["n,2,n,n", "2"], 2)),

    hit("matmul-as-gemm", "a batch of rows",
        graph("float[N,M,4] x, float[4,3] w", "y = MatMul(x, w)")),
    hit("matmul-as-gemm", "a vector, where Gemm needs a bias",
        graph("float[4] x, float[4,3] w", "y = MatMul(x, w)"), 9),
    miss("matmul-as-gemm", "several matrices", VECTOR_TIMES_MATRICES),

    hit("matmul-as-conv", "a batch of rows",
        graph("float[N,2,4] x", "y = MatMul(x, w)"), weights={"w": (4, 3)}),
    miss("matmul-as-conv", "a computed matrix", graph("float[4,4] x", "y = MatMul(x, x)")),
    miss("matmul-as-conv", "doubles",
        graph("double[2,4] x", "y = MatMul(x, w)"), weights={"w": np.ones((4, 3))}),
    miss("matmul-as-conv", "several matrices",
        graph("float[2,2,4] x", "y = MatMul(x, w)"), weights={"w": (2, 4, 3)}),

    hit("expand-determinant", "two rows", graph("float[2,2] x", "y = Det(x)")),
    hit("expand-determinant", "a batch with three rows", graph("float[N,3,3] x", "y = Det(x)")),
    miss("expand-determinant", "four rows", graph("float[4,4] x", "y = Det(x)")),

    hit("gemm-as-matmul", "only the last two axes are transposed",
        "(float[3,3,3] x) => (float[?,?,?] y) { y = Gemm<transA = 1>(x, w) }", 29, {"w": (3, 2)},
        runner=ReferenceEvaluator),
]
# fmt: on
