import numpy as np
from cases import hit, miss

COMPARED = "(float[9] x) => (bool[9] y) {{ r = Sqrt(x)   y = Equal(r, {}) }}"


# fmt: off
CASES = [
    *(
        hit("swap-comparison", op,
            f"(int64[9] a, int64[9] b) => (bool[9] y) {{ y = {op}(a, b) }}", illegal=[op])
        for op in ["Less", "GreaterOrEqual"]
    ),

    hit("self-equality-as-nan-test", "a value equals itself", COMPARED.format("r")),
    miss("self-equality-as-nan-test", "two values", COMPARED.format("x")),

    hit("gemm-as-matmul", "transA, alpha and beta",
        """(float[3,3] x) => (float[3,3] y) {
            y = Gemm<transA = 1, alpha = 2.0, beta = 0.5>(x, w, c) }""",
        weights={"w": (3, 3), "c": (3,), "n": np.float32([np.nan])}),
    hit("gemm-as-matmul", "transB and no bias",
        "(float[3,3] x) => (float[3,3] y) { y = Gemm<transB = 1>(x, w) }",
        weights={"w": (3, 3), "c": (3,), "n": np.float32([np.nan])}),
    hit("gemm-as-matmul", "a beta of 0 drops a NaN",
        "(float[3,3] x) => (float[3,3] y) { y = Gemm<beta = 0.0>(x, w, n) }",
        weights={"w": (3, 3), "c": (3,), "n": np.float32([np.nan])}),
]
# fmt: on
