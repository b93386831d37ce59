"""The estimate of a constant node's cost follows its kind: cheap ones fold and dear ones stay."""

# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import checked, ops
from rows import model_of

import onnxfold


def grid(size, dtype=np.float32):
    """A column and a row, whose sum is far larger than what is stored."""
    line = np.arange(size, dtype=dtype) % 3
    return {"column": line.reshape(-1, 1), "line": line}


def loop(trips, body):
    return f"""Loop(#{trips}, yes, w) <body = b (int64 i, bool go, float[1] s)
        => (bool on, float[1] next) {{ on = Identity(go) {body} }}>"""


SQUARE = "a = Add(column, line)"
PEAK = "y = ReduceMax<keepdims = 0>(b)"
LOOPED = {"w": (1,), "yes": True}

# fmt: off
CHEAP = {
    "elementwise": (f"{SQUARE} b = Neg(a) {PEAK}", grid(1700)),
    "strided-conv": (f"{SQUARE} u = Unsqueeze(a, [0,1]) y = Conv<strides = [200,200]>(u, w)", grid(400) | {"w": (1, 1, 30, 30)}),
    "two-operand-einsum": (f'{SQUARE} b = Einsum<equation = "ij,jk->ik">(a, a) {PEAK}', grid(340)),
    "plain-resize": (f"b = Resize(w, , , [1,1,1,5000]) {PEAK}", {"w": (1, 1, 5000, 1)}),
    "short-loop": ("y = " + loop(100, "next = Sin(s)"), LOOPED),
}

DEAR = {
    "integer-product": (f"{SQUARE} b = MatMul(a, a) {PEAK}", grid(1100, np.int32), "MatMul"),
    "long-loop": ("y = " + loop(10_001, "next = Sin(s)"), LOOPED, "Loop"),
    "large-step": (f"{SQUARE} b = Neg(a) {PEAK}", grid(4200), "Add"),
}
# fmt: on


@pytest.mark.parametrize("name", CHEAP)
def test_cheap_nodes_fold(name):
    body, weights = CHEAP[name]
    assert ops(checked(model_of("", body, 18, **weights), [{}]).model) == []


@pytest.mark.parametrize("name", DEAR)
def test_dear_nodes_stay(name):
    body, weights, op = DEAR[name]
    assert op in ops(onnxfold.simplify(model_of("", body, 18, **weights), verify=False).model)


def test_a_node_without_an_optional_input_folds():
    assert ops(checked(model_of("", "y = Clip(w, , #1.0)", w=(3,)), [{}]).model) == []


def test_results_that_share_a_large_weight_fold_together():
    """Either half alone would be growth, since the other keeps the weight."""
    body = "y = Slice(w, [0], [2000]) z = Gather(w, i)"
    model = model_of("", body, w=(4000,), i=np.array([1, 5, 2]))
    assert ops(checked(model, [{}], fold_limit=0).model) == []


def test_what_fails_to_run_stays_and_what_it_reads_folds():
    model = model_of(
        "", "a = Sin(w) i = Neg(j) y = Gather(a, i) z = Neg(y)", w=(3,), j=np.array([9] * 99)
    )
    assert ops(onnxfold.simplify(model, verify=False).model) == ["Gather", "Neg"]


def test_a_size_is_worked_out_beside_a_large_result():
    body = "n = NonZero(w) z = Neg(n) f = Floor(k) s = Cast<to = 7>(f) y = Reshape(x, s)"
    model = model_of("float[6] x", body, w=(500,), k=np.float32([2.5, 3.5]))
    assert ops(checked(model, fold_limit=0).model) == ["NonZero", "Neg", "Reshape"]
