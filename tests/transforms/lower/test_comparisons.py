import numpy as np
from cases import hit, miss
from helpers import graph
from onnx.reference import ReferenceEvaluator
from transforms.lower.models import unary


def binary(call, dtype, result=None):
    return f"({dtype}[n] a, {dtype}[n] b) => ({result or dtype}[n] y) {{ y = {call}(a, b) }}"


EDGES = np.array([np.nan, np.inf, -np.inf, 0, 0.5, 1.5, -0.5, -2.5, 0.49999997, 1], np.float32)
COMPARISONS_FLOATS = [{"a": EDGES, "b": other} for other in (EDGES, EDGES[::-1].copy())]
BOOLEAN_CHOICE = "(bool[n] c, bool[n] a, bool[n] b) => (bool[n] y) { y = Where(c, a, b) }"
X = "float[2,4] x"
COMPARED = "(float[9] x) => (bool[9] y) {{ r = Sqrt(x)   y = Equal(r, {}) }}"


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

    *(
        hit("swap-comparison", op,
            f"(int64[9] a, int64[9] b) => (bool[9] y) {{ y = {op}(a, b) }}", illegal=[op])
        for op in ["Less", "GreaterOrEqual"]
    ),

    hit("self-equality-as-nan-test", "a value equals itself", COMPARED.format("r")),
    miss("self-equality-as-nan-test", "two values", COMPARED.format("x")),
]
# fmt: on
