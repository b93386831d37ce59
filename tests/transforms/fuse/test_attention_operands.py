import numpy as np
import pytest
from cases import hit, miss
from helpers import SIZES, checked, graph, model_of
from transforms.fuse.models import CACHE, LOWEST, finite, numbers


def repeated(keys="B,2,1,T,4", values="B,2,1,T,4", target=(1, 2, 2, 1, 1)):
    text = f"""(float[B,4,S,4] q, float[{keys}] a, float[{values}] b) => (float[B,4,S,4] y) {{
        c = Expand(a, target)   k = Reshape(c, shape)   d = Expand(b, target)
        v = Reshape(d, shape)   y = Attention(q, k, v) }}"""
    return text, 23, {"target": np.array(target), "shape": np.array([0, 4, -1, 4])}


def masked(mask, keys=3):
    text = f"""(float[B,2,3,4] q, float[B,2,{keys},4] k) => (float[B,2,3,4] y) {{
        y = Attention(q, k, k, mask) }}"""
    return text if mask.dtype == bool else finite(text), 23, {"mask": mask}


POSITIONS = """z = Shape<start = 2, end = 3>(q)   n = Squeeze(z)   j = Range(i0, n, i1)
    i = Unsqueeze(j, last)   square = Concat<axis = 0>(z, z)   ones = Expand(one, square)"""


def causal(mask):
    text = f"""(float[B,2,S,4] q) => (float[B,2,S,4] y) <int64 i0 = {{0}}, int64 i1 = {{1}},
        int64[1] last = {{1}}> {{ {POSITIONS}  {mask}  y = Attention(q, q, q, m) }}"""
    return finite(text), 23, numbers()


HEAD_SPLIT = """(float[B,S,8] x) => (float[B,S,8] y)
    <int64[4] parted = {0, 0, 2, 4}, int64[3] joined = {0, 0, 8}> {
    r = Reshape(x, parted)   q = Transpose<perm = [0, 2, 1, 3]>(r)   a = Attention(q, q, q)
    t = Transpose<perm = [0, 2, 1, 3]>(a)   y = Reshape(t, joined) }"""

TILED = """(float[B,4,S,4] q, float[B,%d,T,4] a) => (float[B,4,S,4] y) {
    k = Tile(a, times)   y = Attention(q, k, k) }"""

ONE_POSITION = """(float[2,1,8] x, float[2,2,1,4] k) => (float[2,2,1,4] y)
    <int64[4] s = {2, 2, 1, 4}> {
    q = Reshape(x, s)   y = Attention(q, %s) }"""

EXPANDED = """(float[%s] q, float[%s] a, float[%s] b) => (float[%s] y) {
    k = Expand(a, target)   v = Expand(b, target)   y = Attention%s(q, k, v) }"""

JOINED_GROUPS = """(float[B,S,16] q, float[B,S,%s] a) => (float[B,S,16] y)
    <int64[5] target = {1, 1, 2, 2, 1}, int64[3] shape = {0, 0, 16}> {
    e = Expand(a, target)   k = Reshape(e, shape)
    y = Attention<q_num_heads = 4, kv_num_heads = 4>(q, k, k) }"""


def repeated_keys(target, shape, last="y = Attention(q, k, k)"):
    return f"e = Expand(a, {target}) k = Reshape(e, {shape}) {last}"


def expanded_keys(split, order, target):
    return graph(
        "float[2,3,8] x, float[24] u",
        f"""r = Reshape(x, [2,3,2,4]) q = Transpose<perm = [0,2,1,3]>(r) s = Reshape(u, {split})
        t = Transpose<perm = {order}>(s) k = Expand(t, {target}) y = Attention(q, k, k)""",
    )


GROUPED = "float[1,4,3,4] q, float[1,2,1,3,4] a"
TWICE = ("[1,2,2,3,4]", "[1,4,3,4]")
CACHED = "float[1,2,3,4] q, float[1,2,2,4] old"
JOINED = "k = Concat<axis = 2>(old, q)"


# fmt: off
CASES = [
    hit("fuse-grouped-heads", "each head is repeated in place",
        *repeated(), left="Squeeze Squeeze Attention"),
    hit("fuse-grouped-heads", "one head is tiled",
        TILED % 1, 23, {"times": np.array([1, 4, 1, 1])}),
    hit("fuse-grouped-heads", "joined heads that are repeated in place",
        JOINED_GROUPS % "2,1,4", 23, left="Reshape Attention"),
    hit("fuse-grouped-heads", "heads of keys that are also the values",
        graph(GROUPED, repeated_keys(*TWICE)), 23),
    miss("fuse-grouped-heads", "the heads are repeated as a block",
        *repeated("B,1,2,T,4", "B,1,2,T,4")),
    miss("fuse-grouped-heads", "the values grow along two axes", *repeated(values="B,1,1,T,4")),
    miss("fuse-grouped-heads", "nothing is repeated",
        *repeated("B,4,1,T,4", "B,4,1,T,4", (1, 4, 1, 1, 1))),
    miss("fuse-grouped-heads", "several heads are tiled as a block",
        TILED % 2, 23, {"times": np.array([1, 2, 1, 1])}),
    miss("fuse-grouped-heads", "the batch is repeated",
        EXPANDED % ("3,1,2,4", "1,1,2,4", "1,1,2,4", "3,1,2,4", ""), 23,
        {"target": np.array([3, 1, 1, 1])}),
    miss("fuse-grouped-heads", "the positions of joined heads are repeated",
        EXPANDED % ("1,2,4", "1,1,4", "1,1,4", "1,2,4", "<q_num_heads = 2, kv_num_heads = 2>"),
        23, {"target": np.array([1, 2, 1])}),
    miss("fuse-grouped-heads", "keys and values are repeated unequally",
        repeated(values="B,1,T,4")[0].replace("d = Expand(b, target)", "d = Expand(b, four)"), 23,
        repeated(values="B,1,T,4")[2] | {"four": np.array([1, 4, 1, 1])}),
    miss("fuse-grouped-heads", "joined heads that are repeated as a block",
        JOINED_GROUPS % "1,2,4", 23),
    miss("fuse-grouped-heads", "the present keys are an output",
        graph(GROUPED, repeated_keys(*TWICE, "y, z, v = Attention(q, k, k)")), 23),
    miss("fuse-grouped-heads", "the positions are repeated too",
        graph("float[B,4,3,4] q, float[B,1,1,4] a",
            "k = Expand(a, [1,4,3,4]) y = Attention(q, k, k)"), 23),
    miss("fuse-grouped-heads", "the copies do not divide the heads",
        graph("float[3,4,2,4] q, float[N,1,2,4] a", repeated_keys("[1,3,1,1]", "[-1,4,2,4]")), 23,
        sizes=[(4,)]),
    miss("fuse-grouped-heads", "the repeats are reshaped into positions",
        graph("float[1,2,3,1] q, float[1,2,1,2] a", repeated_keys("[1,2,2,2]", "[1,2,4,1]")), 23),
    miss("fuse-grouped-heads", "the node has a cache",
        graph(f"{GROUPED}, float[1,4,2,4] old",
            repeated_keys(*TWICE, "y = Attention(q, k, k, , old, old)")), 23, runs=False),
    miss("fuse-grouped-heads", "the Expand leaves no keys",
        graph("float[B,4,3,4] q, float[B,4,1,4] a",
            "k = Expand(a, [1,4,0,4]) y = Attention(q, k, k)"), 23, runs=False),

    hit("fuse-attention-cache", "past keys and values",
        CACHE, 23, sizes=[*SIZES, (2, 3, 0)], left="Attention"),
    hit("fuse-attention-cache", "the cache is no output",
        CACHE.replace(", float[B,2,T,4] k, float[B,2,T,4] v", ""), 23),
    hit("fuse-attention-cache", "past values that are constant",
        graph(CACHED, f"{JOINED} v = Concat<axis = 2>(other, q) y = Attention(q, k, v)"), 23,
        {"other": (1, 2, 2, 4)}),
    miss("fuse-attention-cache", "causal masking would shift",
        CACHE.replace("Attention", "Attention<is_causal = 1>"), 23),
    miss("fuse-attention-cache", "the new values come first",
        CACHE.replace("old_v, q", "q, old_v"), 23),
    miss("fuse-attention-cache", "the Concat has three parts",
        CACHE.replace(", q)", ", q, q)"), 23),
    miss("fuse-attention-cache", "a sliding window",
        CACHE.replace("Attention", "Attention<left_window_size = 1>"), 25),
    miss("fuse-attention-cache", "the new keys come first",
        CACHE.replace("old_k, q", "q, old_k"), 23),
    miss("fuse-attention-cache", "the Concat joins heads",
        """(float[1,2,3,4] q, float[1,H,3,4] a, float[1,G,3,4] b) => (float[1,2,3,4] y) {
            k = Concat<axis = 1>(a, b) y = Attention(q, k, k) }""", 23, sizes=[(1,)]),
    miss("fuse-attention-cache", "the Concat joins features",
        """(float[1,4,4] a) => (float[1,4,8] y) { k = Concat<axis = 2>(a, a)
            y = Attention<q_num_heads = 2, kv_num_heads = 2>(k, k, k) }""", 23),
    miss("fuse-attention-cache", "the present keys are an output already",
        graph(CACHED, f"{JOINED} y, z, v = Attention(q, k, k)"), 23),
    miss("fuse-attention-cache", "the Concat is of joined heads",
        graph("float[1,3,4] q, float[1,3,P] old",
            f"{JOINED} y = Attention<q_num_heads = 2, kv_num_heads = 2>(q, k, k)"), 23,
        sizes=[(0,)]),
    miss("fuse-attention-cache", "the node has a cache already",
        graph(CACHED, f"{JOINED} y = Attention(q, k, k, , old, old)"), 23, runs=False),

    hit("fuse-causal-mask", "a boolean triangle", *masked(np.tri(3, dtype=bool)), left="Attention"),
    hit("fuse-causal-mask", "a triangle of the lowest float",
        *masked(np.where(np.tri(3, dtype=bool), 0, LOWEST).astype(np.float32))),
    hit("fuse-causal-mask", "a triangle of -1e6",
        *masked(np.where(np.tri(3, dtype=bool), 0, -1e6).astype(np.float32))),
    hit("fuse-causal-mask", "a comparison of positions",
        *causal("m = LessOrEqual(j, i)"), left="Cast Attention"),
    hit("fuse-causal-mask", "a comparison that picks the fill",
        *causal("c = Greater(j, i)  m = Where(c, low, zero)"), left="Cast Attention"),
    hit("fuse-causal-mask", "a negated comparison",
        *causal("c = Less(i, j)  m = Not(c)"), left="Cast Attention"),
    hit("fuse-causal-mask", "a Trilu compared with 0",
        *causal("t = Trilu<upper = 0>(ones)  c = Equal(t, zero)  m = Where(c, hide, zero)"),
        left="Cast Attention"),
    hit("fuse-causal-mask", "a Trilu cast to bool",
        *causal("t = Trilu<upper = 0>(ones)  m = Cast<to = 9>(t)"), left="Cast Attention"),
    hit("fuse-causal-mask", "a Trilu of infinities",
        *causal("f = Expand(hide, square)  m = Trilu(f, i1)"), left="Cast Attention"),
    miss("fuse-causal-mask", "a fill of -1e4 is within the reach of the scores",
        *masked(np.where(np.tri(3, dtype=bool), 0, -10000.0).astype(np.float32))),
    miss("fuse-causal-mask", "a fill of NaN",
        *masked(np.where(np.tri(3, dtype=bool), 0, np.nan).astype(np.float32))),
    miss("fuse-causal-mask", "the upper triangle", *masked(np.tri(3, dtype=bool).T)),
    miss("fuse-causal-mask", "a fill of -1 hides nothing",
        *masked(np.where(np.tri(3, dtype=bool), 0, -1).astype(np.float32))),
    miss("fuse-causal-mask", "the shown part has a bias",
        *masked(np.where(np.tri(3, dtype=bool), np.eye(3), LOWEST).astype(np.float32))),
    miss("fuse-causal-mask", "more keys than queries",
        *masked(np.tri(3, 5, 2, dtype=bool), keys=5)),
    miss("fuse-causal-mask", "the diagonal is hidden", *causal("m = Less(j, i)")),
    miss("fuse-causal-mask", "later keys are shown", *causal("m = GreaterOrEqual(j, i)")),
    miss("fuse-causal-mask", "only the diagonal is shown", *causal("m = Equal(j, i)")),
    miss("fuse-causal-mask", "the fill is small",
        *causal("c = Greater(j, i)  m = Where(c, half, zero)")),
    miss("fuse-causal-mask", "the shown part has a computed bias",
        *causal("c = Greater(j, i)  m = Where(c, low, one)")),
    miss("fuse-causal-mask", "the fill is positive",
        *causal("c = LessOrEqual(j, i)  m = Where(c, zero, one)")),
    miss("fuse-causal-mask", "the Trilu hides earlier keys",
        *causal("t = Trilu<upper = 0>(ones)  c = Equal(t, one)  m = Where(c, hide, zero)")),
    miss("fuse-causal-mask", "a Trilu of zeros",
        *causal("f = Expand(zero, square)  t = Trilu<upper = 0>(f)  m = Cast<to = 9>(t)")),
    miss("fuse-causal-mask", "a Trilu of ones hides nothing", *causal("m = Trilu(ones, i1)")),
    miss("fuse-causal-mask", "a lower Trilu of ones is a bias",
        *causal("m = Trilu<upper = 0>(ones)")),
    miss("fuse-causal-mask", "the keys have lengths",
        masked(np.tri(3, dtype=bool))[0].replace("mask)", 'mask, "", "", n)').replace("B", "1"),
        24, masked(np.tri(3, dtype=bool))[2] | {"n": np.array([2])}),
    miss("fuse-causal-mask", "the scores are an output",
        masked(np.tri(3, dtype=bool))[0]
        .replace("y = Attention", 'y, "", "", s = Attention<qk_matmul_output_mode = 2>')
        .replace("] y)", "] y, float[B,2,3,3] s)"), 23, masked(np.tri(3, dtype=bool))[2]),
    miss("fuse-causal-mask", "a short mask hides the keys beyond it",
        masked(np.tri(3, 2, dtype=bool))[0], 25, masked(np.tri(3, 2, dtype=bool))[2]),
    miss("fuse-causal-mask", "the mask is shorter than the keys",
        graph("float[1,2,1,4] q, float[1,2,3,4] k", "y = Attention(q, k, k, m)"), 23,
        {"m": np.array([[True]])}, runs=False),
    miss("fuse-causal-mask", "a computed bias hides the diagonal",
        *causal("c = GreaterOrEqual(j, i)  m = Where(c, low, zero)")),
    miss("fuse-causal-mask", "a computed fill may be NaN",
        *causal("""a = ReduceMin<keepdims = 0>(q)  r = Sqrt(a)  g = Sub(billion, r)
            c = Greater(j, i)  m = Where(c, g, zero)""")),

    hit("fuse-head-split", "a Reshape and a Transpose on either side",
        HEAD_SPLIT, 23, left="Attention"),
    hit("fuse-head-split", "packed heads are split once",
        """(float[B,S,24] x) => (float[B,S,2,4] y)
            <int64[5] parted = {0, 0, 3, 2, 4}, int64 i = {0}, int64 j = {1}, int64 n = {-1}> {
            r = Reshape(x, parted) t = Transpose<perm = [2, 0, 3, 1, 4]>(r) q = Gather(t, i)
            k = Gather(t, j) v = Gather(t, n) a = Attention(q, k, v)
            y = Transpose<perm = [0, 2, 1, 3]>(a) }""", 23, left="Split Attention Reshape"),
    hit("fuse-head-split", "a single position is split by a Reshape", ONE_POSITION % "q, q", 23),
    hit("fuse-head-split", "the keys are expanded to the batch",
        expanded_keys("[1,3,2,4]", "[0,2,1,3]", "[2,1,1,1]"), 23),
    miss("fuse-head-split", "the Transpose moves the batch",
        HEAD_SPLIT.replace("[0, 2, 1, 3]>(r)", "[1, 2, 0, 3]>(r)"), 23),
    miss("fuse-head-split", "the present keys are an output",
        HEAD_SPLIT.replace("a = ", "a, k, v = ").replace("] y", "] y, float[B,2,S,4] k"), 23),
    miss("fuse-head-split", "the keys come already split", ONE_POSITION % "k, k", 23),
    miss("fuse-head-split", "the Reshape mixes heads and positions",
        graph("float[2,6,4] x", "q = Reshape(x, [2,2,3,4]) y = Attention(q, q, q)"), 23),
    miss("fuse-head-split", "the Expand adds the batch axis",
        expanded_keys("[3,2,4]", "[1,0,2]", "[2,1,1,1]"), 23),
]
# fmt: on


@pytest.mark.parametrize("hidden", [False, -1e9, -np.inf])
def test_only_a_boolean_causal_mask_needs_no_bound_on_the_scores(hidden):
    shown = np.tri(3, dtype=bool)
    mask = np.where(shown, 0, hidden).astype(np.float32) if hidden else shown
    model = model_of("float[1,2,3,4] q", "y = Attention(q, q, q, m)", 23, m=mask)
    assert ("fuse-causal-mask" in checked(model).report.rewrites) == (hidden is False)
