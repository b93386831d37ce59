import numpy as np
from command_line import command, write
from helpers import parse
from targets.checks import BRANCH_RANKS, WRAP, LimitTests, model_of, runs_right

import onnxfold

EMPTY_BRANCH = parse(
    """(float[2,3] x, bool c) => (float[?,?] y) {
        y = If(c) <then_branch = t() => (float[?,?] a) { a = Relu(x) },
                   else_branch = e() => (float[?,?] b) { b = Identity(nothing) }> }""",
    nothing=np.zeros((0, 3), np.float32),
)


class TestLimits(LimitTests):
    target = "openvino"
    lowered = {
        "condition-rank": parse("""(float[2] x, bool[1,1] c) => (float[2] y) {
            y = If(c) <then_branch = t() => (float[2] a) { a = Relu(x) },
                       else_branch = e() => (float[2] b) { b = Sin(x) }> }"""),
        "heads-and-tokens": model_of(
            """q = Reshape(image, heads)  t = Tanh(q)  k = Transpose<perm = [0, 1, 3, 2]>(t)
            h = Mul(q, half)  s = MatMul(h, k)  w = Softmax(s)  u = Sin(q)  o = MatMul(w, u)
            y = Transpose<perm = [0, 2, 1, 3]>(o)""",
            heads=np.int64([1, 3, 3, 8]),
        ),
        "loop-passes-input": parse("""(float[2] x, int64 n) => (float[2] y) <bool go = {1}> {
            y = Loop(n, go, x) <body = b(int64 i, bool c, float[2] v) => (bool d, float[2] v) {
                d = Identity(c) }> }"""),
        "empty-constant": EMPTY_BRANCH,
        "scale-by-channel": model_of(
            """q = QuantizeLinear(image, half, z)  c = QLinearConv(q, half, z, w, s, o, half, z)
            y = DequantizeLinear(c, half, z)""",
            z=np.uint8(128),
            w=np.int8([1, 2, -1, 1]).reshape(2, 2, 1, 1),
            s=np.float32([1, 2]),
            o=np.int8([0, 0]),
        ),
        "partial-block": model_of(
            "w = DequantizeLinear<axis = 0, block_size = 3>(q, s)  y = MatMul(x, w)",
            21,
            q=np.arange(8, dtype=np.int8).reshape(4, 2),
            s=(2, 2),
        ),
        "pad-mode": WRAP,
    }
    reported = {"if-ranks": BRANCH_RANKS, "computed-axes": "y = Unsqueeze(x, axis)"}


def test_warnings_alone_exit_0(tmp_path):
    ran = command("inspect", write(tmp_path / "m.onnx", EMPTY_BRANCH), "--target", "openvino")
    assert ran.code == 0
    assert "0 blockers, 1 warning" in ran.out


def test_an_empty_branch_is_right_once_it_is_simplified_without_a_target(runtimes):
    feed = {"x": np.ones((2, 3), np.float32), "c": np.array(False)}
    assert runs_right(runtimes("openvino"), onnxfold.simplify(EMPTY_BRANCH).model, feed)
