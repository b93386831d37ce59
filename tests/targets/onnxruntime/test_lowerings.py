import numpy as np
from cases import hit, miss
from helpers import graph

GROUP_NORM = """(float[1,4,3] x) => (float[?,?,?] y) {{
    g = Reshape(x, groups)   n = InstanceNormalization(g, two, two)   y = Reshape(n, {}) }}"""


def ends_in_constant(node):
    return node.op == "Reshape" and node.inputs[0].producer and node.inputs[1].tensor


GROUP_NORM_WEIGHTS = {
    name: np.int64(each)
    for name, each in {"groups": [1, 2, 6], "same": [1, 4, 3], "other": [1, 3, 4]}.items()
} | {"two": (2,)}
GROUP_NORM_OPTIONS = {"weights": GROUP_NORM_WEIGHTS, "illegal": ends_in_constant}
X = "float[2,4] x"
TOKENS = "float[1,2,4] x"

# fmt: off
CASES = [
    hit("reshape-like-source", "back to the input's shape",
        GROUP_NORM.format("same"), **GROUP_NORM_OPTIONS, left={"Shape": 1}),
    miss("reshape-like-source", "to another shape",
        GROUP_NORM.format("other"), **GROUP_NORM_OPTIONS),
    miss("reshape-like-source", "a Softmax is in between",
        GROUP_NORM.format("flat").replace("InstanceNormalization(g, two, two)", "Softmax(g)"),
        weights=GROUP_NORM_WEIGHTS | {"w": (2, 4, 1), "flat": np.int64([1, 1, -1])},
        illegal=ends_in_constant),
    miss("reshape-like-source", "a Conv leads in",
        GROUP_NORM.format("flat").replace("Reshape(x, groups)", "Conv(x, w)"),
        weights=GROUP_NORM_WEIGHTS | {"w": (2, 4, 1), "flat": np.int64([1, 1, -1])},
        illegal=ends_in_constant),
    miss("reshape-like-source", "there is no normalization", graph(X, "y = Reshape(x, [4,2])")),
    miss("reshape-like-source", "no Reshape leads in",
        graph(TOKENS, "n = InstanceNormalization(x, s, s) y = Reshape(n, [4,2])"),
        weights={"s": (2,)}),
]
# fmt: on
