import numpy as np
from cases import hit, miss
from helpers import graph

from onnxfold._graph import dtypes

INF = np.float32(np.inf)
NUMBERS = {"zero": np.float32(0), "one": np.float32(1), "low": -INF, "high": INF}


def has_bool(node):
    return any(each.fact.dtype == dtypes.BOOL for each in (*node.inputs, *node.outputs))


BY_NAN = "n = IsNaN(p)"
BY_BIAS = "r = ReduceMax<axes = [-1]>(bias)  n = Equal(r, low)"


def zeroed_rows(test=BY_NAN, fill="zero", axis=-1, scores="Gather(w, i)", bias=""):
    text = f"""(int64[1,3] i, float[1,3,3] q, float[3,3] m) => (float[?,?,?] y) {{
        o = Cast<to = 9>(m)  bias = {bias or "Where(o, one, low)"}  s = {scores}
        t = Add(s, bias)  p = Softmax<axis = {axis}>(t)  {test}  y = Where(n, {fill}, p) }}"""
    masks = np.float32(
        [[[1, 0, 1], [0, 0, 0], [1, 1, 1]], [[1, INF, 0], [np.nan, 1, 1], [-INF] * 3]]
    )
    queries = np.float32([[np.eye(3)], [[[0, -INF, 1], [np.nan, 0, 0], [0, INF, 0]]]])
    feeds = [{"i": np.int64([[2, 0, -1]]), "q": q, "m": m} for q in queries for m in masks]
    return {"text": text, "weights": NUMBERS | {"w": (3, 3)}, "illegal": has_bool, "feeds": feeds}


X = "float[2,4] x"
INFINITY = {"shut": np.float32(-np.inf)}


def guarded_rows(kind, zero):
    body = "p = Softmax(x) n = IsNaN(p) y = Where(n, zero, p)"
    return {"text": graph(f"{kind}[2,4] x", body), "weights": {"zero": zero}}


# fmt: off
CASES = [
    hit("guard-rows-before-softmax", "rows found by IsNaN", **zeroed_rows(BY_NAN)),
    hit("guard-rows-before-softmax", "rows found by their bias", **zeroed_rows(BY_BIAS)),
    miss("guard-rows-before-softmax", "the scores may be NaN", **zeroed_rows(scores="Neg(q)")),
    miss("guard-rows-before-softmax", "the bias may be NaN", **zeroed_rows(bias="Neg(m)")),
    miss("guard-rows-before-softmax", "a fill other than 0", **zeroed_rows(fill="one")),
    miss("guard-rows-before-softmax", "the Softmax is over an inner axis", **zeroed_rows(axis=1)),
    miss("guard-rows-before-softmax", "the IsNaN is of another value",
        **zeroed_rows(test="n = IsNaN(q)")),
    miss("guard-rows-before-softmax", "the test is a Less", **zeroed_rows(test="n = Less(p, q)")),
    miss("guard-rows-before-softmax", "the bias is compared with 0",
        **zeroed_rows(test=BY_BIAS.replace("low", "zero"))),
    miss("guard-rows-before-softmax", "the maximum is of another value",
        **zeroed_rows(test=BY_BIAS.replace("(bias)", "(q)"))),
    miss("guard-rows-before-softmax", "the maximum is along another axis",
        **zeroed_rows(test=BY_BIAS.replace("-1", "0"))),
    miss("guard-rows-before-softmax", "a minimum of the bias",
        **zeroed_rows(test=BY_BIAS.replace("Max", "Min"))),
    miss("guard-rows-before-softmax", "a Sqrt in place of the Softmax",
        graph(X, "p = Sqrt(x) n = IsNaN(p) y = Where(n, 0.0, p)")),
    miss("guard-rows-before-softmax", "the scores have no bias",
        graph(f"{X}, float[2,4] k",
            "p = Softmax(x) m = ReduceMax<axes = [1]>(k) n = Equal(m, shut) y = Where(n, 0.0, p)"),
        weights=INFINITY),
    miss("guard-rows-before-softmax", "the zero adds an axis",
        **guarded_rows("float", np.zeros((1, 1, 1), np.float32))),
    miss("guard-rows-before-softmax", "float64", **guarded_rows("double", np.float64(0))),

    hit("zero-nan-rows-by-shrink", "scores that may be NaN", **zeroed_rows(scores="Neg(q)")),
    hit("zero-nan-rows-by-shrink", "a bias that may be NaN", **zeroed_rows(bias="Neg(m)")),
    miss("zero-nan-rows-by-shrink", "rows of any scores are found by their bias",
        **zeroed_rows(BY_BIAS, scores="Neg(q)")),
    miss("zero-nan-rows-by-shrink", "rows of any bias are found by that bias",
        **zeroed_rows(BY_BIAS, bias="Neg(m)")),
]
# fmt: on
