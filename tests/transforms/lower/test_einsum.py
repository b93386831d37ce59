from cases import hit, miss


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


# fmt: off
CASES = [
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
    miss("expand-einsum", "a diagonal stays an einsum",
        '(float[3,3] x) => (float[3] y) { y = Einsum<equation = "ii->i">(x) }'),
]
# fmt: on
