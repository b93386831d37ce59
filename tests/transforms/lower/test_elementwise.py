import numpy as np
from cases import hit, miss
from helpers import graph
from onnx.reference import ReferenceEvaluator
from transforms.lower.models import unary

X = "float[2,4] x"
EDGES = np.array([np.nan, np.inf, -np.inf, 0, 0.5, 1.5, -0.5, -2.5, 0.49999997, 1], np.float32)
INTEGERS = {"a": np.array([7, -7, 7, -7, 6, 0]), "b": np.array([3, 3, -3, -3, -3, 5])}


def binary(call, dtype, result=None):
    return f"({dtype}[n] a, {dtype}[n] b) => ({result or dtype}[n] y) {{ y = {call}(a, b) }}"


COMPARISONS_FLOATS = [{"a": EDGES, "b": other} for other in (EDGES, EDGES[::-1].copy())]
BOOLEAN_CHOICE = "(bool[n] c, bool[n] a, bool[n] b) => (bool[n] y) { y = Where(c, a, b) }"


# fmt: off
CASES = [
    *(
        hit("negate-integer-comparison", op, binary(op, "int64", "bool"))
        for op in ["GreaterOrEqual", "LessOrEqual"]
    ),
    *(
        miss("negate-integer-comparison", f"{op} of floats, which may be NaN",
            binary(op, "float", "bool"))
        for op in ["GreaterOrEqual", "LessOrEqual"]
    ),

    *(
        hit("split-comparison", f"{op} on NaN and infinities",
            binary(op, "float", "bool"), feeds=COMPARISONS_FLOATS)
        for op in ["GreaterOrEqual", "LessOrEqual"]
    ),

    hit("equal-by-order", "NaN and infinities",
        binary("Equal", "float", "bool"), feeds=COMPARISONS_FLOATS),
    miss("equal-by-order", "a value is compared with itself", unary("Equal(x, x)", result="bool")),

    hit("nan-by-equality", "NaN and infinities",
        unary("IsNaN(x)", "n", result="bool"), feeds=[{"x": EDGES}]),

    hit("nan-by-order", "NaN and infinities",
        unary("IsNaN(x)", "n", result="bool"), feeds=[{"x": EDGES}]),

    hit("infinity-by-order", "both signs",
        unary("IsInf(x)", "n", result="bool"), feeds=[{"x": EDGES}]),
    hit("infinity-by-order", "only negative",
        unary("IsInf<detect_positive = 0>(x)", "n", result="bool"), feeds=[{"x": EDGES}]),
    hit("infinity-by-order", "only positive",
        unary("IsInf<detect_negative = 0>(x)", "n", result="bool"), feeds=[{"x": EDGES}]),
    miss("infinity-by-order", "bfloat16", graph("bfloat16[2] x", "y = IsInf(x)"), 20, runs=False),

    hit("expand-xor", "booleans", binary("Xor", "bool")),

    hit("where-as-logic", "booleans", BOOLEAN_CHOICE, sizes=[(40,)], runner=ReferenceEvaluator),
    miss("where-as-logic", "the type is unknown",
        graph(f"{X}, bool[2,4] c", "a, b = vendor.Op(x) y = Where(c, a, b)"), runs=False),
    miss("where-as-logic", "floats",
        BOOLEAN_CHOICE.replace("bool[n]", "float[n]").replace("float", "bool", 1)),

    hit("expand-sign", "NaN and infinities", unary("Sign(x)", "n"), feeds=[{"x": EDGES}]),

    hit("expand-round", "ties and infinities", unary("Round(x)", "n"), feeds=[{"x": EDGES}]),

    hit("expand-integer-mod", "the sign of the divisor",
        binary("Mod<fmod = 0>", "int64"), feeds=[INTEGERS]),
    hit("expand-integer-mod", "the sign of the dividend",
        binary("Mod<fmod = 1>", "int64"), feeds=[INTEGERS]),
    miss("expand-integer-mod", "floats", binary("Mod<fmod = 1>", "float")),

    hit("sum-as-additions", "a Mean", binary("Mean", "float")),

    hit("clip-as-extremes", "limits as attributes", unary("Clip<min = -1.0, max = 0.5>(x)"), 10),

    hit("integer-extreme-as-where", "Max", binary("Max", "int64"), feeds=[INTEGERS]),
    hit("integer-extreme-as-where", "Min", binary("Min", "int64"), feeds=[INTEGERS]),
    miss("integer-extreme-as-where", "floats", binary("Max", "float")),
]
# fmt: on
