import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.contrib.models import contrib_graph


def group_query(attributes, shape):
    batch, new, _ = shape
    inputs = f"""float[{batch},{new},64] x, float[{batch},{new},32] k, float[{batch},{new},32] r,
        float[{batch},2,P,16] p"""
    body = f"""y, kc, vc = ms.GroupQueryAttention<num_heads = 4, kv_num_heads = 2{attributes}>
        (x, k, r, p, p, last, total{", cos, sin" * ("rotary" in attributes)})"""
    return contrib_graph(inputs, body, "float[?,?,?] y, float[?,?,?,?] kc, float[?,?,?,?] vc")


def group_query_weights(last, total):
    return {"last": np.int32(last), "total": np.int32(total), "cos": (32, 8), "sin": (32, 8)}


# fmt: off
CASES = [
    hit("expand-group-query-attention", "the cache grows",
        group_query("", (1, 3, 5)), weights=group_query_weights([7], 8),
        then=["expand-rotary-embedding"], sizes=[(5,)]),
    hit("expand-group-query-attention", "rows have filled the buffer unequally",
        group_query(", do_rotary = 1", (2, 1, 5)), weights=group_query_weights([2, 4], 5),
        then=["expand-rotary-embedding"], sizes=[(5,)]),
    hit("expand-group-query-attention", "a prompt under a soft cap",
        group_query(", softcap = 2.0", (2, 3, 0)), weights=group_query_weights([2, 2], 3),
        then=["expand-rotary-embedding"], sizes=[(0,)]),
    hit("expand-group-query-attention", "a sliding window with an interleaved rotation",
        group_query(", local_window_size = 2, do_rotary = 1, rotary_interleaved = 1", (1, 2, 5)),
        weights=group_query_weights([6], 7), then=["expand-rotary-embedding"], sizes=[(5,)]),
    hit("expand-group-query-attention", "a cache with room to spare keeps its size",
        graph("float[1,1,8] x, float[1,1,4,8] past",
            """y, keys, v = com.microsoft.GroupQueryAttention<num_heads = 1,
                kv_num_heads = 1> (x, x, x, past, past, last, total)
                z = Neg(keys)"""), weights={"last": np.int32([1]), "total": np.int32(2)}),
    miss("expand-group-query-attention", "a window of 0 has no key in reach",
        group_query(", local_window_size = 0", (1, 3, 5)), weights=group_query_weights([7], 8),
        then=["expand-rotary-embedding"], runs=False),
    *(
        hit("expand-group-query-attention", f"no row is zeroed {name}",
            group_query(attributes, (1, 2, 5)).replace("float", kind),
            weights=group_query_weights([6], 7), sizes=[(5,)], left={"ReduceMax": 0})
        for name, attributes, kind in [
            ("with no window", "", "float"),
            ("under a soft cap", ", local_window_size = 2, softcap = 2.0", "float"),
            ("in float16", ", local_window_size = 2", "float16"),
        ]
    ),
    hit("expand-group-query-attention", "a window moves on into a prompt's padding",
        group_query(", local_window_size = 2", (2, 4, 0)), weights=group_query_weights([3, 1], 4),
        sizes=[(0,)]),
    hit("expand-group-query-attention", "a layer that shares a cache has no new keys",
        group_query(", do_rotary = 1", (1, 1, 5)).replace("[1,1,32]", "[1,L,32]"),
        weights=group_query_weights([4], 5), then=["expand-rotary-embedding"], sizes=[(0, 5)]),
    hit("expand-group-query-attention", "no row is zeroed if it is not causal",
        group_query(", causal = 0", (1, 2, 5)).replace("total)", "total, , , , bias)"),
        weights=group_query_weights([6], 7) | {"bias": (1, 1, 2, 7)}, sizes=[(5,)],
        left={"ReduceMax": 0}),
]
# fmt: on
