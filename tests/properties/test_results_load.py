"""If the original loads and runs, so does the result, whatever shapes folding reveals."""

import itertools

import numpy as np
import pytest
from helpers import assert_close, checked, ops, parse, run, session
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxfold

WEIGHTS = {
    "square": (5, 5),
    "five": (5,),
    "kernel": (1, 3, 1),
    "gates": (1, 4, 3),
    "loops": (1, 4, 1),
    "seven": np.int64([7]),
    "both": np.array([True, True]),
}
# None of these can run on h, which is [2, 3].
MISFITS = [
    "MatMul(h, square)",
    "Add(h, five)",
    "Transpose<perm = [0, 2, 1]>(h)",
    "Conv(h, kernel)",
    "MaxPool<kernel_shape = [1]>(h)",
    "LSTM<hidden_size = 1>(h, gates, loops)",
    "Softmax<axis = 2>(h)",
    "Flatten<axis = 3>(h)",
    "Concat<axis = 0>(h, five)",
    "Gather<axis = 2>(h, seven)",
    "Squeeze(h, seven)",
    "Unsqueeze(h, seven)",
    "ReduceSum(h, seven)",
    "Tile(h, seven)",
    "Pad(h, seven)",
    "Reshape(h, seven)",
    "Gemm(h, square)",
    "Det(h)",
    "DepthToSpace<blocksize = 1>(h)",
    "LayerNormalization<axis = -3>(h, five)",
    'Einsum<equation = "ijk->i">(h)',
]


def nested(kinds, misfit, name="y"):
    """Text that makes a scalar, by control flow of these kinds around the misfit."""
    if not kinds:
        return f"{name}m = {misfit}  {name} = ReduceSum<keepdims = 0>({name}m)"
    kind, *rest = kinds
    inner = nested(rest, misfit, f"{name}t")
    if kind in ("loop", "certain loop"):
        return f"""{name} = Loop({"trips" if kind == "loop" else "twice"}, yes, start) <body =
            g(int64 {name}i, bool {name}c, float {name}a) => (bool {name}d, float {name}b) {{
            {name}d = Identity({name}c)  {inner}  {name}b = Add({name}a, {name}t) }}>"""
    other = nested(rest, misfit, f"{name}e") if kind == "both" else f"{name}e = Neg(start)"
    return f"""{name} = If(flag) <then_branch = t() => (float {name}t) {{ {inner} }},
        else_branch = e() => (float {name}e) {{ {other} }}>"""


def check(kinds, misfit, **options):
    text = f"""(float[2,3] x, bool flag, int64 trips, float start) => (float y)
        <bool yes = {{1}}, int64 twice = {{2}}> {{
        s = Shape(x)  z = Compress(s, both)  h = Reshape(x, z)  {nested(kinds, misfit)} }}"""
    feed = {"x": np.ones((2, 3), np.float32), "start": np.array(2, np.float32)}
    feed |= {"flag": np.array(False), "trips": np.array(0)}
    return checked(parse(text, **WEIGHTS), [feed], **options).model


@pytest.mark.parametrize("misfit", MISFITS)
@pytest.mark.parametrize("kind", ["if", "loop"])
def test_a_subgraph_that_never_runs_need_not_fit(kind, misfit):
    result = check([kind], misfit)
    again = onnxfold.simplify(result, verify=False).model
    assert again.SerializeToString() == result.SerializeToString()


@settings(max_examples=40)
@given(
    st.sampled_from(["if", "loop"]),
    st.lists(st.sampled_from(["if", "loop", "both", "certain loop"]), min_size=1, max_size=3),
    st.sampled_from(MISFITS),
)
def test_at_any_depth(outer, inner, misfit):
    check([outer, *inner], misfit)


@pytest.mark.parametrize("inner", [[], ["both"], ["certain loop"], ["both", "certain loop"]])
def test_a_branch_that_must_fail_further_in_is_dropped(inner):
    assert ops(check(["if", *inner], MISFITS[0])) == ["Neg"]


def test_a_branch_that_only_may_fail_further_in_stays():
    assert "If" in ops(check(["if", "loop"], MISFITS[0]))


def test_a_branch_that_is_not_to_be_dropped_still_loads():
    assert "If" in ops(check(["if"], MISFITS[0], skip=["drop-impossible-branch"]))


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("padding", ["NOTSET", "VALID", "SAME_UPPER"])
def test_a_pool_whose_windows_onnx_miscounts(op, padding):
    for length, kernel, stride in itertools.product((2, 5), (1, 2), (2, 3)):
        if (op, padding) == ("MaxPool", "SAME_UPPER") and kernel < stride:
            continue  # onnxruntime fails on the negative padding that it works out
        text = f"""(float[1,N,{length}] x) => (float[?,?,?] y) {{
            n = Shape(x)  s = Abs(n)  r = Reshape(x, s)
            p = {op}<kernel_shape = [{kernel}], strides = [{stride}], ceil_mode = 1,
                auto_pad = "{padding}">(r)  y = %s }}"""
        feed = {"x": np.arange(2 * length, dtype=np.float32).reshape(1, 2, length)}
        (pooled,) = run(parse(text % "Identity(p)", 19), **feed)
        model = parse(text % "MatMul(p, w)", 19, w=(pooled.shape[2], 2))
        assert_close(run(model, **feed), run(onnxfold.simplify(model, verify=False).model, **feed))


@pytest.mark.parametrize("longer", ["Concat<axis = 0>(h, h)", "Flatten<axis = 0>(h)"])
def test_an_old_if_whose_branches_turn_out_uneven(longer):
    text = f"""(float[3] x, bool c) => (float[?] y) {{
        s = Shape(x)  z = Compress(s, yes)  h = Reshape(x, z)
        w = If(c) <then_branch = t () => (float[] p) {{ p = {longer} }},
                   else_branch = e () => (float[] q) {{ q = Neg(h) }}>  y = Reshape(w, flat) }}"""
    model = parse(text, 10, yes=np.array([True]), flat=np.int64([-1]))
    feeds = [{"x": np.float32([1, 2, 3]), "c": np.array(flag)} for flag in (False, True)]
    result = checked(model, feeds).model
    again = onnxfold.simplify(result, verify=False).model
    assert again.SerializeToString() == result.SerializeToString()


@pytest.mark.parametrize("between", ["Identity", "Tanh", "Softmax"])
def test_a_pool_that_onnxruntime_runs_against_the_specification(between):
    text = f"""(float[1,1,9] x) => (float[1,1,?] y) {{
        s = Shape(x)  z = Compress(s, all)  h = Reshape(x, z)
        p = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [3], dilations = [2]>(h)
        b = {between}(p)  y = Add(b, w) }}"""
    feed = {"x": np.arange(9, dtype=np.float32).reshape(1, 1, 9)}
    (pooled,) = run(parse(text.replace("Add(b, w)", "Neg(b)"), all=np.ones(3, bool)), **feed)
    checked(parse(text, all=np.ones(3, bool), w=pooled.shape[2:]), [feed])


@pytest.mark.parametrize("misfit", MISFITS[:2])
def test_a_model_that_loads_but_never_runs_still_loads(misfit):
    text = f"""(float[2,3] x) => (float y) {{
        s = Shape(x)  z = Compress(s, both)  h = Reshape(x, z)  {nested([], misfit)} }}"""
    session(model := parse(text, **WEIGHTS))
    assert session(onnxfold.simplify(model, verify=False).model).get_outputs()[0].name == "y"
