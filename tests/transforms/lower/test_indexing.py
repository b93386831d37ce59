import numpy as np
from cases import hit, miss
from helpers import graph

DATA = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def having(attribute):
    return lambda node: attribute in node.attributes


def gather_nd(batch):
    return f"""(float[n,m,4] x, int64[n,k,2] i) => (float[{"?,?" if batch else "?,?,?"}] y) {{
        y = GatherND<batch_dims = {batch}>(x, i) }}"""


LAST_INDEX = "(int32[n,9] x) => (int64[n,1] y) { y = ArgMax<axis = 1, select_last_index = 1>(x) }"
SMALLEST = "(float[n,5] x) => (float[n,2] y, int64[n,2] i) { y, i = TopK<largest = 0>(x, k) }"
SMALLEST_GIVEN = {"weights": {"k": [2]}, "illegal": having("largest")}
STEPS = "(float[n,7] x) => (float[?,?] y) { y = Slice(x, s, e, a, t) }"


def steps_weights(start, end, step):
    return {"s": [1, start], "e": [9, end], "a": [0, -1], "t": [1, step]}


# fmt: off
CASES = [
    hit("gather-nd-as-gather", "no batch_dims",
        gather_nd(0), feeds=[{"x": DATA, "i": np.array([[[1, -1], [0, 2]], [[-2, 0], [1, 1]]])}]),
    hit("gather-nd-as-gather", "one batch axis",
        gather_nd(1), feeds=[{"x": DATA, "i": np.array([[[1, -1], [0, 2]], [[-2, 0], [1, 1]]])}]),

    hit("gather-elements-as-gather", "negative indices and a negative axis",
        """(float[n,m,4] x, int32[a,b,c] i) => (float[?,?,?] y) {
            y = GatherElements<axis = -2>(x, i) }""",
        feeds=[{"x": DATA, "i": np.int32([[[1, -1], [0, 2]], [[-3, 0], [1, 1]]])}]),

    hit("last-index-by-reversing", "select_last_index",
        LAST_INDEX, illegal=having("select_last_index")),
    miss("last-index-by-reversing", "the first index",
        LAST_INDEX.replace("x = 1", "x = 0"), illegal=having("select_last_index")),

    hit("smallest-by-negating", "largest = 0", SMALLEST, **SMALLEST_GIVEN),
    miss("smallest-by-negating", "the largest", SMALLEST.replace("= 0", "= 1"), **SMALLEST_GIVEN),
    miss("smallest-by-negating", "integers", SMALLEST.replace("float", "int32"), **SMALLEST_GIVEN),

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
]
# fmt: on
