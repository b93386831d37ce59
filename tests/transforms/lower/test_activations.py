import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import EDGES, on_edges, unary

# fmt: off
CASES = [
    hit("expand-gelu", "by Erf", unary("Gelu(x)"), 20),
    hit("expand-gelu", "by Tanh", unary('Gelu<approximate = "tanh">(x)'), 20),

    hit("expand-hard-swish", "the only form", unary("HardSwish(x)"), left="HardSigmoid Mul"),

    hit("expand-hard-sigmoid", "limits as attributes", unary("HardSigmoid(x)"), 9),
    hit("expand-hard-sigmoid", "an alpha and a beta",
        unary("HardSigmoid<alpha = 0.7, beta = 0.1>(x)")),

    hit("expand-mish", "the only form", unary("Mish(x)"), 18),

    hit("expand-swish", "with an alpha", unary("Swish<alpha = 1.7>(x)"), 24),

    hit("expand-softplus", "large numbers do not overflow",
        unary("Softplus(x)", "n"), feeds=[{"x": np.float32([200, -200, 1])}]),

    hit("expand-softsign", "the only form", unary("Softsign(x)")),

    hit("expand-exponential-unit", "Elu", unary("Elu<alpha = 2.0>(x)")),
    hit("expand-exponential-unit", "Selu", unary("Selu(x)")),
    hit("expand-exponential-unit", "Celu", unary("Celu<alpha = 3.0>(x)")),

    hit("expand-leaky-relu", "a slope above 1", unary("LeakyRelu<alpha = 3.0>(x)")),
    hit("expand-leaky-relu", "a PRelu", unary("PRelu(x, slope)"), weights={"slope": (4,)}),

    hit("relu-as-maximum", "the only form", unary("Relu(x)")),

    hit("expand-thresholded-relu", "NaN and infinities",
        unary("ThresholdedRelu(x)", "n"), feeds=[{"x": EDGES}]),

    hit("expand-shrink", "NaN and infinities",
        unary("Shrink<bias = 1.0>(x)", "n"), feeds=[{"x": EDGES}]),
    miss("expand-shrink", "integers", unary("Shrink<bias = 0.5>(x)", dtype="int32")),

    *(
        hit("expand-log-softmax", f"an inner axis at opset {opset}",
            unary("LogSoftmax<axis = 1>(x)", "n,3,4"), opset)
        for opset in [11, 13]
    ),

    hit("dropout-as-identity", "the mask is read", graph("float[N,2] x", "y, z = Dropout(x)")),
    miss("dropout-as-identity", "opset 11", graph("float[2] x", "y, z = Dropout(x)"), 11),
    miss("dropout-as-identity", "it may be training",
        graph("float[2] x, bool t", "y, z = Dropout(x, 0.5, t)"), runs=False),

    hit("expand-sigmoid", "NaN and infinities", **on_edges("y = Sigmoid(x)")),

    hit("sigmoid-by-tanh", "NaN and infinities", **on_edges("y = Sigmoid(x)")),

    *(
        hit("expand-softmax", f"an inner axis at opset {opset}",
            unary("Softmax<axis = 1>(x)", "n,m,4"), opset, sizes=[(2, 3), (0, 3), (2, 0)])
        for opset in [11, 13]
    ),
    hit("expand-softmax", "large numbers, and a row that is all masked", unary("Softmax(x)", "n,2"),
        feeds=[{"x": np.float32([[900, 901], [-np.inf, 1], [-np.inf, -np.inf]])}]),
]
# fmt: on
