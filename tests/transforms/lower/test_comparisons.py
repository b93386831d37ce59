from cases import hit, miss
from helpers import graph
from transforms.lower.models import EDGE_PAIRS, EDGES, binary, unary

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
            binary(op, "float", "bool"), feeds=EDGE_PAIRS)
        for op in ["GreaterOrEqual", "LessOrEqual"]
    ),

    hit("equal-by-order", "NaN and infinities",
        binary("Equal", "float", "bool"), feeds=EDGE_PAIRS),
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

    *(
        hit("swap-comparison", op,
            f"(int64[9] a, int64[9] b) => (bool[9] y) {{ y = {op}(a, b) }}", illegal=[op])
        for op in ["Less", "GreaterOrEqual"]
    ),

    hit("self-equality-as-nan-test", "a value equals itself", COMPARED.format("r")),
    miss("self-equality-as-nan-test", "two values", COMPARED.format("x")),

    hit("strict-comparison", "NaN and infinities",
        binary("Greater", result="bool"), feeds=EDGE_PAIRS),

    hit("equal-as-logic", "booleans", binary("Equal", "bool"), sizes=[(40,)]),
    miss("equal-as-logic", "floats", binary("Equal", result="bool")),

    hit("apply-de-morgan", "And", binary("And", "bool"), sizes=[(40,)], illegal=["And"]),
    hit("apply-de-morgan", "Or", binary("Or", "bool"), sizes=[(40,)], illegal=["Or"]),

    hit("logic-by-counting", "And", binary("And", "bool"), sizes=[(40,)], illegal=["And"]),
    hit("logic-by-counting", "Or", binary("Or", "bool"), sizes=[(40,)], illegal=["Or"]),
    hit("logic-by-counting", "Not", unary("Not(x)", dtype="bool")),
]
# fmt: on
