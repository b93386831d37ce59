"""Attention and rotary embeddings that only just fuse, and those that only just do not."""

# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import checked, op_counts
from rows import FIELDS, model_of, row, spelled
from rule_checks import fires, spares, spares_unrun


def qkv(q, k, v, kind="float"):
    return f"{kind}[{q}] q, {kind}[{k}] k, {kind}[{v}] v"


def attention(middle="m = Identity(s)"):
    return f"s = MatMul(q, k) {middle} p = Softmax(m) y = MatMul(p, v)"


def regrouped(parted, whole, scores="s"):
    return f"r = Reshape({scores}, {parted}) b = Add(r, mask) m = Reshape(b, {whole})"


def repeated(target, shape, last="y = Attention(q, k, k)"):
    return f"e = Expand(a, {target}) k = Reshape(e, {shape}) {last}"


def rotation(tables="u = Concat<axis = -1>(t, t) cos = Cos(u)", halved="x"):
    return f"""{tables} sin = Sin(cos) a, b = Split<axis = 3, num_outputs = 2>({halved}) n = Neg(b)
        r = Concat<axis = -1>(n, a) p = Mul(x, cos) q = Mul(r, sin) y = Add(p, q)"""


def pairs(picks, axis=-1, flat="[-1,2,3,4]"):
    return f"""{picks} ec = Mul(e, c) os = Mul(o, s) es = Mul(e, s) oc = Mul(o, c) l = Sub(ec, os)
        r = Add(es, oc) a = Unsqueeze(l, [{axis}]) b = Unsqueeze(r, [{axis}])
        j = Concat<axis = {axis}>(a, b) y = Reshape(j, {flat})"""


def doubled(target):
    return f"""d = Expand(t, {target}) w = Reshape(d, [2,1,4]) {SLICED} n = Neg(o)
        a = Unsqueeze(n, [-1]) b = Unsqueeze(e, [-1]) j = Concat<axis = -1>(a, b)
        r = Reshape(j, [1,2,3,4]) p = Mul(x, w) q = Mul(r, w) y = Add(p, q)"""


def partial(flat):
    return f"""a, b = Split<axis = 3, num_outputs = 2>(x) f = Reshape(a, {flat})
        r = RotaryEmbedding<num_heads = 2>(f, t, t) u = Reshape(r, [1,4,2,4]) y = Concat<axis = 3>(u, b)"""


HEADS = qkv("1,2,3,4", "1,2,4,3", "1,2,3,4")
GROUPED = "float[1,4,3,4] q, float[1,2,1,3,4] a"
TWICE = ("[1,2,2,3,4]", "[1,4,3,4]")
CACHED = "float[1,2,3,4] q, float[1,2,2,4] old"
JOINED = "k = Concat<axis = 2>(old, q)"
TURNED = "float[1,2,3,4] x, float[3,2] t"
ANGLES = "float[3,2] c, float[3,2] s"
GATHERED = "e = Gather<axis = -1>(x, #0) o = Gather<axis = -1>(x, #1)"
SLICED = "e = Slice(x, [0], [4], [3], [2]) o = Slice(x, [1], [4], [3], [2])"
FAR = " ".join(f"u{n + 1} = Cos(u{n})" for n in range(9))
HALVES = """a, b, rest = Split<axis = 3>(x, %s) ac = Mul(a, t) bs = Mul(b, s) l = Sub(ac, bs)
    bc = Mul(b, t) as = Mul(a, s) r = Add(bc, as) y = Concat<axis = 3>(l, r)"""

# fmt: off
HITS = [
    # The first product is a bias: only the second has a row for each query of each head.
    row("fuse-attention", f"{HEADS}, float[3,3] e", attention("b = MatMul(e, e) m = Add(b, s)"), 23),
    row("fuse-grouped-heads", GROUPED, repeated(*TWICE), 23),
    row("fuse-attention-cache", CACHED, f"{JOINED} v = Concat<axis = 2>(other, q) y = Attention(q, k, v)", 23, {"other": (1, 2, 2, 4)}),
    row("fuse-rotary-embedding", TURNED, rotation(), 23),
    row("fuse-rotary-halves", f"{TURNED}, float[3,2] s", HALVES % "[2,2,0]", 23),
    row("fuse-rotary-pairs", f"float[1,2,3,2,2] x, {ANGLES}", pairs(GATHERED), 23),
    row("fuse-rotary-pairs", "float[1,2,3,4] x, float[2,1,2,1] t", doubled("[2,1,2,2]"), 23),
    row("fuse-partial-rotation", "float[1,4,2,8] x, float[1,4,2] t", partial("[1,4,8]"), 23),
]

MISSES = [
    row("fuse-attention", qkv("2,4,3,4", "2,1,4,3", "2,1,3,4"), attention(regrouped("[1,2,4,3,3]", "[2,4,3,3]")), 23, {"mask": (1, 2, 1, 3, 3)}),
    row("fuse-attention", qkv("2,1,3,4", "2,1,4,3", "2,1,3,4"), attention("m = Reshape(s, [1,2,3,3])"), 23),
    row("fuse-attention", qkv("2,3,4", "4,3", "3,4"), attention(), 23),
    row("fuse-attention", qkv("B,2,3,4", "1,1,4,3", "1,1,3,4"), attention(), 23),
    row("fuse-attention", qkv("B,2,3,4", "B,1,4,3", "B,1,3,4"), attention(regrouped("[-1,3,2,3,3]", "[-1,2,3,3]")), 23, {"mask": (3, 1, 3, 3)}, sizes=[(6,)]),
    # Reshaped, each bias varies along another axis than it seems to.
    row("fuse-attention", qkv(*["1,2,2,2"] * 3), attention(regrouped("[1,1,2,4]", "[1,2,2,2]")), 23, {"mask": (2, 1)}),
    row("fuse-attention", qkv(*["2,4,3,3"] * 3), attention("a = Add(s, bias) " + regrouped("[2,2,2,3,3]", "[2,4,3,3]", "a")), 23, {"bias": (2, 1, 3, 3), "mask": (2, 3, 3)}),
    row("fuse-grouped-heads", GROUPED, repeated(*TWICE, "y, z, v = Attention(q, k, k)"), 23),
    row("fuse-grouped-heads", "float[B,4,3,4] q, float[B,1,1,4] a", "k = Expand(a, [1,4,3,4]) y = Attention(q, k, k)", 23),
    row("fuse-grouped-heads", "float[3,4,2,4] q, float[N,1,2,4] a", repeated("[1,3,1,1]", "[-1,4,2,4]"), 23, sizes=[(4,)]),
    row("fuse-grouped-heads", "float[1,2,3,1] q, float[1,2,1,2] a", repeated("[1,2,2,2]", "[1,2,4,1]"), 23),
    row("fuse-attention-cache", CACHED, f"{JOINED} y, z, v = Attention(q, k, k)", 23),
    row("fuse-attention-cache", "float[1,3,4] q, float[1,3,P] old", f"{JOINED} y = Attention<q_num_heads = 2, kv_num_heads = 2>(q, k, k)", 23, sizes=[(0,)]),
    row("fuse-head-split", "float[2,6,4] x", "q = Reshape(x, [2,2,3,4]) y = Attention(q, q, q)", 23),
    row("fuse-rotary-embedding", f"{TURNED}, float[1,2,3,4] other", rotation(halved="other"), 23),
    row("fuse-rotary-embedding", "float[1,2,3,4] x, float t", rotation("cos = Cos(t)"), 23),
    row("fuse-rotary-embedding", TURNED, rotation(f"u0 = Concat<axis = -1>(t, t) {FAR} cos = Cos(u9)"), 23),
    # The angles broadcast two quarters to the width of halves.
    row("fuse-rotary-halves", f"{TURNED}, float[3,2] s", HALVES % "[1,1,2]", 23),
    row("fuse-rotary-pairs", f"float[1,2,3,2,2] x, {ANGLES}", pairs(GATHERED, axis=3), 23, skip=["stack-by-reshape"]),
    row("fuse-rotary-pairs", f"float[1,2,3,2,P] x, {ANGLES}", pairs(GATHERED), 23),
    row("fuse-rotary-pairs", f"float[B,2,3,8] x, {ANGLES}", pairs(SLICED), 23),
    row("fuse-rotary-pairs", "float[2] x, float c, float s", pairs(GATHERED, flat="[1,2]"), 23),
    row("fuse-rotary-pairs", "float[1,2,3,4] x, float[1,1,2,2] t", doubled("[2,1,2,2]"), 23),
    row("fuse-partial-rotation", "float[1,4,2,8] x, float[2,2,2] t", partial("[2,2,8]"), 23),
]

# onnxruntime wants a cache to be an output too, a mask as long as the keys, and some keys.
UNRUNNABLE = [
    row("fuse-grouped-heads", f"{GROUPED}, float[1,4,2,4] old", repeated(*TWICE, "y = Attention(q, k, k, , old, old)"), 23),
    row("fuse-grouped-heads", "float[1,4,3,4] q, float[1,4,1,4] a", "k = Expand(a, [1,4,0,4]) y = Attention(q, k, k)", 23),
    row("fuse-attention-cache", CACHED, f"{JOINED} y = Attention(q, k, k, , old, old)", 23),
    row("fuse-causal-mask", "float[1,2,1,4] q, float[1,2,3,4] k", "y = Attention(q, k, k, m)", 23, {"m": np.array([[True]])}),
]
# fmt: on


@pytest.mark.parametrize(FIELDS, HITS)
def test_attention_that_only_just_fuses(rule, text, opset, weights, options):
    fires(rule, text, opset, weights, **options)


@pytest.mark.parametrize(FIELDS, MISSES)
def test_attention_that_only_just_does_not_fuse(rule, text, opset, weights, options):
    spares(rule, text, opset, weights, **options)


@pytest.mark.parametrize(FIELDS, UNRUNNABLE)
def test_attention_that_cannot_run_is_not_fused(rule, text, opset, weights, options):
    spares_unrun(rule, text, opset, weights, **options)


@pytest.mark.parametrize("hidden", [False, -1e9, -np.inf])
def test_only_a_boolean_causal_mask_needs_no_bound_on_the_scores(hidden):
    shown = np.tri(3, dtype=bool)
    mask = np.where(shown, 0, hidden).astype(np.float32) if hidden else shown
    model = model_of("float[1,2,3,4] q", "y = Attention(q, q, q, m)", 23, m=mask)
    assert ("fuse-causal-mask" in checked(model).report.rewrites) == (hidden is False)


def test_a_float16_softmax_is_not_widened():
    model = model_of(HEADS.replace("float", "float16"), attention(), 23)
    layer = checked(model, opset=23).model.graph.node[-1]
    assert layer.op_type == "Attention"
    assert "softmax_precision" not in {attribute.name for attribute in layer.attribute}


def test_a_finite_mask_needs_no_search_for_rows_of_infinities():
    text, _ = spelled(f"{HEADS}, bool[3,3] c", attention("b = Where(c, z, low) m = Add(s, b)"))
    numbers = {"z": np.float32(0), "low": np.finfo(np.float32).min}
    assert "ReduceMax" not in fires("fuse-attention", text, 23, numbers)


def test_a_model_that_has_attention_gets_more_unasked():
    body = attention() + " z = Attention(q, v, v)"
    assert op_counts(checked(model_of(HEADS, body, 23)).model)["Attention"] == 2
