import numpy as np
from cases import hit
from helpers import graph, unverified
from transforms.lower.models import fed

HEADS = "float[1,1,2,4] x, float[1,1,4,4] k"
LONG_MASK_INPUTS = "float[1,1,2,4] x, float[1,1,N,4] k, float[2,M] m"


# fmt: off
CASES = [
    hit("expand-attention", "a mask as long as the keys is not padded",
        graph(LONG_MASK_INPUTS, "y = Attention(x, k, k, m)"), 23,
        feeds=fed(LONG_MASK_INPUTS, m=np.float32([[0, -1, 2], [1, 0, 0]])), left={"Pad": 0}),
    hit("expand-attention", "causal queries come at the end of the keys in use",
        graph(f"{HEADS}, int64[1] used", "y = Attention<is_causal = 1>(x, k, k, , , , used)"), 24,
        feeds=fed(f"{HEADS}, int64[1] used", used=[3])),
    hit("expand-attention", "causal grouped heads with a cache",
        """(float[b,n,16] q, float[b,n,8] k, float[b,n,8] v, float[b,2,p,4] pk, float[b,2,p,4] pv)
            => (float[b,n,16] y, float[b,2,?,4] ck, float[b,2,?,4] cv) {
            y, ck, cv = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1> (q, k, v,
                , pk, pv) }""",
        23, left={"Equal": 0}),
    hit("expand-attention", "a scale and a mask",
        """(float[b,2,n,4] q, float[b,2,m,4] k, float[b,2,m,3] v, float[n,m] mask)
            => (float[b,2,n,3] y) { y = Attention<scale = 0.3>(q, k, v, mask) }""", 23),

    hit("expand-rotary-embedding", "tables with no positions",
        graph("float[1,1,2,4] x", "y = RotaryEmbedding(x, c, s)"), 23,
        {"c": (1, 2, 2), "s": (1, 2, 2)},
        illegal=lambda node: node.op == "RotaryEmbedding" or node.output.fact.size == 0),
    *(
        hit("expand-rotary-embedding", f"{attributes} on {shape}",
            f"""(float[{shape}] x, int64[b,n] p) => (float[{shape}] y) {{
                y = RotaryEmbedding<{attributes}, rotary_embedding_dim = {turned}>(x, c, s,
                    p) }}""",
            23, {"c": (20, turned // 2), "s": (20, turned // 2)})
        for attributes in ["num_heads = 2", "num_heads = 2, interleaved = 1"]
        for shape, turned in [("b,2,n,8", 8), ("b,n,16", 4)]
    ),
    hit("expand-attention", "no mask, and a head of a known size",
        graph(HEADS, "y = Attention(x, k, k)"), 23, left="Transpose Mul MatMul Softmax MatMul"),
    hit("expand-rotary-embedding", "a head of a dynamic size is turned whole",
        graph("float[1,1,2,N] x", "y = RotaryEmbedding(x, c, s)"), 23,
        {"c": (1, 2, 2), "s": (1, 2, 2)}, sizes=[(4,)]),
    hit("expand-rotary-embedding", "tables of a dynamic width",
        graph("float[1,1,2,4] x, float[1,2,N] c", "y = RotaryEmbedding(x, c, c)"), 23,
        sizes=[(2,)]),
]
# fmt: on


def test_a_causal_mask_whose_integers_fold_does_not_crash_the_lowering_to_floats():
    (case,) = (each for each in CASES if each.name == "causal grouped heads with a cache")
    assert unverified(case.model(), target="opencv4").report.blocked
