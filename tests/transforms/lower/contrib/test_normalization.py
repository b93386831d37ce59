import numpy as np
from cases import hit, miss
from transforms.lower.contrib.models import TOKENS_OF_8, WEIGHTS, contrib_graph

NORMS = ["expand-layer-normalization", "expand-rms-normalization"]


def embedding(rest):
    body = f"y, m = ms.EmbedLayerNormalization(x, {rest})"
    return contrib_graph("int32[2,3] x, int32[2,3] r", body, "float[2,3,8] y, int32[2] m")


# fmt: off
CASES = [
    hit("standardize-normalization", "LayerNormalization before opset 17",
        contrib_graph(TOKENS_OF_8, "y = LayerNormalization<epsilon = 0.5>(x, v, u)"), 14, WEIGHTS,
        then=NORMS),
    hit("standardize-normalization", "SimplifiedLayerNormalization",
        contrib_graph(TOKENS_OF_8, "y = SimplifiedLayerNormalization(x, v)"), 14, WEIGHTS,
        then=NORMS),
    miss("standardize-normalization", "the scale has another type",
        contrib_graph("float[2,3,8] x", "y = SimplifiedLayerNormalization(x, h)",
            "float16[2,3,8] y"), weights={"h": np.ones(8, np.float16)}, target="tract",
        runs=False),

    hit("expand-skip-normalization", "with a shift and a bias",
        contrib_graph(f"{TOKENS_OF_8}, float[2,3,8] r",
            'n, "", "", sum = ms.SkipLayerNormalization(x, r, v, u, v)   y = Sub(n, sum)'),
        weights=WEIGHTS, then=NORMS),
    hit("expand-skip-normalization", "with an epsilon",
        contrib_graph(f"{TOKENS_OF_8}, float[2,3,8] r",
            'n, "", "", sum = ms.SkipLayerNormalization<epsilon = 0.5>(x, r, v)   y = Sub(n, sum)'),
        weights=WEIGHTS, then=NORMS),
    hit("expand-skip-normalization", "the simplified form",
        contrib_graph(f"{TOKENS_OF_8}, float[2,3,8] r",
            'n, "", "", sum = ms.SkipSimplifiedLayerNormalization(x, r, v, u)   y = Sub(n, sum)'),
        weights=WEIGHTS, then=NORMS),

    hit("expand-embedding", "words and positions",
        embedding('"", table, table, "", v, u'), weights=WEIGHTS),
    hit("expand-embedding", "with segments and a mask",
        embedding("r, table, table, table, v, u, r"), weights=WEIGHTS),
]
# fmt: on
