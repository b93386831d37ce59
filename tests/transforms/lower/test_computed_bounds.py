import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import AS_GIVEN


def filled_up(size="four", before="zero", mode="constant"):
    text = f"""(float[N,2] x) => (float[?,?] y) {{
        n = Shape<end = 1>(x)   rest = Sub({size}, n)
        pads = Concat<axis = 0>({before}, one, rest, one)
        y = Pad<mode = "{mode}">(x, pads, v) }}"""
    numbers = {"zero": [0], "one": [1], "four": [4]}
    return text, 17, {name: np.int64(each) for name, each in numbers.items()} | {"v": np.float32(7)}


def has_computed_operand(node):
    return node.op in ("Pad", "Slice") and not all(v.tensor or v.absent for v in node.inputs[1:])


def computed_bounds(rest):
    return f"""(float[4,5] x, int64[2] a, int64[2] b) => (float[?,?] y) {{
            y = Slice(x, a, b{rest}) }}"""


COMPUTED_BOUNDS_OPTIONS = {
    "weights": {"axes": np.int64([-1, 0]), "steps": np.int64([1, 2])},
    "feeds": [
        {"x": np.arange(20, dtype=np.float32).reshape(4, 5), "a": np.int64(a), "b": np.int64(b)}
        for a, b in [([1, 0], [3, 2]), ([-2, -9], [2**63 - 1, -1]), ([3, 1], [1, 9])]
    ],
    "illegal": has_computed_operand,
}

COMPUTED_BOUNDS_FIRST = """(float[{}] x) => (float[?] y)
    <int64[1] a = {{1}}, int64[1] b = {{4}}> {{ y = Slice(x, a, b) }}"""

X = "float[2,4] x"


# fmt: off
CASES = [
    hit("pad-then-trim", "up to a known size",
        *filled_up(before="zero"), illegal=has_computed_operand),
    hit("pad-then-trim", "with a constant pad in front",
        *filled_up(before="one"), illegal=has_computed_operand),
    miss("pad-then-trim", "axes",
        filled_up()[0].replace("pads, v)", "pads, v, axes)"), 18,
        filled_up()[2] | {"axes": np.int64([1, 0])}, illegal=has_computed_operand),
    miss("pad-then-trim", "the mode is edge",
        *filled_up(mode="edge"), illegal=has_computed_operand),
    miss("pad-then-trim", "the pad in front is computed",
        *filled_up(before="n"), illegal=has_computed_operand),
    miss("pad-then-trim", "a constant pad is not trimmed",
        "(float[2] x) => (float[4] y) <int64[2] pads = {1, 1}> { y = Pad(x, pads) }"),
    miss("pad-then-trim", "the pads of known sizes are constant",
        graph(X, "y = Pad(x, [0,1,0,1])"), **AS_GIVEN),
    miss("pad-then-trim", "axes on a dynamic size",
        graph("float[2,N] x",
            """n = Shape<start = 1>(x) m = Sub([5], n) p = Concat<axis = 0>([0,0], m, [0])
                y = Pad(x, p, , [1,0])"""), 18,
        illegal=lambda node: node.op == "Pad" and (not node.inputs[1].fact.as_tensor()),
        sizes=[(3, 2)]),

    hit("slice-by-mask", "computed bounds", computed_bounds(""), **COMPUTED_BOUNDS_OPTIONS),
    hit("slice-by-mask", "computed bounds with axes",
        computed_bounds(", axes"), **COMPUTED_BOUNDS_OPTIONS),
    hit("slice-by-mask", "constant bounds on a dynamic axis", COMPUTED_BOUNDS_FIRST.format("N")),
    miss("slice-by-mask", "a step of 2",
        computed_bounds(", axes, steps"), **COMPUTED_BOUNDS_OPTIONS),
    miss("slice-by-mask", "the result has a known size", COMPUTED_BOUNDS_FIRST.format(6)),
]
# fmt: on
