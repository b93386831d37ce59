from cases import hit
from helpers import graph

# fmt: off
CASES = [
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
]
# fmt: on
