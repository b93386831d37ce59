import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.contrib.models import TOKENS_OF_8, WEIGHTS, contrib_graph

MASKS = {
    "flags": np.int32([[1, 1, 0], [1, 0, 1]]),
    "lengths": np.int32([2, 3]),
    "add": (1, 2, 3, 3),
}

ROTARY_EMBEDDING_WEIGHTS = WEIGHTS | {"places": np.int64([[4, 0, 2], [1, 2, 3]])}
TOKENS = "float[1,2,4] x"


# fmt: off
CASES = [
    hit("expand-projecting-attention", "no mask",
        contrib_graph(TOKENS_OF_8, "y = ms.Attention<num_heads = 2>(x, w, b)"),
        weights=WEIGHTS | MASKS),
    hit("expand-projecting-attention", "causal, with a scale and a mask of flags",
        contrib_graph(TOKENS_OF_8,
            "y = ms.Attention<num_heads = 2, unidirectional = 1, scale = 0.3>(x, w, b, flags)"),
        weights=WEIGHTS | MASKS),
    hit("expand-projecting-attention", "unequal widths, with lengths and a bias",
        contrib_graph(TOKENS_OF_8,
            """y = ms.Attention<num_heads = 2, qkv_hidden_sizes = [4, 4, 16]>(x, w, b, lengths,
                "", add)"""),
        weights=WEIGHTS | MASKS),
    miss("expand-projecting-attention", "the present is an output",
        contrib_graph(TOKENS_OF_8, "o, y = ms.Attention<num_heads = 2>(x, w, b)",
            "float[?,?,?,?,?] y"), weights=WEIGHTS),
    miss("expand-projecting-attention", "the cache shares a buffer",
        contrib_graph(TOKENS_OF_8,
            "y = ms.Attention<num_heads = 2, past_present_share_buffer = 2>(x, w, b)"),
        weights=WEIGHTS),
    miss("expand-projecting-attention", "a past",
        contrib_graph(f"{TOKENS_OF_8}, float[2,2,2,5,4] old, float[2,2,5,4] p",
            'y, unread = ms.Attention<num_heads = 2>(x, w, b, "", old)'), weights=WEIGHTS),
    miss("expand-projecting-attention", "a past and a present",
        graph(f"{TOKENS}, float[2,1,2,3,2] past",
            "y, now = com.microsoft.Attention<num_heads = 2>(x, w, b, , past)"),
        weights={"w": (4, 12), "b": (12,)}),

    hit("expand-multi-head-attention", "with a bias and masks",
        contrib_graph(f"{TOKENS_OF_8}, float[2,3,8] r, float[2,2,5,4] p",
            "y = ms.MultiHeadAttention<num_heads = 2>(x, r, x, b, flags, add)"),
        weights=WEIGHTS | MASKS),
    hit("expand-multi-head-attention", "keys that are split into heads",
        contrib_graph(f"{TOKENS_OF_8}, float[2,3,8] r, float[2,2,5,4] p",
            "y = ms.MultiHeadAttention<num_heads = 2>(x, p, p)"), weights=WEIGHTS | MASKS),
    hit("expand-multi-head-attention", "causal, with a cache",
        contrib_graph(f"{TOKENS_OF_8}, float[2,3,8] r, float[2,2,5,4] p",
            """o, k, c = ms.MultiHeadAttention<num_heads = 2, unidirectional = 1> (x, r, x,
                "", "", "", p, p)
                d = Sub(k, c) m = ReduceMean<keepdims = 0>(d) y = Add(o, m)"""),
        weights=WEIGHTS | MASKS),
    miss("expand-multi-head-attention", "a bias for keys that are split into heads",
        contrib_graph(f"{TOKENS_OF_8}, float[2,2,2,5,4] old, float[2,2,5,4] p",
            "y = ms.MultiHeadAttention<num_heads = 2>(x, p, p, b)"), weights=WEIGHTS),
    miss("expand-multi-head-attention", "a bias for the split keys of one head",
        graph("float[1,2,4] x, float[1,1,4,4] k",
            """a = com.microsoft.MultiHeadAttention<num_heads = 1>(x, k, k, b)
                c = Cast<to = 1>(a) y = Reshape(c, [8])"""), weights={"b": (12,)}),

    hit("standardize-rotary-embedding", "a first position",
        contrib_graph(TOKENS_OF_8, "y = ms.RotaryEmbedding(x, first, cos, sin)"),
        weights=ROTARY_EMBEDDING_WEIGHTS, then=["expand-rotary-embedding"]),
    hit("standardize-rotary-embedding", "interleaved, with every position given",
        contrib_graph(TOKENS_OF_8,
            "y = ms.RotaryEmbedding<interleaved = 1, num_heads = 2>(x, places, cos, sin)"),
        weights=ROTARY_EMBEDDING_WEIGHTS, then=["expand-rotary-embedding"]),
    hit("standardize-rotary-embedding", "rotary embedding of split heads",
        contrib_graph("float[2,2,3,4] x", "y = ms.RotaryEmbedding(x, first, cos, sin)",
            "float[2,2,3,4] y"), weights=WEIGHTS, then=["expand-rotary-embedding"]),
    hit("standardize-rotary-embedding", "a part of each head is rotated",
        graph("float[1,2,16] x",
            """y = com.microsoft.RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 4>(x,
                [1], c, s)"""),
        23, {"c": (5, 2), "s": (5, 2)}),
    hit("standardize-rotary-embedding", "split heads of a dynamic length",
        graph("float[1,2,N,4] x", "y = com.microsoft.RotaryEmbedding(x, [1], c, c)"), 23,
        {"c": (5, 2)}, sizes=[(3, 2)]),
    miss("standardize-rotary-embedding", "the tables are wider than the rotated part",
        contrib_graph("float[1,2,16] x",
            "y = ms.RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 4>(x, [1], c, c)"),
        23, {"c": (8, 4)}),
    hit("expand-projecting-attention", "a mask of one column hides nothing",
        contrib_graph(TOKENS_OF_8, "y = ms.Attention<num_heads = 2>(x, w, b, column)"),
        weights=WEIGHTS | {"column": np.int32([[0], [1]])}),
    hit("expand-projecting-attention", "a mask of ends and starts",
        contrib_graph(TOKENS_OF_8, "y = ms.Attention<num_heads = 2>(x, w, b, ranges)"),
        weights=WEIGHTS | {"ranges": np.int32([2, 3, 0, 1])}),
]
# fmt: on
