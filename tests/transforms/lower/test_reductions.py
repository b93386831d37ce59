import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import unary

# fmt: off
CASES = [
    hit("expand-reduction", "doubles are squared as doubles",
        graph("double[2] x", "y = ReduceL2(x)"), feeds=[{"x": np.array([3e30, 4e30])}]),
    hit("expand-reduction", "ReduceL1", unary("ReduceL1<axes = [-1]>(x)")),
    hit("expand-reduction", "ReduceL2", unary("ReduceL2<axes = [-1]>(x)")),
    hit("expand-reduction", "ReduceSumSquare", unary("ReduceSumSquare<axes = [-1]>(x)")),
    hit("expand-reduction", "ReduceLogSum", unary("ReduceLogSum<axes = [-1]>(x)")),

    hit("reduce-booleans-as-floats", "ReduceMax",
        unary("ReduceMax(x, k)", "n,2", "bool"), 20, {"k": [1]}),
    hit("reduce-booleans-as-floats", "ReduceMin",
        unary("ReduceMin(x, k)", "n,2", "bool"), 20, {"k": [1]}),
    miss("reduce-booleans-as-floats", "floats", unary("ReduceMax(x)")),
]
# fmt: on
