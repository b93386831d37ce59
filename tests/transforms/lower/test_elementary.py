import math

import numpy as np
import pytest
from cases import hit, miss
from helpers import ops, parse, run, unverified
from onnx.reference import ReferenceEvaluator
from transforms.lower.models import on_edges, unary

# fmt: off
CASES = [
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

    hit("erf-by-tanh", "NaN and infinities", **on_edges("y = Erf(x)")),
    miss("erf-by-tanh", "float64", unary("Erf(x)", dtype="double"), runs=False),

    hit("tanh-by-sigmoid", "Tanh", **on_edges("y = Tanh(x)")),

    hit("hyperbolic-by-exp", "Cosh", **on_edges("y = Cosh(x)")),
    hit("hyperbolic-by-exp", "Sinh", **on_edges("y = Sinh(x)")),

    hit("cos-by-sin", "Cos", **on_edges("y = Cos(x)")),

    hit("tan-as-quotient", "Tan", **on_edges("y = Tan(x)")),

    hit("arc-by-atan", "Acos", **on_edges("y = Acos(x)")),
    hit("arc-by-atan", "Asin", **on_edges("y = Asin(x)")),

    hit("atan-by-series", "Atan", **on_edges("y = Atan(x)")),

    hit("area-by-log", "Acosh", **on_edges("y = Acosh(x)")),
    hit("area-by-log", "Asinh", **on_edges("y = Asinh(x)")),
    hit("area-by-log", "Atanh", **on_edges("y = Atanh(x)")),
]
# fmt: on


REFERENCES = {
    **{op: getattr(np, op.lower()) for op in ("Cosh", "Sinh", "Tanh")},
    **{
        op: getattr(np, f"arc{op[1:]}")
        for op in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh")
    },
    "Erf": np.vectorize(math.erf),
}


@pytest.mark.parametrize("op", REFERENCES)
def test_each_result_is_precise_however_small_or_large(op):
    sizes = np.float32([*np.geomspace(1e-30, 3e38, 4000), *np.linspace(0, 5, 2001), 89.3])
    x = np.concatenate([sizes, -sizes])
    result = unverified(parse(unary(f"{op}(x)", "n")), lower=[op]).model
    assert op not in ops(result)
    with np.errstate(all="ignore"):
        expected = REFERENCES[op](np.float64(x)).astype(np.float32)
    np.testing.assert_allclose(run(result, x=x)[0], expected, rtol=3e-6)
