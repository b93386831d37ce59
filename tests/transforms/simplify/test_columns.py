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
    hit("stacked-columns", "a lower rank broadcasts, and a view adds another axis",
        graph("float[N,3,2] x, float[3] w", """l = Gather<axis = 2>(x, 0) a = Neg(l) b = Abs(l)
              y = Unsqueeze(a, [2]) u = Unsqueeze(b, [2]) c = Sin(l) v = Unsqueeze(c, [2])
              e = Add(l, w) f = Unsqueeze(l, [0]) z = Sum(u, v) k = Add(e, f) y2 = Neg(k)""")
        .replace("(y, z)", "(y, z, y2)")),
    hit("stacked-columns", "scalars, of which one is a bound too",
        graph("float[2] x", """l = Gather(x, 0) a = Neg(l) b = Abs(l) c = Add(l, l) g = Abs(a)
              e = Clip(g, l) u = Unsqueeze(a, [0]) v = Unsqueeze(b, [0]) w = Unsqueeze(c, [0])
              y = Concat<axis = 0>(u, v, w) z = Neg(e)""")),
    hit("stacked-columns", "constant vectors cost nothing",
        boxes("a = Add(l, p) b = Sub(l, q)", "float[3,2] x"), 17, {"p": (3,), "q": (3,)}),
    hit("stacked-columns", "a vector of one element that is no constant",
        boxes("a = Add(l, w) b = Sub(r, a)", "float[N,2] x, float[1] w"), left={"Unsqueeze": 1}),
    miss("stacked-columns", "the index is computed",
         boxes("a = Neg(l) b = Abs(l)", "float[N,2] x, int64 i", "l = Gather<axis = 1>(x, i)")),
    miss("stacked-columns", "the indices are a vector",
         graph("float[4,2] x", """l = Gather<axis = 1>(x, [1,0]) a = Neg(l) b = Abs(l)
               y = Unsqueeze(a, [1]) z = Unsqueeze(b, [1])""")),
    miss("stacked-columns", "the Unsqueezes add other axes",
         graph("float[N,2] x", """l = Gather<axis = 1>(x, 0) a = Neg(l) b = Abs(l)
               y = Unsqueeze(a, [1]) z = Unsqueeze(b, [0])""")),
    miss("stacked-columns", "another op gives that shape",
         graph("float[3,2] x", """l = Gather<axis = 1>(x, 0) a = Neg(l) b = Abs(l)
               y = Unsqueeze(a, [1]) z = Einsum<equation = "i,jk->ik">(b, w)"""),
         17, {"w": (2, 1)}),
    miss("stacked-columns", "an Unsqueeze is kept",
         graph("float[N,2] x", """l = Gather<axis = 1>(x, 0) a = Neg(l) b = Abs(l)
               y = Unsqueeze(a, [1]) z = Unsqueeze(b, [1])"""), keep=["z"]),
]  # fmt: skip
