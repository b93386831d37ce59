"""Fusions into layers with weights: models that only just fit, and those that only just do not."""

# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from rows import FIELDS, row
from rule_checks import fires, spares, spares_unrun

SIGNAL, SCALAR = "float[2,2,6] x", {"s": np.float32(0.5)}
CONV = {"w": (2, 2, 3)}
NORM = "y = BatchNormalization(c, g, g, m, g)"
PADDED = "p = Pad(x, [0,0,1,0,0,1])"
PROJECTED = "p = MatMul(%s, w) a = Add(p, b) y = Reshape(a, [2,-1])"
VIEWED = "v = Reshape(x, [2,4,4]) " + PROJECTED % "v"
LINEAR = {"w": (4, 4), "b": (4,)}
GROUPS = "r = Reshape<allowzero = 1>(x, %s) n = InstanceNormalization(r, g, g) y = Reshape<allowzero = 1>(n, %s)"


def standardized(axes):
    return f"""m = ReduceMean{axes}(x) d = Sub(x, m) p = Mul(d, d) v = ReduceMean{axes}(p)
        a = Add(v, #0.1) s = Sqrt(a) y = Div(d, s)"""


# fmt: off
HITS = [
    row("fuse-batch-norm", SIGNAL, f"c = Conv(x, w) {NORM}", 17, CONV | {"g": (2,), "m": np.float32([90, 99])}),
    row("fuse-distant-scale", "float[2,3,4] x, float[4,4] v", "p = MatMul(x, w) q = MatMul(p, v) y = Div(q, #4.0)", 17, {"w": (4, 4)}),
    row("merge-constant-factors", "float[2] x", "a = Div(x, #4.0) y = Mul(a, [2.0,3.0])"),
    row("flatten-into-gemm", "float[8,2,2] x", VIEWED, 17, LINEAR),
    row("fuse-normalization", "float[N,3,W] x", standardized("<axes = [2]>")),
    row("fuse-group-normalization", "float[2,4,3] x", GROUPS % ("[2,2,6]", "[2,4,3]"), 21, {"g": (2,)}),
]

MISSES = [
    row("fuse-gemm", "int32[2,2] x", "p = MatMul(x, x) y = Add(p, x)"),
    row("flatten-into-gemm", "float[N,12] x", "v = Reshape(x, [0,3,4]) p = MatMul(v, w) a = Add(p, b) y = Reshape(a, [0,12])", 17, {"w": (4, 4), "b": (3, 4)}),
    row("fuse-gemm-transpose", "float[3,3] x", "t = Transpose<perm = [0,1]>(x) y = Gemm(t, x)", skip=["drop-idle-transpose"]),
    # The factor adds an axis, on which the channels then are not.
    row("fuse-scale-and-shift", SIGNAL, "c = Conv(x, w) y = Mul(c, k)", 17, CONV | {"k": (1, 2, 1, 1)}),
    row("fuse-scale-and-shift", SIGNAL, "w = DequantizeLinear(q, s) c = Conv(x, w) y = Add(c, k)", 17, SCALAR | {"q": np.ones((2, 2, 3), np.int8), "k": (2, 1)}),
    row("merge-constant-factors", "float[N,M] x", "s = Shape(x) f = Cast<to = 1>(s) a = Div(f, #7.0) b = Mul(a, [21.0,49.0]) y = Floor(b)"),
    row("flatten-into-gemm", "int32[8,2,2] x", VIEWED, 17, {"w": np.arange(16, dtype=np.int32).reshape(4, 4), "b": np.int32([1, 2, 3, 4])}),
    row("flatten-into-gemm", "float[8,2,2] x", VIEWED, 17, {"w": (2, 4, 4), "b": (4, 4)}),
    row("flatten-into-gemm", "float[8,2,2] x", VIEWED, 17, {"w": (4, 4), "b": (4, 4)}),
    row("flatten-into-gemm", "float[2,2] x", "v = Reshape(x, [4]) " + PROJECTED % "v", 17, LINEAR),
    # No other reader shares the flattened input, so flattening would add a node.
    row("flatten-into-gemm", "float[1,3,4] x", "z = ReduceL2<axes = [0], keepdims = 0>(x) " + PROJECTED % "x", 17, LINEAR),
    row("flatten-into-gemm", "float[2,3,4] x", "m = Pow(x, b) n = Add(m, b) z = Reshape(n, [-1]) " + PROJECTED % "x", 17, LINEAR),
    row("unflatten-gemm", "float[2,3,W] x", "f = Reshape(x, [3,4,2]) p = MatMul(f, w) y = Reshape(p, [2,3,4])", 17, {"w": (2, 2)}, sizes=[(4,)]),
    row("fuse-normalization", "float[N,3,4,W] x", standardized("<axes = [3]>")),
    row("fuse-normalization", "float x", standardized(""), skip=["drop-unit-reduction"]),
    row("fuse-norm-parameters", "float[N,2] x", "n = RMSNormalization(x, [1.0,1.0]) y = Add(n, [2.0,3.0])", 23),
    row("fuse-group-normalization", "float[2,1] x", GROUPS % ("[2,1,1]", "[2]"), 21, {"g": (1,)}),
    row("fuse-pad-into-pool", SIGNAL, f'{PADDED} y = AveragePool<kernel_shape = [3], auto_pad = "VALID", pads = [1,1], count_include_pad = 1>(p)'),
]

# onnxruntime runs none of these. They must neither crash a rule nor be given a meaning.
UNRUNNABLE = [
    row("settle-ceil-mode", "float[1,1,6,6] x", 'y = MaxPool<kernel_shape = [1,3], strides = [2,1], auto_pad = "SAME_LOWER", ceil_mode = 1>(x)', 22),
    row("fuse-normalization", "float[2,3,0] x", standardized("<axes = [1,2]>"), allow_empty=True),
    row("fuse-batch-norm", SIGNAL, f"c = Conv(x, w) {NORM}", 17, CONV | {"g": (2,), "m": (1,)}),
    row("fuse-scale-and-shift", SIGNAL, "c = Conv(x, w) y = Mul(c, k)", 17, CONV | {"k": (3, 1)}),
    row("fuse-scale-and-shift", "float[2,3,6] x", "c = ConvTranspose<group = 2>(x, w) y = Mul(c, s)", 17, SCALAR | {"w": (3, 2, 3)}),
    row("fuse-scale-and-shift", SIGNAL, "c = ConvTranspose<group = 0>(x, w) y = Mul(c, s)", 17, SCALAR | CONV),
    row("fuse-input-scale", "float[2,3,6] x", "m = Mul(x, k) y = Conv(m, w)", 17, CONV | {"k": (3, 1)}),
    row("fuse-input-scale", SIGNAL, "m = Mul(x, s) y = Conv<group = 0>(m, w)", 17, SCALAR | CONV),
    row("fuse-input-scale", SIGNAL, "m = Mul(x, s) y = Conv<group = 2>(m, w)", 17, SCALAR | {"w": (3, 1, 3)}),
    row("fuse-input-scale", SIGNAL, "m = Add(x, s) y = Conv(m, w)", 17, SCALAR | {"w": (0, 2, 3)}),
    row("fuse-pad-into-conv", SIGNAL, f"{PADDED} y = Conv<pads = [1,1,1,1]>(p, w)", 17, CONV),
    row("fuse-group-normalization", "double[2,4,3] x", GROUPS % ("[2,2,6]", "[2,4,3]"), 21, {"g": np.ones(2)}),
    row("fuse-group-normalization", "float[2,4,1] x", GROUPS % ("[2,4]", "[2,4,1]"), 21, {"g": (4,)}),
    row("fuse-group-normalization", "float[2,0,3,2] x", GROUPS % ("[2,0,6]", "[2,0,3,2]"), 21, {"g": (0,)}),
]
# fmt: on


@pytest.mark.parametrize(FIELDS, HITS)
def test_what_only_just_fuses(rule, text, opset, weights, options):
    fires(rule, text, opset, weights, **options)


@pytest.mark.parametrize(FIELDS, MISSES)
def test_what_only_just_does_not_fuse(rule, text, opset, weights, options):
    spares(rule, text, opset, weights, **options)


@pytest.mark.parametrize(FIELDS, UNRUNNABLE)
def test_what_cannot_run_is_not_fused(rule, text, opset, weights, options):
    spares_unrun(rule, text, opset, weights, **options)
