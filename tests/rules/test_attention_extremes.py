"""Attention gives the original's answers on NaN, infinities, huge scores and wholly masked rows."""

import numpy as np
import pytest
from helpers import checked, extreme_feeds, op_counts, parse

LOWEST = float(np.finfo(np.float32).min)
NUMBERS = {"zero": 0, "hide": -np.inf, "low": LOWEST, "modest": -1e4, "billion": -1e9}
GUARD, NO_GUARD = "n = IsNaN(p)  w = Where(n, zero, p)", "w = Identity(p)"
WEIGHTS = {name: np.float32(number) for name, number in NUMBERS.items()} | {
    "parted": np.array([0, 0, -1, 4]),
    "joined": np.array([0, 0, 8]),
}


def result_of(text, weights=(), sizes=((2, 3, 3), (1, 1, 2)), **options):
    model = parse(text, 23, **WEIGHTS, **dict(weights))
    return op_counts(checked(model, extreme_feeds(model, sizes), **options).model)


def layer(middle, after):
    return f"""t = Transpose<perm = [0, 1, 3, 2]>(k)   s = MatMul(q, t)   {middle}
        p = Softmax(m)   {after}   a = MatMul(w, v)"""


def free_operands(middle, after, mask="B,1,S,T", batches="BBB"):
    q, k, v = batches
    return f"""(float[{q},2,S,4] q, float[{k},2,T,4] k, float[{v},2,T,4] v, bool[{mask}] c)
        => (float[N,2,R,4] a) {{ {layer(middle, after)} }}"""


@pytest.mark.parametrize("after", [GUARD, NO_GUARD])
@pytest.mark.parametrize("hidden", ["hide", "low", "modest"])
def test_a_bias_is_fused_whatever_the_operands_hold(hidden, after):
    text = free_operands(f"b = Where(c, zero, {hidden})  m = Add(s, b)", after)
    left = result_of(text, opset=23)
    assert (left["Attention"], left["IsNaN"]) == (1, after == GUARD)


@pytest.mark.parametrize("after", [GUARD, NO_GUARD])
@pytest.mark.parametrize(
    ("middle", "mask", "is_fused"),
    [
        ("m = Where(c, s, hide)", "B,1,1,T", True),
        ("m = Where(c, hide, s)", "T", True),
        ("m = Where(c, s, hide)", "B,1,S,T", False),
        ("m = Where(c, s, low)", "B,1,1,T", False),
    ],
)
def test_a_fill_may_hide_a_nan(middle, mask, is_fused, after):
    assert result_of(free_operands(middle, after, mask), opset=23)["Attention"] == is_fused


def heads(name, source):
    return f"""{name}1 = MatMul({source}, w{name})   {name}2 = Reshape({name}1, parted)
        {name} = Transpose<perm = [0, 2, 1, 3]>({name}2)"""


def self_attention(middle, after, mask="B,1,S,S", sources="hhh"):
    """h is normalised, and so is g, which has the items of the batch the other way round."""
    text = f"""(float[B,S,8] x, float[B,S,8] other, bool[{mask}] c) => (float[B,S,8] y)
        <int64[2] reversed = {{1, 0}}> {{
        h = LayerNormalization(x, gain)   o = LayerNormalization(other, gain)
        g = Gather(h, reversed)   {" ".join(map(heads, "qkv", sources))}   {layer(middle, after)}
        u = Transpose<perm = [0, 2, 1, 3]>(a)   y = Reshape(u, joined) }}"""
    random = np.random.default_rng(0)
    weights = {f"w{name}": random.normal(0, 0.5, (8, 8)).astype(np.float32) for name in "qkv"}
    return text.replace("B", "2"), weights | {"gain": (8,)}


@pytest.mark.parametrize("after", [GUARD, NO_GUARD])
@pytest.mark.parametrize("fill", ["hide", "low", "billion"])
def test_a_nan_that_reaches_the_values_too_needs_no_care(fill, after):
    left = result_of(*self_attention(f"m = Where(c, s, {fill})", after), opset=23)
    assert (left["Attention"], left["IsNaN"], left["Transpose"]) == (1, 0, 0)


@pytest.mark.parametrize("sources", ["ohh", "hoh", "hho", "ghh", "hhg", "xxx"])
def test_a_nan_that_may_miss_the_values(sources):
    filled = self_attention("m = Where(c, s, low)", NO_GUARD, sources=sources)
    assert not result_of(*filled, opset=23)["Attention"]
    guarded = self_attention("m = Identity(s)", GUARD, sources=sources)
    assert result_of(*guarded)["IsNaN"] == 1
    left = result_of(*guarded, opset=23)
    assert (left["Attention"], left["IsNaN"], left["Transpose"]) == (1, 1, 0)


def test_a_guard_before_a_result_that_is_nan_anyway():
    assert not result_of(*self_attention("m = Identity(s)", GUARD))["IsNaN"]
    assert result_of(*self_attention("b = Where(c, zero, hide) m = Add(s, b)", GUARD))["IsNaN"]


def test_a_fill_within_the_reach_of_the_scores():
    by_key, by_pair = (
        self_attention("m = Where(c, s, fill)", NO_GUARD, mask) for mask in ("B,1,1,S", "B,1,S,S")
    )
    for (text, weights), is_fused in ((by_key, True), (by_pair, False)):
        assert (
            result_of(text, weights | {"fill": np.float32(-3)}, opset=23)["Attention"] == is_fused
        )


def test_a_guard_follows_grouped_heads_and_a_cache():
    text = f"""(float[B,S,8] x, float[B,2,P,4] old_k, float[B,2,P,4] old_v)
        => (float[B,S,16] y, float[B,2,T,4] all_k, float[B,2,T,4] all_v)
        <int64[1] axis = {{2}}, int64[5] copies = {{1, 1, 2, 1, 1}},
         int64[4] grouped = {{0, 4, -1, 4}}, int64[3] wide = {{0, 0, 16}}> {{
        {heads("q", "x")}   {heads("new_k", "x")}   {heads("new_v", "x")}
        all_k = Concat<axis = 2>(old_k, new_k)   all_v = Concat<axis = 2>(old_v, new_v)
        k1 = Unsqueeze(all_k, axis)   k2 = Expand(k1, copies)   k = Reshape(k2, grouped)
        v1 = Unsqueeze(all_v, axis)   v2 = Expand(v1, copies)   v = Reshape(v2, grouped)
        {layer("m = Identity(s)", GUARD)}
        u = Transpose<perm = [0, 2, 1, 3]>(a)   y = Reshape(u, wide) }}"""
    random = np.random.default_rng(0)
    widths = {"wq": 16, "wnew_k": 8, "wnew_v": 8}
    weights = {name: random.normal(0, 0.2, (8, n)).astype(np.float32) for name, n in widths.items()}
    left = result_of(text, weights, opset=23)
    assert (left["Attention"], left["IsNaN"]) == (1, 1)
    assert {"Transpose", "Expand", "Concat"}.isdisjoint(left)


@pytest.mark.parametrize("batches", ["BBB", "BCC", "BBC"])
def test_sizes_that_are_only_known_to_broadcast(batches):
    text = free_operands("b = Where(c, zero, hide)  m = Add(s, b)", GUARD, "D,1,E,F", batches)
    model, random = parse(text, 23, **WEIGHTS), np.random.default_rng(0)
    feeds = []
    for sizes in random.integers(0, 2, (24, 6)):
        b, c, d, s, e, f = sizes * [1, 1, 1, 2, 2, 3] + 1
        q, k, v = ({"B": b, "C": c}[name] for name in batches)
        shapes = {"q": (q, 2, s, 4), "k": (k, 2, 4, 4), "v": (v, 2, 4, 4)}
        feed = {
            name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()
        }
        feeds.append(feed | {"c": random.random((d, 1, e, f)) < 0.7})
    assert op_counts(checked(model, feeds, opset=23, allow_empty=False).model)["Attention"] == 1
