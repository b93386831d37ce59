"""The lowerings that only a change of opset uses, and what `--skip` does to a conversion."""

import numpy as np
import pytest
from helpers import checked, parse
from rule_checks import keeps, lowers

import onnxfold

BYTES = "(uint8[2,4] x, uint8[2,4] z) => (uint8[2,4] y) { y = %s(x, z) }"


def is_of_bytes(node):
    return node.op != "Cast" and any(str(x.fact).startswith("uint8") for x in node.inputs)


def test_compute_in_int32():
    assert lowers("compute-in-int32", BYTES % "Mul", illegal=is_of_bytes).count("Cast") == 3
    keeps("compute-in-int32", BYTES.replace("uint8", "int64") % "Mul")


def test_compute_in_floats():
    assert lowers("compute-in-floats", BYTES % "Max", illegal=is_of_bytes).count("Cast") == 3
    keeps("compute-in-floats", BYTES % "Mul", illegal=is_of_bytes)


@pytest.mark.parametrize(("opset", "last"), [(13, "Transpose"), (11, "Reshape")])
def test_softmax_on_last_axis(opset, last):
    text = "(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 1>(x) }"

    def is_inner(node):
        return node.op == "Softmax" and node.attribute("axis") != node.inputs[0].fact.rank - 1

    assert lowers("softmax-on-last-axis", text, opset, illegal=is_inner)[-1] == last


def test_shrink_and_then_grow():
    text = '(float[1,1,H,W] x) => (float[1,1,?,?] y) { y = Resize<mode = "%s">(x, s) }'

    def is_mixed(node):
        scales = node.inputs[1].tensor if node.op == "Resize" else None
        return bool(scales) and scales.array().min() < 1 < scales.array().max()

    case = 10, {"s": np.float32([1, 1, 0.5, 2])}, is_mixed
    assert lowers("shrink-and-then-grow", text % "nearest", *case) == ["Resize", "Resize"]
    keeps("shrink-and-then-grow", text % "linear", *case)


def test_count_indices_from_the_front():
    text = "(float[4,N] x) => (float[2,N] y) { y = Gather(x, i) }"

    def counts_back(node):
        indices = node.inputs[1].tensor if node.op == "Gather" else None
        return bool(indices) and indices.array().min() < 0

    weights = {"i": np.array([-1, 0])}
    assert lowers("count-indices-from-the-front", text, 17, weights, counts_back) == ["Gather"]


def test_reduce_no_axes():
    text = "(float[N,4] x) => (float[N,4] y) { r = %s(x) y = Neg(r) }"
    assert lowers("reduce-no-axes", text % "ReduceLogSumExp<noop_with_empty_axes = 1>", 18) == [
        "Neg"
    ]
    keeps("reduce-no-axes", text.replace("N,4] y", "1,1] y") % "ReduceLogSumExp", 18)


def test_a_skipped_lowering_gives_way_to_another():
    model = parse("(int8[2,4] x) => (int8[1,1] y) { y = ReduceMax(x) }")
    for skip, used in ([], "compute-in-int32"), (["compute-in-int32"], "compute-in-floats"):
        report = checked(model, opset=11, skip=skip).report
        assert ([cure.rule for cure in report.cures], list(report.warnings)) == ([used], [])


def test_a_skipped_lowering_that_the_conversion_needs_is_named():
    report = onnxfold.simplify(parse(BYTES % "Mul"), opset=11, skip=["compute-in-int32"]).report
    assert [cure.rule for cure in report.cures] == ["compute-in-int32"]
    assert "'compute-in-int32' was not skipped" in report.warnings[0]
