from cases import hit, miss
from helpers import graph

EMPTY_TOO = [(2, 3), (0, 3), (2, 0)]

# fmt: off
CASES = [
    hit("view-as-reshape", "a Flatten", graph("float[N,2,3] x", "y = Flatten(x)"), left="Reshape"),
    hit("view-as-reshape", "a Flatten at a negative axis",
        graph("float[N,2,M] x", "y = Flatten<axis = -1>(x)"), sizes=EMPTY_TOO,
        illegal=["Flatten"]),
    hit("view-as-reshape", "a Squeeze",
        graph("float[1,N,1,M] x", "y = Squeeze(x, [0,-2])"), sizes=EMPTY_TOO),
    hit("view-as-reshape", "an Unsqueeze",
        graph("float[N,M] x", "y = Unsqueeze(x, [-1,0])"), sizes=EMPTY_TOO),

    hit("reshape-as-views", "only axes of size 1 move",
        graph("float[1,2,3] x", "y = Reshape(x, [2,3,1])"), left="Squeeze Unsqueeze"),
    hit("reshape-as-views", "axes are joined",
        graph("float[N,2,3] x", "y = Reshape(x, [0,1,6])"), left="Flatten Unsqueeze"),
    miss("reshape-as-views", "an axis is split", graph("float[2,6] x", "y = Reshape(x, [2,2,3])")),
]
# fmt: on
