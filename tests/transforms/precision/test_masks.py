"""Attention becomes float16 although its mask holds numbers that float16 does not."""

import numpy as np
import pytest
from helpers import op_counts, parse, run

import onnxfold

from .helpers import RANDOM, f32, stayed

LOWEST = np.finfo(np.float32).min
# The first row hides nothing, the second one key, and the third all.
SHOWN = np.array([[1, 1, 1], [1, 0, 1], [0, 0, 0]], bool)[None, None]
FEED = {name: f32(RANDOM.normal(size=(1, 2, 3, 16))) for name in "qkv"} | {"shown": SHOWN}
FORMULA = """t = Transpose<perm = [0, 1, 3, 2]>(k) s = MatMul(q, t) a = Add(s, mask)
    p = Softmax(a) y = MatMul(p, v)"""


def attention(body, fill=LOWEST, shape="1,2,3,16"):
    operands = ", ".join(f"float[{shape}] {name}" for name in "qkv")
    head = f"({operands}, bool[1,1,3,3] shown) => (float[{shape}] y)"
    return parse(f"{head} {{ mask = Where(shown, 0.0, fill) {body} }}", 23, fill=f32(fill))


def converted(model, feed=FEED, **options):
    result = onnxfold.simplify(model, float16=True, opset=23, test_data=feed, **options)
    np.testing.assert_allclose(run(result.model, **feed), run(model, **feed), atol=0.02)
    return result


def test_a_wholly_masked_row_still_gets_the_mean_of_the_values():
    result = converted(attention(FORMULA), verify=False)
    assert op_counts(result.model)["Attention"] == 1
    assert "Attention" not in stayed(result)


def test_queries_with_their_heads_packed():
    model = attention(
        "y = Attention<q_num_heads = 2, kv_num_heads = 2>(q, k, v, mask)", -1e38, "1,3,32"
    )
    feed = {name: each.reshape(1, 3, 32) if name in "qkv" else each for name, each in FEED.items()}
    assert "Attention" not in stayed(converted(model, feed, verify=False))


@pytest.mark.parametrize(
    ("attributes", "fill"), [("", -1e9), ("<is_causal = 1>", -1e38)], ids=["middling", "causal"]
)
def test_a_mask_that_cannot_be_shifted_keeps_it_in_float32(attributes, fill):
    model = attention(f"y = Attention{attributes}(q, k, v, mask)", fill)
    assert stayed(converted(model, verify=False))["Attention"] == "overflow"


@pytest.mark.parametrize(("size", "count"), [(1, 1), (200, 0)], ids=["converted", "too large"])
def test_a_target_that_takes_attention_only_in_float16_gets_just_that(size, count):
    feed = FEED | {"q": FEED["q"] * size, "k": FEED["k"] * size}
    result = converted(attention(FORMULA), feed, target="tensorrt-rtx", try_target=False)
    assert op_counts(result.model)["Attention"] == count
    assert not result.report.blockers
    assert result.report.verification.verdict == "verified"


def test_the_guard_against_nan_over_a_dynamic_length_keeps_no_layer_in_float32():
    body = """y = Attention(q, k, v) n = IsNaN(y) z = Mul(v, 0.0) s = ReduceSum(z, [-2])
        g = Where(n, s, y) o = MatMul(g, w)"""
    operands = ", ".join(f"float[1,2,N,16] {name}" for name in "qkv")
    model = parse(f"({operands}) => (float[1,2,N,16] o) {{ {body} }}", 23, w=(16, 16))
    feed = {name: FEED[name] for name in "qkv"}
    assert "MatMul" not in stayed(onnxfold.simplify(model, float16=True, test_data=feed))
