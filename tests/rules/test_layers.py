import numpy as np
import pytest
from helpers import ops, parse
from rule_checks import fires, spares

import onnxfold


def halves(**numbers):
    return {name: np.array(number, np.float16) for name, number in numbers.items()}


def test_swish():
    text = "(float[N] x, float[N] z) => (float[N] y) { s = Sigmoid(%s)  y = Mul(x, s) }"
    assert fires("fuse-swish", text % "x", 24) == ["Swish"]
    spares("fuse-swish", text % "z", 24)
    spares("fuse-swish", text % "x", 23)


def test_swish_with_a_slope():
    text = "(T[N] x) => (T[N] y) <T k = {1.702}> { m = Mul(k, x)  s = Sigmoid(m)  y = Mul(s, x) }"
    assert fires("fuse-swish", text.replace("T", "float"), 24) == ["Swish"]
    spares("fuse-swish", text.replace("T", "double"), 24)


RMS = """(float[N,3,4] x) => (float[N,3,4] y) <float two = {2}, float eps = {0.01}> {
    p = Pow(x, two)   m = ReduceMean(p, axes)   a = Add(m, eps)   r = Sqrt(a)   n = Div(x, r)
    y = Mul(g, n) }"""


def test_rms_normalization():
    weights = {"g": (4,), "axes": np.array([-1])}
    assert fires("fuse-rms-normalization", RMS, 23, weights) == ["RMSNormalization"]
    spares("fuse-rms-normalization", RMS, 22, weights)
    spares("fuse-rms-normalization", RMS, 23, weights | {"axes": np.array([1])})
    spares("fuse-rms-normalization", RMS.replace("{2}", "{4}"), 23, weights)
    spares("fuse-rms-normalization", RMS.replace("3,4", "3,W"), 23, weights | {"g": (1,)})
    doubles = weights | {"g": np.arange(4.0)}
    spares("fuse-rms-normalization", RMS.replace("float", "double"), 23, doubles)


def test_rms_normalization_has_no_bias():
    text = "(float[N,4] x) => (float[N,4] y) { n = RMSNormalization(x, g)  y = Add(n, g) }"
    spares("fuse-norm-parameters", text, 23, {"g": (4,)})


WIDENED = """(%s[N,4] x) => (float16[N,4] y) {
    w = Cast<to = 1>(x)   n = LayerNormalization(w, g)   y = Cast<to = 10>(n) }"""


def test_norm_casts():
    exact = {"g": np.array([1, 2, 0.5, 3], np.float32)}
    assert fires("fuse-norm-casts", WIDENED % "float16", 17, exact) == ["LayerNormalization"]
    spares("fuse-norm-casts", WIDENED % "float16", 17, {"g": (4,)})
    spares("fuse-norm-casts", WIDENED % "int32", 17, exact)
    with_mean = WIDENED.replace("n = ", "n, m = ").replace("] y", "] y, float[N,1] m")
    spares("fuse-norm-casts", with_mean % "float16", 17, exact)


def test_rms_normalization_of_float16():
    text = """(float16[N,4] x) => (float16[N,4] y) <float eps = {1e-6}, int64[1] axes = {-1}> {
        w = Cast<to = 1>(x)   p = Mul(w, w)   m = ReduceMean(p, axes)   a = Add(m, eps)
        r = Sqrt(a)   i = Reciprocal(r)   n = Mul(w, i)   c = Cast<to = 10>(n)   y = Mul(g, c) }"""
    left = fires("fuse-rms-normalization", text, 23, halves(g=[0.3, 1, 2, 3]))
    assert left == ["RMSNormalization"]


def flax(mean_square="ReduceMean<axes = [2]>(p)", floor=0, kind="float"):
    text = f"""({kind}[N,4,4] x) => ({kind}[N,4,4] y) {{
        m = ReduceMean<axes = [2]>(x)   p = Mul(x, x)   q = {mean_square}   mm = Mul(m, m)
        v = Sub(q, mm)   w = Max(floor, v)   a = Add(w, eps)   r = Sqrt(a)   i = Div(one, r)
        f = Mul(i, g)   d = Sub(x, m)   n = Mul(d, f)   y = Add(n, g) }}"""
    numbers = {"floor": floor, "eps": 0.1, "one": 1, "g": [0.3, 1, 2, 3]}
    dtype = np.float16 if kind == "float16" else np.float32
    return text, 17, {name: np.array(number, dtype) for name, number in numbers.items()}


def test_layer_normalization_as_flax_writes_it():
    assert fires("fuse-normalization", *flax()) == ["LayerNormalization"]
    assert fires("fuse-normalization", *flax(kind="float16")) == ["LayerNormalization"]
    spares("fuse-normalization", *flax(floor=1))
    spares("fuse-normalization", *flax("ReduceMean<axes = [1, 2]>(p)"))


def grouped(groups=(0, 2, -1), result=(0, 4, 3, -1), kind="float"):
    text = f"""({kind}[2,4,3,W] x) => ({kind}[A,B,C,D] y) {{
        r = Reshape(x, groups)   n = InstanceNormalization<epsilon = 0.1>(r, s, b)
        u = Reshape(n, result)   m = Mul(u, g)   y = Add(m, g) }}"""
    dtype = np.float16 if kind == "float16" else np.float32
    weights = {
        "s": np.ones(groups[1], dtype),
        "b": np.zeros(groups[1], dtype),
        "g": np.arange(result[1], dtype=dtype).reshape(-1, 1, 1),
    }
    return text, 21, weights | {"groups": np.array(groups), "result": np.array(result)}


def test_group_normalization():
    assert fires("fuse-group-normalization", *grouped()) == ["GroupNormalization"]
    assert fires("fuse-group-normalization", *grouped(kind="float16")) == ["GroupNormalization"]
    spares("fuse-group-normalization", *grouped(groups=(0, 3, -1)))
    spares("fuse-group-normalization", *grouped(groups=(1, 2, -1), result=(2, 4, 3, -1)))


@pytest.mark.parametrize("target", [None, "onnxruntime", "tensorrt", "tvm", "tract"])
def test_only_a_target_that_gains_gets_group_normalization(target):
    text, opset, weights = grouped()
    model = parse(text.replace("[N,", "[2,"), opset, **weights)
    result = onnxfold.simplify(model, opset=opset, target=target, verify=False)
    assert ("GroupNormalization" in ops(result.model)) == (target == "tract")


def test_each_group_s_scale_goes_to_its_channels():
    text, opset, weights = grouped()
    left = fires("fuse-group-normalization", text, opset, weights | {"s": (2,), "b": (2,)})
    assert left == ["GroupNormalization", "Mul", "Add"]


def rotary(tables, turn="Concat<axis = -1>(n, a)", shape="B,2,S,4", angles="1,1,S,2"):
    text = f"""(float[{shape}] x, float[{angles}] t) => (float[{shape}] y) {{ {tables}
        a, b = Split<axis = 3, num_outputs = 2>(x)   n = Neg(b)   r = {turn}
        p = Mul(x, cos)   q = Mul(r, sin)   y = Add(p, q) }}"""
    return text.replace("S,", "5,").replace("S]", "5]"), 23


TWICE = "u = Concat<axis = -1>(t, t)   cos = Cos(u)   sin = Sin(u)"


def test_rotary_embedding():
    left = fires("fuse-rotary-embedding", *rotary(TWICE, shape="1,2,S,4"))
    assert left.count("RotaryEmbedding") == 1
    assert "Mul" not in left
    fires("fuse-rotary-embedding", *rotary(TWICE))
    fires("fuse-rotary-embedding", *rotary(TWICE, angles="C,1,S,2"), rename={"C": "B"})
    spares("fuse-rotary-embedding", *rotary(TWICE, angles="B,1,S,2"))  # x may be the one row
    fires("fuse-rotary-embedding", *rotary(TWICE, shape="B,S,3,4", angles="S,1,2"))


@pytest.mark.parametrize(
    "changes",
    [
        {"turn": "Concat<axis = -1>(a, n)"},
        {"turn": "Concat<axis = -1>(n, b)"},
        {"angles": "1,2,S,2"},
        {"angles": "1,1,1,2"},
        {"shape": "1,2,S,4", "angles": "3,1,S,2"},
        {"tables": "e = Exp(t)   u = Concat<axis = -1>(t, e)   cos = Cos(u)   sin = Sin(u)"},
        {"tables": "cos = Cos(t)   sin = Sin(t)", "angles": "1,1,S,4"},
        {"tables": "cos = Cos(t)   sin = Sin(t)", "angles": "1,1,S,1"},
        {"tables": TWICE.replace("-1", "1"), "angles": "1,1,S,4"},
        {"tables": TWICE.replace("sin = Sin(u)", "sin = Mul(u, x)")},
    ],
)
def test_near_rotations(changes):
    text, opset = rotary(**{"tables": TWICE} | changes)
    spares("fuse-rotary-embedding", text.replace("(float[1,2,5,4] y", "(float[3,2,5,4] y"), opset)


def test_tables_of_angles():
    rows = "i = Cast<to = 9>(t)  j = Cast<to = 7>(i)  sin = Gather(table, j)  cos = Mul(sin, half)"
    text, opset = rotary(rows, angles="1,1,S")
    angles = np.arange(4, dtype=np.float32).reshape(2, 2)
    weights = {"table": np.tile(angles, 2), "half": np.float32(0.5)}
    fires("fuse-rotary-embedding", text, opset, weights)
    spares("fuse-rotary-embedding", text, opset, weights | {"table": np.repeat(angles, 2, 1)})


@pytest.mark.parametrize("picks", ["Gather<axis = 3>(v, order)", "Slice(v, end, start, end, end)"])
def test_angles_that_are_reordered(picks):
    tables = f"v = Concat<axis = -1>(t, t)   cos = {picks}   sin = Sin(cos)"
    weights = {"order": np.array([0, 0, 1, 1]), "end": np.array([-1]), "start": np.array([-9])}
    spares("fuse-rotary-embedding", *rotary(tables), weights)


HALVES = """(float[1,2,5,%s] x, float[5,2] cos, float[%s,2] sin) => (float[1,H,S,D] y) {
    a, b, rest = Split<axis = 3>(x, sizes)   ac = Mul(a, cos)   bs = Mul(b, sin)   l = Sub(ac, bs)
    bc = Mul(b, cos)   as = Mul(a, sin)   r = Add(bc, as)   y = Concat<axis = %d>(l, r) }"""


def test_rotary_halves():
    sizes = {"sizes": np.array([2, 2, 0])}
    assert "Mul" not in fires("fuse-rotary-halves", HALVES % (4, 5, 3), 23, sizes)
    spares("fuse-rotary-halves", HALVES % (4, 5, 1), 23, sizes)
    spares("fuse-rotary-halves", HALVES % (4, 1, 3), 23, sizes)
    spares("fuse-rotary-halves", HALVES.replace("a, b,", "b, a,") % (4, 5, 3), 23, sizes)
    spares("fuse-rotary-halves", HALVES % (6, 5, 3), 23, {"sizes": np.array([2, 2, 2])})


def test_one_angle_for_all_positions():
    text = (HALVES % (2, 5, 3)).replace("[5,2]", "").replace(",5,", ",1,")
    fires("fuse-rotary-halves", text, 23, {"sizes": np.array([1, 1, 0])})


PARTIAL = """(float[1,2,3,8] x, float[1,3,2] t) => (float[1,H,3,D] y) {
    %s = Split<axis = 3, num_outputs = 2>(x)   r = RotaryEmbedding(a, t, t)
    y = Concat<axis = %d>(r, %s) }"""


def test_partial_rotation():
    assert fires("fuse-partial-rotation", PARTIAL % ("a, b", 3, "b"), 23) == ["RotaryEmbedding"]
    spares("fuse-partial-rotation", PARTIAL % ("a, b", 1, "b"), 23)
    spares("fuse-partial-rotation", PARTIAL % ("a, b", 3, "x"), 23)
    spares("fuse-partial-rotation", PARTIAL % ("b, a", 3, "a"), 23)


def test_rotations_of_other_layouts():
    sizes = {"sizes": np.array([2, 2, 0])}
    text = HALVES % (4, 5, 3)
    spares("fuse-rotary-halves", text.replace("5,2]", "5,1]"), 23, sizes)
    flat = text.replace("1,2,5,4", "2,5,4").replace("1,H,", "H,").replace("axis = 3", "axis = 2")
    spares("fuse-rotary-halves", flat, 23, sizes)
    other = text.replace("a, b, rest =", "b = Cos(cos)   a, c, rest =")
    spares("fuse-rotary-halves", other.replace("(l, r)", "(l, r)"), 23, sizes)


def test_angles_that_are_regrouped():
    tables = "u = Concat<axis = -1>(t, t)   cos = Reshape(u, shape)   sin = Sin(cos)"
    weights = {"shape": np.array([1, 1, 3, 4])}
    spares("fuse-rotary-embedding", *rotary(tables, shape="1,2,3,4", angles="1,6"), weights)


def test_a_rotation_of_no_part():
    text = PARTIAL.replace("RotaryEmbedding(a", "RotaryEmbedding(n").replace(
        "r =", "n = Neg(a) r ="
    )
    spares("fuse-partial-rotation", text % ("a, b", 3, "b"), 23)


def test_groups_that_are_flattened():
    text = """(float[2,4,3] x) => (float[24] y) <int64[3] groups = {2, 2, 6}, int64[1] all = {24}> {
        r = Reshape(x, groups)   n = InstanceNormalization(r, s, s)   y = Reshape(n, all) }"""
    spares("fuse-group-normalization", text, 21, {"s": (2,)})


def test_a_large_scale_of_ones_needs_the_model_s_own_to_replace_it():
    weights = {"axes": np.array([-1])}
    fires("fuse-rms-normalization", RMS, 23, weights | {"g": (4,)}, fold_limit=0)
    spares("fuse-rms-normalization", RMS, 23, weights | {"g": (3, 1)}, fold_limit=0)
    nothing = RMS.replace("ReduceMean", "ReduceMean<noop_with_empty_axes = 1>")
    spares("fuse-rms-normalization", nothing, 23, {"g": (4,), "axes": np.zeros(0, np.int64)})


def pairs(even=0, odd=1, step=2, stacked=-1, table=(1, 1, 2, 2), other="x"):
    text = f"""(float[1,3,2,4] x, float[1,3,2,4] z) => (float[1,3,2,4] y)
        <int64[1] last = {{3}}, int64[1] new = {{{stacked}}}, int64[4] flat = {{1, 3, 2, 4}}> {{
        e = Slice(x, e0, e1, last, step)   o = Slice({other}, o0, o1, last, step)   n = Neg(o)
        a = Unsqueeze(n, new)   b = Unsqueeze(e, new)   s = Concat<axis = {stacked}>(a, b)
        r = Reshape(s, flat)   p = Mul(x, t)   q = Mul(r, t)   y = Add(p, q) }}"""
    bounds = {"e0": even, "e1": even + 2 * step, "o0": odd, "o1": odd + 2 * step, "step": step}
    angles = np.outer([1, 2, 3], table).astype(np.float32).reshape(3, 1, 4)
    return text, 23, {name: np.array([n]) for name, n in bounds.items()} | {"t": angles}


def test_rotary_pairs():
    assert fires("fuse-rotary-pairs", *pairs()) == ["Reshape", "RotaryEmbedding", "Reshape"]
    spares("fuse-rotary-pairs", *pairs(even=1, odd=0))
    spares("fuse-rotary-pairs", *pairs(step=1))
    spares("fuse-rotary-pairs", *pairs(stacked=3))
    spares("fuse-rotary-pairs", *pairs(table=(1, 2, 1, 2)))
    spares("fuse-rotary-pairs", *pairs(other="z"))
    text, *rest = pairs()
    spares("fuse-rotary-pairs", text.replace("Mul(x, t)", "Mul(z, t)"), *rest)


def test_angles_that_are_repeated_in_pairs():
    text, opset, weights = pairs()
    del weights["t"]
    text = text.replace("] z)", "] z, float[%s] u)")
    text = text.replace("e = Slice", "w = Expand(u, twos)   t = Reshape(w, rows)   e = Slice")
    weights |= {"twos": np.array([2, 2]), "rows": np.array([3, 1, 4])}
    fires("fuse-rotary-pairs", text % "3,1,2,1", opset, weights)
    spares("fuse-rotary-pairs", text % "3,1,1,2", opset, weights)
    in_halves = text.replace("Expand", "Tile") % "3,1,2,1"
    spares("fuse-rotary-pairs", in_halves, opset, weights | {"twos": np.array([1, 1, 2, 1])})


COMPLEX = """(float[1,2,3,2,2] x, float[3,2] c, float[3,2] s) => (float[1,2,3,4] y)
    <int64 i0 = {0}, int64 i1 = {1}, int64[1] new = {-1}, int64[4] flat = {1, 2, 3, 4}> {
    e = Gather<axis = 4>(x, i0)   o = Gather<axis = 4>(x, i1)   ec = Mul(e, c)   os = Mul(o, s)
    es = Mul(e, s)   oc = Mul(o, c)   l = Sub(ec, os)   r = Add(es, oc)   a = Unsqueeze(l, new)
    b = Unsqueeze(r, new)   j = Concat<axis = -1>(a, b)   y = Reshape(j, flat) }"""


def test_pairs_as_complex_numbers():
    assert "Mul" not in fires("fuse-rotary-pairs", COMPLEX, 23)
    spares("fuse-rotary-pairs", COMPLEX.replace("axis = 4", "axis = 3"), 23)
    spares("fuse-rotary-pairs", COMPLEX.replace("i1 = {1}", "i1 = {-2}"), 23)
    spares("fuse-rotary-pairs", COMPLEX.replace("axis = -1", "axis = 3"), 23)
    spares("fuse-rotary-pairs", COMPLEX.replace("3,2,2] x", "3,2,3] x"), 23)


def test_partial_rotation_with_the_heads_joined():
    text = """(float[1,3,2,8] x, float[1,3,%d] t) => (float[1,3,2,8] y)
        <int64[3] flat = {1, 3, 8}, int64[4] back = {1, 3, 2, 4}> {
        a, b = Split<axis = 3, num_outputs = 2>(x)   f = Reshape(a, flat)
        r = RotaryEmbedding<num_heads = %d>(f, t, t)   u = Reshape(r, back)
        y = Concat<axis = 3>(u, b) }"""
    left = fires("fuse-partial-rotation", text % (2, 2), 23)
    assert left == ["Reshape", "RotaryEmbedding", "Reshape"]
    spares("fuse-partial-rotation", text % (4, 1), 23)


TRAILING = """(float[N,5,6] x) => (float[N,5,6] y)
    <int64[4] groups = {0, 5, 2, 3}, int64[3] whole = {0, 5, 6}, float eps = {0.1}> {
    r = Reshape(x, groups)   m = ReduceMean(r, axes)   d = Sub(r, m)   p = Mul(d, d)
    v = ReduceMean(p, axes)   a = Add(v, eps)   s = Sqrt(a)   n = Div(d, s)
    u = Reshape(n, whole)   h = Mul(u, g)   y = Add(h, g) }"""


def test_trailing_groups():
    weights = {"g": (6,), "axes": np.array([1, 3])}
    left = fires("fuse-trailing-groups", TRAILING, 21, weights)
    assert left == ["Transpose", "GroupNormalization", "Transpose"]
    spares("fuse-trailing-groups", TRAILING, 21, weights | {"axes": np.array([1, 2])})
    doubles = weights | {"g": np.arange(6.0)}
    spares("fuse-trailing-groups", TRAILING.replace("float", "double"), 21, doubles)


def test_parameters_behind_a_transpose():
    text = """(float[N,3,3] x) => (float[N,3,3] y) {
        n = LayerNormalization<axis = %d>(x, g)   t = Transpose<perm = [0, 2, 1]>(n)
        y = Add(t, b) }"""
    fires("fuse-norm-parameters", text % 2, weights={"g": (3,), "b": (3, 1)})
    spares("fuse-norm-parameters", text % 2, weights={"g": (3,), "b": (3,)})
    spares("fuse-norm-parameters", text % 1, weights={"g": (3, 3), "b": (3, 3)})


def test_pairs_that_are_laid_out_otherwise():
    text, opset, weights = pairs()
    wider = text.replace("1,3,2,4] z", "1,3,2,6] z").replace("Slice(x", "Slice(z")
    spares("fuse-rotary-pairs", wider, opset, weights)
    spares(
        "fuse-rotary-pairs",
        text.replace("Mul(x, t)", "Mul(x, z)").replace(", t)", ", z)"),
        opset,
        weights,
    )
    regrouped = text.replace("{1, 3, 2, 4}", "{3, 1, 2, 4}").replace(
        "(float[1,3,2,4] y", "(float[3,3,2,4] y"
    )
    spares("fuse-rotary-pairs", regrouped, opset, weights)


def test_a_rest_that_is_not_the_remainder():
    text = PARTIAL.replace("r =", "n = Neg(b)  r =")
    spares("fuse-partial-rotation", text % ("a, b", 3, "n"), 23)


def test_a_part_of_joined_heads():
    text = """(float[1,3,8] x, float[1,3,1] t) => (float[1,3,8] y) {
        a, b = Split<axis = 2, num_outputs = 2>(x)   r = RotaryEmbedding<num_heads = 2>(a, t, t)
        y = Concat<axis = 2>(r, b) }"""
    spares("fuse-partial-rotation", text, 23)


def test_groups_need_positions():
    text = TRAILING.replace("N,5,6", "N,6").replace("[4] groups = {0, 5,", "[3] groups = {0,")
    text = text.replace("[3] whole = {0, 5,", "[2] whole = {0,")
    spares(
        "fuse-trailing-groups",
        text,
        21,
        {"g": (6,), "axes": np.array([2])},
        skip=["fuse-normalization"],
    )
