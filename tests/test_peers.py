"""The same call means the same to onnxfold as to the real peer. Skipped where it is missing."""

import numpy as np
import onnx
import pytest
from command_line import command, write
from helpers import dims, op_counts, parse

from onnxfold import compat
from onnxfold._driver.foreign_names import EQUIVALENTS

TWO_HEADS = """(float[N,C] x, float[N,C] extra) => (float[N,C] y, float[N,C] z) {
    a = Relu(x) y = Exp(a) z = Add(a, extra) }"""
ONE_HEAD = "(float[N,C] x) => (float[N,C] y) { a = Relu(x) b = Exp(a) y = Sin(b) }"
GELU = """(float[4] x) => (float[4] y) {
    a = Div(x, r) e = Erf(a) p = Add(e, one) m = Mul(x, p) y = Mul(m, half) }"""
CONV = """(float[1,2,4,4] x) => (float[1,2,4,4] y) {
    c = Conv(x, w) y = BatchNormalization(c, s, b, m, v) }"""


def gelu():
    return parse(GELU, 20, r=np.float32(2**0.5), one=np.float32(1), half=np.float32(0.5))


def conv():
    return parse(CONV, w=(2, 2, 1, 1), **dict.fromkeys("sbmv", (2,)))


def outline(model):
    graph = model.graph
    return {v.name: dims(v) for v in graph.input}, [v.name for v in graph.output], op_counts(model)


@pytest.mark.parametrize(
    ("build", "arguments"),
    [
        (lambda: parse(ONE_HEAD), {"overwrite_input_shapes": {"x": [0, 3]}}),
        (lambda: parse(ONE_HEAD), {"overwrite_input_shapes": {None: [2, -1]}}),
        (lambda: parse(TWO_HEADS), {"unused_output": ["z"]}),
        (gelu, {"skipped_optimizers": ["fuse_gelu"]}),
        (conv, {"skipped_optimizers": ["fuse_bn_into_conv"]}),
        (conv, {}),
    ],
)
def test_onnxsims_arguments(build, arguments):
    theirs = pytest.importorskip("onnxsim").simplify(build(), **arguments)[0]
    assert outline(compat.simplify(build(), **arguments)[0]) == outline(theirs)


@pytest.mark.parametrize(
    ("build", "arguments"),
    [
        (lambda: parse(ONE_HEAD), {"input_shapes": ["x:2,3"]}),
        (lambda: parse(TWO_HEADS), {"outputs": ["y"]}),
        (lambda: onnx.shape_inference.infer_shapes(parse(ONE_HEAD)), {"inputs": ["a"]}),
        (conv, {"skip_fusion_patterns": ["FusionConvBN"]}),
        (conv, {"skip_optimizations": ["graph_fusion"]}),
        (conv, {}),
    ],
)
def test_onnxslims_arguments(build, arguments):
    theirs = pytest.importorskip("onnxslim").slim(build(), **arguments)
    assert outline(compat.slim(build(), **arguments)) == outline(theirs)


def test_onnxsims_flags_keep_a_zero_and_the_inputs(tmp_path):
    path, out = write(tmp_path / "m.onnx", parse(TWO_HEADS)), tmp_path / "out.onnx"
    flags = ["--overwrite-input-shape", "x:0,30", "--unused-output", "z"]
    assert command(path, out, *flags).code == 0
    assert outline(onnx.load(out))[:2] == ({"x": ["N", 30], "extra": ["N", 30]}, ["y"])


def test_every_name_is_skipped_without_a_fault():
    assert op_counts(compat.simplify(gelu(), skipped_optimizers=[*EQUIVALENTS])[0])["Erf"] == 1
