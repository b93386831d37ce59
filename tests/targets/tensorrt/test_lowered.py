"""Which of TensorRT's limits are lowered, as docs/targets.md says."""

import numpy as np
import pytest
from targets.checks import BRANCH_SIZES, LimitTests, model_of
from targets.tensorrt.test_limits import IMAGE, ROI_ALIGN, RULES, STEPS, model
from targets.tensorrt.test_misreadings import INT4, LOWERED, REPORTED

import onnxfold
from onnxfold._targets import target_named

SHIFTED = 'coordinate_transformation_mode = "tf_half_pixel_for_nn"'
DOUBLED = {"e": np.float32([]), "k": np.float32([1, 1, 2, 2])}
THRICE = """{} = Loop({}, yes, x) <body = b (int64 i, bool go, float[2] v)
    => (bool on, float[2] w, float[] e) {{ w = Neg(v)  {} }}>""".format
# What the other two files have no case for, or only one that cannot be lowered.
MORE = {
    "axes-not-stored": model_of("y = Slice(x, zero, zero, axis)"),
    "cache-rank": model("float[1,4,2] x, float[1,1,2] u", "TensorScatter(x, u)", opset=24),
    "complex-signal": model("float[1,16,2] x", 'STFT<onesided = 0>(x, five, "", five)'),
    "dynamic-eye": model("float[N,N] x", "EyeLike(x)"),
    "dynamic-size": model("float[2,3] x, int64[2,N] i", "GatherND(x, i)"),
    "element-type": model(IMAGE, "u = Cast<to = 5>(x)  t = Neg(u)  y = Cast<to = 1>(t)"),
    "float-modulo": model(IMAGE, "Mod(x, s)"),
    "grid-rank": model("float[1,1,2,2,2] x, float[1,2,2,2,3] g", "GridSample(x, g)", opset=20),
    "grid-type": model("float16[1,1,2,2] x, float[1,2,2,2] g", "GridSample(x, g)", "float16"),
    "if-condition": model("float[2] x, bool[N] c", """If(c) <
        then_branch = a () => (float[2] p) { p = Sin(x) },
        else_branch = b () => (float[2] r) { r = Cos(x) }>"""),
    "if-sizes": BRANCH_SIZES,
    "loop-length": model("float[2] x", THRICE("u, y", '""', "on = Less(i, five)  e = Abs(v)")),
    "lstm-input-forget": model(STEPS, "LSTM<hidden_size = 1, input_forget = 1>(x, w, r)",
                               w=(1, 4, 3), r=(1, 4, 1)),
    "matrix-rank": model(STEPS, "Gemm(x, w)", w=(3, 2)),
    "odd-count": model("float[3] x", "w = DequantizeLinear(k, s)  y = Add(x, w)", opset=21,
                       k=np.ones(3, INT4)),
    "old-broadcast": model(STEPS, "Add<broadcast = 1>(x, w)", opset=6, w=(3,)),
    "quantized-type": model("int64[2] i", "g = Gather(k, i)  y = DequantizeLinear(g, s)", opset=21,
                            k=np.ones((4, 2), INT4)),
    "random-like-constant": model(IMAGE, "r = RandomNormalLike(w)  y = Add(x, r)", w=(8,)),
    "recurrent-layout": model(STEPS, "RNN<hidden_size = 4, layout = 1>(x, w, r)",
                              w=(1, 4, 3), r=(1, 4, 4)),
    "resize-coordinates": model(IMAGE, f'Resize<mode = "linear", {SHIFTED}>(x, e, k)', opset=11,
                                **DOUBLED),
    "resize-rounding": model(IMAGE, f'Resize<nearest_mode = "floor", {SHIFTED}>(x, e, k)', opset=11,
                             **DOUBLED),
    "roi-shape": model(f"{IMAGE}, float[N,M] r, int64[N] b", f"{ROI_ALIGN}(x, r, b)"),
    "same-name": model("float[1,2,8] x", "com.microsoft.Attention<num_heads = 2>(x, w, b)",
                       w=(8, 24), b=(24,)),
    "size-by-trip": model("float[2] x", THRICE("u, y", "five", """on = Identity(go)
        a = Unsqueeze(i, first)  p = Slice(x, first, a)  e = ReduceSum(p)""")),
    "squeeze-axes": model("float[N,1] x", "Squeeze(x)"),
    "statistics-rank": model(STEPS, "BatchNormalization<spatial = 0>(x, w, w, w, w)", opset=7,
                             w=(2, 3)),
}  # fmt: skip
CASES = [
    *((rule, "tensorrt", given) for rule, given in MORE.items()),
    *((rule, "tensorrt-rtx", given) for rule, given, _ in RULES),
    *((rule, targets[0], given) for rule, targets, given, _ in LOWERED + REPORTED),
]
LIMITS = [each for each in target_named("tensorrt").limits if each.id not in LimitTests.elsewhere]


def is_lowered(rule, target, given):
    (found, *_) = (b for b in onnxfold.inspect(given, target=target).blockers if b.rule == rule)
    return found.simplifying_cures


@pytest.mark.parametrize("rule", sorted({each.id for each in LIMITS}))
def test_a_limit_is_marked_as_lowered_if_a_case_of_it_is(rule):
    outcomes = [is_lowered(*case) for case in CASES if case[0] == rule]
    assert outcomes
    is_folded = rule == "computed-axes"  # its case goes by constant folding
    assert any(outcomes) == (is_folded or any(each.lowered for each in LIMITS if each.id == rule))
