import numpy as np
from cases import hit, miss
from onnx.reference import ReferenceEvaluator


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
    miss("power-in-one-type", "an integer base",
        "(int64[n] x) => (int64[n] y) { y = Pow(x, e) }", weights={"e": np.int32(5)},
        illegal=mixes),

    *(
        hit("expand-expm1", f"precise at {x}",
            "(float[1] x) => (float[1] y) { y = Expm1(x) }", 29, feeds=[{"x": np.float32([x])}],
            runner=ReferenceEvaluator)
        for x in [1e-10, -1e-5, 3, -1, np.inf]
    ),

    *(
        hit("expand-log1p", f"precise at {x}",
            "(float[1] x) => (float[1] y) { y = Log1p(x) }", 29, feeds=[{"x": np.float32([x])}],
            runner=ReferenceEvaluator)
        for x in [1e-10, -1e-5, 3, -1, np.inf]
    ),
]
# fmt: on
