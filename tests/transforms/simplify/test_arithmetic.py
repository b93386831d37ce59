import numpy as np
from cases import hit, miss
from helpers import END, graph

EXTREMES = [{"x": np.array([END, -END - 1, 0, 5]), "n": np.array([-END, 3, END, 7])}]


def integers(body, inputs="int64[4] x, int64[4] n"):
    return graph(inputs, body)


CASES = [
    hit("drop-idle-rounding", "an integer that was cast, plus 1",
        graph("int64[N] x", "f = Cast<to = 1>(x) g = Add(f, 1.0) y = Ceil(g)"), left="Cast Add"),
    hit("drop-idle-rounding", "two in a row", graph("float[N] x", "f = Floor(x) y = Round(f)")),
    miss("drop-idle-rounding", "a half is added",
         graph("int64[N] x", "f = Cast<to = 1>(x) g = Add(f, 0.5) y = Ceil(g)")),
    miss("drop-idle-rounding", "a float is cast",
         graph("double[N] x", "f = Cast<to = 1>(x) y = Floor(f)")),

    hit("merge-integer-steps", "three numbers",
        integers("a = Sub(x, 1) b = Add(a, 7) y = Sub(b, 4)", "int64[N] x"), left="Add"),
    hit("merge-integer-steps", "sums that wrap around",
        integers("a = Sub(x, 1) b = Mul(a, 2) c = Add(b, 4) d = Sub(n, 6) y = Sub(c, d)"),
        left="Mul Sub Add", feeds=EXTREMES),
    hit("merge-integer-steps", "the value is subtracted",
        integers("a = Add(x, 1) y = Sub(9, a)"), left="Sub", feeds=EXTREMES),
    hit("merge-integer-steps", "a size that went through a float",
        graph("float[N] x", """s = Shape(x) f = Cast<to = 1>(s) r = Sqrt(f) i = Cast<to = 7>(r)
              a = Sub(i, 1) b = Add(a, 7) y = Sub(b, 6)"""), left="Shape Cast Sqrt Cast"),
    miss("merge-integer-steps", "the first step is needed too",
         integers("z = Sub(x, 1) y = Add(z, 7)")),
    miss("merge-integer-steps", "the number would not fit",
         integers("a = Add(x, [END]) y = Add(a, [END])"), feeds=EXTREMES),
    miss("merge-integer-steps", "a number adds an axis",
         integers("a = Add(x, [1]) y = Add(a, 2)", "int64 x")),
    miss("merge-integer-steps", "two values are multiplied",
         integers("a = Add(x, 1) b = Mul(a, n) y = Add(b, 2)")),
    miss("merge-integer-steps", "they are floats",
         graph("float[N] x", "a = Add(x, 16777216.0) y = Sub(a, 16777216.0)")),
    miss("merge-integer-steps", "there are only numbers", graph("", "y = Add(2, a)"), 17,
         {"a": np.arange(1, dtype=np.int64)}),
    miss("merge-integer-steps", "they are sizes, whose chains are rebuilt as a whole",
         graph("float[N] x", "s = Shape(x) a = Add(s, 1) y = Add(a, 2)")),
]  # fmt: skip
