import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import EDGE_PAIRS, EDGES, binary, of_rank, on, on_edges, unary

INTEGERS = {"a": np.array([7, -7, 7, -7, 6, 0]), "b": np.array([3, 3, -3, -3, -3, 5])}


# fmt: off
CASES = [
    hit("expand-sign", "NaN and infinities", unary("Sign(x)", "n"), feeds=[{"x": EDGES}]),

    hit("expand-round", "ties and infinities", unary("Round(x)", "n"), feeds=[{"x": EDGES}]),

    hit("expand-integer-mod", "the sign of the divisor",
        binary("Mod<fmod = 0>", "int64"), feeds=[INTEGERS]),
    hit("expand-integer-mod", "the sign of the dividend",
        binary("Mod<fmod = 1>", "int64"), feeds=[INTEGERS]),
    miss("expand-integer-mod", "floats", binary("Mod<fmod = 1>", "float")),

    hit("sum-as-additions", "a Mean", binary("Mean", "float")),

    hit("clip-as-extremes", "limits as attributes", unary("Clip<min = -1.0, max = 0.5>(x)"), 10),
    hit("clip-as-extremes", "a computed bound and an infinite one",
        graph("float[N] x, float low", "y = Clip(x, low, high)"),
        weights={"high": np.float32(np.inf)}, left="Max"),

    hit("extreme-as-where", "Max", binary("Max", "int64"), feeds=[INTEGERS]),
    hit("extreme-as-where", "Min", binary("Min", "int64"), feeds=[INTEGERS]),
    hit("extreme-as-where", "NaN and infinities", binary("Max"), feeds=EDGE_PAIRS),

    hit("extremes-in-pairs", "extremes are taken in pairs",
        of_rank("y = Min(x, a, b)"), weights={"a": (3,), "b": (2, 1)},
        illegal=lambda n: len(n.inputs) > 2),

    hit("subtract-by-adding", "NaN and infinities", binary("Sub"), feeds=EDGE_PAIRS),
    hit("subtract-by-adding", "a constant", unary("Sub(x, 3.0)"), left="Add"),
    hit("subtract-by-adding", "unsigned integers wrap around", binary("Sub", "uint32")),

    hit("negate-by-product", "floats", **on_edges("y = Neg(x)"), left="Mul"),
    hit("negate-by-product", "integers", unary("Neg(x)", dtype="int64"), left="Mul"),

    hit("negate-by-subtracting", "zeros change their sign",
        **on_edges("n = Neg(x) y = Reciprocal(n)")),

    hit("divide-by-product", "a constant", **on_edges("y = Div(x, 7.0)"), left="Mul"),
    hit("divide-by-product", "1 over a value", **on_edges("y = Div(1.0, x)"), left="Reciprocal"),
    hit("divide-by-product", "a divisor that is far from 0",
        **on_edges("a = Abs(x) d = Add(a, 1.0) y = Div(x, d)")),
    hit("divide-by-product", "a power of two before a Floor",
        **on_edges("d = Div(x, 4.0) y = Floor(d)")),
    miss("divide-by-product", "a Floor follows",
        **on_edges("d = Div(x, 41.0) s = Add(d, 1.0) y = Floor(s)")),
    miss("divide-by-product", "the divisor may be tiny", binary("Div")),
    miss("divide-by-product", "the constant is tiny",
        unary("Div(x, k)"), weights={"k": np.float32(1e-40)}),
    miss("divide-by-product", "integers", unary("Div(x, 2)", dtype="int64")),

    hit("reciprocal-as-quotient", "NaN and infinities", **on_edges("y = Reciprocal(x)")),

    hit("reciprocal-as-power", "NaN and infinities", **on_edges("y = Reciprocal(x)")),

    hit("abs-as-maximum", "NaN and infinities", **on_edges("y = Abs(x)")),
    hit("abs-as-maximum", "unsigned integers", **on(np.uint32([[0, 1, 2]] * 2), "y = Abs(x)",
        "uint32[2,3]")),

    hit("abs-by-relu", "NaN and infinities", **on_edges("y = Abs(x)")),
    miss("abs-by-relu", "integers", unary("Abs(x)", dtype="int32")),

    hit("sign-by-clipping", "NaN and infinities", **on_edges("y = Sign(x)")),
    hit("sign-by-clipping", "the smallest floats",
        unary("Sign(x)", "n"), feeds=[{"x": np.float32([1e-45, -1e-45, 2e-38])}]),
    hit("sign-by-clipping", "integers",
        unary("Sign(x)", "n", "int64"), feeds=[{"x": INTEGERS["a"]}]),

    *(
        hit("round-the-other-way", op, **on_edges(f"y = {op}(x)"), illegal=[op])
        for op in ["Ceil", "Floor"]
    ),

    hit("floor-by-cast", "beyond the range of integers",
        unary("Floor(x)", "n"), feeds=[{"x": EDGES}, {"x": np.float32([3e9, -3e9])}]),

    *(
        hit("mod-by-floor", f"by {divisor}", **on_edges(f"y = Mod<fmod = 1>(x, {divisor})"))
        for divisor in [1.0, 2.0]
    ),
    miss("mod-by-floor", "the quotient would be rounded", unary("Mod<fmod = 1>(x, 3.0)")),
    miss("mod-by-floor", "the quotient may overflow", unary("Mod<fmod = 1>(x, 0.5)")),
    miss("mod-by-floor", "integers", unary("Mod(x, 2)", dtype="int64")),

    hit("extreme-as-clip", "a Max with 0", **on_edges("y = Max(x, 0.0)"), left="Relu"),
    hit("extreme-as-clip", "a Max", **on_edges("y = Max(1.0, x)"), left="Clip"),
    hit("extreme-as-clip", "a Min", **on_edges("y = Min(x, 0.0)"), left="Clip"),
    miss("extreme-as-clip", "two tensors", binary("Max")),
    miss("extreme-as-clip", "integers", unary("Max(x, 1)", dtype="int64")),
    miss("extreme-as-clip", "NaN", unary("Max(x, k)"), weights={"k": np.float32(np.nan)}),

    *(
        hit("mirror-extreme", op, binary(op), feeds=EDGE_PAIRS, illegal=[op])
        for op in ["Max", "Min"]
    ),
    miss("mirror-extreme", "integers", binary("Min", "int64"), illegal=["Min"]),
]
# fmt: on
