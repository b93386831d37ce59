import numpy as np
from cases import hit, miss
from helpers import graph, ints


def turned_pairs(picks, axis=-1, flat="[-1,2,3,4]"):
    return f"""{picks} ec = Mul(e, c) os = Mul(o, s) es = Mul(e, s) oc = Mul(o, c) l = Sub(ec, os)
        r = Add(es, oc) a = Unsqueeze(l, [{axis}]) b = Unsqueeze(r, [{axis}])
        j = Concat<axis = {axis}>(a, b) y = Reshape(j, {flat})"""


def doubled(target):
    return f"""d = Expand(t, {target}) w = Reshape(d, [2,1,4]) {SLICED} n = Neg(o)
        a = Unsqueeze(n, [-1]) b = Unsqueeze(e, [-1]) j = Concat<axis = -1>(a, b)
        r = Reshape(j, [1,2,3,4]) p = Mul(x, w) q = Mul(r, w) y = Add(p, q)"""


ANGLES = "float[3,2] c, float[3,2] s"
GATHERED = "e = Gather<axis = -1>(x, 0) o = Gather<axis = -1>(x, 1)"
SLICED = "e = Slice(x, [0], [4], [3], [2]) o = Slice(x, [1], [4], [3], [2])"


def pairs(even=0, odd=1, step=2, stacked=-1, table=(1, 1, 2, 2), other="x"):
    text = f"""(float[1,3,2,4] x, float[1,3,2,4] z) => (float[1,3,2,4] y)
        <int64[1] last = {{3}}, int64[1] new = {{{stacked}}}, int64[4] flat = {{1, 3, 2, 4}}> {{
        e = Slice(x, e0, e1, last, step)   o = Slice({other}, o0, o1, last, step)   n = Neg(o)
        a = Unsqueeze(n, new)   b = Unsqueeze(e, new)   s = Concat<axis = {stacked}>(a, b)
        r = Reshape(s, flat)   p = Mul(x, t)   q = Mul(r, t)   y = Add(p, q) }}"""
    bounds = {"e0": even, "e1": even + 2 * step, "o0": odd, "o1": odd + 2 * step, "step": step}
    angles = np.outer([1, 2, 3], table).astype(np.float32).reshape(3, 1, 4)
    return text, 23, {name: np.array([n]) for name, n in bounds.items()} | {"t": angles}


COMPLEX = """(float[1,2,3,2,2] x, float[3,2] c, float[3,2] s) => (float[1,2,3,4] y)
    <int64 i0 = {0}, int64 i1 = {1}, int64[1] new = {-1}, int64[4] flat = {1, 2, 3, 4}> {
    e = Gather<axis = 4>(x, i0)   o = Gather<axis = 4>(x, i1)   ec = Mul(e, c)   os = Mul(o, s)
    es = Mul(e, s)   oc = Mul(o, c)   l = Sub(ec, os)   r = Add(es, oc)   a = Unsqueeze(l, new)
    b = Unsqueeze(r, new)   j = Concat<axis = -1>(a, b)   y = Reshape(j, flat) }"""

PAIRED_ANGLES = (
    pairs()[0]
    .replace("] z)", "] z, float[%s] u)")
    .replace("e = Slice", "w = Expand(u, twos)   t = Reshape(w, rows)   e = Slice")
)
PAIRED_ANGLES_WEIGHTS = ints(e0=[0], e1=[4], o0=[1], o1=[5], step=[2]) | {
    "twos": np.array([2, 2]),
    "rows": np.array([3, 1, 4]),
}


# fmt: off
CASES = [
    hit("fuse-rotary-pairs", "pairs picked by Gathers",
        graph(f"float[1,2,3,2,2] x, {ANGLES}", turned_pairs(GATHERED)), 23),
    hit("fuse-rotary-pairs", "angles that are doubled by an Expand",
        graph("float[1,2,3,4] x, float[2,1,2,1] t", doubled("[2,1,2,2]")), 23),
    hit("fuse-rotary-pairs", "even and odd features by Slices",
        *pairs(), left="Reshape RotaryEmbedding Reshape"),
    hit("fuse-rotary-pairs", "angles that are repeated in pairs",
        PAIRED_ANGLES % "3,1,2,1", 23, PAIRED_ANGLES_WEIGHTS),
    hit("fuse-rotary-pairs", "as complex numbers", COMPLEX, 23, left={"Mul": 0}),
    miss("fuse-rotary-pairs", "the pairs are stacked on another axis",
        graph(f"float[1,2,3,2,2] x, {ANGLES}", turned_pairs(GATHERED, axis=3)), 23,
        skip=["stack-by-reshape"]),
    miss("fuse-rotary-pairs", "the last axis may be no pair",
        graph(f"float[1,2,3,2,P] x, {ANGLES}", turned_pairs(GATHERED)), 23),
    miss("fuse-rotary-pairs", "the Slices take only part of the features",
        graph(f"float[B,2,3,8] x, {ANGLES}", turned_pairs(SLICED)), 23),
    miss("fuse-rotary-pairs", "the data is one pair",
        graph("float[2] x, float c, float s", turned_pairs(GATHERED, flat="[1,2]")), 23),
    miss("fuse-rotary-pairs", "the Expand does not double each angle",
        graph("float[1,2,3,4] x, float[1,1,2,2] t", doubled("[2,1,2,2]")), 23),
    miss("fuse-rotary-pairs", "even and odd are swapped", *pairs(even=1, odd=0)),
    miss("fuse-rotary-pairs", "a step of 1", *pairs(step=1)),
    miss("fuse-rotary-pairs", "the pairs are stacked on an inner axis", *pairs(stacked=3)),
    miss("fuse-rotary-pairs", "the angles differ within a pair", *pairs(table=(1, 2, 1, 2))),
    miss("fuse-rotary-pairs", "the odd features are of another value", *pairs(other="z")),
    miss("fuse-rotary-pairs", "the cosine multiplies another value",
        pairs()[0].replace("Mul(x, t)", "Mul(z, t)"), 23, pairs()[2]),
    miss("fuse-rotary-pairs", "the Expand repeats both angles",
        PAIRED_ANGLES % "3,1,1,2", 23, PAIRED_ANGLES_WEIGHTS),
    miss("fuse-rotary-pairs", "a Tile repeats the angles in halves",
        PAIRED_ANGLES.replace("Expand", "Tile") % "3,1,2,1", 23,
        PAIRED_ANGLES_WEIGHTS | {"twos": np.array([1, 1, 2, 1])}),
    miss("fuse-rotary-pairs", "the Gathers are along another axis",
        COMPLEX.replace("axis = 4", "axis = 3"), 23),
    miss("fuse-rotary-pairs", "the same element is picked twice",
        COMPLEX.replace("i1 = {1}", "i1 = {-2}"), 23),
    miss("fuse-rotary-pairs", "the results are joined along another axis",
        COMPLEX.replace("axis = -1", "axis = 3"), 23),
    miss("fuse-rotary-pairs", "the last axis has three elements",
        COMPLEX.replace("3,2,2] x", "3,2,3] x"), 23),
    miss("fuse-rotary-pairs", "the Slices are of a wider value",
        pairs()[0].replace("1,3,2,4] z", "1,3,2,6] z").replace("Slice(x", "Slice(z"), 23,
        pairs()[2]),
    miss("fuse-rotary-pairs", "the tables are an input",
        pairs()[0].replace("Mul(x, t)", "Mul(x, z)").replace(", t)", ", z)"), 23, pairs()[2]),
    miss("fuse-rotary-pairs", "the pairs are reshaped to another layout",
        pairs()[0].replace("{1, 3, 2, 4}", "{3, 1, 2, 4}")
        .replace("(float[1,3,2,4] y", "(float[3,3,2,4] y"), 23, pairs()[2]),
]
# fmt: on
