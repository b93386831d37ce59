"""The lowerings of ops that pick, generate and resize."""

from unittest import mock

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from rule_checks import keeps, lowers

DATA = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def having(attribute):
    return lambda node: attribute in node.attributes


@pytest.mark.parametrize("batch", [0, 1])
def test_gather_nd(batch):
    text = f"""(float[n,m,4] x, int64[n,k,2] i) => (float[{"?,?" if batch else "?,?,?"}] y) {{
        y = GatherND<batch_dims = {batch}>(x, i) }}"""
    indices = np.array([[[1, -1], [0, 2]], [[-2, 0], [1, 1]]])
    lowers("gather-nd-as-gather", text, feeds=[{"x": DATA, "i": indices}])


def test_gather_elements():
    text = """(float[n,m,4] x, int32[a,b,c] i) => (float[?,?,?] y) {
        y = GatherElements<axis = -2>(x, i) }"""
    indices = np.int32([[[1, -1], [0, 2]], [[-3, 0], [1, 1]]])
    lowers("gather-elements-as-gather", text, feeds=[{"x": DATA, "i": indices}])


def test_the_last_index():
    text = "(int32[n,9] x) => (int64[n,1] y) { y = ArgMax<axis = 1, select_last_index = 1>(x) }"
    lowers("last-index-by-reversing", text, illegal=having("select_last_index"))
    keeps(
        "last-index-by-reversing",
        text.replace("x = 1", "x = 0"),
        illegal=having("select_last_index"),
    )


def test_the_smallest():
    text = "(float[n,5] x) => (float[n,2] y, int64[n,2] i) { y, i = TopK<largest = 0>(x, k) }"
    given = {"weights": {"k": [2]}, "illegal": having("largest")}
    lowers("smallest-by-negating", text, **given)
    keeps("smallest-by-negating", text.replace("= 0", "= 1"), **given)
    keeps("smallest-by-negating", text.replace("float", "int32"), **given)


@pytest.mark.parametrize(("start", "end", "step"), [(1, 99, 2), (-1, -99, -1), (-99, -99, -2)])
def test_steps(start, end, step):
    text = "(float[n,7] x) => (float[?,?] y) { y = Slice(x, s, e, a, t) }"
    weights = {"s": [1, start], "e": [9, end], "a": [0, -1], "t": [1, step]}
    lowers("steps-as-gather", text, 17, weights, lambda node: node.op == "Slice" and node.input(4))


@pytest.mark.parametrize("step", [3, -2])
def test_range(step):
    text = "(int64 a, int64 b) => (int64[?] y) { y = Range(a, b, d) }"
    feeds = [{"a": np.array(a), "b": np.array(b)} for a, b in ((0, 7), (6, -1), (2, 2), (1, 7))]
    lowers("range-as-nonzero", text, weights={"d": step}, feeds=feeds)
    keeps("range-as-nonzero", text.replace("int64", "float"), weights={"d": np.float32(3)})


def test_fills_and_expansions():
    text = """(float[n,m] x) => (int32[?,?] y) {
        s = Shape(x) y = ConstantOfShape<value = int32[1] {7}>(s) }"""
    assert lowers("fill-as-expand", text) == ["Shape", "Expand"]
    text = "(float[n,1] x, float[k,n,m] z) => (float[?,?,?] y) { s = Shape(z) y = Expand(x, s) }"
    lowers("expand-as-tile", text.replace("n,", "3,"))
    keeps("expand-as-tile", text.replace("[n,1]", "[n,j]").replace("n,", "3,"))


def test_powers():
    def mixes(node):
        return node.op == "Pow" and len({value.fact.dtype for value in node.inputs}) > 1

    text = "(float[n] x) => (float[n] y) { y = Pow(x, e) }"
    assert lowers("power-in-one-type", text, weights={"e": 5}, illegal=mixes) == ["Pow"]
    assert "Cast" in lowers("power-in-one-type", text, weights={"e": 0.1}, illegal=mixes)
    keeps(
        "power-in-one-type",
        text.replace("float", "int64"),
        weights={"e": np.int32(5)},
        illegal=mixes,
    )


@pytest.mark.skipif(not onnx.defs.has("Log1p"), reason="onnx is too old")
@pytest.mark.parametrize("x", [1e-10, -1e-5, 3, -1, np.inf])
def test_expm1_and_log1p_keep_their_precision(x):
    text, feeds = "(float[1] x) => (float[1] y) { y = Expm1(x) }", [{"x": np.float32([x])}]
    with mock.patch("helpers.session", ReferenceEvaluator), np.errstate(all="ignore"):
        lowers("expand-expm1", text, 29, feeds=feeds)
        lowers("expand-log1p", text.replace("Expm1", "Log1p"), 29, feeds=feeds)


def test_batch_normalization_in_training():
    text = """(float[n,3,4] x, float[3] u, float[3] w) => (float[n,3,4] y, float[3] m, float[3] v) {
        y, m, v = BatchNormalization<training_mode = 1>(x, s, s, u, w) }"""
    lowers("expand-training-batch-normalization", text, weights={"s": (3,)})


def test_resize_axes():
    text = "(float[n,2,4,6] x) => (float[?,?,?,?] y) { y = Resize<axes = [3, -2]>(x, , s) }"
    lowers("resize-every-axis", text, 18, {"s": np.float32([2, 1.5])}, having("axes"))
    text = text.replace(", s)", ", , s)")
    lowers("resize-every-axis", text, 18, {"s": [5, 7]}, having("axes"))
    text = text.replace("<", '<keep_aspect_ratio_policy = "not_larger", ')
    keeps("resize-every-axis", text, 18, {"s": [5, 7]}, having("axes"))


def resize(attributes, dtype="float"):
    return f"({dtype}[n,2,4,6] x) => ({dtype}[?,?,?,?] y) {{ y = Resize<{attributes}>(x, , s) }}"


@pytest.mark.parametrize(
    "coordinates",
    ["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"],
)
def test_linear_resize(coordinates):
    text = resize(f'mode = "linear", coordinate_transformation_mode = "{coordinates}"')
    lowers("linear-resize-as-gathers", text, 19, {"s": np.float32([1, 1, 0.25, 2.5])})


def test_other_resizes_stay():
    weights = {"s": np.float32([1, 1, 0.5, 2])}
    for attributes in ('mode = "cubic"', 'mode = "linear", antialias = 1'):
        keeps("linear-resize-as-gathers", resize(attributes), 19, weights)
    keeps("linear-resize-as-gathers", resize('mode = "linear"', "uint8"), 19, weights)
