import numpy as np
from cases import hit, miss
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
