import numpy as np
import pytest
from cases import hit, miss
from helpers import (
    FIXTURES,
    SIZES,
    checked,
    extreme_feeds,
    graph,
    model_of,
    op_counts,
    parse,
    random_feed,
)
from transforms.fuse.models import CACHE, LOWEST, finite, numbers

import onnxfold
from onnxfold._graph import MAX_WALK

HEADS = "float[B,2,S,4] q, float[B,2,T,4] k, float[B,2,T,4] v"
GUARD = "n = IsNaN(p)  w = Where(n, zero, p)"


def attention(middle="m = Identity(s)", more="", after="w = Identity(p)", inputs=HEADS, axis=-1):
    """`middle` makes m of the scores s, and `after` makes w of the weights p."""
    return f"""({inputs}{more and ", " + more}) => (float[A,H,R,D] y) {{
        t = Transpose<perm = [0, 1, 3, 2]>(k)   s = MatMul(q, t)   {middle}
        p = Softmax<axis = {axis}>(m)   {after}   y = MatMul(w, v) }}"""


def with_empty_rows(text, weights, **masks):
    """Feeds in which each of these inputs hides all keys from the first item of the batch."""
    feeds = [random_feed(parse(text, 23, **weights), sizes) for sizes in SIZES[:2]]
    for feed in feeds:
        for name, hidden in masks.items():
            feed[name][0] = hidden
    return feeds


WINDOWS = """(float[6,2,3,4] q, float[6,2,4,3] k, float[6,2,3,4] v) => (float[6,2,3,4] y) {
    s = MatMul(q, k)   a = Add(s, bias)   r = Reshape(a, parted)   b = Add(r, mask)
    m = Reshape(b, whole)   p = Softmax(m)   y = MatMul(p, v) }"""


def windows(bias, parted, mask):
    shapes = {"parted": np.array(parted), "whole": np.array([6, 2, 3, 3])}
    return WINDOWS, 23, shapes | {"bias": bias, "mask": mask}


EINSUMS = """(float[B,3,3,4] q, float[B,3,3,4] k, float[B,3,3,4] v) => (float[B,3,3,4] y) {
    s = Einsum<equation = "%s">(q, k)   p = Softmax(s)   y = Einsum<equation = "%s">(%s) }"""

PLAIN = """(float[B,2,S,4] q, float[B,2,4,S] k, float[B,2,S,4] v) => (float[B,2,S,4] y) {
    s = MatMul(q, k)   p = Softmax(s)   y = MatMul(p, v) }"""

OTHER_WORK_WEIGHTS = numbers(minus=-1) | {"bias": np.array([[[0.5]], [[1.5]]], np.float32)}


def half_mask(after):
    return attention("m = Add(s, b)", "float[B,1,S,T] b", after).replace("float", "float16")


GUARDED_MASK = attention("b = Where(c, zero, hide)  m = Add(s, b)", "bool[B,1,S,T] c", GUARD)

THREE_AXES = """(float[N,S,4] q, float[N,4,S] k, float[N,S,3] v) => (float[N,S,3] y) {
    s = MatMul(q, k)   p = Softmax(s)   y = MatMul(p, v) }"""

FIVE_AXES = """(float[1,2,3,5,4] q, float[1,%s,4,6] k, float[1,%s,6,4] v) => (float[1,2,3,5,4] y) {
    s = MatMul(q, k)   p = Softmax(s)   y = MatMul(p, v) }"""

CAUSAL_FILL = """(float16[1,2,3,1] q, float16[1,2,1,3] k) => (float16[1,2,3,1] y) {
    s = MatMul(q, k)   m = Where(c, s, fill)   p = Softmax(m)   y = MatMul(p, q) }"""

CAUSAL_FILL_WEIGHTS = {"c": np.tri(3, dtype=bool), "fill": np.float16(-65504)}
MODEST_BIAS = attention("b = Where(c, zero, fill)  m = Add(s, b)", "bool[B,1,S,T] c")
FILLS = {"zero": 0, "hide": -np.inf, "low": LOWEST, "modest": -1e4, "billion": -1e9}
NO_GUARD = "w = Identity(p)"
WEIGHTS = {name: np.float32(number) for name, number in FILLS.items()} | {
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


def qkv(q, k, v, kind="float"):
    return f"{kind}[{q}] q, {kind}[{k}] k, {kind}[{v}] v"


def products(middle="m = Identity(s)"):
    return f"s = MatMul(q, k) {middle} p = Softmax(m) y = MatMul(p, v)"


def regrouped(parted, whole, scores="s"):
    return f"r = Reshape({scores}, {parted}) b = Add(r, mask) m = Reshape(b, {whole})"


STATIC_HEADS = qkv("1,2,3,4", "1,2,4,3", "1,2,3,4")

MANY_BIASES = " ".join(f"s{n + 1} = Add(s{n}, b)" for n in range(MAX_WALK))


# fmt: off
CASES = [
    hit("fuse-attention", "two products around a Softmax", PLAIN, 23, left="Transpose Attention"),
    hit("fuse-attention", "scores divided by a number",
        attention("m = Div(s, half)"), 23, numbers(three=3) | {"bias": (2, 1, 1)},
        left={"Mul": 0, "Div": 0, "Tanh": 0, "Add": 0, "Softmax": 0}),
    hit("fuse-attention", "scores under a soft cap",
        attention("a = Mul(s, half)  b = Tanh(a)  m = Mul(b, three)"), 23,
        numbers(three=3) | {"bias": (2, 1, 1)},
        left={"Mul": 0, "Div": 0, "Tanh": 0, "Add": 0, "Softmax": 0}),
    hit("fuse-attention", "scaled scores with a bias",
        attention("a = Mul(s, half)  m = Add(bias, a)"), 23,
        numbers(three=3) | {"bias": (2, 1, 1)},
        left={"Mul": 0, "Div": 0, "Tanh": 0, "Add": 0, "Softmax": 0}),
    *(
        hit("fuse-attention", f"wholly masked rows, by {middle} and {after}",
            finite(attention(middle, "bool[B,1,1,T] c", after)), 23,
            numbers() | {"shape": np.array([1, 2, 1, 1])},
            feeds=with_empty_rows(finite(attention(middle, "bool[B,1,1,T] c", after)),
                numbers() | {"shape": np.array([1, 2, 1, 1])}, c=False))
        for after in [GUARD, "w = Identity(p)"]
        for middle in ["b = Where(c, zero, hide)  m = Add(s, b)",
            "b = Where(c, zero, low)  m = Add(s, b)", "m = Where(c, s, low)",
            "m = Where(c, s, billion)", "d = Not(c)  e = Expand(d, shape)  m = Where(e, hide, s)",
            "f = Cast<to = 1>(c)  g = Sub(one, f)  b = Mul(g, low)  m = Add(s, b)"]
    ),
    *(
        hit("fuse-attention", f"an input mask of {hidden}, then {after}",
            attention("m = Add(s, b)", "float[B,1,S,T] b", after), 23, numbers(),
            feeds=with_empty_rows(attention("m = Add(s, b)", "float[B,1,S,T] b", after),
                numbers(), b=hidden))
        for after in [GUARD, "w = Identity(p)"]
        for hidden in [-np.inf, LOWEST]
    ),
    *(
        hit("fuse-attention", f"a float16 mask of {hidden}, then {after}",
            half_mask(after), 23, numbers(np.float16),
            feeds=with_empty_rows(half_mask(after), numbers(np.float16), b=hidden))
        for after in [GUARD, "w = Identity(p)"]
        for hidden in [-np.inf, -65504, -10000.0]
    ),
    hit("fuse-attention", "a guarded mask of infinities becomes its condition",
        finite(GUARDED_MASK), 23, numbers(), left="Cast Cast Attention"),
    hit("fuse-attention", "a guarded mask stays a bias if the scores are unbounded",
        GUARDED_MASK, 23, numbers(), left="Where Attention IsNaN Mul ReduceSum Where"),
    hit("fuse-attention", "the lowest fill beside another mask",
        finite(attention("a = Add(s, b)  m = Where(c, a, low)", "float[T] b, bool[B,1,S,T] c")),
        23, numbers()),
    hit("fuse-attention", "float16 with a float32 softmax",
        """(float16[B,2,S,4] q, float16[B,2,4,S] k, float16[B,2,S,4] v, bool[S,S] c)
            => (float16[B,2,S,4] y) { a = Mul(q, half) b = Mul(k, half) s = MatMul(a, b)
            f16 = Where(c, zero, hide) m = Add(s, f16) f = Cast<to = 1>(m) p = Softmax(f)
            w = Cast<to = 10>(p) y = MatMul(w, v) }""", 23, numbers(np.float16), left={"Cast": 0}),
    hit("fuse-attention", "a mask that is added in another shape",
        *windows((2, 3, 3), [2, 3, 2, 3, 3], (3, 1, 3, 3)), left={"Softmax": 0}),
    hit("fuse-attention", "heads within the batch", THREE_AXES, 23, left="Transpose Attention"),
    hit("fuse-attention", "groups of heads on an axis of their own",
        FIVE_AXES % ("2,1", "2,1"), 23),
    hit("fuse-attention", "two Einsums",
        EINSUMS % ("bqhd,bkhd->bhqk", "bhqk,bkhd->bqhd", "p, v"), 23, left={"Einsum": 0}),
    hit("fuse-attention", "two Einsums with their operands swapped",
        EINSUMS % ("bkhd,bqhd->bhqk", "bkhd,bhqk->bqhd", "v, p"), 23),
    hit("fuse-attention", "the fill is the first choice of the Where",
        finite(attention("m = Where(c, hide, s)", "bool[B,1,S,T] c, float[1] f", GUARD)), 23,
        numbers()),
    hit("fuse-attention", "the bias is the first operand",
        attention("b = Mul(f, f)  m = Add(b, s)", "bool[B,1,S,T] c, float[1] f"), 23, numbers()),
    hit("fuse-attention", "a causal fill in float16",
        finite(CAUSAL_FILL, 10), 23, CAUSAL_FILL_WEIGHTS, left={"Where": 0}),
    hit("fuse-attention", "a modest float16 bias may still round the scores away",
        MODEST_BIAS.replace("float", "float16"), 23, numbers(np.float16, fill=-10000.0),
        feeds=with_empty_rows(MODEST_BIAS.replace("float", "float16"),
            numbers(np.float16, fill=-10000.0), c=False)),
    hit("fuse-attention", "a product as the bias",
        graph(f"{STATIC_HEADS}, float[3,3] e", products("b = MatMul(e, e) m = Add(b, s)")), 23),
    hit("fuse-attention", "a finite mask needs no search for rows of infinities",
        graph(f"{STATIC_HEADS}, bool[3,3] c", products("b = Where(c, z, low) m = Add(s, b)")), 23,
        {"z": np.float32(0), "low": np.finfo(np.float32).min}, left={"ReduceMax": 0}),
    hit("fuse-attention", "a guarded bias other than 0 needs no search for rows of infinities",
        finite(GUARDED_MASK.replace("c, zero", "c, one")), 23, numbers(), left={"Sub": 0}),
    hit("fuse-attention", "the guard stays if a float16 score may push its bias to infinity",
        finite(GUARDED_MASK.replace("float", "float16").replace(",4] q", ",16] q")
            .replace(",4] k", ",16] k"), 10).replace("int8", "bool"), 23, numbers(np.float16),
        left={"IsNaN": 1}),
    hit("fuse-attention", "a bias of the scores' shape comes first",
        graph(f"{STATIC_HEADS}, float[1,2,3,3] e", products("b = Mul(e, e) m = Add(b, s)")), 23),
    miss("fuse-attention", "the opset has no Attention", PLAIN, 22),
    miss("fuse-attention", "the inputs may be empty", PLAIN, 23, allow_empty=True),
    miss("fuse-attention", "float64", PLAIN.replace("float", "double"), 23),
    miss("fuse-attention", "the weights are an output too",
        PLAIN.replace("] y)", "] y, float[B,2,S,S] p)"), 23),
    miss("fuse-attention", "the values are a vector",
        PLAIN.replace("[B,2,S,4] v", "[S] v").replace("S,4] y", "S] y"), 23),
    miss("fuse-attention", "a negative scale",
        attention("m = Mul(s, minus)", inputs=HEADS.replace("B", "2")), 23, OTHER_WORK_WEIGHTS,
        skip=["merge-constant-factors", "merge-constant-steps"]),
    miss("fuse-attention", "a scale of 0",
        attention("m = Mul(s, zero)", inputs=HEADS.replace("B", "2")), 23, OTHER_WORK_WEIGHTS,
        skip=["merge-constant-factors", "merge-constant-steps"]),
    miss("fuse-attention", "a scale for each head",
        attention("m = Mul(s, bias)", inputs=HEADS.replace("B", "2")), 23, OTHER_WORK_WEIGHTS,
        skip=["merge-constant-factors", "merge-constant-steps"]),
    miss("fuse-attention", "a Relu on the scores",
        attention("m = Relu(s)", inputs=HEADS.replace("B", "2")), 23, OTHER_WORK_WEIGHTS,
        skip=["merge-constant-factors", "merge-constant-steps"]),
    miss("fuse-attention", "the scale comes after the bias",
        attention("a = Add(s, bias)  m = Mul(a, half)", inputs=HEADS.replace("B", "2")), 23,
        OTHER_WORK_WEIGHTS, skip=["merge-constant-factors"]),
    miss("fuse-attention", "a Tanh that is no soft cap",
        attention("a = Tanh(s)  b = Mul(a, half)  m = Mul(b, half)",
            inputs=HEADS.replace("B", "2")), 23, OTHER_WORK_WEIGHTS,
        skip=["merge-constant-factors", "merge-constant-steps"]),
    miss("fuse-attention", "a fill that may hide a NaN",
        attention("c = Greater(one, bias)  m = Where(c, one, s)", inputs=HEADS.replace("B", "2")),
        23, OTHER_WORK_WEIGHTS, skip=["merge-constant-factors"]),
    miss("fuse-attention", "the scores are transposed",
        attention("m = Transpose<perm = [1, 0, 2, 3]>(s)", inputs=HEADS.replace("B", "2")), 23,
        OTHER_WORK_WEIGHTS, skip=["merge-constant-factors"]),
    miss("fuse-attention", "the batch shares its keys",
        attention(inputs="float[B,2,S,4] q, float[1,2,T,4] k, float[1,2,T,4] v"), 23),
    miss("fuse-attention", "keys and values differ in heads",
        attention(inputs="float[B,2,S,4] q, float[B,2,T,4] k, float[B,1,T,4] v"), 23),
    miss("fuse-attention", "fewer heads of queries than of keys",
        attention(inputs="float[B,1,S,4] q, float[B,2,T,4] k, float[B,2,T,4] v"), 23),
    miss("fuse-attention", "the number of heads is unknown",
        attention(inputs="float[B,G,S,4] q, float[B,G,T,4] k, float[B,G,T,4] v"), 23),
    miss("fuse-attention", "queries and keys differ in rank",
        attention(inputs="float[2,S,4] q, float[B,2,T,4] k, float[B,2,T,4] v"), 23),
    miss("fuse-attention", "there may be no keys",
        attention(inputs="float[B,2,S,4] q, float[B,2,T,4] u")
        .replace("{", "{ k = Slice(u, first, end, axis)   v = Neg(k)"), 23,
        {"first": np.array([1]), "end": np.array([99]), "axis": np.array([2])}),
    miss("fuse-attention", "the Softmax is over the queries", attention(axis=2), 23),
    miss("fuse-attention", "the mask broadcasts one query",
        attention("m = Add(s, b)", "float[3,T] b", inputs=HEADS.replace("S", "1")), 23),
    miss("fuse-attention", "the mask broadcasts one key",
        attention("m = Add(s, b)", "float[3] b",
            inputs="float[B,2,S,4] q, float[B,2,1,4] k, float[B,2,3,4] v"), 23),
    miss("fuse-attention", "quantised attention is left to the runtime",
        attention(after="w = Identity(p)  v = DequantizeLinear(u, half)")
        .replace("float[B,2,T,4] v", "int8[B,2,T,4] u"), 23, numbers()),
    miss("fuse-attention", "a modest fill beside another mask",
        finite(attention("a = Add(s, b)  m = Where(c, a, fill)", "float[T] b, bool[B,1,S,T] c")),
        23, numbers(fill=-1e6)),
    miss("fuse-attention", "a float16 softmax of float32 scores stays",
        attention("m = Identity(s)", after="w = Cast<to = 10>(p)")
        .replace("float[B,2,T,4] v", "float16[B,2,T,4] v")
        .replace("(float[A", "(float16[A"), 23),
    miss("fuse-attention", "the other shape parts the heads",
        *windows((2, 3, 3), [2, 2, 3, 3, 3], (3, 3, 3))),
    miss("fuse-attention", "the other shape joins queries and keys",
        *windows((3, 3), [6, 2, 9, 1], (9, 1))),
    miss("fuse-attention", "there is no batch axis", THREE_AXES.replace("N,", ""), 23),
    miss("fuse-attention", "the keys are shared across the groups", FIVE_AXES % ("1,3", "1,3"), 23),
    miss("fuse-attention", "the second Einsum sums over the queries",
        EINSUMS % ("bqhd,bkhd->bhqk", "bhkq,bkhd->bqhd", "p, v"), 23),
    miss("fuse-attention", "the Softmax of an Einsum is over the heads",
        EINSUMS % ("bqhd,bkhd->bqkh", "bhqk,bkhd->bqhd", "p, v"), 23),
    miss("fuse-attention", "the scores come from one operand",
        """(float[B,3,3] x, float[B,3,4] v) => (float[B,3,4] y) {
            s = Einsum<equation = "bij->bji">(x) p = Softmax(s) y = MatMul(p, v) }""", 23),
    miss("fuse-attention", "shared keys under a mask of another shape",
        windows((3, 3), [2, 3, 2, 3, 3], (3, 1, 3, 3))[0]
        .replace("6,2,4,3] k, float[6,2", "6,1,4,3] k, float[6,1"), 23,
        windows((3, 3), [2, 3, 2, 3, 3], (3, 1, 3, 3))[2]),
    miss("fuse-attention", "the fill is an input",
        attention("m = Where(c, s, f)", "bool[B,1,S,T] c, float[1] f"), 23, numbers()),
    miss("fuse-attention", "a float16 fill may hide a NaN", CAUSAL_FILL, 23, CAUSAL_FILL_WEIGHTS),
    miss("fuse-attention", "a float16 fill hides a whole row",
        finite(CAUSAL_FILL, 10), 23, CAUSAL_FILL_WEIGHTS | {"c": np.tri(3, k=-1, dtype=bool)}),
    miss("fuse-attention", "the product is too many nodes away",
        attention(f"s0 = Add(s, b)  {MANY_BIASES}  m = Identity(s{MAX_WALK})",
            "float[B,2,S,T] b"), 23),
    miss("fuse-attention", "shared keys under a mask with more axes",
        graph(qkv("2,4,3,4", "2,1,4,3", "2,1,3,4"),
            products(regrouped("[1,2,4,3,3]", "[2,4,3,3]"))), 23, {"mask": (1, 2, 1, 3, 3)}),
    miss("fuse-attention", "a Reshape swaps the batch and the heads",
        graph(qkv("2,1,3,4", "2,1,4,3", "2,1,3,4"), products("m = Reshape(s, [1,2,3,3])")), 23),
    miss("fuse-attention", "the keys have no batch axis",
        graph(qkv("2,3,4", "4,3", "3,4"), products()), 23),
    miss("fuse-attention", "a dynamic batch shares its keys",
        graph(qkv("B,2,3,4", "1,1,4,3", "1,1,3,4"), products()), 23),
    miss("fuse-attention", "reshaped scores of shared keys",
        graph(qkv("B,2,3,4", "B,1,4,3", "B,1,3,4"),
            products(regrouped("[-1,3,2,3,3]", "[-1,2,3,3]"))), 23, {"mask": (3, 1, 3, 3)},
        sizes=[(6,)]),
    miss("fuse-attention", "the mask's shape joins queries and keys",
        graph(qkv(*["1,2,2,2"] * 3), products(regrouped("[1,1,2,4]", "[1,2,2,2]"))), 23,
        {"mask": (2, 1)}),
    miss("fuse-attention", "a reshaped bias varies along another axis",
        graph(qkv(*["2,4,3,3"] * 3),
            products("a = Add(s, bias) " + regrouped("[2,2,2,3,3]", "[2,4,3,3]", "a"))), 23,
        {"bias": (2, 1, 3, 3), "mask": (2, 3, 3)}),
    miss("fuse-attention", "the mask may broadcast one key of a dynamic length",
        attention("m = Add(s, b)", "float[3] b",
            inputs="float[1,2,3,4] q, float[1,2,T,4] k, float[1,2,U,4] v"), 23,
        sizes=[(1, 3)], allow_empty=False),
    miss("fuse-attention", "a soft cap makes the scores of an infinite query finite",
        attention("a = Tanh(s)  b = Mul(a, half)  m = Where(c, b, hide)", "bool[B,1,1,T] c"), 23,
        numbers()),
    miss("fuse-attention", "unbounded scores are filled and then reshaped",
        graph(f"{STATIC_HEADS}, bool[3] c",
            products("a = Where(c, s, hide) " + regrouped("[2,3,3]", "[1,2,3,3]", "a"))), 23,
        numbers() | {"mask": (3, 3)}, skip=["cancel-layout-across-elementwise"]),
    miss("fuse-attention", "unbounded scores of shared keys are filled",
        graph(qkv("1,2,3,4", "1,1,4,3", "1,1,3,4") + ", bool[3] c",
            products("m = Where(c, s, hide)")), 23, numbers()),
    miss("fuse-attention", "the fill is positive",
        finite(attention("m = Where(c, s, fill)", "bool[B,1,S,T] c")), 23, numbers(fill=1e30)),
    miss("fuse-attention", "the values have no batch axis",
        graph(qkv("1,2,3,4", "1,2,4,3", "2,3,4"), products()), 23),
    miss("fuse-attention", "keys for one item would be copied for a static batch",
        graph(qkv("2,2,3,4", "1,2,4,3", "1,2,3,4"), products()), 23),
    miss("fuse-attention", "the keys of reshaped scores have no batch axis",
        graph(qkv("2,2,3,4", "2,4,3", "2,3,4"), products(regrouped("[4,3,3]", "[2,2,3,3]"))), 23,
        {"mask": (3, 3)}),
    miss("fuse-attention", "the mask splits heads that share their keys",
        graph(qkv("2,4,3,4", "2,1,4,3", "2,1,3,4"),
            products(regrouped("[2,2,2,3,3]", "[2,4,3,3]"))), 23, {"mask": (2, 3, 3)}),
    miss("fuse-attention", "a dynamic batch of reshaped scores shares its keys",
        graph(qkv("B,2,3,4", "1,1,4,3", "1,1,3,4"), products(regrouped("[-1,3,3]", "[-1,2,3,3]"))),
        23, {"mask": (3, 3)}, allow_empty=False),
    miss("fuse-attention", "there may be no queries",
        graph(qkv("1,2,S,4", "1,2,4,3", "1,2,3,4"), products()), 23, allow_empty=True),
    miss("fuse-attention", "a Relu comes before the scores are reshaped",
        graph(qkv("2,3,4", "2,4,3", "1,2,3,4"), products("e = Relu(s) m = Unsqueeze(e, [0])")), 23),
    miss("fuse-attention", "the bias adds an axis",
        graph(qkv("1,1,4", "1,4,3", "1,3,4"), products("m = Add(s, b)")), 23, {"b": (1, 1, 1, 3)}),
    miss("fuse-attention", "the bias broadcasts one head",
        graph(qkv("1,1,3,4", "1,1,4,3", "1,1,3,4"), products("m = Add(s, b)")), 23,
        {"b": (1, 2, 3, 3)}),
    miss("fuse-attention", "the queries are quantised",
        graph(STATIC_HEADS.replace("float[1,2,3,4] q", "int8[1,2,3,4] u"),
            "q = DequantizeLinear(u, 0.5) " + products()), 23),
]
# fmt: on


@pytest.mark.slow
def test_a_decoding_step_keeps_one_node_for_each_layer():
    model = onnxfold.simplify(FIXTURES / "qwen_kv_cache.onnx", opset=23, strict=True).model
    counts = op_counts(model)
    assert (counts["Attention"], counts["RotaryEmbedding"]) == (8, 16)
    assert counts["RMSNormalization"] == 17
    assert counts["Transpose"] == counts["Softmax"] == 0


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


def test_a_float16_softmax_is_not_widened():
    model = model_of(STATIC_HEADS.replace("float", "float16"), products(), 23)
    layer = checked(model, opset=23).model.graph.node[-1]
    assert layer.op_type == "Attention"
    assert "softmax_precision" not in {attribute.name for attribute in layer.attribute}


def test_a_model_that_has_attention_gets_more_unasked():
    body = products() + " z = Attention(q, v, v)"
    assert op_counts(checked(model_of(STATIC_HEADS, body, 23)).model)["Attention"] == 2


def test_a_dynamic_batch_of_queries_is_expanded_to_that_of_the_keys():
    model = model_of(qkv("B,2,3,4", "C,2,4,3", "C,2,3,4"), products(), 23)
    result = checked(model, sizes=[(1, 3), (3, 1)], opset=23, allow_empty=False)
    assert op_counts(result.model)["Attention"] == 1


def test_a_nan_in_the_values_does_not_reach_all_of_an_einsum_over_their_features():
    text, weights = self_attention("m = Identity(s)", GUARD)
    text = text.replace("MatMul(w, v)", 'Einsum<equation = "bhqk,bhdk->bhqd">(w, v)')
    left = result_of(text.replace(",S", ",4"), weights, opset=23)
    assert (left["Attention"], left["IsNaN"]) == (1, 1)
