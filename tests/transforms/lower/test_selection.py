import numpy as np
from cases import hit, miss
from helpers import graph
from onnx.reference import ReferenceEvaluator
from transforms.lower.models import on_edges

BOOLEAN_CHOICE = "(bool[n] c, bool[n] a, bool[n] b) => (bool[n] y) { y = Where(c, a, b) }"
X = "float[2,4] x"


def guarded(choice):
    counts = {"i": np.int64([1, 0, -4, 5, 0, 7]), "j": np.int64([0, 0, -1, 1, 2, 3])}
    body = f"x = Cast<to = 1>(i) n = Cast<to = 1>(j) q = Div(x, n) {choice}"
    return {"text": graph("int64[N] i, int64[N] j", body), "feeds": [counts]}


# fmt: off
CASES = [
    hit("where-as-logic", "booleans", BOOLEAN_CHOICE, sizes=[(40,)], runner=ReferenceEvaluator),
    miss("where-as-logic", "the type is unknown",
        graph(f"{X}, bool[2,4] c", "a, b = vendor.Op(x) y = Where(c, a, b)"), runs=False),
    miss("where-as-logic", "floats",
        BOOLEAN_CHOICE.replace("bool[n]", "float[n]").replace("float", "bool", 1)),

    hit("select-by-products", "finite sides",
        graph("bool[N] c, int64[N] i", "f = Cast<to = 1>(i) y = Where(c, f, -7.0)")),
    hit("select-by-products", "integers", graph("bool[N] c, int64[N,1] i", "y = Where(c, i, -7)")),
    miss("select-by-products", "a side may be NaN",
        graph("bool[N] c, float[N] x", "y = Where(c, x, 0.0)")),
    miss("select-by-products", "booleans", BOOLEAN_CHOICE, runner=ReferenceEvaluator),

    hit("guard-the-divisor", "n > 0", **guarded("c = Greater(n, 0.0) y = Where(c, q, 0.0)")),
    hit("guard-the-divisor", "2 < n", **guarded("c = Less(2.0, n) y = Where(c, q, x)")),
    hit("guard-the-divisor", "n == 0", **guarded("c = Equal(n, 0.0) y = Where(c, 5.0, q)")),
    hit("guard-the-divisor", "the count is cast",
        **guarded("c = Greater(j, 0) y = Where(c, q, x)")),
    miss("guard-the-divisor", "n > -1", **guarded("c = Greater(n, -1.0) y = Where(c, q, 0.0)")),
    miss("guard-the-divisor", "a computed bound",
        **guarded("c = Greater(n, x) y = Where(c, q, x)")),
    miss("guard-the-divisor", "integers",
        graph("int64[N] i", "n = Add(i, 1) c = Equal(n, 0) q = Div(7, n) y = Where(c, 0, q)")),
    miss("guard-the-divisor", "another count is cast",
        **guarded("c = Greater(i, 0) y = Where(c, q, 0.0)")),
    miss("guard-the-divisor", "the divisor is no Cast",
        **guarded("c = Greater(j, 0) d = Add(n, -1.0) r = Div(x, d) y = Where(c, r, 0.0)")),
    miss("guard-the-divisor", "the Cast may give 0 for what is not",
        graph("int64[N] i", """d = Cast<to = 11>(i) n = Mul(d, tiny) f = Cast<to = 1>(n)
            c = Greater(n, zero) q = Div(1.0, f) y = Where(c, q, 0.0)"""),
        weights={"tiny": 1e-300, "zero": 0.0}),
    miss("guard-the-divisor", "n == 1", **guarded("c = Equal(n, 1.0) y = Where(c, 0.0, q)")),
    miss("guard-the-divisor", "the other side divides",
        **guarded("c = Greater(n, 0.0) y = Where(c, 0.0, q)")),
    miss("guard-the-divisor", "another value is tested",
        **guarded("c = Greater(x, 0.0) y = Where(c, q, 0.0)")),
    miss("guard-the-divisor", "there is no comparison",
        **guarded("c = Cast<to = 9>(i) y = Where(c, q, 0.0)")),
    miss("guard-the-divisor", "the other side may be infinite",
        **guarded("c = Greater(n, 0.0) e = Log(n) y = Where(c, q, e)")),
    miss("guard-the-divisor", "the divisor may be NaN",
        **on_edges("c = Greater(x, 0.0) q = Div(1.0, x) y = Where(c, q, 0.0)")),

    hit("select-by-gather", "NaN and infinities",
        **on_edges("c = Greater(x, 0.0) l = Log(x) y = Where(c, l, x)")),
    hit("select-by-gather", "each operand is broadcast",
        graph("bool[N,1,1] c, float[M,1] a, float[K] b", "y = Where(c, a, b)"),
        sizes=[(4, 2, 3), (0, 2, 3), (1, 1, 0)]),
    hit("select-by-gather", "one condition for all",
        graph("bool[1,1] c, float[N] x", "y = Where(c, x, 0.0)"), left={"GatherElements": 0}),

    hit("cast-by-comparison", "to booleans", **on_edges("y = Cast<to = 9>(x)", "bool")),
    hit("cast-by-comparison", "from booleans", graph("bool[N] c", "y = Cast<to = 1>(c)")),
    miss("cast-by-comparison", "between numbers", graph("int64[N] i", "y = Cast<to = 1>(i)")),
    miss("cast-by-comparison", "to strings", graph("bool[N] c", "y = Cast<to = 8>(c)"), runs=False),
]
# fmt: on
