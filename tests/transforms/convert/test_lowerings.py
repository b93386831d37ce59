import numpy as np
from cases import hit, miss
from helpers import checked, parse

import onnxfold

BYTES = "(uint8[2,4] x, uint8[2,4] z) => (uint8[2,4] y) { y = %s(x, z) }"
INNER_SOFTMAX = "(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 1>(x) }"


def is_inner(node):
    return node.op == "Softmax" and node.attribute("axis") != node.inputs[0].fact.rank - 1


MIXED_SCALES = '(float[1,1,H,W] x) => (float[1,1,?,?] y) { y = Resize<mode = "%s">(x, s) }'


def is_mixed(node):
    scales = node.inputs[1].tensor if node.op == "Resize" else None
    return bool(scales) and scales.array().min() < 1 < scales.array().max()


def counts_back(node):
    indices = node.inputs[1].tensor if node.op == "Gather" else None
    return bool(indices) and indices.array().min() < 0


NO_AXES = "(float[N,4] x) => (float[N,4] y) { r = %s(x) y = Neg(r) }"


# fmt: off
CASES = [
    hit("softmax-on-last-axis", "an inner axis",
        INNER_SOFTMAX, 13, illegal=is_inner, left="Transpose Softmax Transpose"),
    hit("softmax-on-last-axis", "an inner axis before opset 13",
        INNER_SOFTMAX, 11, illegal=is_inner, left="Flatten Softmax Reshape"),

    hit("shrink-and-then-grow", "one axis shrinks and one grows",
        MIXED_SCALES % "nearest", 10, {"s": np.float32([1, 1, 0.5, 2])}, illegal=is_mixed,
        left="Resize Resize"),
    miss("shrink-and-then-grow", "linear interpolation",
        MIXED_SCALES % "linear", 10, {"s": np.float32([1, 1, 0.5, 2])}, illegal=is_mixed),

    hit("count-indices-from-the-front", "count indices from the front",
        "(float[4,N] x) => (float[2,N] y) { y = Gather(x, i) }", weights={"i": np.array([-1, 0])},
        illegal=counts_back, left="Gather"),

    hit("reduce-no-axes", "a reduction that is told to do nothing",
        NO_AXES % "ReduceLogSumExp<noop_with_empty_axes = 1>", 18, left="Neg"),
    miss("reduce-no-axes", "no axes mean all axes",
        NO_AXES.replace("N,4] y", "1,1] y") % "ReduceLogSumExp", 18),
]
# fmt: on


def test_a_skipped_lowering_gives_way_to_another():
    model = parse("(int32[2] x, int32[2] z) => (bool[2] y) { y = LessOrEqual(x, z) }")
    first = "negate-integer-comparison"
    for skip, used in ([], first), ([first], "split-comparison"):
        report = checked(model, opset=11, skip=skip).report
        assert ([cure.rule for cure in report.cures], list(report.warnings)) == ([used], [])


def test_a_skipped_lowering_that_the_conversion_needs_is_named():
    skip = ["compute-in-wider-type"]
    report = onnxfold.simplify(parse(BYTES % "Mul"), opset=11, skip=skip).report
    assert [cure.rule for cure in report.cures] == ["compute-in-wider-type"]
    assert "'compute-in-wider-type' was not skipped" in report.warnings[0]
