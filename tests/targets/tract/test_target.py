import numpy as np
import pytest
from helpers import checked, constants, parse, random_feed
from targets.checks import (
    BRANCH_RANKS,
    BRANCH_SIZES,
    SCALAR_LIMITS,
    WRAP,
    LimitTests,
    attempt,
    model_of,
    runs_right,
)

import onnxfold

UNSUPPORTED = parse("(float[3,4,4] x) => (float[3] y) { s = Sin(x)   y = Det(s) }")


class TestLimits(LimitTests):
    target = "tract"
    elsewhere = (*LimitTests.elsewhere, "gemm-rank")
    lowered = {
        "strided-after-reshape": model_of(
            "r = Reshape(x, split)  y = Slice(r, zero, nine, first, two)", split=np.int64([1, 6, 4])
        ),
        "computed-k": """g = Greater(v, low)  n = NonZero(g)  i = Squeeze(n, zero)  d = Gather(v, i)
            s = Shape(d)  k = Min(s, two)  y, j = TopK(d, k)""",
        "if-sizes": BRANCH_SIZES,
        "scalar-limits": parse(SCALAR_LIMITS),
        "causal-cache": model_of(
            'y, k, w = Attention<is_causal = 1>(image, image, image, "", past, past)',
            23,
            past=(1, 2, 2, 6),
        ),
        "slice-beyond-end": "n = NonZero(v)  s = Slice(n, zero, nine, first)  y = Cast<to = 1>(s)",
        "pad-mode": WRAP,
        "computed-sizes": "r = Sub(two, axis)  s = Concat<axis = 0>(axis, r)  a, y = Split(x, s)",
    }
    reported = {
        "if-ranks": BRANCH_RANKS,
        "computed-pads": "y = Pad(v, pair)",
        "computed-axes": "y = ReduceSum(x, axis)",
        "shape-from-data": "s = Add(pair, two)  y = ConstantOfShape(s)",
        "size-as-output": "y = Cast<to = 7>(x)",
    }


def test_a_gemm_of_a_batch_is_lowered():
    model = model_of("y = Gemm(x, matrix)")  # onnxruntime does not load it either
    (found,) = onnxfold.inspect(model, target="tract").blockers
    assert (found.rule, found.simplifying_cures) == ("gemm-rank", True)


def test_it_stops_at_the_named_blocker_and_runs_the_cut(runtimes):
    tract, feed = runtimes("tract"), random_feed(UNSUPPORTED, [])
    report = onnxfold.simplify(UNSUPPORTED, target="tract").report
    assert f'"{report.blockers[0].node}"' in attempt(tract, UNSUPPORTED, feed).message
    cut = onnxfold.simplify(UNSUPPORTED, target="tract", outputs=report.cut)
    assert runs_right(tract, cut.model, feed)


def test_trying_gives_the_message_of_a_runtime_that_refuses(runtimes):
    runtimes("tract")
    with pytest.raises(onnxfold.TargetError, match=r"not loaded.*Unimplemented\(Det\)") as caught:
        onnxfold.simplify(UNSUPPORTED, target="tract", try_target=True)
    assert caught.value.result.report.trial.verdict == "fails"


def test_named_sizes_in_value_info_get_a_warning():
    model = parse("(float[N] x) => (float[N] y) <float[N] t> { t = Sin(x)   y = Cos(t) }")
    (found,) = onnxfold.inspect(model, {"x": [2]}, target="tract").blockers
    assert (found.rule, found.sure, found.simplifying_cures) == ("named-sizes", False, True)
    result = onnxfold.simplify(model, target="tract").model
    assert not onnxfold.inspect(result, {"x": [2]}, target="tract").blockers


def test_limits_become_vectors_only_for_tract():
    def ranks(**options):
        model = checked(parse(SCALAR_LIMITS), **options).model
        return {np.ndim(array) for array in constants(model).values()}

    assert (ranks(), ranks(target="tract")) == ({0}, {1})
