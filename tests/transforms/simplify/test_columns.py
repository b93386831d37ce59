import numpy as np
from cases import hit, miss
from helpers import graph

COLUMNS = "l = Gather<axis = 1>(x, 0) r = Gather<axis = 1>(x, 1)"
STACKED = "u = Unsqueeze(a, [1]) v = Unsqueeze(b, [-1]) y = Concat<axis = 1>(u, v)"


def boxes(body, inputs="float[N,2] x", columns=COLUMNS):
    return graph(inputs, f"{columns} {body} {STACKED}")


CASES = [
    hit("stacked-columns", "a centre and a width", boxes("a = Add(l, r) b = Sub(r, l)"),
        left="Split Add Sub Concat"),
    hit("stacked-columns", "a column is needed as it is too",
        boxes("a = Add(l, r) b = Sub(r, l) z = ReduceSum(l)"), left={"Unsqueeze": 0}),
    hit("stacked-columns", "another vector comes in",
        boxes("a = Add(l, w) b = Sub(r, a)", "float[N,2] x, float[N] w"), left={"Unsqueeze": 1}),
    hit("stacked-columns", "a number, bounds and a constant vector",
        boxes("m = Mul(l, s) a = Clip(m, 0.0, 1.0) b = Add(a, w)", "float[3,2] x, float s"), 17,
        {"w": (3,)}, left={"Unsqueeze": 0}),
    hit("stacked-columns", "the last column, counted from the end",
        boxes("a = Neg(l) b = Abs(l)", columns="l = Gather<axis = -1>(x, -1)")),
    miss("stacked-columns", "rows are gathered",
         boxes("a = Add(l, r) b = Sub(r, l)", "float[2,N] x", COLUMNS.replace("= 1>", "= 0>"))),
    miss("stacked-columns", "as many views would come as go",
         boxes("a = Add(l, p) b = Sub(a, q)", "float[N,2] x, float[N] p, float[N] q")),
    miss("stacked-columns", "nothing is gathered",
         boxes("t = Abs(x) a = Sin(t) b = Cos(t)", "float[N] x", "")),
    miss("stacked-columns", "an operand of a lower rank would meet another axis",
         graph("float[N,3,2] x", """l = Gather<axis = 2>(x, 0) a = Add(l, w) b = Mul(l, w)
               y = Unsqueeze(a, [2]) z = Unsqueeze(b, [2])"""), 17, {"w": np.float32([1, 2, 3])}),
]  # fmt: skip
