import numpy as np
from cases import hit, miss
from helpers import graph


def ranging(kind, step="d"):
    inputs = f"{kind} a, {kind} b" + (f", {kind} d" if step == "d" else "")
    return graph(inputs, f"y = Range(a, b, {step})")


def between(dtype, *bounds):
    return [dict(zip("abd", (np.array(n, dtype) for n in each), strict=False)) for each in bounds]


WHOLE = between(np.int64, (0, 7), (6, -1), (2, 2), (1, 7))
ALONG_AN_AXIS = graph("float[N] x", "s = Shape(x) n = Gather(s, 0) y = Range(0, n, 2)")


# fmt: off
CASES = [
    hit("range-as-slice", "a size with a bound", ALONG_AN_AXIS, max_dim=12),
    miss("range-as-slice", "the size has no bound", ALONG_AN_AXIS),

    hit("range-as-nonzero", "upwards", ranging("int64", 3), feeds=WHOLE),
    hit("range-as-nonzero", "downwards", ranging("int64", -2), feeds=WHOLE),
    hit("range-as-nonzero", "floats whose quotient rounds to a whole number",
        ranging("float"), feeds=between(np.float32, (0, 0.3, 0.1), (0, 1, 0.1), (5, 1, -1.5))),

    hit("range-as-running-sum", "halves",
        ranging("float", 0.5), feeds=between(np.float32, (0, 2), (1, 2.2), (3, 1))),
    hit("range-as-running-sum", "a computed step", ranging("int32"),
        feeds=between(np.int32, (0, 7, 2), (7, 0, -3), (0, 6, 3), (0, 1, -2), (1, 0, 2))),

    hit("eye-by-equality", "dynamic sizes", graph("float[N,M] x", "y = EyeLike<k = -1>(x)")),
    hit("eye-by-equality", "another type", graph("float[N,3] x", "y = EyeLike<dtype = 7>(x)")),

    hit("one-hot-by-equality", "indices that are negative or out of range",
        graph("int64[2,3] i", "y = OneHot<axis = 1>(i, 3, [2.0,5.0])"),
        feeds=[{"i": np.array([[0, -1, 3], [-4, -3, 2]])}]),
    hit("one-hot-by-equality", "floats, and a computed depth",
        graph("float[3] i, float d", "y = OneHot(i, d, [0.0,1.0])"),
        feeds=[{"i": np.float32([0, 1.5, -2]), "d": np.array(4, np.float32)}]),

    hit("range-as-running-sum", "a constant step that is no power of two",
        ranging("float", 0.1), feeds=between(np.float32, (0, 0.3), (0, 0.5), (0, 0.7), (0, 1.1))),
    hit("range-as-running-sum", "integers that float32 cannot hold",
        ranging("int64", 1), feeds=between(np.int64, (2**40, 2**40 + 3))),
    hit("range-as-running-sum", "doubles that float32 cannot hold",
        ranging("double"), feeds=between(np.float64, (1e12, 1e12 + 3, 1))),
]
# fmt: on
