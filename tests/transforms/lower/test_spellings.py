import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import fed, of_rank


def lacks(name, *ops):
    return lambda node: node.op in ops and name not in node.attributes


DEFAULTS_WEIGHTS = {"one": np.int64([1]), "two": np.int64([2]), "pads": np.int64([0, 1, 1, 0])}


X = "float[2,4] x"


# fmt: off
CASES = [
    hit("spell-out-axes", "Gather",
        of_rank("y = Gather(x, one)"), weights=DEFAULTS_WEIGHTS, illegal=lacks("axis", "Gather")),
    hit("spell-out-axes", "Split",
        of_rank("a, b = Split(x)  y = Sub(a, b)"), weights=DEFAULTS_WEIGHTS,
        illegal=lacks("axis", "Split")),
    hit("spell-out-axes", "Transpose",
        of_rank("y = Transpose(x)"), weights=DEFAULTS_WEIGHTS, illegal=lacks("perm", "Transpose")),
    hit("spell-out-axes", "Pad",
        of_rank("y = Pad(x, pads)"), weights=DEFAULTS_WEIGHTS, illegal=lacks("mode", "Pad")),
    hit("spell-out-axes", "Slice",
        of_rank("y = Slice(x, one, two)"), weights=DEFAULTS_WEIGHTS,
        illegal=lambda node: node.op == "Slice" and (not node.input(3))),
    hit("spell-out-axes", "a Split with computed sizes",
        graph(f"{X}, int64[2] sizes", "y, z = Split(x, sizes)"),
        feeds=fed(f"{X}, int64[2] sizes", sizes=[1, 1]),
        illegal=lambda node: node.op == "Split" and "axis" not in node.attributes),

    hit("extremes-in-pairs", "extremes are taken in pairs",
        of_rank("y = Min(x, a, b)"), weights={"a": (3,), "b": (2, 1)},
        illegal=lambda n: len(n.inputs) > 2),

    hit("power-as-products", "a cube",
        of_rank("y = Pow(x, k)", rank=max(np.ndim(3), 2)), weights={"k": np.float32(3)}),
    miss("power-as-products", "a fraction",
        of_rank("y = Pow(x, k)", rank=max(np.ndim(2.5), 2)), weights={"k": np.float32(2.5)}),
    miss("power-as-products", "too many factors",
        of_rank("y = Pow(x, k)", rank=max(np.ndim(9), 2)), weights={"k": np.float32(9)}),
    miss("power-as-products", "the exponent adds an axis",
        of_rank("y = Pow(x, k)", rank=max(np.ndim([[[3]]]), 2)),
        weights={"k": np.float32([[[3]]])}),

    hit("spell-out-defaults", "strides at opset 11",
        """(float[1,2,5] x) => (float[1,2,?] y) {
            y = MaxPool<kernel_shape = [2], ceil_mode = 1>(x) }""", 11,
        illegal=lambda n: "strides" not in n.attributes),
    hit("spell-out-defaults", "strides",
        """(float[1,2,5] x) => (float[1,2,?] y) {
            y = MaxPool<kernel_shape = [2], ceil_mode = 1>(x) }""", 17,
        illegal=lambda n: "strides" not in n.attributes),
    hit("spell-out-defaults", "the axis at opset 11",
        "(float[1,2,5] x) => (float[1,2,?] y) { y = LogSoftmax(x) }", 11,
        illegal=lambda n: "axis" not in n.attributes),
    hit("spell-out-defaults", "the axis",
        "(float[1,2,5] x) => (float[1,2,?] y) { y = LogSoftmax(x) }", 17,
        illegal=lambda n: "axis" not in n.attributes),
]
# fmt: on
