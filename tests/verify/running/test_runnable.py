"""Models that need more than a plain run in onnxruntime, and those that crash it."""

import numpy as np
import onnx
import pytest
from helpers import parse
from verify.helpers import verdict, verification

import onnxfold
from onnxfold._runtime import worker


def test_random_ops_get_equal_seeds_that_are_not_written():
    model = parse("""(float[N] x) => (float[N] y) {
        i = Identity(x)   a = RandomNormalLike(i)   b = RandomNormalLike(i)   y = Sub(a, b) }""")
    result = onnxfold.simplify(model)
    assert result.report.verification.verdict == "verified"
    assert not any(node.attribute for node in result.model.graph.node)


def test_an_endless_loop_ends_verification(monkeypatch):
    monkeypatch.setattr("onnxfold._verify.running.runnable._LOOP_SECONDS", 1)
    found = verification("""(float[1] x) => (float[1] y) <bool yes = {1}> {
        y = Loop("", yes, x) <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) {
            d = Identity(c)   t = Sin(s) }> }""")
    assert (found.verdict, "ran for more than" in found.reason) == ("not verified", True)


def test_a_kernel_that_crashes_on_empty_data_does_not_take_the_process_with_it():
    found = verification("""(float[N] x) => (float[A,B] y)
        <float big = {99}, int64[1] front = {0}> {
        m = Greater(x, big)   i = NonZero(m)   g = Gather(x, i)   t = Transpose(g)
        y = Einsum<equation = "ij,jk->ik">(g, t) }""")
    assert found.verdict != "differs"


def test_bfloat16_is_run_in_float32():
    text = """(bfloat16[N,4] x, bool c) => (bfloat16[N,4] y) { k = Constant<value_float = %s>()
        b = Cast<to = 16>(k)  m = Mul(x, b)
        y = If(c) <then_branch = t () => (bfloat16[N,4] p) { p = Add(m, w) },
                   else_branch = e () => (bfloat16[N,4] q) { q = Tanh(m) }> }"""
    w = np.arange(4).astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))
    found = onnxfold.simplify(parse(text % 1.3, w=w), strict=True).report.verification
    assert "float32" in found.reason
    assert verdict(parse(text % 1.3, w=w), parse(text % 1.5, w=w)) == "differs"


def test_a_model_without_a_kernel_is_run_by_onnx_s_evaluator():
    text = "(double[N,1,4] x) => (double[N,1,1] y) { y = %s(x) }"
    first, second = parse(text % "GlobalMaxPool"), parse(text % "GlobalAveragePool")
    assert (
        "reference evaluator" in onnxfold.simplify(second, strict=True).report.verification.reason
    )
    assert verdict(second, first) == "differs"


def test_a_result_in_too_new_an_opset_is_run_by_onnx_s_evaluator(monkeypatch):
    monkeypatch.setattr("onnxfold._verify.running.runnable.newest_opset", lambda: 17)
    text = "(float[N] x) => (float[N] y) { y = %s(x) }"
    found = onnxfold.compare(parse(text % "Relu"), parse(text % "Relu", 18)).verification
    assert (found.verdict, "evaluator" in found.reason) == ("verified", True)
    assert verdict(parse(text % "Relu"), parse(text % "Abs", 18)) == "differs"


needs_fork = pytest.mark.skipif(not worker.CAN_FORK, reason="the engine is local to this file")


def test_a_model_that_kills_onnxruntime_is_not_verified():
    model = parse("""(int64[N] x) => (int64[N] y)
        <int64 least = {-9223372036854775808}, int64 minus = {-1}> {
        m = Min(x, least)  y = Mod(m, minus) }""")
    assert onnxfold.simplify(model).report.verification.verdict == "not verified"


@needs_fork
def test_a_run_that_takes_too_much_memory_is_not_verified(monkeypatch):
    monkeypatch.setattr("onnxfold._runtime.isolation.MAX_RUN_BYTES", 2**27)
    model = parse("""(float[2] x) => (float y) <float k = {1e8}> {
        a = Abs(x)  m = ReduceMax(a)  s = Max(m, k)  n = Cast<to = 7>(s)
        e = Expand(m, n)  y = ReduceMax<keepdims = 0>(e) }""")
    found = onnxfold.simplify(model, test_data={"x": np.arange(2)}).report.verification
    assert (found.verdict, "ran on no input" in found.reason) == ("not verified", True)


def test_int8_weights_do_not_saturate_in_the_original():
    text = "(uint8[8,64] x) => (int32[8,4] y) { y = MatMulInteger(x, w) }"
    model = parse(text, w=np.full((64, 4), 127, np.int8))
    feed = {"x": np.full((8, 64), 255, np.uint8)}
    result = onnxfold.simplify(model, lower=["MatMulInteger"], test_data=[feed])
    assert "matmul-integer-in-floats" in result.report.rewrites
