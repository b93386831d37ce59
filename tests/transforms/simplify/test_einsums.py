from cases import hit, miss
from helpers import graph


def einsum(equation, shape, weight, result="A,B,C", kind="float"):
    given = f"{kind}[{shape}] x" + (f", {kind}[{weight}] w" if isinstance(weight, str) else "")
    text = f'({given}) => ({kind}[{result}] y) {{ y = Einsum<equation = "{equation}">(x, w) }}'
    return text, 17, {} if isinstance(weight, str) else {"w": weight}


# fmt: off
CASES = [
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
]
# fmt: on
