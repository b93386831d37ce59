import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import EDGE_PAIRS, binary, of_rank, on_edges, unary


def mixes(node):
    return node.op == "Pow" and len({value.fact.dtype for value in node.inputs}) > 1


# fmt: off
CASES = [
    hit("power-in-one-type", "an integer exponent",
        "(float[n] x) => (float[n] y) { y = Pow(x, e) }", weights={"e": 5}, illegal=mixes,
        left="Pow"),
    hit("power-in-one-type", "a float64 exponent",
        "(float[n] x) => (float[n] y) { y = Pow(x, e) }", weights={"e": 0.1}, illegal=mixes,
        left={"Cast": 2}),
    miss("power-in-one-type", "there is one type already", binary("Pow")),
    miss("power-in-one-type", "an integer base",
        "(int64[n] x) => (int64[n] y) { y = Pow(x, e) }", weights={"e": np.int32(5)},
        illegal=mixes),

    hit("power-as-products", "a cube",
        unary("Pow(x, 3.0)"), left="Mul Mul"),
    *(
        hit("power-as-products", f"the exponent {exponent}", **on_edges(f"y = Pow(x, {exponent})"))
        for exponent in [0.0, -1.0, 11.0, -2.0, 0.5, -0.5, 1.5]
    ),
    hit("power-as-products", "the root of what is not negative",
        **on_edges("a = Abs(x) y = Pow(a, 0.5)"), left="Abs Sqrt"),
    hit("power-as-products", "a square of integers", unary("Pow(x, 2)", dtype="int64")),
    miss("power-as-products", "a root of integers", unary("Pow(x, 0.5)", dtype="int64")),
    miss("power-as-products", "another fraction", unary("Pow(x, 2.3)")),
    miss("power-as-products", "too many factors", unary("Pow(x, 65.0)")),
    miss("power-as-products", "a computed exponent", binary("Pow")),
    miss("power-as-products", "the exponent adds an axis",
        of_rank("y = Pow(x, k)", rank=3), weights={"k": np.float32([[[3]]])}),

    hit("power-by-logarithm", "a computed exponent", binary("Pow"), feeds=EDGE_PAIRS),
    hit("power-by-logarithm", "a constant base", **on_edges("y = Pow(10.0, x)"), left="Mul Exp"),
    *(
        hit("power-by-logarithm", f"the base {base}", **on_edges(f"y = Pow({base}, x)"))
        for base in [0.0, 1.0, -1.0, -2.0]
    ),
    hit("power-by-logarithm", "a fraction", **on_edges("y = Pow(x, -0.75)"), left={"Where": 0}),
    hit("power-by-logarithm", "a large even exponent",
        unary("Pow(x, 33554432.0)", "n"), feeds=[{"x": np.float32([-1, -2, -0.5])}]),
    miss("power-by-logarithm", "integers", binary("Pow", "int64")),
    miss("power-by-logarithm", "the power is cast to integers",
        graph("float[N] x", "p = Pow(2.0, x) y = Cast<to = 7>(p)")),

    hit("root-as-power", "NaN and infinities", **on_edges("y = Sqrt(x)")),

    hit("power-as-products", "an inverse root of what is never 0",
        **on_edges("s = Sigmoid(x) a = Add(s, 1.0) y = Pow(a, -0.5)"), left={"Abs": 0}),
    miss("power-as-products", "an inverse square of integers", unary("Pow(x, -2)", dtype="int64"),
        runs=False),
    hit("power-by-logarithm", "the base is never 0, but may be infinite",
        **on_edges("a = Abs(x) e = Exp(a) z = Floor(x) y = Pow(e, z)")),
    hit("power-by-logarithm", "a finite exponent other than 0 needs no special cases",
        graph("int64[N] i", "f = Cast<to = 1>(i) a = Abs(f) y = Pow(a, 99.0)"), left={"Where": 0}),
]
# fmt: on
