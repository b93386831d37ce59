import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import AS_GIVEN

from onnxfold._rewrite.queries import only_user


def selects_unseen(node):
    return node.op == "NonMaxSuppression" and not only_user(node.output, "Gather")


EMPTY_OPERANDS = "(float[1,1,2,2] x) => (float[1,1,3,5] y) { y = Resize(x, none, none, sizes) }"
EMPTY_OPERANDS_WEIGHTS = {"none": np.zeros(0, np.float32), "sizes": np.int64([1, 1, 3, 5])}


def has_scales(node):
    return node.op == "Resize" and node.input(2)


def selected(boxes, limits=", most, overlap"):
    return f"""(float[1,{boxes},4] b, float[1,2,{boxes}] s) => (int64[?,3] y) {{
            n = NonMaxSuppression(b, s{limits})   y = Neg(n) }}"""


def scored(scores, threshold=""):
    nodes = f"t = {scores}  y = NonMaxSuppression(b, t, [9], [0.5]{threshold})"
    return graph("float[1,5,4] b, float[1,1,5] s", nodes)


def lacks_a_threshold(node):
    return node.op == "NonMaxSuppression" and len(node.inputs) < 5


SELECTED_OPTIONS = {
    "weights": {"most": np.int64([2**63 - 1]), "overlap": np.float32([0.1])},
    "illegal": selects_unseen,
}

# fmt: off
CASES = [
    hit("drop-empty-operands", "empty scales",
        EMPTY_OPERANDS, 13, EMPTY_OPERANDS_WEIGHTS, illegal=has_scales),
    miss("drop-empty-operands", "they are required before opset 13",
        EMPTY_OPERANDS, 11, EMPTY_OPERANDS_WEIGHTS, illegal=has_scales),

    hit("spell-out-score-threshold", "scores from 0",
        scored("Relu(s)"), illegal=lacks_a_threshold),
    miss("spell-out-score-threshold", "a score may be -1",
         scored("Tanh(s)"), illegal=lacks_a_threshold),
    miss("spell-out-score-threshold", "it has a threshold", scored("Relu(s)", ", [0.5]")),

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
