"""Folding stays within its time and memory, for every kind of op that can outgrow its operands."""

import numpy as np
import pytest
from helpers import ops, parse, simplified

import onnxfold
from onnxfold._transforms.fold import evaluation

LOOP = """y = Loop(n, yes, a) <body = b (int64 i, bool c, float[{n}] s) => (bool d, float[{n}] t) {{
    d = Identity(c)   t = Sin(s) }}>"""
# The op, the node(s) on tensors a, b, c of ones, and their shapes at size n; a small and a large n.
CASES = [
    ("AveragePool", "y = AveragePool<kernel_shape = [{h},{h}]>(a)", ["1,1,{n},{n}"], 8, 2000),
    ("MaxPool", "y = MaxPool<kernel_shape = [{h}]>(a)", ["1,1,{n}"], 8, 10**6),
    ("Conv", "y = Conv(a, b)", ["1,1,{n},{n}", "1,1,{h},{h}"], 8, 250),
    ("ConvTranspose", "y = ConvTranspose(a, b)", ["1,1,{n},{n}", "1,1,{h},{h}"], 8, 250),
    ("MatMul", "y = MatMul(a, b)", ["{n},{n}", "{n},{n}"], 8, 4000),
    ("Gemm", "y = Gemm<transA = 1>(a, b)", ["{n},{h}", "{n},{h}"], 8, 5000),
    ("Einsum", 'y = Einsum<equation = "ab,cd,ac->bd">(a, a, a)', ["{n},{n}"], 8, 300),
    ("Einsum", 'y = Einsum<equation = "...j,...j->...">(a, b)', ["{n},1,{n}", "1,{n},{n}"], 4, 999),
    ("LSTM", "y = LSTM<hidden_size = {h}>(a, b, c)", ["{n},9,1", "1,{d},1", "1,{d},{h}"], 8, 2000),
    ("DFT", "y = DFT(a)", ["1,{n},1"], 9, 10**6 + 3),
    ("Det", "y = Det(a)", ["{n},{n}"], 8, 4000),
    ("LRN", "y = LRN<size = {odd}>(a)", ["1,1,4,4"], 2, 10**8),
    ("Attention", "y = Attention(a, a, a)", ["1,1,{n},1"], 8, 10**5),
    ("NonZero", "y = NonZero(a)", ["{n},2,2,2,2,2,2,2,2,2,2,2,2,2,2"], 1, 128),
    ("Unique", "y = Unique(a)", ["{n}"], 8, 10**7),
    ("NonMaxSuppression", "y = NonMaxSuppression(a, b, n)", ["1,{n},4", "1,1,{n}"], 8, 10**5),
    ("RoiAlign", "y = RoiAlign<sampling_ratio = {n}>(a, box, zero)", ["1,1,4,4"], 2, 10**5),
    (
        "Loop",
        LOOP,
        ["{n}"],
        8,
        10**7,
    ),
    ("Softmax", "y = Softmax(a)", ["{n},{n},0"], 2, 10**6),
]


def reduced(nodes, shapes, size):
    sizes = {"n": size, "h": size // 2, "d": 2 * size, "odd": size + 1}
    names = "abc"[: len(shapes)]
    weights = {
        f"shape_{name}": np.array([int(dim) for dim in shape.format(**sizes).split(",")])
        for name, shape in zip(names, shapes, strict=True)
    }
    ones = [f"{name} = ConstantOfShape<value = float[1] {{1}}>(shape_{name})" for name in names]
    text = f"""(float x) => (float z) <int64 n = {{1000}}, bool yes = {{1}}, int64[1] zero = {{0}},
        float[1,4] box = {{0, 0, 3, 3}}> {{ {" ".join(ones)}   {nodes.format(**sizes)}
        f = Cast<to = 1>(y)   r = ReduceL1<keepdims = 0>(f)   z = Pow(x, r) }}"""
    return parse(text, 23 if "Attention" in nodes else 17, **weights)


def left_of(model):
    return ops(onnxfold.simplify(model, verify=False).model)


@pytest.mark.parametrize(("op", "nodes", "shapes", "small", "large"), CASES)
def test_a_costly_node_is_not_run(op, nodes, shapes, small, large, monkeypatch):
    assert op not in left_of(reduced(nodes, shapes, small))
    run = evaluation._run

    def guarded(nodes, *rest):
        assert op not in [node.op for node in nodes]
        return run(nodes, *rest)

    monkeypatch.setattr(evaluation, "_run", guarded)
    left_of(reduced(nodes, shapes, large))


def test_values_that_fit_one_by_one_may_not_add_up():
    nodes = "s = Sin(a) c = Cos(a) t = Tan(a) e = Exp(a) l = Atan(a) y = Sum(s, c, t, e, l)"
    assert "Sum" in left_of(reduced(nodes, ["{n}"], 2**24))
    assert "Sum" not in left_of(reduced(nodes, ["{n}"], 8))


def test_the_budget_is_for_all_folds_together(monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_EVALUATED_STEPS", 10**6)
    monkeypatch.setattr(evaluation, "_BATCH_BYTES", 0)
    nodes = " ".join(
        f"a{i} = ConstantOfShape<value = float[1] {{{i}}}>(s)  y{i} = ReduceL1(a{i})"
        for i in range(9)
    )
    outputs = ", ".join(f"float[1] y{i}" for i in range(9))
    left = left_of(parse(f"() => ({outputs}) {{ {nodes} }}", s=np.array([10**5])))
    assert left.count("ReduceL1") == 4


def test_work_on_real_weights_needs_no_budget(monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_EVALUATED_STEPS", 0)
    text = (
        "(float[N,64] x) => (float[N,64] y) { d = MatMul(a, b)  s = Add(w, d)  y = MatMul(x, s) }"
    )
    weights = {"a": (64, 8), "b": (8, 64), "w": (64, 64)}
    assert ops(simplified(text, weights=weights)) == ["MatMul"]


@pytest.mark.parametrize(("doublings", "folds"), [(3, True), (40, False)])
def test_strings_do_not_double_without_end(doublings, folds):
    nodes = " ".join(f"s{i + 1} = StringConcat(s{i}, s{i})" for i in range(doublings))
    text = f"""() => (bool[1] y) <string[1] s0 = {{"ab"}}> {{ {nodes}
        y = RegexFullMatch<pattern = "c">(s{doublings}) }}"""
    assert ("RegexFullMatch" not in left_of(parse(text, 20))) == folds
