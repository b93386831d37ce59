import numpy as np
from cases import hit, miss
from helpers import graph
from target_cases import SCALAR_LIMITS
from transforms.lower.models import AS_GIVEN

from onnxfold._rewrite.queries import only_user


def has_rank_first(node):
    return node.op == "Sub" and node.inputs[0].fact.rank


def selects_unseen(node):
    return node.op == "NonMaxSuppression" and not only_user(node.output, "Gather")


GROUP_NORM = """(float[1,4,3] x) => (float[?,?,?] y) {{
    g = Reshape(x, groups)   n = InstanceNormalization(g, two, two)   y = Reshape(n, {}) }}"""


def subtracted(first, result):
    return f"(float[{first}] k, float[2,3] x) => (float[{result}] y) {{ y = Sub(k, x) }}"


EMPTY_OPERANDS = "(float[1,1,2,2] x) => (float[1,1,3,5] y) { y = Resize(x, none, none, sizes) }"
EMPTY_OPERANDS_WEIGHTS = {"none": np.zeros(0, np.float32), "sizes": np.int64([1, 1, 3, 5])}


def has_scales(node):
    return node.op == "Resize" and node.input(2)


def lacks_one(op, outputs):
    return lambda node: node.op == op and sum(not each.absent for each in node.outputs) < outputs


def selected(boxes, limits=", most, overlap"):
    return f"""(float[1,{boxes},4] b, float[1,2,{boxes}] s) => (int64[?,3] y) {{
            n = NonMaxSuppression(b, s{limits})   y = Neg(n) }}"""


SELECTED_OPTIONS = {
    "weights": {"most": np.int64([2**63 - 1]), "overlap": np.float32([0.1])},
    "illegal": selects_unseen,
}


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
    hit("vector-limits", "scalar limits",
        SCALAR_LIMITS, illegal=lambda n: n.input(2) and (not n.inputs[2].fact.rank)),

    hit("scalar-operand", "one element", subtracted("1,1", "2,3"), illegal=has_rank_first),
    miss("scalar-operand", "the element adds an axis",
        subtracted("1,1,1", "1,2,3"), illegal=has_rank_first),
    miss("scalar-operand", "several elements", subtracted("1,3", "2,3"), illegal=has_rank_first),

    hit("drop-empty-operands", "empty scales",
        EMPTY_OPERANDS, 13, EMPTY_OPERANDS_WEIGHTS, illegal=has_scales),
    miss("drop-empty-operands", "they are required before opset 13",
        EMPTY_OPERANDS, 11, EMPTY_OPERANDS_WEIGHTS, illegal=has_scales),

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

    *(
        hit("spell-out-outputs", op,
            f'(float[3,1,5] x) => (float[1,1,2] y) {{ "", y = {op}<hidden_size = 2>(x, w, r) }}',
            weights={"w": (1, gates, 5), "r": (1, gates, 2)}, illegal=lacks_one(op, outputs))
        for op, gates, outputs in [("GRU", 6, 2), ("LSTM", 8, 3)]
    ),

    hit("mirror-erf", "an Erf before an Add",
        "(float[5] x) => (float[5] y) { e = Erf(x)   y = Add(e, x) }",
        illegal=lambda n: n.op == "Erf" and only_user(n.output, "Add")),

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

    hit("recount-boxes", "a known number of boxes",
        selected(9), **SELECTED_OPTIONS, left={"NonZero": 1}),
    miss("recount-boxes", "an unknown number of boxes", selected("N"), **SELECTED_OPTIONS),
    miss("recount-boxes", "boxes are not counted again in a branch",
        """(float[1,9,4] b, float[1,1,9] s, bool c) => (int64[?,3] y)
            <int64[1] most = {3}> { y = If(c) <then_branch = t() => (int64[?,3] a) {
            a = NonMaxSuppression(b, s, most) }, else_branch = e() => (int64[?,3] n) {
            n = NonMaxSuppression(b, s) }> }""", illegal=selects_unseen),
    miss("recount-boxes", "no limit",
        graph("float[1,3,4] x, float[1,1,3] s", "y = NonMaxSuppression(x, s)"), **AS_GIVEN),
]
# fmt: on
