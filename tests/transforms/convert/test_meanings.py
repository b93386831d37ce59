import numpy as np
import pytest
from helpers import (
    assert_close,
    checked,
    model_of,
    ops,
    parse,
    run,
    session,
    unverified,
)
from onnx.helper import make_tensor_value_info
from transforms.convert.models import converted, refusal

import onnxfold
from onnxfold._runtime import newest_opset


@pytest.mark.parametrize(("channels", "kept"), [("4", True), ("c", False)])
def test_group_normalization_18_has_a_scale_for_each_group(channels, kept):
    text = f"""(float[2,{channels},3] x) => (float[2,?,3] y) {{
        y = GroupNormalization<num_groups = 2>(x, s, b) }}"""
    x, scale, bias = np.float32(np.random.default_rng(0).normal(size=(2, 4, 3))), [2, 3], [5, 7]
    groups = x.reshape(2, 2, 6)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    expected = np.float32(normal * np.c_[scale] + np.c_[bias]).reshape(x.shape)
    model = parse(text, 18, s=np.float32(scale), b=np.float32(bias))
    result = onnxfold.simplify(model, opset=21, verify=False).model
    assert ("GroupNormalization" in ops(result)) == kept
    assert_close([expected], run(result, x=x))


SCAN_8 = """(float[b,2] start, float[b,3,2] x, int64[b] lengths)
    => (float[b,2] end, float[b,3,2] y) {
    end, y = Scan<num_scan_inputs = 1, directions = [1],
        body = step (float[2] sum, float[2] item) => (float[2] next, float[2] out) {
            next = Add(sum, item)  out = Tanh(next) }>(, start, x) }"""


@pytest.mark.parametrize("opset", [9, 21])
def test_scan_8_scans_a_batch(opset):
    converted(SCAN_8, 8, opset)
    assert "lengths of their own" in refusal(SCAN_8.replace("(, ", "(lengths, "), 8, opset)


OF_AN_IMAGE = "(float[1,2,6,6] x) => (float[?,?,?,?] y) {{ y = {} }}"


def test_swish_is_decomposed_for_as_long_as_onnxruntime_cannot_load_it():
    if newest_opset() < 25:
        pytest.skip("onnxruntime is too old")
    text = OF_AN_IMAGE.format("Swish(x)")
    assert ops(converted(text, 24, 25)) == ["Sigmoid", "Mul"]
    # Once this fails, remove the exceptions for Swish from meanings.py and from `fuse_swish`.
    with pytest.raises(Exception, match="Swish"):
        session(parse(text, 25))


@pytest.mark.parametrize(
    ("mode", "opset", "warns"),
    [("bicubic", 20, True), ("bicubic", 19, False), ("nearest", 20, False)],
)
def test_the_new_name_of_bicubic_gets_a_warning(mode, opset, warns):
    body = f'y = GridSample<mode = "{mode}">(x, g)'
    model = model_of("float[1,1,4,4] x, float[1,3,3,2] g", body, 16)
    assert bool(unverified(model, opset=opset).report.warnings) == warns


@pytest.mark.parametrize(
    ("old", "new", "call", "left"),
    [
        (10, 11, "Resize(r, [1,0.5,2])", "Resize"),
        (17, 19, "AveragePool<kernel_shape = [2], count_include_pad = 1>(r)", "AveragePool"),
    ],
)
def test_the_rank_need_not_be_known(old, new, call, left):
    model = model_of("float[2,4] x, int64[R] s", f"r = Reshape(x, s) y = {call}", old)
    model.graph.output[0].CopyFrom(make_tensor_value_info("y", 1, "ABC"))
    feed = {"x": np.arange(8, dtype=np.float32).reshape(2, 4), "s": np.array([2, 2, 2])}
    assert left in ops(checked(model, [feed], opset=new).model)


@pytest.mark.parametrize("low", [1, 2])
def test_an_old_clip_has_its_bounds_in_order(low):
    text = "(float[2,3] x) => (float[2,3] y) { y = Clip(x, low, high) }"
    model = parse(text, low=np.float32(low), high=np.float32(1))
    assert ops(checked(model, opset=10).model) == ["Clip"]


def test_an_empty_batch_keeps_its_shape_through_a_flattened_softmax():
    model = model_of("float[2,N,3] x", "y = Softmax<axis = 1>(x)", 11)
    assert "Flatten" in ops(checked(model, sizes=[(2,), (0,)], opset=14, allow_empty=True).model)
