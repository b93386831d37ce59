"""How verification runs models, and what it takes for agreement."""

import os
import signal
import time

import numpy as np
import onnx
import pytest
from helpers import parse

import onnxfold
from onnxfold._runtime import IsolatedSession, RunError, RunTimeoutError, worker
from onnxfold._shapes import Propagator
from onnxfold._storage import StoredModel
from onnxfold._verify.judging.gaps import measure
from onnxfold._verify.judging.reference import varies
from onnxfold._verify.judging.tolerances import Tolerance
from onnxfold._verify.running.heavy_models import slices_of


def verdict(first, second):
    return onnxfold.compare(first, second).verification.verdict


def test_a_nudged_mask_is_no_excuse():
    text = """(float[B,S,8] x, float[B,S] m) => (float[B,S,8] y)
        <int64[1] axis = {1}, float one = {1}, float low = {-1e9}> {
        q = MatMul(x, w)  k = Transpose<perm = [0,2,1]>(x)  s = MatMul(q, k)
        u = Unsqueeze(m, axis)  i = Sub(one, u)  b = Mul(i, low)  a = Add(s, b)
        p = Softmax(a)  y = MatMul(p, x) }"""
    first, second = (parse(text, w=np.eye(8, k=k, dtype=np.float32)) for k in (0, 1))
    assert verdict(first, second) == "differs"


def chaos(factor, body):
    head = f"(float[N,64] x) => (float[N,64] y) <float k = {{{factor}}}, float gain = {{1e7}}>"
    return parse(f"{head} {{ {body} }}")


@pytest.mark.parametrize(
    ("factor", "body", "expected"),
    [
        (0.09, "b = Mul(x, k) m = Mul(b, gain) y = Sin(m)", "verified"),
        (0.091, "b = Mul(x, k) m = Mul(b, gain) y = Sin(m)", "differs"),
        (0.09, "c = Mul(x, k) d = Mul(c, gain) y = Sin(d)", "not verified"),
        (0.09, "b = Mul(x, gain) m = Mul(b, k) y = Sin(m)", "verified"),
    ],
    ids=["rounding", "fault", "no name shared", "name reused"],
)
def test_an_ill_conditioned_output_is_judged_by_the_rewritten_parts(factor, body, expected):
    original = chaos(0.3, "a = Mul(x, k) b = Mul(a, k) m = Mul(b, gain) y = Sin(m)")
    assert verdict(original, chaos(factor, body)) == expected


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_integers_are_compared_as_integers(dtype):
    gap = measure(np.array([2**62], dtype), np.array([2**62 + 1], dtype), Tolerance())
    assert (gap.is_close, gap.largest) == (False, 1)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([[0, 0], [0]], False),
        ([[[1, 2]], [[1, 2], [1, 2]]], False),
        ([[[1], [2]], [[1], [2]]], False),
        ([[3, 3]], False),
        ([0.0], False),
        ([np.nan], False),
        ([3], True),
        ([[1, 2]], True),
        ([[1, 1], [2, 2]], True),
        ([[[1, 2]], [[1, 2], [2, 1]]], True),
    ],
)
def test_only_outputs_that_vary_are_evidence(runs, expected):
    assert varies([*map(np.array, runs)]) == expected


def test_a_constant_output_counts_only_if_it_depends_on_no_data():
    dead = parse("(float[N,1] x) => (float[N,1] y) { y = Softmax(x) }")
    sized = parse("(float[N,1] x) => (float[N,1] y) { s = Shape(x) y = ConstantOfShape(s) }")
    assert (verdict(dead, dead), verdict(sized, sized)) == ("not verified", "verified")
    assert verdict(dead, sized) == "differs"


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


@pytest.mark.parametrize(
    ("node", "fault"),
    [
        ("Relu<axis = 1>(r)", "may not have the attribute 'axis'"),
        ("Concat(r, r)", "lacks the attribute 'axis'"),
        ("Softmax<axis = 1.0>(r)", "attribute 'axis' as int"),
        ("Relu(r, r)", "may not have 2 inputs"),
    ],
)
def test_a_malformed_node_is_called_that(node, fault):
    model = parse(f"(float[2,3] x) => (float[2,3] y) {{ r = Neg(x) y = {node} }}")
    reason = onnxfold.compare(model, model).verification.reason
    assert fault in reason
    assert "custom" not in reason


LAYERS = """(float[N,128] x) => (float[N,128] y, float[N,128] a, float[N,128] x) {
    t = Transpose(w)  a = MatMul(x, u)  n = RandomNormalLike(a)  b = Add(a, n)
    s = SequenceConstruct(b)  c = MatMul(b, v)  i = Constant<value_int = 0>()  d = SequenceAt(s, i)
    e = MatMul(c, t)  y = %s(e, d) }"""


def layers(op):
    return parse(LAYERS % op, u=(128, 128), v=(128, 128), w=(128, 128))


@pytest.fixture
def _small_slices(monkeypatch):
    monkeypatch.setattr("onnxfold._verify.running.heavy_models.WHOLE_BYTES", 0)
    monkeypatch.setattr("onnxfold._verify.running.heavy_models.SLICE_BYTES", 100_000)


@pytest.mark.usefixtures("_small_slices")
def test_slices_hold_few_weights_and_end_only_at_tensors():
    model = StoredModel(layers("Add")).read()
    Propagator(model).infer_graph(model.graph)
    assert [[node.op for node in part.model.graph][:3] for part in slices_of(model)] == [
        ["MatMul"],
        ["RandomNormalLike"],
        ["Add", "SequenceConstruct", "MatMul"],
        ["Transpose", "MatMul", "Add"],
    ]


@pytest.mark.usefixtures("_small_slices")
def test_a_model_in_slices_is_judged_like_a_whole_one():
    assert onnxfold.simplify(layers("Add")).report.verification.verdict == "verified"
    assert verdict(layers("Add"), layers("Mul")) == "differs"


class Unruly:
    """An engine that does what its feed says."""

    def __init__(self, model, libraries):
        pass

    def run(self, feed, seconds):
        if "crash" in feed:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(feed.get("sleep", 0))
        return [os.getpid()]


needs_fork = pytest.mark.skipif(not worker.CAN_FORK, reason="the engine is local to this file")


@needs_fork
def test_a_crash_or_a_runaway_kernel_is_only_an_error(monkeypatch):
    monkeypatch.setattr("onnxfold._runtime.isolation._GRACE_SECONDS", 0)
    session = IsolatedSession(b"", engine=Unruly)
    with pytest.raises(RunError, match="crashed"):
        session.run({"crash": True}, 60)
    with pytest.raises(RunTimeoutError):
        session.run({"sleep": 60}, 0.1)
    assert session.run({}, 60) != [os.getpid()]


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


def test_systems_without_fork_start_a_fresh_process(monkeypatch):
    monkeypatch.setattr(worker, "CAN_FORK", False)
    model = parse("(float[1] x, float[1] w) => (float[1] y) { y = Add(x, w) }")
    session = IsolatedSession(model.SerializeToString(), weights=lambda: {"w": np.float32([2])})
    assert session.run({"x": np.float32([1])}, 60) == [3]
