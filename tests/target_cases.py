"""Small models that each break one rule, for the static check and for the real runtimes."""

import numpy as np
from helpers import parse


def branching(otherwise, rank=2):
    shape = ",".join("?" * rank)
    return f"""(float[2,3] x, bool c) => (float[?,?] y) <int64[1] one = {{1}}> {{
        y = If(c) <then_branch = t() => (float[?,?] a) {{ a = Relu(x) }},
                   else_branch = e() => (float[{shape}] b) {{ b = {otherwise} }}> }}"""


def operand(op, size, rank=2):
    shape = ",".join("?" * rank)
    return f"""(float[2,3] x, int64[{size}] p) => (float[{shape}] y) <int64[1] n = {{0}}> {{
        y = {op} }}"""


PASSES_INPUT_ON = """(float[2] x, int64 n) => (float[2] y) <bool go = {1}> {
    y = Loop(n, go, x) <body = b(int64 i, bool c, float[2] v) => (bool d, float[2] v) {
        d = Identity(c) }> }"""
SCALAR_LIMITS = """(float[1,5,4] b, float[1,1,5] s) => (int64[?,3] y)
    <int64 most = {3}, float overlap = {0.5}> { y = NonMaxSuppression(b, s, most, overlap) }"""
WRAP = """(float[2,3] x) => (float[4,5] y) <int64[4] p = {1, 1, 1, 1}> {
    y = Pad<mode = "wrap">(x, p) }"""

# The model, and the sure blocker that each runtime has for it, if any.
CASES = {
    "equal-branches": (branching("Neg(x)"), None, None),
    "branch-sizes": (branching("Concat<axis = 0>(x, x)"), "if-sizes", None),
    "branch-ranks": (branching("Unsqueeze(x, one)", 3), "if-ranks", "if-ranks"),
    "pads": (operand("Pad(x, p)", 4), "computed-pads", None),
    "shape": (operand("Reshape(x, p)", 2), "shape-from-data", None),
    "reduce-axes": (operand("ReduceSum(x, p)", 1), "computed-axes", None),
    "new-axes": (operand("Unsqueeze(x, p)", 1, 3), "computed-axes", "computed-axes"),
    "top-k": (operand("TopK(x, p)", 1).replace("y =", "y, i ="), None, None),
    "loop": (PASSES_INPUT_ON, "missing-op", "loop-passes-input"),
    "limits": (SCALAR_LIMITS, "scalar-limits", None),
    "wrap": (WRAP, "pad-mode", "pad-mode"),
    "det": ("(float[2,2] x) => (float y) { y = Det(x) }", "missing-op", "missing-op"),
    "custom": ("(float[2] x) => (float[2] y) { y = vendor.Odd(x) }", "missing-op", "missing-op"),
}


def case(name, target):
    """The model, and the ids of its sure blockers."""
    text, tract, openvino = CASES[name]
    rule = {"tract": tract, "openvino": openvino}[target]
    return parse(text, 19 if name == "wrap" else 17), [rule] if rule else []


def empty_branch():
    return parse(branching("Identity(nothing)"), nothing=np.zeros((0, 3), np.float32))
