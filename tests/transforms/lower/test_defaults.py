import numpy as np
from cases import hit, miss
from helpers import checked, graph, model_of
from transforms.lower.models import fed, of_rank

IMAGE = "float[1,2,H,W] x"


def declared(inputs, body, outputs="float[?,?,?,?] y"):
    return f"({inputs}) => ({outputs}) {{ {body} }}"


def lacks_upper(node):
    return node.op == "Trilu" and "upper" not in node.attributes


def has(*names):
    return lambda node: not node.attributes.keys().isdisjoint(names)


def lacks(name, *ops):
    return lambda node: node.op in ops and name not in node.attributes


DEFAULTS_WEIGHTS = {"one": np.int64([1]), "two": np.int64([2]), "pads": np.int64([0, 1, 1, 0])}
X = "float[2,4] x"


# fmt: off
CASES = [
    hit("respell-default", "a default is written out",
        declared(IMAGE, "y = Trilu(x)"), illegal=lacks_upper),
    hit("respell-default", "a default is left out",
        declared(IMAGE, "y = Trilu<upper = 1>(x)"), illegal=has("upper")),
    miss("respell-default", "the value is not the default",
        declared(IMAGE, "y = Trilu<upper = 0>(x)"), illegal=has("upper")),
    miss("respell-default", "the op is refused either way",
        declared(IMAGE, "y = Trilu(x)"), illegal=["Trilu"]),

    hit("spell-out-defaults", "Gather",
        of_rank("y = Gather(x, one)"), weights=DEFAULTS_WEIGHTS, illegal=lacks("axis", "Gather")),
    hit("spell-out-defaults", "Conv",
        graph(IMAGE, "y = Conv<pads = [1,1,1,1]>(x, w)"), weights={"w": (2, 2, 3, 1)},
        illegal=lacks("kernel_shape", "Conv")),
    hit("spell-out-defaults", "Split",
        of_rank("a, b = Split(x)  y = Sub(a, b)"), weights=DEFAULTS_WEIGHTS,
        illegal=lacks("axis", "Split")),
    hit("spell-out-defaults", "Transpose",
        of_rank("y = Transpose(x)"), weights=DEFAULTS_WEIGHTS, illegal=lacks("perm", "Transpose")),
    hit("spell-out-defaults", "Pad",
        of_rank("y = Pad(x, pads)"), weights=DEFAULTS_WEIGHTS, illegal=lacks("mode", "Pad")),
    hit("spell-out-defaults", "Slice",
        of_rank("y = Slice(x, one, two)"), weights=DEFAULTS_WEIGHTS,
        illegal=lambda node: node.op == "Slice" and (not node.input(3))),
    hit("spell-out-defaults", "a Split with computed sizes",
        graph(f"{X}, int64[2] sizes", "y, z = Split(x, sizes)"),
        feeds=fed(f"{X}, int64[2] sizes", sizes=[1, 1]),
        illegal=lambda node: node.op == "Split" and "axis" not in node.attributes),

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
    miss("spell-out-defaults", "it is another lowering that helps",
        of_rank("y = Pad(x, [1,1], , [1])"), 18, then=["pad-every-axis"],
        illegal=lambda node: node.op == "Pad" and node.input(3)),
]
# fmt: on


def test_a_slice_gets_its_axes_though_ncnn_then_needs_it_lowered_further():
    model = model_of("float[6] x", "y = Slice(x, [1], [4])")
    assert not checked(model, target="ncnn").report.blocked
