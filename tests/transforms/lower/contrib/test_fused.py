import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.contrib.models import TOKENS_OF_8, WEIGHTS, contrib_graph

X = "float[2,4] x"


# fmt: off
CASES = [
    hit("expand-contrib-gelu", "Gelu before opset 20",
        contrib_graph(TOKENS_OF_8, "y = ms.Gelu(x)"), 13, WEIGHTS, then=["expand-gelu"],
        left={"Gelu": 0}),
    hit("expand-contrib-gelu", "BiasGelu before opset 20",
        contrib_graph(TOKENS_OF_8, "y = ms.BiasGelu(x, v)"), 13, WEIGHTS, then=["expand-gelu"],
        left={"Gelu": 0}),
    hit("expand-contrib-gelu", "FastGelu before opset 20",
        contrib_graph(TOKENS_OF_8, "y = ms.FastGelu(x)"), 13, WEIGHTS, then=["expand-gelu"],
        left={"Gelu": 0}),
    hit("expand-contrib-gelu", "FastGelu with a bias before opset 20",
        contrib_graph(TOKENS_OF_8, "y = ms.FastGelu(x, v)"), 13, WEIGHTS, then=["expand-gelu"],
        left={"Gelu": 0}),
    hit("expand-contrib-gelu", "Gelu",
        contrib_graph(TOKENS_OF_8, "y = ms.Gelu(x)"), 20, WEIGHTS, then=["expand-gelu"],
        left={"Gelu": 1}),
    hit("expand-contrib-gelu", "BiasGelu",
        contrib_graph(TOKENS_OF_8, "y = ms.BiasGelu(x, v)"), 20, WEIGHTS, then=["expand-gelu"],
        left={"Gelu": 1}),
    hit("expand-contrib-gelu", "FastGelu",
        contrib_graph(TOKENS_OF_8, "y = ms.FastGelu(x)"), 20, WEIGHTS, then=["expand-gelu"],
        left={"Gelu": 1}),
    hit("expand-contrib-gelu", "FastGelu with a bias",
        contrib_graph(TOKENS_OF_8, "y = ms.FastGelu(x, v)"), 20, WEIGHTS, then=["expand-gelu"],
        left={"Gelu": 1}),

    hit("expand-quick-gelu", "the default alpha",
        contrib_graph(TOKENS_OF_8, "y = ms.QuickGelu(x)")),
    hit("expand-quick-gelu", "another alpha",
        contrib_graph(TOKENS_OF_8, "y = ms.QuickGelu<alpha = 1.0>(x)")),
    miss("expand-quick-gelu", "an input too many",
        graph(X, "y = com.microsoft.QuickGelu(x, x)"), runs=False),

    hit("standardize-trilu", "the defaults",
        contrib_graph(TOKENS_OF_8, "y = ms.Trilu(x)"), weights={"k": np.int64(1)}),
    hit("standardize-trilu", "a lower triangle with an offset",
        contrib_graph(TOKENS_OF_8, "y = ms.Trilu<upper = 0>(x, k)"), weights={"k": np.int64(1)}),

    hit("expand-fused-conv", "a Relu with pads and strides",
        contrib_graph(TOKENS_OF_8,
            'y = ms.FusedConv<activation = "Relu", pads = [1, 1], strides = [2]>(x, kernel)'),
        weights=WEIGHTS),
    hit("expand-fused-conv", "no activation",
        contrib_graph(TOKENS_OF_8, "y = ms.FusedConv<group = 1>(x, kernel)"), weights=WEIGHTS),
    hit("expand-fused-conv", "a Clip",
        contrib_graph(TOKENS_OF_8,
            'y = ms.FusedConv<activation = "Clip", activation_params = [0.5, 6.0]>(x, kernel)'),
        weights=WEIGHTS),
    hit("expand-fused-conv", "a HardSigmoid",
        contrib_graph(TOKENS_OF_8,
            """y = ms.FusedConv<activation = "HardSigmoid", activation_params = [0.1, 0.4]>(x,
                kernel)"""),
        weights=WEIGHTS),

    hit("expand-fused-gemm", "a LeakyRelu with every attribute",
        contrib_graph("float[8,2] x",
            """y = ms.FusedGemm<activation = "LeakyRelu", activation_alpha = 0.3, alpha = 2.0,
        beta = 1.0, transA = 1, transB = 0>(x, w, b)""", "float[?,?] y"), weights=WEIGHTS),
    miss("expand-fused-gemm", "an activation that ONNX lacks",
        contrib_graph("float[2,8] x",
            """y = ms.FusedGemm<activation = "ScaledTanh", activation_alpha = 1.0,
        activation_beta = 0.5, alpha = 1.0, beta = 1.0, transA = 0, transB = 0>(x, w, b)""",
            "float[?,?] y"), weights=WEIGHTS),
    miss("expand-fused-gemm", "an unknown activation",
        graph(X, 'y = com.microsoft.FusedGemm<activation = "Unheard", transB = 1>(x, x)'),
        runs=False),

    *(
        hit("expand-fused-matmul", attributes,
            contrib_graph("float[3,3,3] x, float[3,3,3] r",
                f"y = ms.FusedMatMul<{attributes}>(x, r)"))
        for attributes in ["alpha = 0.5", "transA = 1", "transB = 1",
            "transBatchA = 1, transA = 1"]
    ),
    hit("expand-fused-matmul", "fused matmul does not overflow before it scales",
        contrib_graph("float16[2,2] x", "y = ms.FusedMatMul<alpha = 0.125>(x, x)",
            "float16[2,2] y"), feeds=[{"x": np.full((2, 2), 300, np.float16)}]),
    hit("expand-fused-matmul", "float32 is scaled after the product",
        contrib_graph(X, "y = ms.FusedMatMul<alpha = 0.5, transB = 1>(x, x)", "float[2,2] y"),
        left="Transpose MatMul Mul"),
    hit("expand-fused-matmul", "a large alpha scales float16 after the product",
        contrib_graph("float16[2,2] x", "y = ms.FusedMatMul<alpha = 512.0>(x, x)",
            "float16[2,2] y"), left="MatMul Mul"),
]
# fmt: on
