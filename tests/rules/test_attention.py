import re

import numpy as np
import pytest
from helpers import FIXTURES, SIZES, checked, op_counts, parse, random_feed
from rule_checks import fires, spares

import onnxfold

LOWEST = float(np.finfo(np.float32).min)
HEADS = "float[B,2,S,4] q, float[B,2,T,4] k, float[B,2,T,4] v"
GUARD = "n = IsNaN(p)  w = Where(n, zero, p)"
NUMBERS = {"zero": 0, "one": 1, "half": 0.5, "hide": -np.inf, "low": LOWEST, "billion": -1e9}


def numbers(dtype=np.float32, **more):
    with np.errstate(over="ignore"):
        return {name: np.array(n).astype(dtype) for name, n in (NUMBERS | more).items()}


def attention(middle="m = Identity(s)", more="", after="w = Identity(p)", inputs=HEADS, axis=-1):
    """`middle` makes m of the scores s, and `after` makes w of the weights p."""
    return f"""({inputs}{more and ", " + more}) => (float[A,H,R,D] y) {{
        t = Transpose<perm = [0, 1, 3, 2]>(k)   s = MatMul(q, t)   {middle}
        p = Softmax<axis = {axis}>(m)   {after}   y = MatMul(w, v) }}"""


def finite(text, kind=1):
    """With queries and keys that are cast from small integers, so that the scores are bounded."""
    names = re.findall(r"float(?:16)?(\[[^]]*\]) ([qk])\b", text)
    text = re.sub(r"float(?:16)?(\[[^]]*\]) ([qk])\b", r"int8\1 \2_levels", text)
    casts = " ".join(f"{name} = Cast<to = {kind}>({name}_levels)" for _, name in names)
    return re.sub(r"(?<=[)>]) \{", " { " + casts, text, count=1)


def with_empty_rows(text, weights, **masks):
    """Feeds in which each of these inputs hides all keys from the first item of the batch."""
    feeds = [random_feed(parse(text, 23, **weights), sizes) for sizes in SIZES[:2]]
    for feed in feeds:
        for name, hidden in masks.items():
            feed[name][0] = hidden
    return feeds


def test_attention():
    text = """(float[B,2,S,4] q, float[B,2,4,S] k, float[B,2,S,4] v) => (float[B,2,S,4] y) {
        s = MatMul(q, k)   p = Softmax(s)   y = MatMul(p, v) }"""
    assert fires("fuse-attention", text, 23) == ["Transpose", "Attention"]
    spares("fuse-attention", text, 22)
    spares("fuse-attention", text, 23, allow_empty=True)
    spares("fuse-attention", text.replace("float", "double"), 23)
    spares("fuse-attention", text.replace("] y)", "] y, float[B,2,S,S] p)"), 23)
    spares("fuse-attention", text.replace("[B,2,S,4] v", "[S] v").replace("S,4] y", "S] y"), 23)


@pytest.mark.parametrize(
    "middle",
    [
        "m = Div(s, half)",
        "a = Mul(s, half)  b = Tanh(a)  m = Mul(b, three)",
        "a = Mul(s, half)  m = Add(bias, a)",
    ],
)
def test_scales_caps_and_biases(middle):
    weights = numbers(three=3) | {"bias": (2, 1, 1)}
    left = fires("fuse-attention", attention(middle), 23, weights)
    assert {"Mul", "Div", "Tanh", "Add", "Softmax"}.isdisjoint(left)


@pytest.mark.parametrize(
    "middle",
    [
        "m = Mul(s, minus)",
        "m = Mul(s, zero)",
        "m = Mul(s, bias)",
        "m = Relu(s)",
        "a = Add(s, bias)  m = Mul(a, half)",
        "a = Tanh(s)  b = Mul(a, half)  m = Mul(b, half)",
        "c = Greater(one, bias)  m = Where(c, one, s)",
        "m = Transpose<perm = [1, 0, 2, 3]>(s)",
    ],
)
def test_other_work_on_the_scores(middle):
    weights = numbers(minus=-1) | {"bias": np.array([[[0.5]], [[1.5]]], np.float32)}
    text = attention(middle, inputs=HEADS.replace("B", "2"))
    spares("fuse-attention", text, 23, weights, skip=["merge-constant-factors"])


@pytest.mark.parametrize(
    "inputs",
    [
        "float[B,2,S,4] q, float[1,2,T,4] k, float[1,2,T,4] v",
        "float[B,2,S,4] q, float[B,2,T,4] k, float[B,1,T,4] v",
        "float[B,1,S,4] q, float[B,2,T,4] k, float[B,2,T,4] v",
        "float[B,G,S,4] q, float[B,G,T,4] k, float[B,G,T,4] v",
        "float[2,S,4] q, float[B,2,T,4] k, float[B,2,T,4] v",
    ],
)
def test_operands_that_the_kernel_refuses(inputs):
    spares("fuse-attention", attention(inputs=inputs), 23)


def test_keys_that_may_be_none():
    text = attention(inputs="float[B,2,S,4] q, float[B,2,T,4] u")
    cut = "{ k = Slice(u, first, end, axis)   v = Neg(k)"
    bounds = {"first": np.array([1]), "end": np.array([99]), "axis": np.array([2])}
    spares("fuse-attention", text.replace("{", cut), 23, bounds)


def test_softmax_over_the_queries():
    spares("fuse-attention", attention(axis=2), 23)


def test_masks_that_broadcast_the_scores():
    one_query = attention("m = Add(s, b)", "float[3,T] b", inputs=HEADS.replace("S", "1"))
    spares("fuse-attention", one_query, 23)
    one_key = "float[B,2,S,4] q, float[B,2,1,4] k, float[B,2,3,4] v"
    spares("fuse-attention", attention("m = Add(s, b)", "float[3] b", inputs=one_key), 23)


def test_quantised_attention_is_left_to_the_runtime():
    text = attention(after="w = Identity(p)  v = DequantizeLinear(u, half)")
    spares("fuse-attention", text.replace("float[B,2,T,4] v", "int8[B,2,T,4] u"), 23, numbers())


@pytest.mark.parametrize("after", [GUARD, "w = Identity(p)"])
@pytest.mark.parametrize(
    "middle",
    [
        "b = Where(c, zero, hide)  m = Add(s, b)",
        "b = Where(c, zero, low)  m = Add(s, b)",
        "m = Where(c, s, low)",
        "m = Where(c, s, billion)",
        "d = Not(c)  e = Expand(d, shape)  m = Where(e, hide, s)",
        "f = Cast<to = 1>(c)  g = Sub(one, f)  b = Mul(g, low)  m = Add(s, b)",
    ],
)
def test_wholly_masked_rows_keep_their_zeros_means_and_nans(middle, after):
    text, weights = finite(attention(middle, "bool[B,1,1,T] c", after)), numbers()
    weights["shape"] = np.array([1, 2, 1, 1])
    fires("fuse-attention", text, 23, weights, feeds=with_empty_rows(text, weights, c=False))


@pytest.mark.parametrize("after", [GUARD, "w = Identity(p)"])
@pytest.mark.parametrize("hidden", [-np.inf, LOWEST])
def test_a_mask_that_is_an_input_may_hold_anything(hidden, after):
    text, weights = attention("m = Add(s, b)", "float[B,1,S,T] b", after), numbers()
    fires("fuse-attention", text, 23, weights, feeds=with_empty_rows(text, weights, b=hidden))


@pytest.mark.parametrize("after", [GUARD, "w = Identity(p)"])
@pytest.mark.parametrize("hidden", [-np.inf, -65504, -1e4])
def test_wholly_masked_rows_in_float16(hidden, after):
    text = attention("m = Add(s, b)", "float[B,1,S,T] b", after).replace("float", "float16")
    weights = numbers(np.float16)
    fires("fuse-attention", text, 23, weights, feeds=with_empty_rows(text, weights, b=hidden))


def test_a_guarded_mask_of_infinities_becomes_its_condition():
    text = attention("b = Where(c, zero, hide)  m = Add(s, b)", "bool[B,1,S,T] c", GUARD)
    assert fires("fuse-attention", finite(text), 23, numbers()) == ["Cast", "Cast", "Attention"]
    assert fires("fuse-attention", text, 23, numbers())[:2] == ["Where", "Attention"]


def test_a_modest_fill_beside_another_mask_stays():
    middle = "a = Add(s, b)  m = Where(c, a, %s)"
    more = "float[T] b, bool[B,1,S,T] c"
    fires("fuse-attention", finite(attention(middle % "low", more)), 23, numbers())
    spares("fuse-attention", finite(attention(middle % "fill", more)), 23, numbers(fill=-1e6))


def test_float16_with_a_float32_softmax():
    text = """(float16[B,2,S,4] q, float16[B,2,4,S] k, float16[B,2,S,4] v, bool[S,S] c)
        => (float16[B,2,S,4] y) {
        a = Mul(q, half)   b = Mul(k, half)   s = MatMul(a, b)   m = Where(c, s, fill)
        f = Cast<to = 1>(m)   p = Softmax(f)   w = Cast<to = 10>(p)   y = MatMul(w, v) }"""
    text = text.replace("m = Where(c, s, fill)", "f16 = Where(c, zero, hide)  m = Add(s, f16)")
    assert "Cast" not in fires("fuse-attention", text, 23, numbers(np.float16))


def test_a_float16_softmax_of_float32_scores_stays():
    text = attention("m = Identity(s)", after="w = Cast<to = 10>(p)")
    text = text.replace("float[B,2,T,4] v", "float16[B,2,T,4] v").replace("(float[A", "(float16[A")
    spares("fuse-attention", text, 23)


WINDOWS = """(float[6,2,3,4] q, float[6,2,4,3] k, float[6,2,3,4] v) => (float[6,2,3,4] y) {
    s = MatMul(q, k)   a = Add(s, bias)   r = Reshape(a, parted)   b = Add(r, mask)
    m = Reshape(b, whole)   p = Softmax(m)   y = MatMul(p, v) }"""


def windows(bias, parted, mask):
    shapes = {"parted": np.array(parted), "whole": np.array([6, 2, 3, 3])}
    return WINDOWS, 23, shapes | {"bias": bias, "mask": mask}


def test_masks_that_are_added_in_another_shape():
    assert "Softmax" not in fires(
        "fuse-attention", *windows((2, 3, 3), [2, 3, 2, 3, 3], (3, 1, 3, 3))
    )
    spares("fuse-attention", *windows((2, 3, 3), [2, 2, 3, 3, 3], (3, 3, 3)))
    spares("fuse-attention", *windows((3, 3), [6, 2, 9, 1], (9, 1)))


def test_heads_within_the_batch():
    text = """(float[N,S,4] q, float[N,4,S] k, float[N,S,3] v) => (float[N,S,3] y) {
        s = MatMul(q, k)   p = Softmax(s)   y = MatMul(p, v) }"""
    assert fires("fuse-attention", text, 23) == ["Transpose", "Attention"]
    spares("fuse-attention", text.replace("N,", ""), 23)


def test_groups_of_heads_on_an_axis_of_their_own():
    text = """(float[1,2,3,5,4] q, float[1,%s,4,6] k, float[1,%s,6,4] v) => (float[1,2,3,5,4] y) {
        s = MatMul(q, k)   p = Softmax(s)   y = MatMul(p, v) }"""
    fires("fuse-attention", text % ("2,1", "2,1"), 23)
    spares("fuse-attention", text % ("1,3", "1,3"), 23)


EINSUMS = """(float[B,3,3,4] q, float[B,3,3,4] k, float[B,3,3,4] v) => (float[B,3,3,4] y) {
    s = Einsum<equation = "%s">(q, k)   p = Softmax(s)   y = Einsum<equation = "%s">(%s) }"""


def test_einsums():
    scores, mixing = "bqhd,bkhd->bhqk", "bhqk,bkhd->bqhd"
    assert "Einsum" not in fires("fuse-attention", EINSUMS % (scores, mixing, "p, v"), 23)
    fires("fuse-attention", EINSUMS % ("bkhd,bqhd->bhqk", "bkhd,bhqk->bqhd", "v, p"), 23)
    spares("fuse-attention", EINSUMS % (scores, "bhkq,bkhd->bqhd", "p, v"), 23)
    spares("fuse-attention", EINSUMS % ("bqhd,bkhd->bqkh", mixing, "p, v"), 23)


def repeated(keys="B,2,1,T,4", values="B,2,1,T,4", target=(1, 2, 2, 1, 1)):
    text = f"""(float[B,4,S,4] q, float[{keys}] a, float[{values}] b) => (float[B,4,S,4] y) {{
        c = Expand(a, target)   k = Reshape(c, shape)   d = Expand(b, target)
        v = Reshape(d, shape)   y = Attention(q, k, v) }}"""
    return text, 23, {"target": np.array(target), "shape": np.array([0, 4, -1, 4])}


def test_grouped_heads():
    assert fires("fuse-grouped-heads", *repeated()) == ["Squeeze", "Squeeze", "Attention"]
    spares("fuse-grouped-heads", *repeated("B,1,2,T,4", "B,1,2,T,4"))
    spares("fuse-grouped-heads", *repeated(values="B,1,1,T,4"))
    spares("fuse-grouped-heads", *repeated("B,4,1,T,4", "B,4,1,T,4", (1, 4, 1, 1, 1)))


def test_heads_that_are_tiled_whole_are_not_grouped():
    text = """(float[B,4,S,4] q, float[B,%d,T,4] a) => (float[B,4,S,4] y) {
        k = Tile(a, times)   y = Attention(q, k, k) }"""
    fires("fuse-grouped-heads", text % 1, 23, {"times": np.array([1, 4, 1, 1])})
    spares("fuse-grouped-heads", text % 2, 23, {"times": np.array([1, 2, 1, 1])})


CACHE = """(float[B,2,S,4] q, float[B,2,P,4] old_k, float[B,2,P,4] old_v)
    => (float[B,2,S,4] y, float[B,2,T,4] k, float[B,2,T,4] v) {
    k = Concat<axis = 2>(old_k, q)   v = Concat<axis = 2>(old_v, q)   y = Attention(q, k, v) }"""


def test_cache():
    left = fires("fuse-attention-cache", CACHE, 23, sizes=[*SIZES, (2, 3, 0)])
    assert left == ["Attention"]
    spares("fuse-attention-cache", CACHE.replace("Attention", "Attention<is_causal = 1>"), 23)
    spares("fuse-attention-cache", CACHE.replace("old_v, q", "q, old_v"), 23)
    spares("fuse-attention-cache", CACHE.replace(", q)", ", q, q)"), 23)
    windowed = CACHE.replace("Attention", "Attention<left_window_size = 1>")
    spares("fuse-attention-cache", windowed, 25)
    spares("fuse-attention-cache", CACHE.replace("old_k, q", "q, old_k"), 23)


def test_a_cache_that_is_no_output():
    fires(
        "fuse-attention-cache",
        CACHE.replace(", float[B,2,T,4] k, float[B,2,T,4] v", ""),
        23,
    )


def test_joined_heads_are_no_cache():
    text = """(float[B,2,S,4] q, float[B,1,S,4] a, float[B,1,S,4] b) => (float[B,2,S,4] y) {
        k = Concat<axis = 1>(a, b)   y = Attention(q, k, k) }"""
    spares("fuse-attention-cache", text, 23)


def masked(mask, keys=3):
    text = f"""(float[B,2,3,4] q, float[B,2,{keys},4] k) => (float[B,2,3,4] y) {{
        y = Attention(q, k, k, mask) }}"""
    return text if mask.dtype == bool else finite(text), 23, {"mask": mask}


def test_causal_constants():
    lower = np.tri(3, dtype=bool)
    assert fires("fuse-causal-mask", *masked(lower)) == ["Attention"]
    fires("fuse-causal-mask", *masked(np.where(lower, 0, LOWEST).astype(np.float32)))
    fires("fuse-causal-mask", *masked(np.where(lower, 0, -1e6).astype(np.float32)))
    spares("fuse-causal-mask", *masked(np.where(lower, 0, -1e4).astype(np.float32)))
    spares("fuse-causal-mask", *masked(np.where(lower, 0, np.nan).astype(np.float32)))
    spares("fuse-causal-mask", *masked(lower.T))
    spares("fuse-causal-mask", *masked(np.where(lower, 0, -1).astype(np.float32)))
    spares("fuse-causal-mask", *masked(np.where(lower, np.eye(3), LOWEST).astype(np.float32)))
    spares("fuse-causal-mask", *masked(np.tri(3, 5, 2, dtype=bool), keys=5))


POSITIONS = """z = Shape<start = 2, end = 3>(q)   n = Squeeze(z)   j = Range(i0, n, i1)
    i = Unsqueeze(j, last)   square = Concat<axis = 0>(z, z)   ones = Expand(one, square)"""


def causal(mask):
    text = f"""(float[B,2,S,4] q) => (float[B,2,S,4] y) <int64 i0 = {{0}}, int64 i1 = {{1}},
        int64[1] last = {{1}}> {{ {POSITIONS}  {mask}  y = Attention(q, q, q, m) }}"""
    return finite(text), 23, numbers()


@pytest.mark.parametrize(
    "mask",
    [
        "m = LessOrEqual(j, i)",
        "c = Greater(j, i)  m = Where(c, low, zero)",
        "c = Less(i, j)  m = Not(c)",
        "t = Trilu<upper = 0>(ones)  c = Equal(t, zero)  m = Where(c, hide, zero)",
        "t = Trilu<upper = 0>(ones)  m = Cast<to = 9>(t)",
        "f = Expand(hide, square)  m = Trilu(f, i1)",
    ],
)
def test_computed_causal_masks(mask):
    assert fires("fuse-causal-mask", *causal(mask)) == ["Cast", "Attention"]


@pytest.mark.parametrize(
    "mask",
    [
        "m = Less(j, i)",
        "m = GreaterOrEqual(j, i)",
        "m = Equal(j, i)",
        "c = Greater(j, i)  m = Where(c, half, zero)",
        "c = Greater(j, i)  m = Where(c, low, one)",
        "c = LessOrEqual(j, i)  m = Where(c, zero, one)",
        "t = Trilu<upper = 0>(ones)  c = Equal(t, one)  m = Where(c, hide, zero)",
        "f = Expand(zero, square)  t = Trilu<upper = 0>(f)  m = Cast<to = 9>(t)",
        "m = Trilu(ones, i1)",
        "m = Trilu<upper = 0>(ones)",
    ],
)
def test_other_computed_masks(mask):
    spares("fuse-causal-mask", *causal(mask))


HEAD_SPLIT = """(float[B,S,8] x) => (float[B,S,8] y)
    <int64[4] parted = {0, 0, 2, 4}, int64[3] joined = {0, 0, 8}> {
    r = Reshape(x, parted)   q = Transpose<perm = [0, 2, 1, 3]>(r)   a = Attention(q, q, q)
    t = Transpose<perm = [0, 2, 1, 3]>(a)   y = Reshape(t, joined) }"""


def test_head_split():
    assert fires("fuse-head-split", HEAD_SPLIT, 23) == ["Attention"]
    spares("fuse-head-split", HEAD_SPLIT.replace("[0, 2, 1, 3]>(r)", "[1, 2, 0, 3]>(r)"), 23)
    with_present = HEAD_SPLIT.replace("a = ", "a, k, v = ").replace("] y", "] y, float[B,2,S,4] k")
    spares("fuse-head-split", with_present, 23)


def test_packed_heads_are_split_once():
    text = """(float[B,S,24] x) => (float[B,S,2,4] y)
        <int64[5] parted = {0, 0, 3, 2, 4}, int64 i = {0}, int64 j = {1}, int64 n = {-1}> {
        r = Reshape(x, parted)   t = Transpose<perm = [2, 0, 3, 1, 4]>(r)
        q = Gather(t, i)   k = Gather(t, j)   v = Gather(t, n)   a = Attention(q, k, v)
        y = Transpose<perm = [0, 2, 1, 3]>(a) }"""
    assert fires("fuse-head-split", text, 23) == ["Split", "Attention", "Reshape"]


def test_a_single_position_is_split_by_a_reshape():
    text = """(float[2,1,8] x, float[2,2,1,4] k) => (float[2,2,1,4] y) <int64[4] s = {2, 2, 1, 4}> {
        q = Reshape(x, s)   y = Attention(q, %s) }"""
    fires("fuse-head-split", text % "q, q", 23)
    spares("fuse-head-split", text % "k, k", 23)


def test_a_decoding_step_keeps_one_node_for_each_layer():
    model = onnxfold.simplify(FIXTURES / "qwen_kv_cache.onnx", opset=23, strict=True).model
    counts = op_counts(model)
    assert (counts["Attention"], counts["RotaryEmbedding"]) == (8, 16)
    assert counts["RMSNormalization"] == 17
    assert counts["Transpose"] == counts["Softmax"] == 0


def test_scores_from_one_operand():
    text = """(float[B,3,3] x, float[B,3,4] v) => (float[B,3,4] y) {
        s = Einsum<equation = "bij->bji">(x)   p = Softmax(s)   y = MatMul(p, v) }"""
    spares("fuse-attention", text, 23)


def test_shared_keys_under_a_mask_of_another_shape():
    text, *rest = windows((3, 3), [2, 3, 2, 3, 3], (3, 1, 3, 3))
    text = text.replace("6,2,4,3] k, float[6,2", "6,1,4,3] k, float[6,1")
    spares("fuse-attention", text, *rest)


def test_fills_and_masks_the_other_way_round():
    more = "bool[B,1,S,T] c, float[1] f"
    spares("fuse-attention", attention("m = Where(c, s, f)", more), 23, numbers())
    fires("fuse-attention", finite(attention("m = Where(c, hide, s)", more, GUARD)), 23, numbers())
    fires("fuse-attention", attention("b = Mul(f, f)  m = Add(b, s)", more), 23, numbers())


def test_a_causal_fill_in_float16():
    text = """(float16[1,2,3,1] q, float16[1,2,1,3] k) => (float16[1,2,3,1] y) {
        s = MatMul(q, k)   m = Where(c, s, fill)   p = Softmax(m)   y = MatMul(p, q) }"""
    weights = {"c": np.tri(3, dtype=bool), "fill": np.float16(-65504)}
    assert "Where" not in fires("fuse-attention", finite(text, 10), 23, weights)
    spares("fuse-attention", text, 23, weights)
    spares("fuse-attention", finite(text, 10), 23, weights | {"c": np.tri(3, k=-1, dtype=bool)})


def test_repeats_that_are_no_groups():
    text = """(float[%s] q, float[%s] a, float[%s] b) => (float[%s] y) {
        k = Expand(a, target)   v = Expand(b, target)   y = Attention%s(q, k, v) }"""
    batch = ("3,1,2,4", "1,1,2,4", "1,1,2,4", "3,1,2,4", "")
    spares("fuse-grouped-heads", text % batch, 23, {"target": np.array([3, 1, 1, 1])})
    joined = ("1,2,4", "1,1,4", "1,1,4", "1,2,4", "<q_num_heads = 2, kv_num_heads = 2>")
    spares("fuse-grouped-heads", text % joined, 23, {"target": np.array([1, 2, 1])})
    text, opset, weights = repeated(values="B,1,T,4")
    text = text.replace("d = Expand(b, target)", "d = Expand(b, four)")
    spares("fuse-grouped-heads", text, opset, weights | {"four": np.array([1, 4, 1, 1])})


def test_joined_features_are_no_cache():
    text = """(float[1,4,4] a) => (float[1,4,8] y) {
        k = Concat<axis = 2>(a, a)   y = Attention<q_num_heads = 2, kv_num_heads = 2>(k, k, k) }"""
    spares("fuse-attention-cache", text, 23)


def test_attention_with_lengths_or_with_its_scores_is_left_alone():
    text, _, weights = masked(np.tri(3, dtype=bool))
    lengths = text.replace("mask)", 'mask, "", "", n)').replace("B", "1")
    spares("fuse-causal-mask", lengths, 24, weights | {"n": np.array([2])})
    scores = text.replace("y = Attention", 'y, "", "", s = Attention<qk_matmul_output_mode = 2>')
    spares("fuse-causal-mask", scores.replace("] y)", "] y, float[B,2,3,3] s)"), 23, weights)


def test_a_short_mask_hides_the_keys_beyond_it():
    text, _, weights = masked(np.tri(3, 2, dtype=bool))
    spares("fuse-causal-mask", text, 25, weights)


def test_grouped_heads_that_are_joined():
    text = """(float[B,S,16] q, float[B,S,%s] a) => (float[B,S,16] y)
        <int64[5] target = {1, 1, 2, 2, 1}, int64[3] shape = {0, 0, 16}> {
        e = Expand(a, target)   k = Reshape(e, shape)
        y = Attention<q_num_heads = 4, kv_num_heads = 4>(q, k, k) }"""
    assert fires("fuse-grouped-heads", text % "2,1,4", 23) == ["Reshape", "Attention"]
    spares("fuse-grouped-heads", text % "1,2,4", 23)


def test_a_modest_float16_bias_may_still_round_the_scores_away():
    text = attention("b = Where(c, zero, fill)  m = Add(s, b)", "bool[B,1,S,T] c")
    text, weights = text.replace("float", "float16"), numbers(np.float16, fill=-1e4)
    fires("fuse-attention", text, 23, weights, feeds=with_empty_rows(text, weights, c=False))


def test_a_long_way_to_the_product():
    steps = " ".join(f"s{n + 1} = Add(s{n}, b)" for n in range(9))
    middle = f"s0 = Add(s, b)  {steps}  m = Identity(s9)"
    spares("fuse-attention", attention(middle, "float[B,2,S,T] b"), 23)


def test_unasked_only_the_ops_that_a_model_has_are_written():
    def left(text, **options):
        return op_counts(checked(parse(text, 23), **options).model)

    spelled_out = attention()
    mixed = spelled_out.replace("y = MatMul(w, v)", "a = MatMul(w, v)   y = Attention(a, k, v)")
    assert left(spelled_out)["Attention"] == 0
    assert left(spelled_out, opset=23)["Attention"] == 1
    assert left(spelled_out, target="onnxruntime")["Attention"] == 1
    assert left(mixed)["Attention"] == 1  # the other would refuse an empty batch
    assert left(mixed, allow_empty=False)["Attention"] == 2
    assert left(CACHE)["Concat"] == 2
    assert left(CACHE, opset=23)["Concat"] == 0
