"""The estimate of a constant node's cost follows its kind: cheap ones fold and others stay."""


# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import checked, model_of, ops, parse, simplified

import onnxfold
from onnxfold._graph import Node, Tensor, Value, dtypes
from onnxfold._transforms.fold import evaluation
from onnxfold._transforms.fold.cost import cost_of


def grid(size, dtype=np.float32):
    """A column and a row, whose sum is far larger than what is stored."""
    line = np.arange(size, dtype=dtype) % 3
    return {"column": line.reshape(-1, 1), "line": line}


def loop(limit, body):
    return f"""Loop({limit}, yes, w) <body = b (int64 i, bool go, float[1] s)
        => (bool on, float[1] next) {{ on = Identity(go) {body} }}>"""


SQUARE = "a = Add(column, line)"
PEAK = "y = ReduceMax<keepdims = 0>(b)"
LOOPED = {"w": (1,), "yes": True}

# fmt: off
CHEAP = {
    "elementwise": (f"{SQUARE} b = Neg(a) {PEAK}", grid(1700)),
    "strided-conv": (f"{SQUARE} u = Unsqueeze(a, [0,1]) y = Conv<strides = [200,200]>(u, w)", grid(400) | {"w": (1, 1, 30, 30)}),
    "two-operand-einsum": (f'{SQUARE} b = Einsum<equation = "ij,kl->i">(a, a) {PEAK}', grid(80)),
    "plain-resize": (f"b = Resize(w, , , [1,1,1,5000]) {PEAK}", {"w": (1, 1, 5000, 1)}),
    "short-loop": ("y = " + loop(100, "next = Sin(s)"), LOOPED),
}
# fmt: on

# fmt: off
EXPENSIVE = {
    "integer-product": (f"{SQUARE} b = MatMul(a, a) {PEAK}", grid(1100, np.int32), "MatMul"),
    "long-loop": ("y = " + loop(10_001, "next = Sin(s)"), LOOPED, "Loop"),
    "large-step": (f"{SQUARE} b = Neg(a) {PEAK}", grid(4200), "Add"),
}
# fmt: on


@pytest.mark.parametrize("name", CHEAP)
def test_cheap_nodes_fold(name):
    body, weights = CHEAP[name]
    assert ops(checked(model_of("", body, 18, **weights), [{}]).model) == []


@pytest.mark.parametrize("name", EXPENSIVE)
def test_expensive_nodes_stay(name):
    body, weights, op = EXPENSIVE[name]
    assert op in ops(onnxfold.simplify(model_of("", body, 18, **weights), verify=False).model)


def test_a_node_without_an_optional_input_folds():
    assert ops(checked(model_of("", "y = Clip(w, , 1.0)", w=(3,)), [{}]).model) == []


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


@pytest.fixture
def sessions(monkeypatch):
    """The ops of each session that folding starts."""
    started, run = [], evaluation._run

    def recorded(nodes, *rest):
        started.append([node.op for node in nodes])
        return run(nodes, *rest)

    monkeypatch.setattr(evaluation, "_run", recorded)
    return started


# fmt: off
@pytest.mark.parametrize(("reader", "weight"), [
    ("a = Sin(k) y = Add(x, a)", np.ones(3, np.float32)),
    ("a = BitwiseNot(k) y = Add(i, a)", np.ones((500, 1), np.int64)),
    ("a = BitwiseNot(k) y = Gather(w, a)", np.ones(1, np.int64)),
])
def test_what_gives_no_size_waits_for_one_session(reader, weight, sessions):
    body = f"b = Cos(c) {reader} d = Exp(c) z = Sum(x, b, d)"
    checked(model_of("float[N,1] x, int64[N] i, float[4] w", body, 18, k=weight, c=(3,)))
    assert len(sessions) == 1
# fmt: on


def test_large_results_are_worked_out_one_at_a_time(sessions, monkeypatch):
    monkeypatch.setattr(evaluation, "_BATCH_BYTES", 6000)
    checked(model_of("", "y = Sin(a) z = Cos(b)", a=(1000,), b=(1000,)), [{}])
    assert sessions == [["Sin"], ["Cos"]]


def test_a_shared_weight_counts_once_toward_a_session(sessions, monkeypatch):
    monkeypatch.setattr(evaluation, "_BATCH_BYTES", 10_000)
    body = "a = Sin(w) b = Add(a, a) y = ReduceL2(b) z = ReduceL1(b)"
    checked(model_of("", body, w=(1500,)), [{}])
    assert len(sessions) == 1


def test_a_large_value_is_not_worked_out_for_the_sake_of_a_size(sessions):
    body = f"{SQUARE} z = Sin(a) f = Floor(k) s = Cast<to = 7>(f) y = Reshape(x, s)"
    checked(model_of("float[6] x", body, k=np.float32([2.5, 3.5]), **grid(300)))
    assert sessions == [["Floor", "Cast"]]


def test_boxes_that_are_not_numbers_never_reach_the_kernel(sessions):
    box = np.float32([[0, 0, np.nan, 1]])
    model = model_of("", "y = RoiAlign(w, box, [0])", w=(1, 1, 4, 4), box=box)
    onnxfold.simplify(model, verify=False)
    assert sessions == []


def test_an_expensive_node_does_not_stop_what_it_reads_from_folding(sessions):
    body = "a = Sin(w) y = LRN<size = 100000001>(a)"
    result = onnxfold.simplify(model_of("", body, w=(1, 1, 4, 4)), verify=False).model
    assert (ops(result), sessions) == (["LRN"], [["Sin"]])


def test_a_loop_whose_limit_is_not_known_yet_waits():
    body = "m = ArgMax<keepdims = 0>(k) y = " + loop(0, "next = Sin(s)").replace("Loop(0", "Loop(m")
    model = model_of("", body, k=(9,), **LOOPED)
    assert ops(checked(model, [{}]).model) == []


def test_nothing_is_run_when_folding_is_skipped(sessions):
    checked(model_of("", "y = Sin(w)", w=(3,)), [{}], skip=["fold-constants"])
    assert sessions == []


def test_strings_that_keep_doubling_are_not_folded_to_the_end():
    steps = " ".join(f"s{n + 1} = StringConcat(s{n}, s{n})" for n in range(21))
    model = model_of("", f"{steps} y = Equal(s21, s0)", 20, s0=np.array(["ab"], object))
    assert "StringConcat" in ops(onnxfold.simplify(model, verify=False).model)


LOOP = """y = Loop(n, yes, a) <body = b (int64 i, bool c, float[{n}] s) => (bool d, float[{n}] t) {{
    d = Identity(c)   t = Sin(s) }}>"""

# The op, the node(s) on tensors a, b, c of ones, and their shapes at size n; a small and a large n.
COSTLY = [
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


@pytest.mark.parametrize(("op", "nodes", "shapes", "small", "large"), COSTLY)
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


@pytest.mark.parametrize(
    ("array", "memory"),
    [
        (np.ones(10), 80),
        (np.ones(10, dtypes.to_numpy(dtypes.BFLOAT16)), 40),  # it runs as float32
        (np.array(["a"] * 10, object), 2 * 10 * (96 + 1000)),  # the input is copied too
    ],
)
def test_memory_follows_the_type(array, memory):
    node = Node("Identity", [Value(tensor=Tensor.of(array))])
    node.output.fact = node.inputs[0].fact
    assert cost_of(node, text_length=1000).memory == memory


def test_a_loop_that_never_starts_is_cheap_whatever_its_limit():
    model = model_of("", "y = " + loop(10**6, "next = Sin(s)"), w=(1,), yes=False)
    assert ops(checked(model, [{}], skip=["drop-idle-loop"]).model) == []


def test_nothing_is_run_for_a_node_that_reads_an_input(sessions):
    checked(model_of("float[3] x", "y = Sin(x)"))
    assert sessions == []
