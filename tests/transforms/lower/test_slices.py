import numpy as np
from cases import hit, miss
from helpers import graph, ints
from transforms.lower.models import of_shape

from onnxfold._graph import operand_ints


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

STEPS = "(float[n,7] x) => (float[?,?] y) { y = Slice(x, s, e, a, t) }"


def steps_weights(start, end, step):
    return {"s": [1, start], "e": [9, end], "a": [0, -1], "t": [1, step]}


def having(attribute):
    return lambda node: node.attribute(attribute)


TWO_PARTS = "(float[n] x) => (float[?] a, float[?] b) { a, b = Split<num_outputs = 2>(x) }"
GIVEN_PARTS = "(float[5] x) => (float[?] a, float[?] b) { a, b = Split(x, s) }"


def has_several_axes(node):
    return node.op.startswith(("Slice", "Reduce")) and len(operand_ints(node, "axes")) > 1


MEAN = "y = ReduceMean<axes = [0, -1], keepdims = 0>(x)"
X = "float[2,4] x"


def is_not_on_a_row(node):
    return node.op in ("Concat", "Slice", "Split") and node.inputs[0].fact.rank == 3


# fmt: off
CASES = [
    hit("slice-by-mask", "computed bounds", computed_bounds(""), **COMPUTED_BOUNDS_OPTIONS),
    hit("slice-by-mask", "computed bounds with axes",
        computed_bounds(", axes"), **COMPUTED_BOUNDS_OPTIONS),
    hit("slice-by-mask", "constant bounds on a dynamic axis", COMPUTED_BOUNDS_FIRST.format("N")),
    miss("slice-by-mask", "a step of 2",
        computed_bounds(", axes, steps"), **COMPUTED_BOUNDS_OPTIONS),
    miss("slice-by-mask", "the result has a known size", COMPUTED_BOUNDS_FIRST.format(6)),

    hit("steps-as-gather", "a step of 2",
        STEPS, weights=steps_weights(1, 99, 2),
        illegal=lambda node: node.op == "Slice" and node.input(4)),
    hit("steps-as-gather", "backwards",
        STEPS, weights=steps_weights(-1, -99, -1),
        illegal=lambda node: node.op == "Slice" and node.input(4)),
    hit("steps-as-gather", "backwards from before the start",
        STEPS, weights=steps_weights(-99, -99, -2),
        illegal=lambda node: node.op == "Slice" and node.input(4)),
    miss("steps-as-gather", "no step",
        graph("float[N] x", "y = Slice(x, [1], [END])"), sizes=[(3, 2)]),
    miss("steps-as-gather", "runtimes disagree on a backward Slice to the end",
        graph("float[5] x", "y = Slice(x, [3], [END], [0], [-1])")),

    hit("spell-out-split", "num_outputs of a dynamic axis",
        TWO_PARTS, 18, illegal=having("num_outputs"), sizes=[(5,), (4,)]),
    miss("spell-out-split", "it has sizes already", GIVEN_PARTS, weights={"s": [1, 4]}),

    hit("split-as-slices", "given sizes", GIVEN_PARTS, weights={"s": [1, 4]}, left="Slice Slice"),
    miss("split-as-slices", "no sizes are given", TWO_PARTS, 18),

    hit("one-axis-at-a-time", "a Slice with steps",
        of_shape("y = Slice(x, a, b, c, d)"),
        weights=ints(a=[1, -1], b=[9, 0], c=[2, 1], d=[1, -2]), illegal=has_several_axes),
    hit("one-axis-at-a-time", "a ReduceMean", of_shape(MEAN, rank=1), illegal=has_several_axes),
    hit("one-axis-at-a-time", "a Slice of two axes",
        graph(X, "y = Slice(x, [1,1], [2,3], [0,1])"),
        illegal=lambda node: node.op == "Slice" and node.inputs[1].fact.size == 2),
    miss("one-axis-at-a-time", "a mean of integers would round twice",
        of_shape(MEAN, rank=1, kind="int32"), illegal=has_several_axes),
    miss("one-axis-at-a-time", "no axes are given", of_shape("y = ReduceMax(x)")),

    hit("first-axis-in-a-row", "a Concat",
        of_shape("y = Concat<axis = 0>(x, x)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    hit("first-axis-in-a-row", "a Split",
        of_shape("a, b = Split(x)  y = Sub(a, b)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    hit("first-axis-in-a-row", "a Slice",
        of_shape("y = Slice(x, back, nine, first)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    miss("first-axis-in-a-row", "a step of 2",
        of_shape("y = Slice(x, first, nine, first, two)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    miss("first-axis-in-a-row", "another axis",
        of_shape("y = Concat<axis = 1>(x, x)", "4,2,3"),
        weights=ints(back=[-3], nine=[9], first=[0], two=[2]), illegal=is_not_on_a_row),
    miss("first-axis-in-a-row", "a part is empty", graph(X, "y, z = Split(x, [0,2])")),
    hit("one-axis-at-a-time", "a Slice with no steps before opset 10",
        graph(X, "y = Slice<starts = [1,1], ends = [2,3], axes = [0,1]>(x)"), 9,
        illegal=has_several_axes, skip=["merge-slices"]),

    *(
        hit("steps-as-gather", f"{start}:{end}:{step} of a dynamic axis",
            graph("float[N] x", f"y = Slice(x, [{start}], [{end}], [0], [{step}])"),
            sizes=[(0,), (1,), (4,), (9,)])
        for start, end, step in [(1, "END", 2), (-3, -1, 3), (-1, -9, -1), (6, 1, -2), (-5, -7, -2)]
    ),
    miss("steps-as-gather", "backwards to the end of a dynamic axis",
        graph("float[N] x", "y = Slice(x, [3], [END], [0], [-1])")),
]
# fmt: on
