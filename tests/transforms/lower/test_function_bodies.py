import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import unary

X = "float[2,4] x"
UNTYPED = "v = vendor.Op(x) u = Reshape(v, [1,2,4])"


# fmt: off
CASES = [
    hit("expand-function-body", "an absent input",
        graph("float[N,4] x, int64[N] t", 'y = NegativeLogLikelihoodLoss(x, t, "")'),
        sizes=[(3, 2)]),
    hit("expand-function-body", "MeanVarianceNormalization",
        unary("MeanVarianceNormalization(x)", "n,3,4,5"), 18, left={"ReduceMean": 2}),
    miss("expand-function-body", "the type is unknown",
        graph(X, f"{UNTYPED} y = NegativeLogLikelihoodLoss(u, t)"),
        weights={"t": np.zeros((1, 4), np.int64)}, runs=False),
]
# fmt: on
